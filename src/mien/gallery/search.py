"""Finding the people most like a probe."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mien.gallery.index import Entrant, Index
from mien.gallery.records import Record
from mien.gallery.rows import Rows
from mien.model.model import Model
from mien.model.sites import look_up
from mien.model.template import Template, combine

# The index's 8 bits, and each person's site, can swap close neighbours. So this many more are scored exactly.
_SPARE = 5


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


def scored(
    rows: Rows, index: Index, model: Model, probe: Template, ids: Sequence[int]
) -> list[tuple[Record, float]]:
    """Those of these people who are there, with their scores, which allow for what the gallery's people
    share."""
    met, cohort, query = index.met(rows.view), index.cohort(), model.stack([probe])
    if persons := rows.with_ids([id_ for id_ in ids if id_ not in met]):
        templates = [combine(person.templates) for person in persons]
        for entrant in map(
            Entrant, persons, templates, model.site_tables(model.stack(templates), cohort, enrolled=True)
        ):
            met[entrant.person.id] = entrant
    if not (found := [met[id_] for id_ in ids if id_ in met]):
        return []
    deviates = model.deviates(query, model.stack([entrant.template for entrant in found]))
    scores = look_up(
        deviates, model.site_tables(query, cohort), np.array([entrant.table for entrant in found])
    )
    return [(entrant.person, score) for entrant, score in zip(found, scores[0].tolist(), strict=True)]


def ranked(rows: Rows, index: Index, model: Model, probe: Template, count: int) -> list[tuple[Record, float]]:
    """The `count` best people and their scores, best first."""
    found = scored(rows, index, model, probe, index.shortlist(model.stack([probe]), model, count + _SPARE))
    return sorted(found, key=lambda pair: (-pair[1], pair[0].id))[:count]
