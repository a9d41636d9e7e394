"""From deviates to scores, allowing for whatever the people at one site share.

A calibration knows only the strangers that it was shown. At a real site they may share a sensor's error, or
an ancestry, and then their deviates have a higher mean and perhaps a wider spread. A template's deviates
against the enrolled people, its cohort, are evidence of both: the probe's as in T-norm, and the reference's
as in Z-norm. Here that evidence updates a wide prior, and a score is -log10 of the posterior predictive false
match rate. With no cohort, it is the prior's.

A gallery may mix sensors or populations, so each hypothesis has two groups: the template's peers, and the
rest. Nothing is stored, so a person's part in all this ends when they are removed.
"""

import math
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from mien.arrays import Floats, Ints
from mien.jit import kernel
from mien.model.encoder import Stack
from mien.model.scale import Calibration

_MOST_COHORT = 1024  # A larger gallery is sampled, because more people would add nothing.
_COPY_COSINE = 0.9  # Enrolled templates this alike are one face under two names, and count once.

# The prior, in deviates: the means and spreads that a site's strangers may have, and how likely each is.
_MEANS = np.arange(-2.0, 6.1, 0.25)
_SPREADS = np.array([0.6, 0.72, 0.84, 0.92, 1.0, 1.08, 1.18, 1.3, 1.45])
_TYPICAL_MEAN, _MEAN_SD = 1.0, 2.0
# Groups of look-alikes widen a site's spread, and show only as far as a scan's quality lets them.
_QUALITIES, _TYPICAL_SPREADS, _LOG_SPREAD_SD = (0.74, 0.82), (0.76, 1.25), 0.14
_QUALITY_SD = 0.05  # One sensor's enrolments differ in quality by about this much.
# How far the strangers of any likely site reach, and how fast the prior falls for sites that reach further.
_WORST_DEVIATE, _BEYOND_SD = 6.3, 0.3
_FAR_TAIL = 4.0  # How many spreads above its mean a site's strangers reach.
# The share of the cohort that a group of peers may be, and the prior chance that a gallery has two groups.
_SHARES = np.array([0.03, 0.08, 0.25, 0.55])
_MIXED = 0.01
_LEAST_APART = 1.9  # Groups whose means are closer than this are as good as one with a wider spread.
_MOST_EVIDENCE = 600  # Deviates are not quite normal, so a cohort counts as at most this many people.
_SITE_MARGIN = 1.2  # A score claims a rate this many times higher than the site's evidence says.
# So far beyond the worst site, a deviate is the same person under a second name, and says nothing of
# strangers.
_SAME_PERSON = 1.5
# References are often clearer than probes, and then more alike among themselves than any probe is to them. So
# a reference's own table counts only where it is this much stricter than the probe's.
_REFERENCE_SLACK = 0.7
# A few look-alikes among hundreds of others leave no trace in a cohort. So a pair gains from a known site
# only as far as its poorer scan makes that needful: by that one's quality, it has to reach these deviates to
# score 4, or else it scores as a lone pair. Beyond them it gains this much for each further deviate.
_POORER_QUALITIES, _NEEDED_DEVIATES, _GAIN = (0.78, 0.84), (3.7, 4.75), 20.0
_NEEDED_UNRATED = 4.4  # Where the model gives every scan a quality of 1, and so says nothing of need.

# Cohorts are counted in bins, and scores are read from a table that goes on in a straight line past its end.
_LOWEST_BIN, _BIN_WIDTH = -5.0, 0.25
_BINS = round((_WORST_DEVIATE + _SAME_PERSON - _LOWEST_BIN) / _BIN_WIDTH)
_FIRST_KNOT, _KNOT_STEP, _KNOTS = -8.0, 0.25, 120
_QUALITY, _EVIDENCE = _KNOTS, _KNOTS + 1  # The columns that follow the knots.
_AT_KNOTS = _FIRST_KNOT + _KNOT_STEP * np.arange(_KNOTS)


class _Hypotheses(NamedTuple):
    """H hypotheses about a site, each a mixture of two among G normal distributions.

    `log_prior`, which leaves the spread out, and `log_spreads` are (H,), and `log_likelihoods` (bins, H).
    `peers`, `rest` and `among_peers` are (H,): the two groups, and the chance that a stranger is in the
    first. `tails` (G, knots) is each group's false match rate at each deviate.
    """

    log_prior: Floats
    log_spreads: Floats
    log_likelihoods: Floats
    peers: Ints
    rest: Ints
    among_peers: Floats
    tails: Floats


