"""The server's own camera: a thread that feeds its frames to a door, or to an enrolment."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from starlette.exceptions import HTTPException

from mien.door.door import State, Status
from mien.door.guide import Guide, Progress
from mien.door.watcher import Clip
from mien.errors import MienError
from mien.face.picture import data_url, face_picture, png_bytes
from mien.gallery.gallery import Gallery
from mien.model.template import EncodedFace
from mien.results import fields
from mien.scan import FRAME_S, Scan
from mien.service.guard import Caller
from mien.service.policy import Policy, ServedDoor

NO_CAMERA = "this server has no camera; start it with --camera"
_ENROLMENT_S = 45.0  # The door is shut meanwhile, so an enrolment that nobody comes to must end.
_POLL_S = 0.1
_ENDED = "The recording has ended."
_log = logging.getLogger("mien")


@dataclass(frozen=True)
class View:
    """What a screen shows: the door's `status` or an enrolment's `progress`, the face, and any `trouble`."""

    status: Status | None = None
    progress: Progress | None = None
    clip: Clip | None = None
    trouble: str | None = None

    def for_screen(self) -> dict[str, Any]:
        face = self.clip and self.clip.face
        return {
            "door": None if self.status is None else fields(self.status),
            "enrolment": self.progress and fields(self.progress),
            "face": face and data_url(png_bytes(face_picture(face, 220))),
            "trouble": self.trouble,
        }


class Camera:
    """`open_frames` opens the source. A recording plays at its own pace, once unless it is to `replay`."""

    def __init__(
        self, open_frames: Callable[[], Iterator[Scan]], replay: bool, gallery: Gallery, policy: Policy
    ) -> None:
        self._open_frames, self._replay, self._gallery = open_frames, replay, gallery
        self._frames = open_frames()
        self._door = ServedDoor(gallery, policy, Caller("camera", "kiosk"))
        self._guide: Guide | None = None
        self._seeing, self._enrolling = threading.Lock(), threading.Lock()
        self._enough, self._stopping = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self.view = View(Status(State.EMPTY))
        self.failed = False

    def __enter__(self) -> None:
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join(10)

    def guided_views(self, is_abandoned: Callable[[], bool]) -> list[EncodedFace]:
        """Lead whoever is at the camera through an enrolment. Raises `NoFaceError` if that does not succeed.

        It stops once it `is_abandoned`, because with nobody watching, the next to come would get the name.
        """
        if not self._thread.is_alive() or not self._enrolling.acquire(blocking=False):
            raise HTTPException(409, "the camera has stopped, or is busy with another enrolment")
        try:
            with self._seeing:
                self._door.finish()
                self._enough.clear()
                self._guide = guide = Guide(self._gallery.current_model())
            end_s, over = time.monotonic() + _ENROLMENT_S, False
            while not over:
                over = self._enough.wait(_POLL_S) or time.monotonic() > end_s
                if is_abandoned():
                    raise HTTPException(409, "the enrolment was abandoned")
        finally:
            with self._seeing:
                self._guide = None
            self._enrolling.release()
        return guide.faces()

    def _run(self) -> None:
        trouble = "The camera cannot be read."
        try:
            self._play(self._frames)
            while self._replay and not self._stopping.is_set():
                self._play(self._open_frames())
            trouble = _ENDED
        except MienError as error:
            _log.error("%s", error)
        finally:
            self.view, self.failed = View(trouble=trouble), trouble != _ENDED
            self._enough.set()

    def _play(self, frames: Iterator[Scan]) -> None:
        last_time, due = None, time.monotonic()
        for frame in frames:
            step_s = FRAME_S if frame.time is None or last_time is None else frame.time - last_time
            last_time, due = frame.time, max(due + min(step_s, 1.0), time.monotonic() - 1)
            if self._stopping.wait(max(due - time.monotonic(), 0)):
                break
            with self._seeing:
                self.view = self._see(frame)
        with self._seeing, suppress(MienError):
            self._door.finish()

    def _see(self, frame: Scan) -> View:
        try:
            if self._guide is None:
                return View(self._door.see(frame), clip=self._door.door.clip)
            if self._enough.is_set():
                return self.view
            progress = self._guide.see(frame)
            if progress.hint is None:
                self._enough.set()
            return View(progress=progress, clip=self._guide.clip)
        except HTTPException:
            return View(trouble="Too many failed attempts. Please wait a few minutes.")
        except MienError as error:  # The database may be away for a while, and the door outlasts that.
            if self.view.trouble is None:
                _log.error("%s", error)
            return View(trouble="The door is out of order just now.")
