"""Looking at uploads without the gallery: whether a scan is usable, and whether two show one person."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from mien.errors import NoFaceError
from mien.face.face import Face
from mien.model.model import Model
from mien.model.template import Template
from mien.results import Inspection, fields
from mien.scan import Scan
from mien.service import previews
from mien.service.problems import blaming

Reader = Callable[[], Sequence[Scan]]


@dataclass(frozen=True)
class _Frame:
    """A scan, its face if one was found, and its template or why it has none."""

    scan: Scan
    face: Face | None
    outcome: Template | NoFaceError

    @property
    def merit(self) -> tuple[float, bool]:
        return self.outcome.quality if isinstance(self.outcome, Template) else -1, self.face is not None


def inspect(model: Model, name: str, scans: Sequence[Scan], preview: bool) -> dict[str, Any]:
    """Judge a scan, or a burst, as a decision would. A burst's measures are those of its best frame."""
    frames = [_examined(model, scan) for scan in scans]
    best, refusal = _best(frames), None
    try:
        _template(model, frames)
    except NoFaceError as error:
        refusal = error
    answer = fields(Inspection.of_face(name, best.face, refusal))
    usable = [isinstance(frame.outcome, Template) for frame in frames]
    return {**answer, "preview": previews.scan_preview(best.scan, best.face, usable)} if preview else answer


def compare(
    model: Model, read_first: Reader, read_second: Reader, fmr: float, preview: bool
) -> dict[str, Any]:
    """Compare two scans or bursts. An error in reading or embedding either says which side it was."""
    templates, faces = [], []
    for side, read in (("first", read_first), ("second", read_second)):
        with blaming(side):
            frames = [_examined(model, scan) for scan in read()]
            templates.append(_template(model, frames))
        faces.append(_best(frames).face)
    answer = fields(model.compare(templates[0], templates[1], fmr=fmr))
    return {**answer, "preview": previews.comparison_preview(*faces)} if preview else answer


def _examined(model: Model, scan: Scan) -> _Frame:
    face = None
    try:
        face = model.locate(scan)
        return _Frame(scan, face, model.embed(face))
    except NoFaceError as refusal:
        return _Frame(scan, face, refusal)


def _best(frames: Sequence[_Frame]) -> _Frame:
    return max(frames, key=lambda frame: frame.merit)


def _template(model: Model, frames: Sequence[_Frame]) -> Template:
    """A burst is embedded from its scans again, because noisy frames are fused before they are encoded."""
    if len(frames) > 1:
        return model.embed([frame.scan for frame in frames])
    if isinstance(outcome := frames[0].outcome, NoFaceError):
        raise outcome
    return outcome
