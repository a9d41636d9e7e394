"""From deviates to scores, allowing for whatever the people at one site share.

A calibration knows only the strangers that it was shown. At a real site they may share a sensor's error,
or an ancestry, and then their deviates have a higher mean and perhaps a wider spread. A probe's deviates
against the other enrolled people, its cohort, are evidence of both, as in T-norm. Here that evidence updates
a wide prior, and the score is -log10 of the posterior predictive false match rate. With no cohort, it is
the prior's.

A gallery may mix sensors or populations, so each hypothesis has two groups: the probe's peers, and the rest.
Nothing is stored, so a person's part in all this ends when they are removed.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from mien.arrays import Floats, Ints
from mien.jit import kernel

MOST_COHORT = 1024  # A larger gallery is sampled, because more people would add nothing.

# The prior, in deviates: the means and spreads that a site's strangers may have, and how likely each is.
_MEANS = np.arange(-2.0, 3.6, 0.4)
_SPREADS = np.array([0.55, 0.7, 0.85, 1.0, 1.15])
_TYPICAL_MEAN, _MEAN_SD = 0.8, 1.0
_TYPICAL_SPREAD, _LOG_SPREAD_SD = 0.85, 0.15
# The share of the cohort that a group of peers may be, and the prior chance that a gallery has two groups.
_SHARES = np.array([0.01, 0.04, 0.12, 0.3, 0.6])
_MIXED = 0.3
_LEAST_APART = 0.9  # Groups whose means are closer than this are as good as one with a wider spread.
# Someone who is alone of their kind has no peers to show it, so the prior never loses all of its weight.
_LEAST_PRIOR = 0.01
# Deviates are not quite normal or independent, so a cohort counts as at most this many people.
_MOST_EVIDENCE = 150
# A deviate above this is the probe's own person under a second name, and says nothing about strangers.
_SAME_PERSON = 6.5
# Real people resemble each other more than any calibration shows. So a score claims a rate ten times higher
# than the calibration does, and at least twice what the site's own evidence says.
_MARGIN, _SITE_MARGIN = 10.0, 2.0

# Cohorts are counted in bins, and scores are read from a table that goes on in a straight line past its end.
_BIN_EDGES = np.arange(-5.0, _SAME_PERSON + 0.01, 0.25)
_FIRST_KNOT, _KNOT_STEP, _KNOTS = -8.0, 0.125, 240
_AT_KNOTS = _FIRST_KNOT + _KNOT_STEP * np.arange(_KNOTS)


class _Hypotheses(NamedTuple):
    """H hypotheses about a site, each a mixture of two among G normal distributions.

    `log_prior` is (H,), and `log_likelihoods` (bins, H). `groups` (H, G) is the chance that the person to be
    matched is in each group. `tails` (G, knots) is each group's false match rate at each deviate, and
    `prior` (G,) is the chance of each group when nothing is known.
    """

    log_prior: Floats
    log_likelihoods: Floats
    groups: Floats
    tails: Floats
    prior: Floats


def cohort_of(people: int) -> slice:
    """Which of so many people, in order of enrolment, make up the cohort."""
    return slice(None, None, -(-people // MOST_COHORT) or 1)


def scores(deviates: Floats, cohorts: Floats) -> Floats:
    """The scores of P probes' (P, R) deviates, given their (P, C) deviates against the enrolled people.

    Each probe's best match in the cohort is left out, since that may be its own person. So a probe's
    scores keep the order of its deviates.
    """
    known = _hypotheses()
    counts = _histograms(np.ascontiguousarray(cohorts, np.float32), _BIN_EDGES)
    people = counts.sum(axis=1, keepdims=True)
    evidence = (counts * (_MOST_EVIDENCE / np.maximum(people, _MOST_EVIDENCE))).astype(np.float32)
    odds = known.log_prior + evidence @ known.log_likelihoods
    odds = np.exp(np.maximum(odds - odds.max(axis=1, keepdims=True), -60))
    groups = odds @ known.groups / odds.sum(axis=1, keepdims=True)
    unknown = np.maximum(1 / (1 + people) ** 2, _LEAST_PRIOR)
    return _scores(deviates, ((1 - unknown) * groups + unknown * known.prior) @ known.tails)


def calibrated_scores(deviates: Floats) -> Floats:
    """The scores that (P, R) deviates have where strangers are as calibrated. No site's are higher."""
    return _scores(deviates, np.tile(_tail(_AT_KNOTS), (len(deviates), 1)))


