"""Several scans of one person, taken together, as one template."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from statistics import median
from typing import TYPE_CHECKING, Any

from mien.errors import NoFaceError, Refusal
from mien.face.bystanders import head_before
from mien.face.surface import Surface
from mien.face.tracking import Fusion, Track, find_one, frame_surface
from mien.model.encoder import inflated
from mien.model.specimens import Needs
from mien.model.template import Template, combine
from mien.scan import Scan

if TYPE_CHECKING:
    from mien.model.model import Model

# From this quality up, averaging templates is better than fusing surfaces, above all across poses.
_AVERAGED_QUALITY = 0.62
# Scans of one sitting have about the product of their qualities as their cosine. They disagree below this
# share of it, or below this deviate if that is lower.
_AGREEING_SHARE, _AGREEING_DEVIATE = 0.65, 2.7
_FRAMES_AN_UPDATE = 4


def embed_burst(model: "Model", frames: Sequence[Any], need_face: bool) -> Template:
    """Frames with no usable face are passed over, and so is a stray frame of someone else. Depth frames
    that are too noisy to be judged singly are fused."""
    templates, refusals = [], [NoFaceError(Refusal.NO_FACE, "the burst has no frames")]
    for frame in frames:
        try:
            templates.append(model.embed(frame, need_face=need_face))
        except NoFaceError as error:
            if error.kind is Refusal.SEVERAL:
                raise
            refusals.append(error)
    noisy = sum(refusal.kind is Refusal.POOR for refusal in refusals)
    qualities = [template.quality for template in templates] + [0.0] * noisy
    surfaces = [surface for frame in frames if isinstance(frame, Scan) and (surface := frame_surface(frame))]
    if (
        len(surfaces) == len(frames) > 1
        and model.encoder.needs is Needs.FACE
        and median(qualities or [0]) < _AVERAGED_QUALITY
    ):
        with suppress(NoFaceError):
            return _fused(model, surfaces)
    if not templates:
        raise refusals[-1]
    if len(templates) == 1:
        return templates[0]
    agree = agreement(model, templates, templates)
    most = agree[agree.sum(axis=1).argmax()]
    if 2 * most.sum() <= len(templates):
        raise NoFaceError(Refusal.SEVERAL, "the frames do not show one person; scan one person at a time")
    return combine([template for template, kept in zip(templates, most, strict=True) if kept])


def agreement(model: "Model", these: Sequence[Template], those: Sequence[Template]) -> Any:
    """(len(these), len(those)): whether two templates are as alike as one person's are in one sitting."""
    a, b = model.stack(these), model.stack(those)
    least = model.calibrated(inflated(_AGREEING_SHARE * a.qualities[:, None] * b.qualities, a, b), a, b)
    return model.deviates(a, b) >= least.clip(max=_AGREEING_DEVIATE)


def _fused(model: "Model", surfaces: Sequence[Surface]) -> Template:
    track, total, recent = None, Fusion(), Fusion()
    for surface in surfaces:
        frame = track.follow(surface) if track else None
        if frame is None:
            with suppress(NoFaceError):
                if sighting := find_one(model.finder, surface):
                    track = track or Track(model.finder, sighting)
                    frame = track.resume(surface, sighting)
        if track and frame and head_before(surface, track.pose) is None:
            total.add(frame)
            recent.add(frame)
            if recent.frames == _FRAMES_AN_UPDATE:
                track.learn(recent)
                recent = Fusion()
    if track is None or not total.frames:
        raise NoFaceError(Refusal.NO_FACE, "no frame shows a face")
    return replace(model.embed(track.face(total)), frames=total.frames)