def sampled(people: int, most: int = _MOST_COHORT) -> slice:
    """Which of so many people, in order of enrolment, may be in the cohort."""
    return slice(None, None, -(-people // most) or 1)


def without_copies(cohort: Stack) -> Stack:
    return cohort.take(~np.triu(cohort.vectors @ cohort.vectors.T > _COPY_COSINE, 1).any(axis=0))


def tables(calibration: Calibration, cohorts: Floats, qualities: Floats, weights: Floats) -> Floats:
    """What `look_up` needs of N templates: their scores at each knot, their `qualities`, and how many people
    of the cohort count.

    `cohorts` are their (N, C) deviates against the cohort, whose members count by (N, C) `weights`. Each
    one's best match is left out, since that may be its own person.
    """
    return _tables(_least_rates(calibration.margin), cohorts, qualities, weights)


def _tables(least_rates: Floats, cohorts: Floats, qualities: Floats, weights: Floats) -> Floats:
    known = _hypotheses()
    typical = np.log(np.interp(qualities, _QUALITIES, _TYPICAL_SPREADS), dtype=np.float32)[:, None]
    odds = known.log_prior - np.square((known.log_spreads - typical) / _LOG_SPREAD_SD) / 2
    counts = _histograms(np.ascontiguousarray(cohorts, np.float32), weights)
    odds += counts @ known.log_likelihoods
    odds = np.exp(np.maximum(odds - odds.max(axis=1, keepdims=True), -40))
    groups = _groups(odds, known.peers, known.rest, known.among_peers, len(known.tails))
    rates = np.maximum(_SITE_MARGIN * groups @ known.tails, least_rates)
    return np.column_stack([_as_scores(rates), qualities.astype(np.float32), counts.sum(axis=1)])


def relevance(references: Stack, cohort: Stack) -> Floats:
    """How much each of the cohort says about each reference's site. Someone of quite another quality was
    enrolled with another sensor, and says nothing."""
    return np.exp(-np.square((references.qualities[:, None] - cohort.qualities) / _QUALITY_SD) / 2)


def calibrated_scores(calibration: Calibration, deviates: Floats) -> Floats:
    """The scores that (P, R) deviates have where strangers are as calibrated. No site's are higher."""
    table = np.pad(_as_scores(_least_rates(calibration.margin)), (0, 2))
    rows, columns = (np.tile(table, (count, 1)) for count in deviates.shape)
    return _look_up(np.ascontiguousarray(deviates, np.float32), rows, columns, table, _rules())


def look_up(deviates: Floats, row_tables: Floats, column_tables: Floats) -> Floats:
    """The scores of (P, R) deviates: for each, the lower of its probe's table and its reference's."""
    return _look_up(
        np.ascontiguousarray(deviates, np.float32), row_tables, column_tables, _lone_table(), _rules()
    )


def _rules() -> Floats:
    return np.array([_REFERENCE_SLACK, *_POORER_QUALITIES, *_NEEDED_DEVIATES, _GAIN, _NEEDED_UNRATED])


@cache
def _lone_table() -> Floats:
    """The scores of a clear pair of which nothing is known. They do not depend on the calibration's
    margin."""
    nothing = np.empty((1, 0), np.float32)
    return _tables(_least_rates(0.0), nothing, np.ones(1), nothing)[0]


@lru_cache
def _least_rates(margin: float) -> Floats:
    """The calibration's own rate at each knot, with its margin. Among common scores every model's is tenfold,
    so that theirs all begin at 0 and can be fused."""
    rates = _tail(_AT_KNOTS)
    return rates * np.maximum(margin, np.minimum(10, 300 * rates))


def _as_scores(rates: Floats) -> Floats:
    """-log10 of rates that run up to 10, bent below a score of 1 so that none is negative."""
    decades = -np.log10(np.minimum(rates, 10))
    return np.maximum(decades, (decades + 1) / 2).astype(np.float32)


@cache
def _hypotheses() -> _Hypotheses:
    means, spreads = (values.ravel() for values in np.meshgrid(_MEANS, _SPREADS))
    beyond = np.maximum(means + _FAR_TAIL * spreads - _WORST_DEVIATE, 0)
    # The tail beyond the worst site is exponential, so that enough people can still show one that is worse.
    prior = np.exp(
        -np.square((means - _TYPICAL_MEAN) / _MEAN_SD) / 2 - 2 * np.minimum(beyond, beyond**2) / _BEYOND_SD
    )
    edges = _LOWEST_BIN + _BIN_WIDTH * np.arange(_BINS + 1)
    # A thousandth of any cohort is spread evenly over the bins, so that one odd deviate decides nothing.
    bins = -np.diff(_tail((edges - means[:, None]) / spreads[:, None])) + 1e-3 / len(edges)
    coarse = np.flatnonzero((means % 0.5 == 0) & (abs(spreads - 1) < 0.3))
    apart = (means[coarse, None] > means[coarse] + _LEAST_APART) & (spreads[coarse, None] == spreads[coarse])
    pairs, alone = coarse[np.argwhere(apart)], np.arange(len(means))
    peers, rest = (np.concatenate([alone, np.tile(side, len(_SHARES))]) for side in pairs.T)
    shares = np.concatenate([np.ones(len(alone)), _SHARES.repeat(len(pairs))])
    mixed = prior[peers[len(alone) :]]
    return _Hypotheses(
        np.log(np.concatenate([(1 - _MIXED) * prior / prior.sum(), _MIXED * mixed / mixed.sum()])).astype(
            np.float32
        ),
        np.log(spreads[peers], dtype=np.float32),
        np.log(shares * bins[peers].T + (1 - shares) * bins[rest].T).astype(np.float32, order="C"),
        peers,
        rest,
        # The promise is for each person and not only on average, so a small group counts for more than its
        # share.
        np.sqrt(shares),
        _tail((_AT_KNOTS - means[:, None]) / spreads[:, None]),
    )


def _tail(deviates: Floats) -> Floats:
    """The chance that a standard normal variable exceeds each of the deviates."""
    return _erfc(deviates.ravel() / math.sqrt(2)).reshape(deviates.shape) / 2


@kernel
def _erfc(values: Floats) -> Floats:
    return np.array([math.erfc(value) for value in values])


@kernel
def _histograms(cohorts: Floats, weights: Floats) -> Floats:
    """Count each row's deviates, less its highest and any beyond the bins, as at most `_MOST_EVIDENCE`."""
    counts = np.zeros((len(cohorts), _BINS), np.float32)
    for row in range(len(cohorts)):
        best, total = 0, 0.0
        for column in range(cohorts.shape[1]):
            best = column if cohorts[row, column] > cohorts[row, best] else best
        for column in range(cohorts.shape[1]):
            place = (cohorts[row, column] - _LOWEST_BIN) / _BIN_WIDTH
            if column != best and 0 <= place < _BINS:
                counts[row, int(place)] += weights[row, column]
                total += weights[row, column]
        for place in range(_BINS if total > _MOST_EVIDENCE else 0):
            counts[row, place] *= _MOST_EVIDENCE / total
    return counts


@kernel
def _groups(odds: Floats, peers: Ints, rest: Ints, among_peers: Floats, count: int) -> Floats:
    """From the (N, H) odds of each hypothesis, the (N, count) chance that a stranger is in each group."""
    groups = np.zeros((len(odds), count))
    for row in range(len(odds)):
        total = 0.0
        for h in range(len(peers)):  # A kernel that calls `sum` imports SciPy when it is loaded.
            total += odds[row, h]
        for h in range(len(peers)):
            groups[row, peers[h]] += odds[row, h] * among_peers[h] / total
            groups[row, rest[h]] += odds[row, h] * (1 - among_peers[h]) / total
    return groups


@kernel
def _look_up(deviates: Floats, rows: Floats, columns: Floats, lone: Floats, rules: Floats) -> Floats:
    """Interpolate in the tables, and take the strictest. What is not a number scores 0."""
    found, (slack, poor, clear, least, most, gain, unrated) = np.empty_like(deviates), rules
    for r in range(len(rows)):
        for c in range(len(columns)):
            place = (deviates[r, c] - _FIRST_KNOT) / _KNOT_STEP
            place = place if place > 0 else 0.0
            knot = int(min(place, _KNOTS - 2))
            row_quality, column_quality = rows[r, _QUALITY], columns[c, _QUALITY]
            # In a lone pair the poorer scan is the probe, so that their order does not matter.
            swapped = rows[r, _EVIDENCE] == 0 and column_quality < row_quality
            row_slack, column_slack = (slack, 0.0) if swapped else (0.0, slack)
            below = min(rows[r, knot] + row_slack, columns[c, knot] + column_slack)
            above = min(rows[r, knot + 1] + row_slack, columns[c, knot + 1] + column_slack)
            poorer = min(row_quality, column_quality)
            needed = least + (most - least) * min(max((poorer - poor) / (clear - poor), 0), 1)
            earned = 4 + gain * (_FIRST_KNOT + _KNOT_STEP * place - (needed if poorer < 1 else unrated))
            alone = lone[knot] + (place - knot) * (lone[knot + 1] - lone[knot])
            found[r, c] = min(below + (place - knot) * (above - below), max(alone, earned))
    return found
