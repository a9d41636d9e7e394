"""Fitting the score scale to pairs of strangers."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from mien.arrays import Floats, Ints
from mien.errors import MienError
from mien.model.scale import DEFAULT_FMR, Calibration

# A rate is measured well enough once this many errors would be seen at it (Doddington's rule of 30).
ERRORS_NEEDED = 30
FEWEST_PEOPLE = 4
# Scans beyond this many in one group add pairs, but hardly any knowledge.
_MOST_SCANS = 5000
# Fewer pairs of people than this cannot show how quality matters, nor what the worst usable quality is.
_PAIRS_FOR_QUALITY = 20_000


class Group(NamedTuple):
    """Scans that are compared with each other: (N, D) `vectors`, (N,) `qualities` and (N,) `people`."""

    vectors: Floats
    qualities: Floats
    people: Ints

    def sampled(self) -> "Group":
        chosen = np.sort(np.random.default_rng(0).permutation(len(self.people))[:_MOST_SCANS])
        return Group(self.vectors[chosen], self.qualities[chosen], self.people[chosen])

    def strangers(self) -> np.ndarray:
        """(N, N): each pair of scans of two people, once."""
        return self.people[:, None] < self.people


def pairs_of_people(groups: Sequence[Group]) -> int:
    """The evidence in some groups. More scans of the same two people are not more evidence."""
    return sum(math.comb(len(np.unique(group.people)), 2) for group in groups)


def supported_fmr(groups: Sequence[Group]) -> float:
    """The lowest false match rate that the groups measure; lower ones are extrapolated."""
    return min(1.0, ERRORS_NEEDED / max(pairs_of_people(groups), 1))


def calibrate(groups: Sequence[Group], parent: Calibration | None = None) -> Calibration:
    """A scale for a new encoder, from people that it was not trained on.

    A fine-tuned encoder keeps its `parent`'s knowledge of quality, which a few people cannot replace.
    """
    if parent is not None:
        return recalibrate(parent, groups)
    groups = _checked(groups)
    shortfalls = 1 - np.concatenate([group.qualities for group in groups])
    ample = pairs_of_people(groups) >= _PAIRS_FOR_QUALITY
    low, high = np.quantile(shortfalls, [0.002, 0.998]).tolist() if ample else (0.0, 1.0)
    values, terms = [], []
    for group in groups:
        rows, columns = np.nonzero(group.strangers())
        a, b = (np.clip(1 - group.qualities[side], low, high) for side in (rows, columns))
        values.append(np.arctanh((group.vectors @ group.vectors.T)[rows, columns].clip(-0.9999, 0.9999)))
        terms.append(np.column_stack([np.ones_like(a), ample * (a + b), ample * a * b]))
    value, term = np.concatenate(values, dtype=float), np.concatenate(terms, dtype=float)
    mean = np.linalg.lstsq(term, value)[0]
    spread = np.linalg.lstsq(term, abs(value - term @ mean) * math.sqrt(math.pi / 2))[0]
    plain = Calibration(
        mean=mean.tolist(), spread=spread.tolist(), shortfalls=(low, high), tails=((1.0, 0.0),)
    )
    return plain.model_copy(update={"tails": (_tail(plain, groups),)})


def recalibrate(default: Calibration, groups: Sequence[Group]) -> Calibration:
    """The scale for one site's people and sensor. It is looser than `default` only if they measure
    the default false match rate; otherwise the stricter of the two counts at every score."""
    groups = _checked(groups)
    kept = () if supported_fmr(groups) <= DEFAULT_FMR else default.tails
    return Calibration(**{**default.model_dump(), "tails": (*kept, _tail(default, groups))})


def _checked(groups: Sequence[Group]) -> list[Group]:
    if pairs_of_people(groups) < math.comb(FEWEST_PEOPLE, 2):
        raise MienError(f"calibration needs usable scans of at least {FEWEST_PEOPLE} people")
    return [group.sampled() for group in groups]


def _tail(scale: Calibration, groups: Sequence[Group]) -> tuple[float, float]:
    """A line that no measured part of the strangers' upper tail is heavier than."""
    z = np.concatenate(
        [
            scale.standard_scores(g.vectors @ g.vectors.T, g.qualities, g.qualities)[g.strangers()]
            for g in groups
        ]
    )
    pairs, rarest = pairs_of_people(groups), supported_fmr(groups)
    slope = 1 / max(float(z.std()), 1e-3)
    intercept = -slope * float(z.mean())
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
    return slope / caution, intercept / caution
