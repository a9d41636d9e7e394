"""Guided enrolment: fused views of a face from the front and from each side."""

from dataclasses import dataclass

from mien.door.hints import Hint
from mien.door.watcher import Clip, Watcher
from mien.errors import NoFaceError, Refusal
from mien.face.tracking import Fusion
from mien.gallery.enrolment import cover_refusal
from mien.gallery.gallery import Gallery
from mien.model.bursts import agreement
from mien.model.model import Model
from mien.model.template import EncodedFace, combine
from mien.scan import Scan

# Each view's range of turn toward the person's left, in degrees, and how it is asked for.
_VIEWS = {
    "centre": (-10.0, 10.0, Hint.LOOK),
    "left": (10.0, 45.0, Hint.TURN_LEFT),
    "right": (-45.0, -10.0, Hint.TURN_RIGHT),
}
# A view is complete once fusion has brought its noise down to this, or when it has this many frames.
_VIEW_NOISE_MM, _MOST_FRAMES = 0.6, 30


@dataclass(frozen=True)
class Progress:
    """The `views` that are complete, and the next thing to do. With no `hint`, there is enough."""

    views: tuple[str, ...]
    hint: Hint | None


class Guide:
    """Leads one person through their enrolment. It starts again if they leave or someone takes their place.

    Give it the gallery that they are to be enrolled in, or that gallery's model. It enrols nobody by itself.
    """

    def __init__(self, gallery: Gallery | Model) -> None:
        self._watcher = Watcher(gallery if isinstance(gallery, Model) else gallery.model)
        self._views: dict[str, Clip] = {}
        self._doubts = 0
        self.clip: Clip | None = None  # The newest view of the present face.

    def see(self, frame: Scan) -> Progress:
        """Take the camera's next frame."""
        sight = self._watcher.see(frame)
        for clip in sight.clips:
            self._take(clip)
        if sight.left and len(self._views) < len(_VIEWS):
            self._views, self.clip = {}, None
        done = tuple(
            name for name in _VIEWS if name in self._views and (sight.left or _complete(self._views[name]))
        )
        wanted = next((hint for name, (*_, hint) in _VIEWS.items() if name not in done), None)
        turning = sight.following and sight.hint is Hint.LOOK  # They were asked to.
        return Progress(done, wanted if wanted is None or turning else sight.hint or wanted)

    def faces(self) -> list[EncodedFace]:
        """The views, for `Gallery.enroll`. Raises `NoFaceError` if one is missing or too poor."""
        if self._watcher.track:
            for clip in self._watcher.flush():
                self._take(clip)
        faces = []
        for name in _VIEWS:
            view = self._views.get(name)
            if view is None or view.face is None or view.template is None or view.refusal:
                kind = (view and view.refusal) or (self.clip and self._why_not(self.clip)) or Refusal.NO_FACE
                raise NoFaceError(
                    kind,
                    f"there was no clear {name} view of the face; from 0.4 to 0.8 m and uncovered, look "
                    "at the camera, and then turn a little to the left and to the right",
                )
            faces.append(EncodedFace(view.face, view.template))
        return faces

    def _take(self, clip: Clip) -> None:
        self.clip = clip
        if clip.template is None or not clip.bare or self._watcher.track is None:
            return
        known = [view.template for view in self._views.values() if view.template and not view.refusal]
        if (
            known
            and not clip.refusal
            and not agreement(self._watcher.model, [clip.template], [combine(known)])
        ):
            self._doubts += 1
            if self._doubts == 2:
                self._views, self._doubts = {}, 0
                self._watcher.start_over()
            return
        self._doubts = 0
        for name, (least_deg, most_deg, _) in _VIEWS.items():
            view = self._views.get(name)
            if least_deg <= clip.yaw_deg < most_deg and not (view and _complete(view)):
                fusion = Fusion()
                for part in filter(None, (view, clip)):
                    fusion.absorb(part.fusion)
                self._views[name] = self._watcher.clip_of(fusion) if view else clip

    @staticmethod
    def _why_not(clip: Clip) -> Refusal | None:
        return clip.refusal or (Refusal.HIDDEN if clip.face and cover_refusal(clip.face) else None)


def _complete(view: Clip) -> bool:
    enough = view.fusion.noise_mm < _VIEW_NOISE_MM or view.fusion.frames >= _MOST_FRAMES
    return enough and view.refusal is None
