"""How many people a trial's comparisons rest on. More scans of the same people are not new evidence."""

from typing import NamedTuple

import numpy as np

from mien.arrays import Floats, Ints
from mien.evaluation.rates import REFUSED
from mien.evaluation.tally import Tally


class PairsOfPeople(NamedTuple):
    """`number` pairs of different people were compared. They are worth `effective` pairs of equal weight."""

    number: int
    effective: float


def effective_size(weights: Floats | Ints) -> float:
    """Kish's effective sample size: how many units of equal weight say as much as these do."""
    weights = weights.astype(float)
    return float(weights.sum() ** 2 / (weights @ weights)) if weights.any() else 0.0


def pairs_of_people(tally: Tally) -> PairsOfPeople:
    """Count the unordered pairs of people of whom at least one pair of acquired scans was compared."""
    pairs, probed = tally.pairs, np.maximum(tally.best_mate, tally.best_other) > REFUSED
    p = np.bincount(pairs.probe_people[probed], minlength=pairs.people).astype(float)
    r = np.bincount(pairs.reference_people[tally.acquired], minlength=pairs.people).astype(float)
    both = np.count_nonzero(p * r)
    count = np.count_nonzero(p) * np.count_nonzero(r) - both * (both + 1) // 2
    # People i and j meet in p[i] r[j] + p[j] r[i] comparisons. These are the sum and the sum of squares.
    total, squares = p.sum() * r.sum() - p @ r, (p @ p) * (r @ r) + (p @ r) ** 2 - 2 * (p * p) @ (r * r)
    return PairsOfPeople(int(count), float(total**2 / squares) if count else 0.0)
