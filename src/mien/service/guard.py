"""What is settled before a request's body is read: who is calling, how much they send, and whether
there is room."""

import asyncio
import hmac
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketDisconnect

from mien.errors import MienError
from mien.gallery.tokens import Tokens
from mien.parallel import cores
from mien.service.problems import close_with, problem_for

_PUBLIC = re.compile(r"/|/kiosk|/healthz|/(page|examples)/[\w.]+")
_FOR_KIOSKS = re.compile(r"/v1/identify|/v1/subjects/.*/verify", re.DOTALL)
_STREAMS_FOR_KIOSKS = ("/v1/door", "/v1/screen")
_MOST_STREAMS_EACH = 8  # So that one token cannot take all of the server's places.
# A browser cannot set a WebSocket's headers. It offers this subprotocol, and "bearer." with its token in hex.
SUBPROTOCOL = "mien"
_UPLOAD_S = 120.0  # A stalled upload gives up its place after this long.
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
    admin: bool


class Guard:
    """Everything needs the admin token unless it is listed above, so a new route is closed by default."""

    def __init__(self, app: ASGIApp, tokens: Tokens, admin_token: str | None, max_upload_bytes: int) -> None:
        self.app, self.tokens, self.admin_token, self.max_upload_bytes = (
            app,
            tokens,
            admin_token,
            max_upload_bytes,
        )
        self.places = 8 * cores()  # Each waits for a fraction of a second at most.
        self.streams, self.most_streams = Counter[str](), 16 * cores()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            return await self._stream(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        uploads = scope["method"] == "POST"
        try:
            headers = Headers(scope=scope)
            if not (scope["method"] in ("GET", "HEAD") and _PUBLIC.fullmatch(scope["path"])):
                scope["caller"] = caller = await self._caller(scope)
                if not (caller.admin or (uploads and _FOR_KIOSKS.fullmatch(scope["path"]))):
                    raise HTTPException(403, "a kiosk token may only verify and identify")
            self._check_size(int(headers.get("content-length", 0)))
            if uploads and not self.places:
                raise HTTPException(503, "the server is busy; try again", {"Retry-After": "1"})
        except (HTTPException, MienError) as error:
            return await problem_for(error)(scope, receive, send_with_headers)
        self.places -= uploads
        try:
            await self.app(scope, self._limited(receive), send_with_headers)
        finally:
            self.places += uploads

    async def _stream(self, scope: Scope, receive: Receive, send: Send) -> None:
        """The token is checked again at each message, so revoking it counts at once here too."""
        try:
            scope["caller"] = caller = await self._caller(scope)
            if not (caller.admin or scope["path"] in _STREAMS_FOR_KIOSKS):
                raise HTTPException(403, "a kiosk token may only verify and identify")
            if self.streams.total() >= self.most_streams or self.streams[caller.id] >= _MOST_STREAMS_EACH:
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
                return Caller("admin", admin=True)
            token = await run_in_threadpool(self.tokens.find, secret)
            # MIEN_TOKEN takes the place of any admin token that was made before.
            if token and (token.role == "kiosk" or not self.admin_token):
                return Caller(token.id, token.role == "admin")
        raise HTTPException(
            401, "give a valid token as: Authorization: Bearer TOKEN", {"WWW-Authenticate": "Bearer"}
        )

    def _check_size(self, size: int) -> None:
        if size > self.max_upload_bytes:
            raise HTTPException(413, f"a request may have at most {self.max_upload_bytes:,} bytes")

    def _limited(self, receive: Receive) -> Receive:
        size, deadline = 0, asyncio.get_running_loop().time() + _UPLOAD_S

        async def limited() -> Message:
            nonlocal size
            try:
                async with asyncio.timeout_at(deadline):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(408, "the upload took too long") from None
            size += len(message.get("body", b""))
            self._check_size(size)
            return message

        return limited
