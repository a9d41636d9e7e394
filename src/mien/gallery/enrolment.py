"""The checks that catch mistakes at enrolment."""

from collections.abc import Sequence

from mien.errors import DuplicateError
from mien.gallery.index import Index
from mien.gallery.rows import Rows
from mien.gallery.search import ranked
from mien.model.model import Model
from mien.model.scale import search_threshold
from mien.model.template import Template, combine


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
    accepted, waiting = list(earlier), list(range(len(new)))
    if not accepted:
        accepted.append(new[waiting.pop(int(model.scores(new, new).clip(max=10).sum(axis=1).argmax()))])
    while matching := [place for place in waiting if model.compare(new[place], combine(accepted)).match]:
        accepted += [new[place] for place in matching]
        waiting = [place for place in waiting if place not in matching]
    return waiting
