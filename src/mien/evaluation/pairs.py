"""Scoring a trial's pairs, a block of probes at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from mien.arrays import Floats, Ints
from mien.evaluation.rates import REFUSED
from mien.model import sites
from mien.model.encoder import Stack
from mien.model.model import Model
from mien.model.template import Template

_SCORES_PER_BLOCK = 1 << 20
_LOWEST_COSINE = -0.99999  # So that it stays above a refusal.


@dataclass(frozen=True)
class Pairs:
    """`score(rows)` gives those probes' float32 scores against every reference. People are numbered
    from 0, and each person's references are next to each other. If `symmetric`, the probes are the
    references, a pair has one score in either order, and only those above the diagonal count. No score is
    below `lowest`."""

    score: Callable[[slice], Floats]
    probe_people: Ints
    reference_people: Ints
    symmetric: bool
    lowest: float = 0.0

    @classmethod
    def of(
        cls,
        model: Model | None,
        references: Sequence[tuple[str, Template | None]],
        probes: Sequence[tuple[str, Template | None]] | None = None,
    ) -> Self:
        """From (person, template) pairs, in which None is a refused scan.

        The model scores as a gallery would in which each person had their first usable reference. With no
        model, the score is the cosine.
        """
        sides = (references if probes is None else probes, references)
        numbers = {
            name: number
            for number, name in enumerate(dict.fromkeys(n for side in sides[::-1] for n, _ in side))
        }
        stack = model.stack if model else Stack.of
        filler = next((template for side in sides for _, template in side if template), None)
        stacks = [stack([t or filler for _, t in side]) for side in sides] if filler else None
        a_refused, b_refused = (np.array([template is None for _, template in side]) for side in sides)

        people = [np.array([numbers[name] for name, _ in side]) for side in sides]
        usable = np.flatnonzero(~b_refused)
        enrolled = usable[np.unique(people[1][usable], return_index=True)[1]]

        if model and stacks:
            cohort = sites.without_copies(stacks[1].take(enrolled[sites.sampled(len(enrolled))]))
            columns = model.site_tables(stacks[1], cohort, enrolled=True)
            tables = model.site_tables(stacks[0], cohort)

        def score(rows: slice, against: slice = slice(None)) -> Floats:
            if stacks is None:
                return np.full((len(a_refused[rows]), len(b_refused[against])), REFUSED, np.float32)
            a, b = stacks[0].take(rows), stacks[1].take(against)
            if model is None:
                scores = (a.vectors @ b.vectors.T).clip(_LOWEST_COSINE, 1)
            else:
                scores = sites.look_up(model.deviates(a, b), tables[rows], columns[against])
            scores[a_refused[rows]] = scores[:, b_refused[against]] = REFUSED
            return scores

        def mirrored(rows: slice) -> Floats:
            """A model tells probe from reference, so in each pair the earlier scan probes."""
            start, stop, _ = rows.indices(len(b_refused))
            later = score(rows, slice(start, None))
            square, below = later[:, : stop - start], np.tri(stop - start, k=-1, dtype=bool)
            square[below] = square.T[below]
            return np.hstack([score(slice(start), rows).T, later]) if start else later

        lowest = 0.0 if model else _LOWEST_COSINE
        return cls(mirrored if probes is None else score, people[0], people[1], probes is None, lowest)

    @property
    def count(self) -> int:
        probes, references = len(self.probe_people), len(self.reference_people)
        return probes * (probes - 1) // 2 if self.symmetric else probes * references

    @property
    def people(self) -> int:
        return int(max(self.probe_people.max(), self.reference_people.max())) + 1

    def blocks(self) -> list[slice]:
        rows = max(1, _SCORES_PER_BLOCK // len(self.reference_people))
        return [slice(start, start + rows) for start in range(0, len(self.probe_people), rows)]

    def rows(self) -> Iterator[tuple[int, Floats]]:
        """Each probe, with its scores against every reference."""
        for block in self.blocks():
            yield from enumerate(self.score(block), block.start)

    def first_counted(self, probe: int) -> int:
        """The reference from which on a probe's pairs count, so that none counts twice."""
        return probe + 1 if self.symmetric else 0
