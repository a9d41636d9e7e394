"""The checks that catch mistakes at enrolment."""

from collections.abc import Sequence

from mien.errors import DuplicateError, NoFaceError, Refusal
from mien.face.face import Face
from mien.gallery.index import Index
from mien.gallery.rows import Rows
from mien.gallery.search import ranked
from mien.model.model import Model
from mien.model.scale import search_threshold
from mien.model.template import Template, combine

# A fringe or a scarf at the edge of the face covers less than this.
_MOST_COVERED = 0.1
# A person's scans agree with each other this well in any pose and expression, and few strangers' do.
_SAME_PERSON_DEVIATE = 3.7


def cover_refusal(face: Face) -> NoFaceError | None:
    """A probe may be recognised by what shows of it, but a reference has to show the whole face."""
    if face.quality.covered <= _MOST_COVERED:
        return None
    return NoFaceError(
        Refusal.HIDDEN,
        f"{face.quality.covered:.0%} of the face is covered; to enrol, take off any mask or visor, and move "
        "hands and hair away",
    )


def refuse_duplicates(
    rows: Rows, index: Index, model: Model, name: str, templates: Sequence[Template]
) -> None:
    """Raise if a search would give any of these faces to someone else."""
    for template in templates:
        for person, score in ranked(rows, index, model, template, 1):
            if person.about.subject != name and score >= search_threshold(index.people, None):
                raise DuplicateError(
                    f"the face given for {name!r} is already enrolled as {person.about.subject!r} (score "
                    f"{score:.1f}); if they are two people, such as twins, allow the duplicate"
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
