"""95% confidence intervals by a Bayesian bootstrap over people, with one unseen person added.

One person's comparisons are not independent, so each draw gives every person a random weight. Reweighting
cannot find errors where there were none, so each draw also gives a random share to an unseen person, who
always fails for the upper bound and never for the lower. With one trial a person, this is the Clopper-Pearson
interval. The weights are positive and do not depend on the outcomes, so an error can only raise a bound.
"""

from dataclasses import dataclass

import numpy as np

from mien.arrays import Floats, Ints

TAIL = 0.025
_DRAWS, _DRAWS_AT_ONCE = 2000, 100
# An impostor pair weighs the mean of its two people's weights, which halves each one's effect. Weights of
# four times the variance make up for that.
_SHAPE_IN_PAIRS = 0.25


def reweighted(counts: Floats | Ints, seed: int, in_pairs: bool = False) -> Floats:
    """(draws, K) weighted sums of (people, K) counts. One seed gives the same people the same weights."""
    rng, shape = np.random.default_rng([seed, in_pairs]), _SHAPE_IN_PAIRS if in_pairs else 1.0
    counts, size = counts.astype(float), (_DRAWS_AT_ONCE, len(counts))
    return np.concatenate([rng.standard_gamma(shape, size) @ counts for _ in range(_DRAWS // _DRAWS_AT_ONCE)])


def bounds(draws: Floats, point: float, units: float, least: float = 0.0) -> list[float]:
    """The interval of a figure that lies between `least` and 1, and rests on so many independent `units`."""
    # The quantiles of Beta(1, units), which is the share of one more unit among them.
    unseen = 1 - ((np.arange(_DRAWS) + 0.5) / _DRAWS) ** (1 / units)
    low = np.quantile((1 - unseen) * draws + unseen * least, TAIL)
    high = np.quantile((1 - unseen) * draws + unseen, 1 - TAIL)
    return [max(min(float(low), point), least), min(max(float(high), point), 1.0)]


@dataclass(frozen=True)
class Share:
    """A rate, as each person's `events` among their `trials`, which together are worth `units` independent
    ones. If `in_pairs`, every trial is of two people, and is counted for both."""

    events: Ints
    trials: Ints
    units: float
    in_pairs: bool = False

    @property
    def counts(self) -> tuple[int, int]:
        """How many events there were in how many trials."""
        return int(self.events.sum()) // (1 + self.in_pairs), int(self.trials.sum()) // (1 + self.in_pairs)

    @property
    def rate(self) -> float | None:
        return float(self.events.sum() / self.trials.sum()) if self.trials.any() else None

    def interval(self, seed: int) -> list[float] | None:
        """In pairs, the unseen unit is a pair of people. A few people draw most false matches, though, so
        the upper bound also allows for one more person who draws as many as the worst one seen."""
        if self.rate is None:
            return None
        draws, worst = self._draws(seed), self.in_pairs * self.events.max() / self.counts[1]
        more = worst * np.random.default_rng([seed, 2]).standard_exponential(_DRAWS)
        return [bounds(draws, self.rate, self.units)[0], bounds(draws + more, self.rate, self.units)[1]]

    def excess_over(self, other: "Share", seed: int) -> list[float] | None:
        """The interval of this rate less another on the same people, who weigh the same in both."""
        if self.rate is None or other.rate is None:
            return None
        draws = self._draws(seed) - other._draws(seed)
        return bounds(draws, self.rate - other.rate, min(self.units, other.units), least=-1.0)

    def _draws(self, seed: int) -> Floats:
        events, trials = reweighted(np.column_stack([self.events, self.trials]), seed, self.in_pairs).T
        return events / trials
