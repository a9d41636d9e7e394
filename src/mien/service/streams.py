"""WebSockets: a stream of frames to a door, and the server's own camera to a screen."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np
from fastapi import APIRouter, WebSocket, WebSocketDisconnect
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from mien.cameras.frame import frame_scan
from mien.errors import MienError, ScanError
from mien.formats.intrinsics import parse_intrinsics
from mien.formats.source import ReadOptions
from mien.gallery.gallery import Gallery
from mien.memory import metered
from mien.results import fields
from mien.scan import Intrinsics, Scan
from mien.service.budget import Account, Budget
from mien.service.camera import NO_CAMERA, Camera
from mien.service.guard import MOST_STREAMS, SUBPROTOCOL
from mien.service.policy import Policy, ServedDoor
from mien.service.problems import close_with
from mien.service.strict import check_query
from mien.service.uploads import FINDING_FACTOR

Result = TypeVar("Result")
_IDLE_S = 120.0  # A stream that sends nothing for this long gives up its place.
_MOST_PIXELS = 2_100_000  # Full HD, which no depth camera exceeds.
_TIME_BYTES = 8
_SCREEN_S = 0.05


def stream_routes(gallery: Gallery, policy: Policy, budget: Budget, camera: Camera | None) -> APIRouter:
    # Each stream can have a thread, so that slow frames keep no other stream or call waiting.
    router, threads = APIRouter(prefix="/v1"), ThreadPoolExecutor(MOST_STREAMS)

    async def in_thread(job: Callable[..., Result], *arguments: Any) -> Result:
        return await asyncio.wrap_future(threads.submit(job, *arguments))

    @router.websocket("/door")
    async def door(socket: WebSocket, claim: str | None = None) -> None:
        """A text message gives the intrinsics. Each binary one is a frame, and is answered with the
        status."""
        await _accept(socket)
        served, intrinsics, caller = None, None, socket.scope["caller"]
        try:
            check_query(socket, ["claim"])
            served = await in_thread(ServedDoor, gallery, policy, caller, claim)
            while (message := await asyncio.wait_for(socket.receive(), _IDLE_S))[
                "type"
            ] == "websocket.receive":
                with budget.account(caller.id) as account:
                    if message.get("bytes") is None:
                        intrinsics = await in_thread(_intrinsics, message["text"], account)
                        continue
                    status = await in_thread(_see, served, message["bytes"], intrinsics, account)
                await socket.send_json(status)
        except TimeoutError:
            await close_with(socket.send, HTTPException(408, "no frame came for two minutes"))
        except (MienError, HTTPException, RequestValidationError) as error:
            await close_with(socket.send, error)
        except WebSocketDisconnect:
            pass
        finally:
            if served is not None:
                with suppress(MienError):
                    await in_thread(served.finish)

    @router.websocket("/screen")
    async def screen(socket: WebSocket) -> None:
        """Sends what the camera's door is doing whenever that changes."""
        await _accept(socket)
        if camera is None:
            return await close_with(socket.send, HTTPException(404, NO_CAMERA))
        shown, leaving = None, asyncio.ensure_future(socket.receive())
        with suppress(WebSocketDisconnect):
            while not leaving.done():
                if (view := camera.view) != shown:
                    await socket.send_json(await in_thread(view.for_screen))
                    shown = view
                await asyncio.wait([leaving], timeout=_SCREEN_S)
        leaving.cancel()

    return router


async def _accept(socket: WebSocket) -> None:
    await socket.accept(SUBPROTOCOL if SUBPROTOCOL in socket.scope.get("subprotocols", ()) else None)


def _intrinsics(text: str, account: Account) -> Intrinsics:
    with metered(account.charge):
        return parse_intrinsics(text.encode(errors="replace"), "the intrinsics")


def _see(door: ServedDoor, data: bytes, camera: Intrinsics | None, account: Account) -> dict[str, Any]:
    with metered(account.charge):
        frame = _frame(data, camera)
    account.charge(FINDING_FACTOR * frame.nbytes)
    return fields(door.see(frame))


def _frame(data: bytes, camera: Intrinsics | None) -> Scan:
    """Rows of little-endian 16-bit counts, which may follow a 64-bit float of the time in seconds."""
    if camera is None:
        raise ScanError("send the camera's intrinsics as a text message before the first frame")
    pixels = camera.width * camera.height
    if pixels > _MOST_PIXELS:
        raise ScanError(f"a frame of a stream has at most {_MOST_PIXELS:,} pixels")
    ahead = len(data) - 2 * pixels
    if ahead not in (0, _TIME_BYTES):
        raise ScanError(f"a {camera.width}x{camera.height} frame has {2 * pixels:,} bytes, not {len(data):,}")
    depth = np.frombuffer(data, "<u2", offset=ahead).reshape(camera.height, camera.width)
    return frame_scan(
        depth, camera, float(np.frombuffer(data, "<f8", 1)[0]) if ahead else None, ReadOptions()
    )
