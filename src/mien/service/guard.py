"""What is settled before a request's body is read: who is calling, how much they send, and whether
there is room."""

import asyncio
import hmac
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketDisconnect

from mien.errors import MienError
from mien.gallery.tokens import Role, Tokens
from mien.parallel import cores
from mien.service.budget import Account, Budget
from mien.service.problems import close_with, problem_for

_PUBLIC = re.compile(r"/|/kiosk|/healthz|/(page|examples)/[\w.-]+")
# What each role but the admin may call, as a method and a path, and how that is put into words.
_ALLOWED = {
    "kiosk": (r"POST /v1/(identify|subjects/.*/verify)|STREAM /v1/(door|screen)", "verify and identify"),
    "monitor": (r"GET /metrics", "read the metrics"),
}
MOST_STREAMS = 16 * cores()
_MOST_STREAMS_EACH = 8  # So that one token cannot take all of the server's places.
_MOST_FIELD_BYTES = 1_000_000  # A body with no files in it takes many times its size to parse.
# A browser cannot set a WebSocket's headers. It offers this subprotocol, and "bearer." with its token in hex.
SUBPROTOCOL = "mien"
_UPLOAD_S, _SILENCE_S = 120.0, 30.0  # An upload gives up its place after this long in all, or with no byte.
_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'",
    ),
    (b"cache-control", b"no-store"),
    (b"referrer-policy", b"no-referrer"),
    (b"x-content-type-options", b"nosniff"),
]


@dataclass(frozen=True)
class Caller:
    id: str
    role: Role
    label: str = ""

    @property
    def admin(self) -> bool:
        return self.role == "admin"


class Guard:
    """Everything needs the admin token unless it is listed above, so a new route is closed by default.

    Each token has places of its own for its uploads, and so one that stalls keeps out nobody else.
    """

    def __init__(
        self, app: ASGIApp, tokens: Tokens, admin_token: str | None, max_upload_bytes: int, budget: Budget
    ) -> None:
        self.app, self.tokens, self.admin_token = app, tokens, admin_token
        self.max_upload_bytes, self.budget = max_upload_bytes, budget
        self.uploads, self.most_uploads_each = Counter[str](), 8 * cores()
        self.streams = Counter[str]()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            return await self._stream(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        if scope["method"] in ("GET", "HEAD") and _PUBLIC.fullmatch(scope["path"]):
            return await self.app(scope, receive, send_with_headers)
        headers, uploads = Headers(scope=scope), int(scope["method"] in ("POST", "PATCH"))
        has_files = headers.get("content-type", "").lower().startswith("multipart/form-data")
        most_bytes = self.max_upload_bytes if has_files else min(self.max_upload_bytes, _MOST_FIELD_BYTES)
        try:
            caller = await self._admitted(scope, scope["method"])
            _check_size(int(headers.get("content-length", 0)), most_bytes)
            if uploads and self.uploads[caller.id] >= self.most_uploads_each:
                raise HTTPException(503, "the server is busy; try again", {"Retry-After": "1"})
        except (HTTPException, MienError) as error:
            return await problem_for(error)(scope, receive, send_with_headers)
        self.uploads[caller.id] += uploads
        try:
            with self.budget.account(caller.id) as scope["account"]:
                await self.app(scope, _limited(receive, most_bytes, scope["account"]), send_with_headers)
        finally:
            self.uploads -= Counter({caller.id: uploads})

    async def _admitted(self, scope: Scope, method: str) -> Caller:
        scope["caller"] = caller = await self._caller(scope)
        if not caller.admin:
            calls, in_words = _ALLOWED[caller.role]
            if not re.fullmatch(calls, f"{method} {scope['path']}", re.DOTALL):
                raise HTTPException(403, f"a {caller.role} token may only {in_words}")
        return caller

    async def _stream(self, scope: Scope, receive: Receive, send: Send) -> None:
        """The token is checked again at each message, so revoking it counts at once here too."""
        try:
            caller = await self._admitted(scope, "STREAM")
            if self.streams.total() >= MOST_STREAMS or self.streams[caller.id] >= _MOST_STREAMS_EACH:
                raise HTTPException(503, "too many streams are open; close one", {"Retry-After": "5"})
        except (HTTPException, MienError) as error:
            return await problem_for(error)(scope, receive, send)

        async def still_allowed(message: Message) -> Message:
            if message["type"] in ("websocket.receive", "websocket.send"):
                try:
                    await self._caller(scope)
                except (HTTPException, MienError) as error:
                    await close_with(send, error)
                    raise WebSocketDisconnect from error
            return message

        async def checked_receive() -> Message:
            return await still_allowed(await receive())

        async def checked_send(message: Message) -> None:
            await send(await still_allowed(message))

        self.streams[caller.id] += 1
        try:
            with suppress(WebSocketDisconnect):
                await self.app(scope, checked_receive, checked_send)
        finally:
            self.streams -= Counter([caller.id])

    async def _caller(self, scope: Scope) -> Caller:
        scheme, _, text = Headers(scope=scope).get("authorization", "").partition(" ")
        secret = text.strip().encode("latin-1")
        for offer in scope.get("subprotocols", ()):
            if found := re.fullmatch(r"bearer\.((?:[0-9a-f]{2})+)", offer):
                scheme, secret = "bearer", bytes.fromhex(found[1])
        if scheme.lower() == "bearer" and secret:
            if self.admin_token and hmac.compare_digest(secret, self.admin_token.encode()):
                return Caller("admin", "admin")
            # These threads are not those in which the admin's changes wait for the gallery's lock.
            token = await asyncio.to_thread(self.tokens.find, secret)
            # MIEN_TOKEN takes the place of any admin token that was made before.
            if token and (token.role != "admin" or not self.admin_token):
                return Caller(token.id, token.role, token.label)
        raise HTTPException(
            401, "give a valid token as: Authorization: Bearer TOKEN", {"WWW-Authenticate": "Bearer"}
        )


def _check_size(size: int, most_bytes: int) -> None:
    if size > most_bytes:
        raise HTTPException(413, f"a request may have at most {most_bytes:,} bytes")


def _limited(receive: Receive, most_bytes: int, account: Account) -> Receive:
    """Count a body's bytes as they come, so that a promise of many costs nothing."""
    size, clock = 0, asyncio.get_running_loop().time
    deadline = clock() + _UPLOAD_S

    async def limited() -> Message:
        nonlocal size
        try:
            async with asyncio.timeout_at(min(deadline, clock() + _SILENCE_S)):
                message = await receive()
        except TimeoutError:
            raise HTTPException(408, "the upload took too long") from None
        size += len(body := message.get("body", b""))
        _check_size(size, most_bytes)
        account.charge(len(body))
        return message

    return limited
