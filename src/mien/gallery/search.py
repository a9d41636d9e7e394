"""Finding the people most like a probe."""

from collections.abc import Sequence
from dataclasses import dataclass

from mien.gallery.index import Index
from mien.gallery.records import Record
from mien.gallery.rows import Rows
from mien.model.model import Model
from mien.model.template import Template, combine

# The index's 8 bits can swap close neighbours, so this many more than are wanted are scored exactly.
_SPARE = 3


@dataclass(frozen=True)
class Candidate:
    subject: str
    score: float


@dataclass(frozen=True)
class Identification:
    """`subject` is the best of `candidates` if they reach `threshold`, and None for a stranger.
    `frames` is how many of the probe's scans were used."""

    subject: str | None
    candidates: list[Candidate]
    threshold: float
    frames: int = 1

    def __bool__(self) -> bool:
        """So that `if gallery.identify(...)` cannot let a stranger in."""
        return self.subject is not None


def site_scores(index: Index, model: Model, probe: Template, references: Sequence[Template]) -> list[float]:
    """A probe's scores against enrolled people, allowing for what the gallery's people share."""
    scores: list[float] = model.site_scores(model.stack([probe]), model.stack(references), index.cohort())[
        0
    ].tolist()
    return scores


def ranked(rows: Rows, index: Index, model: Model, probe: Template, count: int) -> list[tuple[Record, float]]:
    """The `count` best people and their scores, best first."""
    ids, met = index.shortlist(model.stack([probe]), model, count + _SPARE), index.met(rows.state.revision)
    for person in rows.with_ids([id_ for id_ in ids if id_ not in met]):
        met[person.id] = person, combine(person.templates)
    if not (found := [met[id_] for id_ in ids if id_ in met]):
        return []
    persons, templates = zip(*found, strict=True)
    scores = site_scores(index, model, probe, templates)
    return sorted(zip(persons, scores, strict=True), key=lambda pair: (-pair[1], pair[0].id))[:count]