def _scores(deviates: Floats, rates: Floats) -> Floats:
    """From each probe's false match `rates` at the knots. Near 0 the margin shrinks, so none is negative."""
    decades = -np.log10(np.minimum(rates, 1))
    return _look_up(
        np.ascontiguousarray(deviates, np.float32), np.maximum(decades - math.log10(_MARGIN), decades / 2)
    )


@cache
def _hypotheses() -> _Hypotheses:
    means, spreads = (values.ravel() for values in np.meshgrid(_MEANS, _SPREADS))
    prior = np.exp(
        -0.5 * ((means - _TYPICAL_MEAN) / _MEAN_SD) ** 2
        - 0.5 * (np.log(spreads / _TYPICAL_SPREAD) / _LOG_SPREAD_SD) ** 2
    )
    prior /= prior.sum()
    # A thousandth of any cohort is spread evenly over the bins, so that one odd deviate decides nothing.
    bins = -np.diff(_tail((_BIN_EDGES - means[:, None]) / spreads[:, None])) + 1e-3 / len(_BIN_EDGES)
    pairs = np.argwhere((means[:, None] > means + _LEAST_APART) & (spreads[:, None] == spreads))
    alone = np.arange(len(means))
    peers, rest = (np.concatenate([alone, np.tile(side, len(_SHARES))]) for side in pairs.T)
    shares = np.concatenate([np.ones(len(means)), _SHARES.repeat(len(pairs))])[:, None]
    mixed = prior[peers[len(means) :]]
    # The promise is for each person and not only on average, so a small group counts for more than its share.
    among_peers, one_of = np.sqrt(shares), np.eye(len(means))
    at_site = _tail((_AT_KNOTS - means[:, None]) / spreads[:, None]) * (_SITE_MARGIN / _MARGIN)
    return _Hypotheses(
        np.log(np.concatenate([(1 - _MIXED) * prior, _MIXED * mixed / mixed.sum()])).astype(np.float32),
        np.log(shares * bins[peers] + (1 - shares) * bins[rest]).T.astype(np.float32, order="C"),
        (among_peers * one_of[peers] + (1 - among_peers) * one_of[rest]).astype(np.float32),
        np.maximum(at_site, _tail(_AT_KNOTS)),
        prior,
    )


def _tail(deviates: Floats) -> Floats:
    """The chance that a standard normal variable exceeds each of the deviates."""
    return np.vectorize(math.erfc)(deviates / math.sqrt(2)) / 2


@kernel
def _histograms(cohorts: Floats, edges: Floats) -> Ints:
    """Count each row's deviates between the even `edges`, less its highest and any beyond the edges."""
    counts, per_deviate = np.zeros((len(cohorts), len(edges) - 1), np.int64), 1 / (edges[1] - edges[0])
    for row in range(len(cohorts) if cohorts.shape[1] else 0):
        best = cohorts[row].argmax()
        for column in range(cohorts.shape[1]):
            place = (cohorts[row, column] - edges[0]) * per_deviate
            if column != best and 0 <= place < len(edges) - 1:
                counts[row, int(place)] += 1
    return counts


@kernel
def _look_up(deviates: Floats, tables: Floats) -> Floats:
    """Interpolate each row of `deviates` in its own row of `tables`. What is not a number scores 0."""
    found = np.empty_like(deviates)
    for row in range(len(deviates)):
        for column in range(deviates.shape[1]):
            place = (deviates[row, column] - _FIRST_KNOT) / _KNOT_STEP
            place = place if place > 0 else 0.0
            knot = int(min(place, _KNOTS - 2))
            found[row, column] = tables[row, knot] + (place - knot) * (
                tables[row, knot + 1] - tables[row, knot]
            )
    return found
