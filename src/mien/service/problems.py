"""Errors as RFC 9457 problem documents."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import Send
from starlette.websockets import WebSocketDisconnect

from mien import errors
from mien.results import Rejection, fields

MEDIA_TYPE = "application/problem+json"
# The first that an error is an instance of gives its status.
_STATUSES = (
    (errors.UnknownSubjectError, 404),
    ((errors.DuplicateError, errors.MismatchError), 409),
    ((errors.GalleryError, errors.ModelError), 503),
    (errors.ScanError, 400),
    (errors.MienError, 422),
)


@dataclass(frozen=True, kw_only=True)
class Problem(Rejection):
    """An error as the API reports it. `detail` repeats `reason`."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str


def problem(status: int, cause: Rejection | str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    cause = Rejection(cause) if isinstance(cause, str) else cause
    detail = str(cause.reason).encode(errors="replace").decode()
    body = Problem(detail, cause.refusal, title=HTTPStatus(status).phrase, status=status, detail=detail)
    return JSONResponse(fields(body), status, headers, MEDIA_TYPE)


def problem_for(error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        return problem(error.status_code, error.detail, error.headers)
    if isinstance(error, RequestValidationError):
        return problem(422, "; ".join(f"{each['loc'][-1]}: {each['msg']}" for each in error.errors()))
    status = next((status for kinds, status in _STATUSES if isinstance(error, kinds)), 500)
    if not isinstance(error, errors.MienError):
        return problem(500, "mien failed; this is not a verdict on the scan")
    if status == 503:  # The cause names the database, which is for the operator to see.
        logging.getLogger("mien").error("%s", error)
        return problem(503, "the gallery cannot be used just now", {"Retry-After": "5"})
    return problem(status, Rejection.of(error))


async def close_with(send: Send, error: Exception) -> None:
    """End an open WebSocket: the problem document as a last message, and 4000 plus its status as the code."""
    response = problem_for(error)
    with suppress(OSError, WebSocketDisconnect):  # The caller has gone already.
        await send({"type": "websocket.send", "text": bytes(response.body).decode()})
        await send({"type": "websocket.close", "code": 4000 + response.status_code})
