"""Intervals against the exact binomial one, and against simulated populations whose true rates are known."""

import numpy as np
import pytest
from scipy.stats import binomtest, norm

from mien.evaluation.headline import compared, headline
from mien.evaluation.intervals import false_matches, intervals, rejections
from mien.evaluation.metrics import summarise
from mien.evaluation.pairs import Pairs
from mien.evaluation.tally import tally


def all_vs_all(scores, owners):
    scores = scores.astype("f4")
    return tally(Pairs(lambda rows: scores[rows], owners, owners, True), 4.0)


def flawless(people, scans):
    owners = np.repeat(np.arange(people), scans)
    return np.where(owners[:, None] == owners, 9.0, 1.0), owners


def bounds_of(counted):
    return intervals(counted, summarise(counted, 4.0), 0)


def simulated(rng, people, scans, fmr, frr, by_person, by_pair):
    """Normal scores with these true rates. Of their variance, `by_person` comes from each of a pair's people
    (some are easily missed or mistaken), and `by_pair` from which two people they are (look-alikes)."""
    owners = np.repeat(np.arange(people), scans)
    noise, looks = (np.triu(rng.normal(size=(size, size)), 1) for size in (len(owners), people))
    noise, looks, (lambs, goats) = noise + noise.T, looks + looks.T, rng.normal(size=(2, people))[:, owners]
    impostor = by_person**0.5 * (lambs[:, None] + lambs) + by_pair**0.5 * looks[owners][:, owners]
    impostor += (1 - 2 * by_person - by_pair) ** 0.5 * noise
    genuine = (2 * by_person) ** 0.5 * goats[:, None] + (1 - 2 * by_person) ** 0.5 * noise
    deviates = np.where(owners[:, None] == owners, genuine + norm.isf(frr), impostor - norm.isf(fmr))
    return all_vs_all((4 + deviates / 2).clip(0), owners)


@pytest.mark.parametrize("failing", [0, 1, 10, 50])
def test_people_who_always_fail_are_one_piece_of_evidence_each(failing):
    scores, owners = flawless(50, 10)
    scores[owners < failing] = scores[:, owners < failing] = 1
    found, exact = bounds_of(all_vs_all(scores, owners)), binomtest(failing, 50).proportion_ci()
    assert found["frr"] == pytest.approx(list(exact), abs=0.01)
    assert found["far"] == pytest.approx(list(binomtest(0, 50 * 49 // 2).proportion_ci()), rel=0.02)


def test_an_error_never_makes_a_bound_safer():
    """Half of 40 people are enrolled. Each step adds a false match or a miss, at first among few people."""
    rng, probes = np.random.default_rng(0), np.repeat(np.arange(40), 3)
    same = probes[:, None] == np.arange(20)
    scores, earlier = np.where(same, 9, 1).astype("f4"), None
    for step in range(30):
        found = bounds_of(tally(Pairs(lambda rows: scores[rows], probes, np.arange(20), False), 4.0))
        for name, interval in found.items() if earlier else ():
            sign = -1 if name.startswith(("rank", "auc", "tar")) else 1
            assert (sign * np.subtract(interval, earlier[name]) >= -1e-12).all(), (step, name)
        earlier, probe = found, rng.integers(55, 65) if step < 12 else rng.integers(120)
        reference = probes[probe] if probe < 60 and step % 2 else rng.integers(20)
        scores[probe, reference] = 0.5 if same[probe, reference] else 10
    assert min(found[name][0] for name in ("far", "frr", "fpir", "fnir")) > 0


@pytest.mark.parametrize(
    ("people", "scans", "fmr", "frr", "by_person", "by_pair"),
    [
        (6, 6, 0.01, 0.1, 0.2, 0.4),
        (10, 4, 0.05, 0.3, 0.3, 0.3),
        (30, 3, 0.01, 0.05, 0, 0.99),
        (40, 3, 0.01, 0.03, 0.25, 0.2),
    ],
)
def test_coverage_with_few_errors_and_few_people(people, scans, fmr, frr, by_person, by_pair):
    rng, covered = np.random.default_rng(0), []
    for seed in range(100):
        counted = simulated(rng, people, scans, fmr, frr, by_person, by_pair)
        found = np.array([share(counted).interval(seed) for share in (false_matches, rejections)])
        covered.append((found[:, 0] <= (fmr, frr)) & ((fmr, frr) <= found[:, 1]))
    assert np.mean(covered, axis=0).min() >= 0.93  # 95%, less the chance variation of 100 trials.


def test_coverage_of_the_figures_from_curves():
    rng, apart, covered = np.random.default_rng(0), norm.isf(0.02) + norm.isf(0.2), []
    truths = {
        "eer": norm.sf(apart / 2),
        "auc": norm.cdf(apart / 2**0.5),
        "tar_at_0.01": norm.cdf(apart - norm.isf(0.01)),
    }
    for _ in range(20):
        found = bounds_of(simulated(rng, 40, 4, 0.02, 0.2, 0.15, 0.2))
        covered.append([found[name][0] <= truth <= found[name][1] for name, truth in truths.items()])
        assert found["eer"][1] - found["eer"][0] < 0.25
    assert np.sum(covered, axis=0).min() >= 18


def test_as_many_people_as_are_said_to_be_needed_are_enough():
    needed = headline(all_vs_all(*flawless(10, 28)), False, 0)["people_needed"]
    assert needed == 273  # The least n for which (1 - 1e-4) ** (n (n - 1) / 2) is below 2.5%.
    samples = [headline(all_vs_all(*flawless(n, 2)), False, 0)["sample"] for n in (needed - 3, needed)]
    assert samples == ["too small", "confirms"]
    often = simulated(np.random.default_rng(0), 40, 3, 0.02, 0.1, 0.1, 0.2)
    assert headline(often, False, 0)["sample"] == "refutes"


@pytest.mark.parametrize(
    ("ours", "theirs", "verdict"),
    [
        ((0.001, 0.02), (0.001, 0.4), "worse"),
        ((0.001, 0.1), (0.05, 0.1), "worse"),
        ((0.001, 0.4), (0.05, 0.01), "trade-off"),
        ((0.001, 0.1), (0.001, 0.11), "tie"),
    ],
)
def test_a_model_that_lets_strangers_in_never_leads(ours, theirs, verdict):
    tallies = [simulated(np.random.default_rng(0), 60, 3, *rates, 0.1, 0.2) for rates in (theirs, ours)]
    (line,) = compared(["theirs", "ours"], tallies, 0)
    assert line["verdict"] == verdict
    assert verdict == "tie" or line["leader"] == "ours"
