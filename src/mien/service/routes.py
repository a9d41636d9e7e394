"""The API under /v1: parse, call the gallery, answer."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any

from fastapi import APIRouter, Form, HTTPException, Path, Query, Request

from mien import results
from mien.errors import NoFaceError, UnknownSubjectError
from mien.gallery.gallery import Gallery
from mien.gallery.records import Subject, checked_expiry, checked_name, checked_note
from mien.gallery.tokens import Token
from mien.model.model import Decision
from mien.parallel import cores
from mien.service import bodies, previews
from mien.service.camera import Camera
from mien.service.guard import Caller
from mien.service.policy import Policy

Answer = dict[str, Any]
_FORM = Form(media_type="multipart/form-data")
_PREVIEW = Query(description="Add what the page draws.")


def recognition_routes(gallery: Gallery, policy: Policy, camera: Camera | None) -> APIRouter:
    router, workers = APIRouter(prefix="/v1"), ThreadPoolExecutor(cores())
    throttle, telemetry = policy.throttle, policy.telemetry

    def post(path: str, answer: Any) -> Callable[[Any], Any]:
        return router.post(path, response_model=answer)

    async def work(job: Callable[[], Answer]) -> Answer:
        """One scan a core. More at once would only take memory."""
        return await asyncio.wrap_future(workers.submit(job))

    @post("/subjects/{name:path}/scans", Subject)
    async def enroll(name: str, upload: Annotated[bodies.EnrolUpload, _FORM]) -> Answer:
        """Enrol a person, or add scans to one. All the scans go in, or none."""
        return await work(lambda: results.fields(gallery.enroll(name, upload.scans(), **upload.terms())))

    @post("/subjects/{name:path}/views", Subject)
    def enroll_at_camera(name: str, request: bodies.Terms) -> Answer:
        """Enrol whoever is at the server's camera. This answers once they have been guided through it."""
        if camera is None:
            raise HTTPException(404, "this server has no camera; start it with --camera")
        checked_name(name), checked_note(request.consent), checked_expiry(request.expires)
        return results.fields(gallery.enroll(name, camera.guided_views(), **request.terms()))

    @post("/subjects/{name:path}/verify", Decision | bodies.KioskDecision)
    async def verify(
        name: str, upload: Annotated[bodies.ComparisonUpload, _FORM], request: Request
    ) -> Answer:
        """Whether the scan shows the named person."""
        caller = _caller(request, upload.fmr)

        def decide() -> Decision | None:
            try:
                return gallery.verify(name, upload.scans(), fmr=upload.fmr or policy.fmr)
            except UnknownSubjectError:
                if caller.admin:
                    raise
                return None  # A kiosk does not learn who is enrolled.

        def job() -> Answer:
            decision = throttle.attempt(caller, checked_name(name), decide)
            telemetry.decisions.labels("verify", bool(decision)).inc()
            return results.fields(decision) if caller.admin else {"match": bool(decision)}

        return await work(job)

    @post("/identify", bodies.ScanIdentification | bodies.KioskIdentification)
    async def identify(upload: Annotated[bodies.SearchUpload, _FORM], request: Request) -> Answer:
        """Who the scan shows. `subject` is null for a stranger."""
        caller = _caller(request, upload.fpir)

        def job() -> Answer:
            found = throttle.attempt(
                caller,
                None,
                lambda: gallery.identify(
                    upload.scans(),
                    fpir=upload.fpir or policy.search_rate(gallery),
                    candidates=upload.candidates,
                ),
            )
            telemetry.decisions.labels("identify", bool(found)).inc()
            return {
                "scan": upload.name,
                **(results.fields(found) if caller.admin else {"subject": found.subject}),
            }

        return await work(job)

    @post("/compare", bodies.PreviewedDecision | Decision)
    async def compare(
        upload: Annotated[bodies.ComparisonUpload, _FORM], preview: Annotated[bool, _PREVIEW] = False
    ) -> Answer:
        """Whether two `scan` parts show the same person."""

        def job() -> Answer:
            model = gallery.model
            a, b = map(model.locate, upload.scans(exactly=2))
            answer = results.fields(model.compare(a, b, fmr=upload.fmr or policy.fmr))
            return {**answer, "preview": previews.comparison_preview(a, b)} if preview else answer

        return await work(job)

    @post("/inspect", bodies.PreviewedInspection | results.Inspection)
    async def inspect(
        upload: Annotated[bodies.Upload, _FORM], preview: Annotated[bool, _PREVIEW] = False
    ) -> Answer:
        """Whether the scan holds a usable face, and if not, why."""

        def job() -> Answer:
            (scan,), model, face, refusal = upload.scans(exactly=1), gallery.model, None, None
            try:
                model.embed(face := model.locate(scan))
            except NoFaceError as error:
                refusal = error
            answer = results.fields(results.Inspection.of_face(upload.name, face, refusal))
            return {**answer, "preview": previews.scan_preview(scan, face)} if preview else answer

        return await work(job)

    return router


def upkeep_routes(gallery: Gallery) -> APIRouter:
    router = APIRouter(prefix="/v1")

    @router.get("/subjects", response_model=bodies.SubjectPage)
    def list_subjects(
        after: Annotated[int, Query(ge=-1, le=2**31 - 1)] = -1,
        limit: Annotated[int, Query(ge=1, le=1000)] = 100,
        q: Annotated[str, Query(description="Only names that contain this.")] = "",
    ) -> Answer:
        """The enrolled people, in order of enrolment."""
        subjects, following = gallery.page(after, limit, q)
        return {"subjects": [results.fields(s) for s in subjects], "next": following, "total": len(gallery)}

    @router.get("/subjects/{name:path}", response_model=Subject)
    def show_subject(name: str) -> Answer:
        return results.fields(gallery.subject(name))

    @router.delete("/subjects/{name:path}", response_model=Subject)
    def remove_subject(name: str) -> Answer:
        """Erase a person."""
        return results.fields(gallery.remove(name))

    @router.post("/tokens", response_model=bodies.IssuedToken)
    def issue_token(request: bodies.TokenRequest | None = None) -> Answer:
        """Issue a kiosk token, which may only verify and identify."""
        token, secret = gallery.tokens.issue_kiosk(request.label if request else "")
        return {**results.fields(token), "token": secret}

    @router.get("/tokens", response_model=list[Token])
    def list_tokens() -> list[Answer]:
        return [results.fields(token) for token in gallery.tokens.kiosks()]

    @router.delete("/tokens/{id}", response_model=Token)
    def revoke_token(id_: Annotated[str, Path(alias="id", pattern="^[0-9a-f]{12}$")]) -> Answer:
        token = gallery.tokens.revoke(id_)
        if token is None:
            raise HTTPException(404, "there is no such kiosk token")
        return results.fields(token)

    return router


def _caller(request: Request, rate: float | None) -> Caller:
    caller: Caller = request.scope["caller"]
    if rate is not None and not caller.admin:
        raise HTTPException(403, "a kiosk token may not set the threshold")
    return caller
