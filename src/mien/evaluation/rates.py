"""Error rates from genuine and impostor scores. A score at the threshold is a match."""

import bisect
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from mien.arrays import Floats, Ints

# The score of a pair that holds a refused scan. It is below every real score and cosine.
REFUSED = -1.0
# With fewer trials than this many errors need, even seeing no error would not bound the rate (the rule of 3).
ERRORS_TO_MEASURE = 3


@dataclass(frozen=True)
class Scores:
    """`values` in rising order, each standing for one score or for `counts` of them."""

    values: Floats
    counts: Ints | Floats | None = None

    @cached_property
    def _running(self) -> Floats | None:
        return None if self.counts is None else np.concatenate([[0], np.cumsum(self.counts)])

    @property
    def total(self) -> float:
        return len(self.values) if self._running is None else float(self._running[-1])

    def acquired(self) -> "Scores":
        """The scores of the pairs that hold no refused scan."""
        first = np.searchsorted(self.values, self.values.dtype.type(REFUSED), "right")
        return Scores(self.values[first:], None if self.counts is None else self.counts[first:])

    def share_below(self, thresholds: ArrayLike, *, inclusive: bool = False) -> Floats:
        wanted = np.asarray(thresholds, self.values.dtype)
        places = np.searchsorted(self.values, wanted, "right" if inclusive else "left")
        return np.asarray(
            (places if self._running is None else self._running[places]) / (self.total or math.nan)
        )


@dataclass(frozen=True)
class Rates:
    """ISO/IEC 19795-1 calls the two rates FMR and FNMR only for `acquired` pairs. Where refused pairs are
    among the scores, they are its FAR and FRR."""

    genuine: Scores
    impostor: Scores

    @cached_property
    def acquired(self) -> "Rates | None":
        """Without the refused pairs, or None if that leaves no genuine pair or no impostor pair."""
        genuine, impostor = self.genuine.acquired(), self.impostor.acquired()
        return Rates(genuine, impostor) if genuine.total and impostor.total else None

    def fmr(self, thresholds: ArrayLike) -> Floats:
        return 1 - self.impostor.share_below(thresholds)

    def fnmr(self, thresholds: ArrayLike) -> Floats:
        return self.genuine.share_below(thresholds)

    def auc(self) -> float:
        """The chance that a genuine score beats an impostor's, with ties counting half."""
        below = [self.impostor.share_below(self.genuine.values, inclusive=tied) for tied in (False, True)]
        return float(np.average((below[0] + below[1]) / 2, weights=self.genuine.counts))

    def eer(self) -> float:
        """As FVC2000 defines it: the mean of FMR and FNMR at the better of the two scores between
        which they cross."""
        before, after = [], []
        for values in (self.genuine.values, self.impostor.values):
            place = bisect.bisect(values, False, key=lambda t: bool(self.fmr(t) <= self.fnmr(t) + 1e-15))
            before += values[max(place - 1, 0) : place].tolist()
            after += values[place : place + 1].tolist()
        crossing = min(after, default=math.inf)
        level = math.isclose(self.fmr(crossing), self.fnmr(crossing), abs_tol=1e-15)
        sides = [crossing] if level else [max(before, default=crossing), crossing]
        return float(np.min(self.fmr(sides) + self.fnmr(sides)) / 2)

    def threshold_at(self, fmr: float) -> float:
        """The lowest threshold that at most a share `fmr` of impostors reach."""
        values = self.impostor.values
        place = bisect.bisect(values, False, key=lambda t: bool(self.fmr(t) <= fmr * (1 + 1e-9)))
        return float(np.nextafter(values[place - 1], values.dtype.type(np.inf)))

    def tar_at(self, fmr: float) -> float:
        return 1 - float(self.fnmr(self.threshold_at(fmr)))


def measurable(rate: float, trials: float) -> bool:
    """Whether so many independent `trials` can show a rate as low as this."""
    return trials * rate >= ERRORS_TO_MEASURE * (1 - 1e-9)
