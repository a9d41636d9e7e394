"""Fitting the score scale to pairs of strangers."""

import math
from collections.abc import Callable, Iterable, Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from mien.arrays import Floats, Ints
from mien.errors import MienError
from mien.model.encoder import Stack, cosines
from mien.model.scale import DEFAULT_FMR, Calibration

# A rate is measured well enough once this many errors would be seen at it (Doddington's rule of 30).
ERRORS_NEEDED = 30
FEWEST_PEOPLE = 4
# Scans beyond this many in one group add pairs, but hardly any knowledge.
_MOST_SCANS = 5000
# Fewer pairs of people than this cannot show how quality matters, nor what the worst usable quality is.
_PAIRS_FOR_QUALITY = 20_000
# Of standard scores. Strangers vary less only under an encoder that gives everyone almost one vector, and
# magnifying what is left would turn rounding into matches.
_LEAST_SPREAD = 0.25
Compare = Callable[[Stack, Stack], Floats]


class Group(NamedTuple):
    """Scans that are compared with each other: their templates, and the (N,) `people` that they show."""

    stack: Stack
    people: Ints


class _Compared(NamedTuple):
    """A group with its (N, N) `similarities`."""

    similarities: Floats
    qualities: Floats
    people: Ints

    def strangers(self) -> np.ndarray:
        """Mark, in an (N, N) array, each pair of scans of two different people once."""
        return self.people[:, None] < self.people


def pairs_of_people(groups: Iterable[Ints]) -> int:
    """The evidence in some groups, given whom each of their scans shows. More scans of the same two people
    are not more evidence."""
    return sum(math.comb(len(np.unique(people)), 2) for people in groups)


def supported_fmr(groups: Sequence[Group | _Compared]) -> float:
    """The lowest false match rate that the groups measure; lower ones are extrapolated."""
    return min(1.0, ERRORS_NEEDED / max(pairs_of_people(group.people for group in groups), 1))


def calibrate(groups: Sequence[Group], compare: Compare = cosines) -> Calibration:
    """A scale for a new encoder, from people that it was not trained on."""
    compared = _compared(groups, compare)
    shortfalls = 1 - np.concatenate([group.qualities for group in compared])
    ample = pairs_of_people(group.people for group in compared) >= _PAIRS_FOR_QUALITY and bool(
        shortfalls.any()
    )
    low, high = np.quantile(shortfalls, [0.002, 0.998]).tolist() if ample else (0.0, 1.0)
    values, terms = [], []
    for group in compared:
        rows, columns = np.nonzero(group.strangers())
        a, b = (np.clip(1 - group.qualities[side], low, high) for side in (rows, columns))
        values.append(np.arctanh(group.similarities[rows, columns].clip(-0.9999, 0.9999)))
        terms.append(np.column_stack([np.ones_like(a), ample * (a + b), ample * a * b]))
    value, term = np.concatenate(values, dtype=float), np.concatenate(terms, dtype=float)
    mean = np.linalg.lstsq(term, value)[0]
    spread = np.linalg.lstsq(term, abs(value - term @ mean) * math.sqrt(math.pi / 2))[0]
    plain = Calibration(
        mean=mean.tolist(), spread=spread.tolist(), shortfalls=(low, high), tails=((1.0, 0.0),)
    )
    return plain.model_copy(update={"tails": (_tail(plain, compared, only_guard=True),)})


def recalibrate(default: Calibration, groups: Sequence[Group], compare: Compare = cosines) -> Calibration:
    """The scale for one site's people and sensor. It is looser than `default` only if they measure
    the default false match rate; otherwise the stricter of the two counts at every score."""
    compared = _compared(groups, compare)
    kept = () if supported_fmr(compared) <= DEFAULT_FMR else default.tails
    return Calibration(**{**default.model_dump(), "tails": (*kept, _tail(default, compared))})


def _compared(groups: Sequence[Group], compare: Compare) -> list[_Compared]:
    if pairs_of_people(group.people for group in groups) < math.comb(FEWEST_PEOPLE, 2):
        raise MienError(f"calibration needs usable scans of at least {FEWEST_PEOPLE} people")
    compared = []
    for group in groups:
        chosen = np.sort(np.random.default_rng(0).permutation(len(group.people))[:_MOST_SCANS])
        stack = group.stack.take(chosen)
        compared.append(_Compared(compare(stack, stack), stack.qualities, group.people[chosen]))
    return compared


def _tail(scale: Calibration, groups: Sequence[_Compared], only_guard: bool = False) -> tuple[float, float]:
    """A line that no measured part of the strangers' upper tail is heavier than.

    Where it is a new encoder's `only_guard`, even the tail of a few people counts, out to their last pair:
    a half-trained network gives some strangers almost the same vector.
    """
    z = np.concatenate(
        [scale.standard_scores(g.similarities, g.qualities, g.qualities)[g.strangers()] for g in groups]
    )
    pairs, rarest = pairs_of_people(group.people for group in groups), supported_fmr(groups)
    slope = 1 / max(float(z.std()), _LEAST_SPREAD)
    intercept = -slope * float(z.mean())
    if only_guard and rarest >= 0.02:
        rarest = 1 / len(z)
    if rarest < 0.02:
        rates = np.geomspace(0.1, rarest, 12)
        measured, normal = (
            np.quantile(z, 1 - rates),
            np.array([-NormalDist().inv_cdf(rate) for rate in rates]),
        )
        slope = min(slope, float(np.cov(measured, normal)[0, 1] / max(measured.var(ddof=1), 1e-6))) or slope
        intercept = float((normal - slope * measured).min())
    # Two standard errors of a spread that was estimated from this many pairs.
    caution = 1 + 2 / math.sqrt(2 * pairs)
    if only_guard:  # A few people hold no look-alikes, so the tail is widened much as Student's t widens it.
        caution = max(caution, 1 + 6 / (sum(len(np.unique(group.people)) for group in groups) - 1))
    return slope / caution, intercept / caution
