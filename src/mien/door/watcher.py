"""Watching a camera: noticing who comes, following their face, and cutting the stream into clips."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mien.arrays import Floats
from mien.door import hints
from mien.door.hints import Hint
from mien.errors import ModelError, NoFaceError, Refusal, ScanError
from mien.face.bystanders import head_before
from mien.face.face import Face
from mien.face.surface import Surface
from mien.face.tracking import FollowedFrame, Fusion, Track, find_one, frame_surface
from mien.geometry.domes import nearest_dome
from mien.model.model import Model
from mien.model.specimens import Needs
from mien.model.template import Template
from mien.scan import FRAME_S, Scan

_RANGE_MM = 1800.0  # Nobody further off is at the door.
_SEARCH_EVERY_S = 0.12  # While the room is empty. A search takes several times as long as following does.
# A clip ends once fusion has brought its noise down to this, within these times.
_CLIP_NOISE_MM, _SHORTEST_CLIP_S, _LONGEST_CLIP_S = 1.2, 0.13, 0.33
# Someone has left once their face has been gone this long, or longer while a head is still there.
_GONE_S, _TURNED_AWAY_S = 0.3, 3.0
# Something round that stays within this distance for this long is furniture.
_FIXTURE_MM, _FIXTURE_S = 120.0, 10.0
_MOST_TURN_DEG = 35.0
_BARE = 0.05  # The covered share below which a face counts as bare.


@dataclass(frozen=True, eq=False)
class Clip:
    """A fraction of a second of one face, fused.

    `face` is None if the fusion was refused. `template` is None then too, but is there even if it is too poor
    to be used alone. `refusal` says what is wrong, if anything is.
    """

    fusion: Fusion
    face: Face | None
    template: Template | None
    refusal: Refusal | None

    @property
    def bare(self) -> bool:
        return self.face is not None and self.face.quality.covered < _BARE

    @property
    def yaw_deg(self) -> float:
        """How far the head is turned to its own left, away from the camera."""
        return -math.degrees(math.atan2(self.fusion.eye[0], self.fusion.eye[2]))


class Sight(NamedTuple):
    """What one frame brought. `clips` are those that it completed. `following` says that it showed a face,
    and `present` that someone is there even so. `left` says that whoever was followed has gone."""

    clips: list[Clip]
    following: bool
    present: bool
    left: bool
    hint: Hint | None


class Watcher:
    """`now_s` is the time of the last frame, from that of the first. `track` follows the present face."""

    def __init__(self, model: Model) -> None:
        if model.encoder.needs is not Needs.FACE:
            raise ModelError(
                "a door fuses the shape of the face, and this model needs the whole scan or its photo"
            )
        self.model, self.now_s = model, 0.0
        self.track: Track | None = None
        self._frame_time: float | None = None
        self._searched_s = self._seen_s = self._clip_from_s = -math.inf
        self._fusion, self._last_sample = Fusion(), b""
        self._noise_mm = math.inf  # Of the last frame. A frame that is about this clear can be judged alone.
        self._clip_hint: Hint | None = None
        self._idle = Sight([], False, False, False, None)
        self._head: tuple[Floats, float] | None = None  # Where something round is, and since when.

    def see(self, frame: Scan) -> Sight:
        surface = frame_surface(frame) if isinstance(frame, Scan) else None
        if surface is None:
            raise ScanError("a door takes depth frames, such as mien.frames and mien.Scan.from_depth give")
        step_s = FRAME_S if frame.time is None or self._frame_time is None else frame.time - self._frame_time
        self.now_s, self._frame_time = self.now_s + (step_s if 0 < step_s < math.inf else FRAME_S), frame.time
        if self.track and self.now_s - self._seen_s > _TURNED_AWAY_S:
            return self._depart()
        if self.track is None and not self._idle.present and self.now_s - self._searched_s < _SEARCH_EVERY_S:
            return self._idle
        # A camera that has frozen repeats its last frame, which is no new evidence.
        sample = frame.digest()
        repeated, self._last_sample = sample == self._last_sample, sample
        if self.track and repeated and self._idle.following:
            return self._followed(surface, self.track, None)
        try:
            followed = self._follow(surface)
        except NoFaceError as error:
            return self._no_face(surface, hints.for_refusal(error.kind))
        return (
            self._followed(surface, self.track, followed)
            if self.track and followed
            else self._no_face(surface, None)
        )

    def flush(self) -> list[Clip]:
        """End the clip that is under way, and give it if there is one."""
        fusion, self._fusion, self._clip_from_s = self._fusion, Fusion(), self.now_s
        if self.track is None or not fusion.frames:
            return []
        self.track.learn(fusion)
        clip = self.clip_of(fusion)
        covered = clip.face is not None and not clip.bare
        self._clip_hint = (
            Hint.UNCOVER if covered else hints.for_refusal(clip.refusal) if clip.refusal else None
        )
        return [clip]

    def start_over(self) -> None:
        """Forget the face that is being followed, because someone else's has taken its place."""
        self.track, self._fusion, self._clip_hint = None, Fusion(), None

    def clip_of(self, fusion: Fusion) -> Clip:
        assert self.track is not None
        try:
            face = self.track.face(fusion)
        except NoFaceError as error:
            return Clip(fusion, None, None, error.kind)
        template = self.model.encode(face)
        refusal = self.model.refusal(face, template)
        return Clip(fusion, face, template, refusal.kind if refusal else None)

    def _follow(self, surface: Surface) -> FollowedFrame | None:
        if self.track and (followed := self.track.follow(surface)):
            if not self._fusion.frames and head_before(surface, self.track.pose) is not None:
                return self._search(surface)
            return followed
        return self._search(surface)

    def _search(self, surface: Surface) -> FollowedFrame | None:
        sighting = find_one(self.model.finder, surface) if len(surface.within(_RANGE_MM)) else None
        if sighting is None:
            return None
        track = self.track or Track(self.model.finder, sighting)
        followed = track.resume(surface, sighting)
        self.track = track if followed else self.track
        return followed

    def _followed(self, surface: Surface, track: Track, followed: FollowedFrame | None) -> Sight:
        # A frame that jumped may show someone else, so it shares no clip with those before or after it.
        clips = self.flush() if followed and followed.jumped else []
        if followed:
            self._fusion.add(followed)
        age_s, clear = self.now_s - self._clip_from_s, self._fusion.noise_mm < _CLIP_NOISE_MM
        alone = followed and followed.jumped and min(followed.noise_mm, self._noise_mm) < 2.5 * _CLIP_NOISE_MM
        self._noise_mm = followed.noise_mm if followed else self._noise_mm
        if alone or age_s > (_SHORTEST_CLIP_S if clear else _LONGEST_CLIP_S) - FRAME_S / 2:
            clips += self.flush()
        assert surface.viewpoint_mm is not None
        eye = track.pose.to_local(surface.viewpoint_mm)
        turned = math.degrees(math.atan2(math.hypot(eye[0], eye[1]), eye[2])) > _MOST_TURN_DEG
        hint = hints.for_place(track.pose.origin - surface.viewpoint_mm, surface.scan.intrinsics)
        hint = hint if hint not in (None, Hint.CLOSER) else Hint.LOOK if turned else self._clip_hint or hint
        self._seen_s, self._searched_s, self._idle = (
            self.now_s,
            self.now_s,
            Sight([], True, True, False, hint),
        )
        return self._idle._replace(clips=clips)

    def _no_face(self, surface: Surface, hint: Hint | None) -> Sight:
        place, first = nearest_dome(surface.within(_RANGE_MM)), self._searched_s == -math.inf
        if place is None:
            self._head = None
        elif self._head is None or np.linalg.norm(place - self._head[0]) > _FIXTURE_MM:
            self._head = place, -math.inf if first else self.now_s
        present = hint is not None or (self._head is not None and self.now_s - self._head[1] < _FIXTURE_S)
        if hint is None and place is not None:
            hint = hints.for_place(place, surface.scan.intrinsics) or Hint.LOOK
        clips, self._searched_s = self.flush(), self.now_s
        if self.track and not present and self.now_s - self._seen_s > _GONE_S:
            return self._depart()
        self._idle = Sight([], False, present or self.track is not None, False, hint)
        return self._idle._replace(clips=clips)

    def _depart(self) -> Sight:
        self.start_over()
        self._idle = Sight([], False, False, False, None)
        return self._idle._replace(left=True)
