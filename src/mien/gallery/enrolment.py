"""The checks that catch mistakes at enrolment."""

from collections.abc import Sequence

from mien.errors import DuplicateError, MienError, NoFaceError, Refusal
from mien.face.face import Face
from mien.face.tracking import frame_surface
from mien.gallery.index import Index
from mien.gallery.rows import Rows
from mien.gallery.search import ranked
from mien.model.model import Model
from mien.model.scale import search_threshold
from mien.model.template import EncodedFace, Template, combine
from mien.scan import Scan

# A fringe or a scarf at the edge of the face covers less than this.
_MOST_COVERED = 0.12
# A person's scans agree with each other this well in any pose and expression, and few strangers' do.
_SAME_PERSON_DEVIATE = 4.0
_MANY_FRAMES = 5


def cover_refusal(face: Face) -> NoFaceError | None:
    """A probe may be recognised by what shows of it, but a reference has to show the whole face."""
    if face.quality.covered <= _MOST_COVERED:
        return None
    return NoFaceError(
        Refusal.HIDDEN,
        f"{face.quality.covered:.0%} of the face is covered; to enrol, take off any mask or visor, and move "
        "hands and hair away",
    )


def enrollable(model: Model, given: Sequence[Scan | Face | EncodedFace]) -> list[EncodedFace]:
    """The faces to enrol. Raises the first refusal, unless that can be passed over."""
    if not given:
        raise MienError("give at least one scan to enrol")
    faces, refused = [], []
    for scan in given:
        try:
            face = (
                scan.face
                if isinstance(scan, EncodedFace)
                else scan
                if isinstance(scan, Face)
                else model.locate(scan)
            )
            if refusal := cover_refusal(face):
                raise refusal
            faces.append(scan if isinstance(scan, EncodedFace) else EncodedFace(face, model.embed(face)))
        except NoFaceError as error:
            refused.append(error)
    for refusal in refused:
        if not can_pass_over(given, refusal, len(faces)):
            raise refusal
    return faces


def can_pass_over(given: Sequence[object], error: MienError, usable: int) -> bool:
    """A camera gives many frames, and some always catch the head turned. Any other scan was chosen by hand,
    so its refusal is news."""
    all_frames = all(isinstance(scan, Scan) and frame_surface(scan) for scan in given)
    return all_frames and usable > 1 and isinstance(error, NoFaceError) and error.kind is not Refusal.SEVERAL


def without_stray_frames(model: Model, faces: list[EncodedFace]) -> list[EncodedFace]:
    """Among many frames, a few that do not match the rest are poor ones, and are passed over."""
    if len(faces) < _MANY_FRAMES or any(encoded.face.quality.turn_deg is None for encoded in faces):
        return faces
    kept = faces
    # Without the strays the rest is judged anew, and may then hold another.
    while odd := strays(model, [], [encoded.template for encoded in kept]):
        kept = [face for place, face in enumerate(kept) if place not in odd]
    return kept if 3 * len(kept) >= 2 * len(faces) else faces


def refuse_duplicates(
    rows: Rows, index: Index, model: Model, name: str, templates: Sequence[Template]
) -> None:
    """Raise if a search would give any of these faces to someone else."""
    for template in templates:
        for person, score in ranked(rows, index, model, template, 1):
            if person.about.subject != name and score >= search_threshold(index.people, None):
                raise DuplicateError(
                    f"the face given for {name!r} is already enrolled as {person.about.subject!r} (score "
                    f"{score:.1f}); if they are two people, such as twins, allow the duplicate",
                    person.about.subject,
                )


def strays(model: Model, earlier: Sequence[Template], new: Sequence[Template]) -> list[int]:
    """The positions in `new` of scans that do not match the person.

    With no earlier scans, the person is whoever most of the new ones show.
    """

    def matches(template: Template) -> bool:
        return bool(
            model.deviates(model.stack([template]), model.stack([combine(accepted)])) >= _SAME_PERSON_DEVIATE
        )

    accepted, waiting = [template for template in earlier if template.quality], list(range(len(new)))
    if not accepted:
        accepted.append(new[waiting.pop(int(model.scores(new, new).clip(max=10).sum(axis=1).argmax()))])
    while matching := [place for place in waiting if matches(new[place])]:
        accepted += [new[place] for place in matching]
        waiting = [place for place in waiting if place not in matching]
    return waiting
