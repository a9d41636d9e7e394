"""Scoring a trial's pairs, a block of probes at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from mien.arrays import Floats, Ints
from mien.evaluation.rates import REFUSED
from mien.model.model import Model
from mien.model.template import Template

_SCORES_PER_BLOCK = 1 << 20


@dataclass(frozen=True)
class Pairs:
    """`score(rows)` gives those probes' float32 scores against every reference. People are numbered
    from 0, and each person's references are next to each other. If `symmetric`, the probes are the
    references, and only pairs above the diagonal count."""

    score: Callable[[slice], Floats]
    probe_people: Ints
    reference_people: Ints
    symmetric: bool

    @classmethod
    def of(
        cls,
        model: Model,
        references: Sequence[tuple[str, Template | None]],
        probes: Sequence[tuple[str, Template | None]] | None = None,
    ) -> Self:
        """From (person, template) pairs, in which None is a refused scan."""
        sides = (references if probes is None else probes, references)
        numbers = {
            name: number
            for number, name in enumerate(dict.fromkeys(n for side in sides[::-1] for n, _ in side))
        }
        filler = next((template for side in sides for _, template in side if template), None)
        stacks = [model.stack([t or filler for _, t in side]) for side in sides] if filler else None
        a_refused, b_refused = (np.array([template is None for _, template in side]) for side in sides)

        def score(rows: slice) -> Floats:
            if stacks is None:
                return np.full((len(a_refused[rows]), len(b_refused)), REFUSED, np.float32)
            scores = model.stack_scores(stacks[0].take(rows), stacks[1])
            scores[a_refused[rows]] = scores[:, b_refused] = REFUSED
            return scores

        people = [np.array([numbers[name] for name, _ in side]) for side in sides]
        return cls(score, people[0], people[1], probes is None)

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

    def rows(self) -> Iterator[tuple[int, int, Floats]]:
        """Each probe, the first reference that it is paired with, and its scores from that one on."""
        for block in self.blocks():
            for probe, scores in enumerate(self.score(block), block.start):
                first = probe + 1 if self.symmetric else 0
                yield probe, first, scores[first:]
