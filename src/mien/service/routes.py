"""The calls under /v1 that take scans: parse, call the gallery, answer."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Form, HTTPException, Query, Request
from starlette.concurrency import run_in_threadpool

from mien import results
from mien.errors import UnknownSubjectError
from mien.gallery.enrolment import enrollable
from mien.gallery.errors import ConflictError
from mien.gallery.gallery import Gallery
from mien.gallery.names import checked_name
from mien.gallery.records import Subject, checked_expiry, checked_note
from mien.gallery.search import Identification
from mien.model.model import Decision
from mien.model.specimens import Needs
from mien.parallel import cores
from mien.scan import Scan
from mien.service import bodies, examination
from mien.service.camera import NO_CAMERA, Camera
from mien.service.guard import Caller
from mien.service.policy import Policy, Station
from mien.service.strict import api_router
from mien.service.uploads import Upload, read_scans

Answer = dict[str, Any]
Result = TypeVar("Result")
_FORM = Form(media_type="multipart/form-data")
_PREVIEW = Query(description="Add what the page draws.")


def recognition_routes(gallery: Gallery, policy: Policy, camera: Camera | None) -> APIRouter:
    router, workers = api_router(), ThreadPoolExecutor(2 * cores())
    turns = defaultdict[str, asyncio.Semaphore](lambda: asyncio.Semaphore(cores()))

    def post(path: str, answer: Any) -> Callable[[Any], Any]:
        return router.post(path, response_model=answer)

    async def work(request: Request, job: Callable[[], Result]) -> Result:
        """Run one job a core for each token, since more would only take memory. As many workers again are
        left for the others, so that one token's slow scans do not hold them up."""
        async with turns[request.scope["caller"].id]:
            return await asyncio.wrap_future(workers.submit(job))

    def scans(request: Request, upload: Upload) -> list[Scan]:
        return read_scans(upload, request.scope["account"], gallery.model.encoder.needs is not Needs.FACE)

    @post("/subjects/{name:path}/scans", Subject)
    async def enroll(name: str, upload: Annotated[bodies.EnrolUpload, _FORM], request: Request) -> Answer:
        """Enrol a person, or add scans to one. All the scans go in, or none."""
        _check_terms(name, upload)
        faces = await work(request, lambda: enrollable(gallery.current_model(), scans(request, upload)))
        # Waiting for another writer must not keep a core from decisions.
        callers = gallery.used_by(_caller(request).id)
        return results.fields(await run_in_threadpool(callers.enroll, name, faces, **upload.terms()))

    @post("/subjects/{name:path}/views", Subject)
    async def enroll_at_camera(name: str, terms: bodies.Terms, request: Request) -> Answer:
        """Enrol whoever is at the server's camera. This answers once they have been guided through it, and
        enrols nobody if the caller hangs up before then."""
        if camera is None:
            raise HTTPException(404, NO_CAMERA)
        _check_terms(name, terms)
        callers = gallery.used_by(_caller(request).id)
        loop = asyncio.get_running_loop()
        views = await run_in_threadpool(
            camera.guided_views,
            lambda: asyncio.run_coroutine_threadsafe(request.is_disconnected(), loop).result(),
        )
        return results.fields(await run_in_threadpool(callers.enroll, name, views, **terms.terms()))

    @router.get("/camera")
    def has_camera() -> dict[str, bool]:
        """Whether the server has a camera of its own."""
        return {"present": camera is not None}

    @post("/subjects/{name:path}/verify", Decision | bodies.KioskDecision)
    async def verify(name: str, upload: Annotated[bodies.VerifyUpload, _FORM], request: Request) -> Answer:
        """Whether the scan shows the named person."""
        caller = _caller(request, upload.fmr)
        station = Station(gallery, policy, caller, checked_name(name))

        def decide() -> Decision | None:
            try:
                return station.gallery.verify(name, scans(request, upload), fmr=upload.fmr or policy.fmr)
            except (UnknownSubjectError, ConflictError):
                if caller.admin:
                    raise
                station.log("no match")
                return None  # A kiosk does not learn who is enrolled.

        decision = await work(request, lambda: station.attempt(decide))
        return results.fields(decision) if caller.admin else {"match": bool(decision)}

    @post("/identify", bodies.ScanIdentification | bodies.KioskIdentification)
    async def identify(upload: Annotated[bodies.SearchUpload, _FORM], request: Request) -> Answer:
        """Who the scan shows. `subject` is null for a stranger."""
        caller = _caller(request, upload.fpir)
        station = Station(gallery, policy, caller)

        def decide() -> Identification:
            rate = upload.fpir or policy.search_rate(gallery)
            return station.gallery.identify(scans(request, upload), fpir=rate, candidates=upload.candidates)

        found = await work(request, lambda: station.attempt(decide))
        if not caller.admin:  # A 429 for a throttled person would tell a forger that the face had passed.
            return {"scan": upload.name, "subject": found.subject}
        if not found and found.candidates and found.candidates[0].score >= found.threshold:
            policy.throttle.check(caller, found.candidates[0].subject)
        return {"scan": upload.name, **results.fields(found)}

    @post("/compare", bodies.PreviewedDecision | Decision)
    async def compare(
        upload: Annotated[bodies.CompareUpload, _FORM],
        request: Request,
        preview: Annotated[bool, _PREVIEW] = False,
    ) -> Answer:
        """Whether `scan` and `second_scan`, or else two `scan` parts, show the same person."""
        (first, second), fmr = upload.sides(), upload.fmr or policy.fmr
        return await work(
            request,
            lambda: examination.compare(
                gallery.model, lambda: scans(request, first), lambda: scans(request, second), fmr, preview
            ),
        )

    @post("/inspect", bodies.PreviewedInspection | results.Inspection)
    async def inspect(
        upload: Annotated[Upload, _FORM], request: Request, preview: Annotated[bool, _PREVIEW] = False
    ) -> Answer:
        """Whether the scan or burst holds a usable face, and if not, why."""

        def job() -> Answer:
            read = scans(request, upload)
            drawable = any(scan.count for scan in read)
            return examination.inspect(gallery.model, upload.name, read, preview and drawable)

        return await work(request, job)

    return router


def _check_terms(name: str, terms: bodies.Terms) -> None:
    """Refuse bad terms before any scan is read, or anyone is guided."""
    checked_name(name), checked_note(terms.consent), checked_expiry(terms.expires)


def _caller(request: Request, rate: float | None = None) -> Caller:
    caller: Caller = request.scope["caller"]
    if rate is not None and not caller.admin:
        raise HTTPException(403, "a kiosk token may not set the threshold")
    return caller
