"""Metrics against scikit-learn, pyeer and plain loops, on the same scores."""

import warnings

import numpy as np
import pytest
from pyeer.eer_stats import calculate_roc, get_eer_values
from sklearn.metrics import roc_auc_score, roc_curve

from mien.evaluation import tally as tally_module
from mien.evaluation.intervals import intervals
from mien.evaluation.metrics import breakdowns, summarise
from mien.evaluation.pairs import Pairs
from mien.evaluation.tally import tally

KINDS = ["overlapping", "ties", "separate", "refused", "all equal"]


def made(kind, seed=0, people=40, scans=4, symmetric=True):
    rng, owners = np.random.default_rng(seed), np.repeat(np.arange(people), scans)
    same = owners[:, None] == owners
    scores = np.triu(rng.exponential(0.6, same.shape) + same * rng.uniform(0, 6, same.shape))
    scores = scores + scores.T + 20 * same * (kind == "separate")
    scores = {"ties": scores.round(), "all equal": 0 * scores + 1}.get(kind, scores).astype("f4")
    if kind == "refused":
        refused = rng.random(len(owners)) < 0.1
        scores[refused] = scores[:, refused] = -1
    if symmetric:
        upper = np.triu_indices(len(owners), 1)
        return Pairs(lambda rows: scores[rows], owners, owners, True), scores[upper], same[upper]
    probes = np.arange(len(owners)) % scans > 0
    scores, same = scores[probes][:, ::scans].copy(), same[probes][:, ::scans]
    return (
        Pairs(lambda rows: scores[rows], owners[probes], owners[::scans], False),
        scores.ravel(),
        same.ravel(),
    )


@pytest.mark.parametrize("symmetric", [True, False])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", KINDS)
def test_verification_metrics(kind, seed, symmetric):
    pairs, scores, same = made(kind, seed, symmetric=symmetric)
    found = summarise(tally(pairs, 4.0), 4.0)
    assert (found["genuine_pairs"], found["impostor_pairs"]) == (same.sum(), (~same).sum())
    assert found["auc"] == pytest.approx(roc_auc_score(same, scores), abs=1e-12)
    fmr, tar, _ = roc_curve(same, scores, drop_intermediate=False)
    for rate in (0.01, 0.001):
        assert found["at_fmr"][f"{rate:g}"]["tar"] == pytest.approx(tar[fmr <= rate].max())
    assert found["at_fmr"]["0.0001"] is None
    if kind == "all equal":
        assert found["eer"] == 0.5  # pyeer gives up here, and says 1.
    else:
        with warnings.catch_warnings(action="ignore"):
            _, pyeer_fmr, pyeer_fnmr = calculate_roc(scores[same].tolist(), scores[~same].tolist())
            assert found["eer"] == pytest.approx(get_eer_values(pyeer_fmr, pyeer_fnmr)[3], abs=1e-12)
    default, acquired = found["at_default"], scores >= 0
    assert default["far"] == pytest.approx(np.mean(scores[~same] >= 4))
    assert default["frr"] == pytest.approx(np.mean(scores[same] < 4))
    assert default["fmr"] == pytest.approx(np.mean(scores[~same & acquired] >= 4))
    assert default["fnmr"] == pytest.approx(np.mean(scores[same & acquired] < 4))
    assert default["balanced_accuracy"] == pytest.approx(
        (np.mean(scores[same] >= 4) + np.mean(scores[~same] < 4)) / 2
    )


@pytest.mark.parametrize("kind", KINDS)
def test_ranks_count_people_and_ties_and_refusals_go_against_the_probe(kind):
    pairs = made(kind)[0]
    ranks = []
    for probe, row in enumerate(pairs.score(slice(None)).copy()):
        row[probe] = -5
        best = row.reshape(40, 4).max(axis=1)
        ranks.append(np.sum(best >= best[probe // 4]) if best[probe // 4] >= 0 else np.inf)
    found = summarise(tally(pairs, 4.0), 4.0)["rank"]
    assert found == {k: pytest.approx(np.mean(np.array(ranks) <= int(k))) for k in ("1", "5", "10", "20")}


def test_open_set_and_breakdowns_by_hand():
    scores = np.array([[9, 1], [3, 0], [8, 7], [-1, -1], [5, 0], [1, 2]], "f4")
    counted = tally(
        Pairs(lambda rows: scores[rows], np.array([0, 0, 1, 1, 2, 3]), np.array([0, 1]), False), 4.0
    )
    found = summarise(counted, 4.0)
    assert found["rank1"] == 0.5
    assert (found["search"]["fnir"], found["search"]["fpir"]) == (0.75, 0.5)
    table = breakdowns(counted, [{"site": site} for site in "aabbbb"], scores[:, 0] < 0, 4.0)["site"]
    assert table["a"] == {"probes": 2, "fta": 0, "rank1": 1, "frr": 0.5, "far": 0}
    assert table["b"] == {"probes": 4, "fta": 0.25, "rank1": 0, "frr": 0.5, "far": pytest.approx(2 / 6)}


def test_counting_in_steps_gives_the_same_figures_as_keeping_every_score(monkeypatch):
    pairs = made("refused", people=400)[0]
    exact = summarise(tally(pairs, 4.0), 4.0)
    monkeypatch.setattr(tally_module, "_MOST_KEPT", 0)
    stepped = summarise(tally(pairs, 4.0), 4.0)
    assert stepped["at_default"] == pytest.approx(exact["at_default"])
    assert (stepped["auc"], stepped["eer"]) == pytest.approx((exact["auc"], exact["eer"]), abs=1e-4)


def test_intervals_resample_people_not_pairs():
    """Ten of 50 people always fail. Their 45 pairs each are one piece of evidence, not 45."""
    owners = np.repeat(np.arange(50), 10)
    scores = np.where((owners[:, None] == owners) & (owners >= 10), 9, 1).astype("f4")
    counted = tally(Pairs(lambda rows: scores[rows], owners, owners, True), 4.0)
    found = intervals(counted, summarise(counted, 4.0), 0)
    half_width = 1.96 * np.sqrt(0.2 * 0.8 / 50)
    assert found["frr"] == pytest.approx([0.2 - half_width, 0.2 + half_width], abs=0.03)
    assert found["far"] == pytest.approx([0, 3 / (50 * 49 / 2)])
