"""The calibration, from a similarity and two qualities to a normal deviate; and thresholds for scores."""

import math

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, PositiveFloat

from mien.arrays import Floats
from mien.errors import MienError
from mien.jit import kernel

DEFAULT_FMR = 1e-4
DEFAULT_FPIR = 1e-3
_UNLIKE = -8.0  # The deviate of a template of quality 0, which matches nobody.
_UNCHANGED = np.array([[1.0, 0.0]])

Terms = tuple[FiniteFloat, FiniteFloat, FiniteFloat]


class Calibration(BaseModel):
    """How strangers score.

    Between strangers, atanh(similarity) has a `mean` and a `spread` that depend on both scans' shortfalls
    a and b (1 - quality), as t0 + t1 (a + b) + t2 a b. That gives a standard score z. Each of `tails`
    is a line (slope, intercept) from z to the normal deviate that strangers exceed equally often, and
    the most cautious line counts. Shortfalls are held within `shortfalls`, the range that was
    calibrated; a scan that falls further short is refused.

    Whatever a site shows, a score claims at least `margin` times the rate that these strangers had. Real
    people resemble each other more than a few people or look-alikes show, so by default that is tenfold.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    mean: Terms
    spread: Terms
    shortfalls: tuple[FiniteFloat, FiniteFloat]
    tails: tuple[tuple[PositiveFloat, FiniteFloat], ...] = Field(min_length=1)
    margin: float = Field(default=10.0, ge=0.01, le=1000)

    def standard_scores(
        self, similarities: Floats, row_qualities: Floats, column_qualities: Floats
    ) -> Floats:
        """(R, C) standard scores of (R, C) similarities between scans of (R,) and (C,) qualities."""
        return self._along(_UNCHANGED, similarities, row_qualities, column_qualities)

    def deviates(self, similarities: Floats, row_qualities: Floats, column_qualities: Floats) -> Floats:
        """The same as deviates, which the calibration's strangers exceed no more often than N(0, 1)."""
        return self._along(np.array(self.tails), similarities, row_qualities, column_qualities)

    def _along(self, lines: Floats, *arrays: Floats) -> Floats:
        similarities, rows, columns = (np.ascontiguousarray(array, np.float32) for array in arrays)
        return _standardise(
            similarities, rows, columns, np.array([*self.mean, *self.spread, *self.shortfalls]), lines
        )


def threshold_for(fmr: float) -> float:
    """The score that one stranger in 1 / `fmr` reaches."""
    return -math.log10(_checked(fmr))


def search_threshold(people: int, fpir: float | None) -> float:
    """The score that a share `fpir` of strangers reach against any of `people`.

    By default, a search is never easier to pass than a single comparison.
    """
    threshold = math.log10(max(people, 1) / _checked(DEFAULT_FPIR if fpir is None else fpir))
    return max(threshold, threshold_for(DEFAULT_FMR)) if fpir is None else threshold


def _checked(rate: float) -> float:
    if not 0 < rate < 1:
        raise MienError(f"a rate lies between 0 and 1, such as 0.0001 for one in 10,000, not {rate:g}")
    return rate


@kernel
def _standardise(similarities: Floats, rows: Floats, columns: Floats, terms: Floats, lines: Floats) -> Floats:
    """The lowest of the (L, 2) `lines` at each standard score. `terms` are the mean's, the spread's, and the
    range of shortfalls."""
    found = np.empty((len(rows), len(columns)), np.float32)
    for r in range(len(rows)):
        a = min(max(1 - rows[r], terms[6]), terms[7])
        for c in range(len(columns)):
            b, alike = (
                min(max(1 - columns[c], terms[6]), terms[7]),
                min(max(similarities[r, c], -0.9999), 0.9999),
            )
            centred = (
                0.5 * np.log((1 + alike) / (1 - alike)) - terms[0] - terms[1] * (a + b) - terms[2] * a * b
            )
            z = centred / max(terms[3] + terms[4] * (a + b) + terms[5] * a * b, 0.01)
            least = lines[0, 0] * z + lines[0, 1]
            for line in range(1, len(lines)):
                least = min(least, lines[line, 0] * z + lines[line, 1])
            found[r, c] = least if rows[r] and columns[c] else _UNLIKE
    return found
