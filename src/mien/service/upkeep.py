"""The admin's calls under /v1 that look after records, the log and tokens.

A name may hold slashes. So it is the end of a path, or is followed by one fixed word in a POST, or else it is
the query `subject`.
"""

from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Path, Query, Request, Response

from mien.face.picture import data_url, png_bytes
from mien.gallery.gallery import Gallery
from mien.gallery.records import EnrolledScan, Subject
from mien.gallery.tokens import Token
from mien.results import fields
from mien.service import bodies
from mien.service.strict import api_router

Answer = dict[str, Any]
_Id = Annotated[str, Path(alias="id", pattern="^[0-9a-f]{12}$")]
_Time = Annotated[datetime | None, Query(description="A date or a time, in UTC unless it has a zone.")]


def upkeep_routes(served: Gallery) -> APIRouter:
    router = api_router()

    async def as_caller(request: Request) -> Gallery:
        return served.used_by(request.scope["caller"].id)

    callers = Depends(as_caller)

    @router.get("/subjects", response_model=bodies.SubjectPage)
    def list_subjects(
        after: Annotated[int, Query(ge=-1, le=2**31 - 1)] = -1,
        limit: Annotated[int, Query(ge=1, le=1000)] = 100,
        q: Annotated[str, Query(description="Only names that contain this, in any case or accents.")] = "",
        expired: Annotated[bool, Query(description="Instead, those who await erasure.")] = False,
    ) -> Answer:
        """The enrolled people, in order of enrolment."""
        subjects, following = served.page(after, limit, q, expired)
        total = len(served.subjects(expired=True) if expired else served)
        return {"subjects": [fields(about) for about in subjects], "next": following, "total": total}

    @router.get("/subjects/{name:path}", response_model=Subject)
    def show_subject(name: str) -> Answer:
        return fields(served.subject(name))

    @router.patch("/subjects/{name:path}", response_model=Subject)
    def edit_subject(name: str, changes: bodies.Changes, gallery: Gallery = callers) -> Answer:
        """Rename a person, or change their consent note or expiry."""
        return fields(gallery.edit(name, **changes.model_dump(exclude_unset=True)))

    @router.delete("/subjects/{name:path}", response_model=Subject)
    def remove_subject(name: str, gallery: Gallery = callers) -> Answer:
        """Erase a person."""
        return fields(gallery.remove(name))

    @router.post("/subjects/{name:path}/merge", response_model=Subject)
    def merge_subject(name: str, merger: bodies.Merger, gallery: Gallery = callers) -> Answer:
        """Make two names one person, with both consent notes and the earlier expiry."""
        return fields(gallery.merge(name, merger.into, force=merger.force))

    @router.get("/scans", response_model=list[bodies.PicturedScan | EnrolledScan])
    def list_scans(
        subject: str, preview: Annotated[bool, Query(description="Add a picture of each.")] = False
    ) -> list[Answer]:
        """A person's scans."""
        scans, pictures = served.scans(subject), served.pictures(subject) if preview else {}
        drawn = {id_: {"picture": data_url(png_bytes(picture))} for id_, picture in pictures.items()}
        return [fields(scan) | drawn.get(scan.id, {}) for scan in scans]

    @router.delete("/scans/{id}", response_model=Subject)
    def remove_scan(id_: _Id, subject: str, gallery: Gallery = callers) -> Answer:
        """Erase one of a person's scans, unless it is their only one."""
        return fields(gallery.remove_scan(subject, id_))

    @router.get("/disclosure", response_class=Response, responses={200: {"content": {"application/zip": {}}}})
    def disclose(subject: str, gallery: Gallery = callers) -> Response:
        """A zip file of all that is held on a person: their record, faces and log entries."""
        saving = {"Content-Disposition": 'attachment; filename="disclosure.zip"'}
        return Response(gallery.disclose(subject), headers=saving, media_type="application/zip")

    @router.get("/log", response_model=bodies.LogPage)
    def read_log(
        subject: str | None = None,
        since: _Time = None,
        until: _Time = None,
        before: Annotated[int | None, Query(ge=0, le=2**53)] = None,
        limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    ) -> Answer:
        """The audit log, newest first."""
        events, following = served.log_page(before, limit, subject, since, until)
        return {"events": [fields(event) for event in events], "next": following}

    @router.post("/tokens", response_model=bodies.IssuedToken)
    def issue_token(request: bodies.TokenRequest | None = None, gallery: Gallery = callers) -> Answer:
        """Issue a token for a kiosk, or for a monitor of the metrics."""
        wanted = request or bodies.TokenRequest()
        token, secret = gallery.tokens.issue(wanted.role, wanted.label)
        return {**fields(token), "token": secret}

    @router.get("/tokens", response_model=list[Token])
    def list_tokens() -> list[Answer]:
        return [fields(token) for token in served.tokens.issued()]

    @router.delete("/tokens/{id}", response_model=Token)
    def revoke_token(id_: _Id, gallery: Gallery = callers) -> Answer:
        token = gallery.tokens.revoke(id_)
        if token is None:
            raise HTTPException(404, "there is no such token")
        return fields(token)

    return router
