"""Errors as RFC 9457 problem documents."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import Send
from starlette.websockets import WebSocketDisconnect

from mien import errors
from mien.gallery.errors import BusyError, ConflictError, LastScanError, NameTakenError, UnknownScanError
from mien.results import Rejection, fields

MEDIA_TYPE = "application/problem+json"
# The first that an error is an instance of gives its status, and its code unless it has one of its own.
_KINDS = (
    (errors.UnknownSubjectError, 404, "unknown subject"),
    (UnknownScanError, 404, "unknown scan"),
    (errors.DuplicateError, 409, "duplicate"),
    (errors.MismatchError, 409, "mismatch"),
    (NameTakenError, 409, "name taken"),
    (LastScanError, 409, "last scan"),
    (ConflictError, 409, "conflict"),
    (BusyError, 503, "busy"),
    ((errors.GalleryError, errors.ModelError), 503, None),
    (errors.ScanError, 400, None),
    (errors.MienError, 422, None),
)


@dataclass(frozen=True, kw_only=True)
class Problem(Rejection):
    """An error as the API reports it. `detail` repeats `reason`.

    Here `code` also names refusals and conflicts. `side` is the side of a comparison at fault, `field` the
    first field that was not valid, and `subject` the person who already has the face or the name.
    """

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    side: str | None = None
    field: str | None = None
    subject: str | None = None


class _SideError(errors.MienError):
    """What went wrong with one side of a comparison."""

    def __init__(self, side: str, error: errors.MienError) -> None:
        super().__init__(f"the {side} scan: {error}")
        self.side, self.error = side, error


@contextmanager
def blaming(side: str) -> Iterator[None]:
    """Make the problem document of any unreadable or refused scan name this side."""
    try:
        yield
    except (errors.ScanError, errors.NoFaceError) as error:
        raise _SideError(side, error) from error


def problem(
    status: int, cause: Rejection | str, headers: Mapping[str, str] | None = None, **members: Any
) -> JSONResponse:
    cause = Rejection(cause) if isinstance(cause, str) else cause
    detail = str(cause.reason).encode(errors="replace").decode()
    body = Problem(
        detail, cause.refusal, title=HTTPStatus(status).phrase, status=status, detail=detail, **members
    )
    return JSONResponse(fields(body), status, headers, MEDIA_TYPE)


def problem_for(error: Exception, side: str | None = None) -> JSONResponse:
    if isinstance(error, _SideError):
        return problem_for(error.error, error.side)
    if isinstance(error, HTTPException):
        return problem(error.status_code, error.detail, error.headers)
    if isinstance(error, RequestValidationError):
        faults = [(str(each["loc"][-1]), each["msg"]) for each in error.errors()]
        text = "; ".join(f"{field}: {message}" for field, message in faults)
        return problem(422, text, code="bad field", field=faults[0][0].encode(errors="replace").decode())
    if not isinstance(error, errors.MienError):
        return problem(500, "mien failed; this is not a verdict on the scan")
    status, code = next((status, code) for kinds, status, code in _KINDS if isinstance(error, kinds))
    if status == 503:  # The cause names the database, which is for the operator to see.
        logging.getLogger("mien").error("%s", error)
        why = (
            "another change holds the gallery; nothing was done"
            if code
            else "the gallery cannot be used just now"
        )
        return problem(503, why, {"Retry-After": "5"}, code=code)
    cause, subject = Rejection.of(error), getattr(error, "subject", None)
    status = 413 if cause.code == errors.ScanFault.TOO_LARGE else status
    return problem(status, cause, code=code or cause.code or cause.refusal, side=side, subject=subject)


async def close_with(send: Send, error: Exception) -> None:
    """End an open WebSocket: the problem document as a last message, and 4000 plus its status as the code."""
    response = problem_for(error)
    with suppress(OSError, WebSocketDisconnect):  # The caller has gone already.
        await send({"type": "websocket.send", "text": bytes(response.body).decode()})
        await send({"type": "websocket.close", "code": 4000 + response.status_code})
