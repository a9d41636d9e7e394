"""Scores among a collection's own templates, with the collection as their site."""

from collections.abc import Iterator, Sequence

import numpy as np

from mien.arrays import Floats
from mien.model import sites
from mien.model.encoder import Stack
from mien.model.model import Model
from mien.model.template import Template

_PAIRS_AT_ONCE = 4_000_000
_REPEATED = 6.0  # A score that no two strangers of a cohort are expected to reach.
_MOST_MATCHES = 16  # For each template. A person with more is still joined up, through their other matches.


class Scorer:
    """Scores `templates` against each other as a gallery of the `cohort` would. What the cohort says of each
    template is worked out once."""

    def __init__(self, model: Model, templates: Sequence[Template], cohort: Stack) -> None:
        self._model, self._stack = model, model.stack(templates)
        self._as_probe = model.site_tables(self._stack, cohort)
        self._as_reference = model.site_tables(self._stack, cohort, enrolled=True)

    def scores(self, probes: Sequence[int], references: Sequence[int]) -> Floats:
        rows, columns = np.asarray(probes), np.asarray(references)
        deviates = self._model.deviates(self._stack.take(rows), self._stack.take(columns))
        return sites.look_up(deviates, self._as_probe[rows], self._as_reference[columns])

    def matches(self, among: Sequence[int], threshold: float) -> Iterator[tuple[int, int, float]]:
        """Each one's best matches that reach the threshold: both places in `among`, and the score."""
        step = max(_PAIRS_AT_ONCE // len(among), 1)
        for first in range(0, len(among), step):
            for row, scores in enumerate(self.scores(among[first : first + step], among), first):
                scores[row] = 0
                found = np.flatnonzero(scores >= threshold)
                for column in found[np.argsort(-scores[found])[:_MOST_MATCHES]].tolist():
                    yield row, column, float(scores[column])


def cohort_of(model: Model, templates: Sequence[Template]) -> Stack:
    """A sample of different people among templates that may show some of them more than once."""
    sample = sites.without_copies(model.stack(templates[sites.sampled(len(templates))]))
    repeated = np.triu(model.site_scores(sample, sample, sample) >= _REPEATED, 1).any(axis=0)
    return sample.take(~repeated)
