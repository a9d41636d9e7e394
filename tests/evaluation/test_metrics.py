"""Metrics against scikit-learn, pyeer and plain loops, on the same scores."""

import warnings

import numpy as np
import pytest
from pyeer.eer_stats import calculate_roc, get_eer_values
from sklearn.metrics import roc_auc_score, roc_curve

from mien.evaluation import tally as tally_module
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
    acquired = scores >= 0
    fmr, tar, _ = roc_curve(same[acquired], scores[acquired], drop_intermediate=False)
    # 40 people confirm 1%. Their scans also reach 0.1%.
    for rate, point in ((0.01, found["at_fmr"]["0.01"]), (0.001, found["unconfirmed_at_fmr"]["0.001"])):
        assert point["fnmr"] == pytest.approx(1 - tar[fmr <= rate].max())
        assert point["tar"] == pytest.approx(tar[fmr <= rate].max() * acquired[same].mean())
        assert point["frr"] == pytest.approx(1 - point["tar"])
    assert found["at_fmr"]["0.001"] is None and "0.0001" not in found["unconfirmed_at_fmr"]
    if kind == "all equal":
        assert found["eer"] == 0.5  # pyeer gives up here, and says 1.
    else:
        with warnings.catch_warnings(action="ignore"):
            for key, among in (("eer", acquired), ("eer_with_refusals", True)):
                _, *rates = calculate_roc(scores[same & among].tolist(), scores[~same & among].tolist())
                assert found[key] == pytest.approx(get_eer_values(*rates)[3], abs=1e-12)
    default = found["at_default"]
    assert default["far"] == pytest.approx(np.mean(scores[~same] >= 4))
    assert default["frr"] == pytest.approx(np.mean(scores[same] < 4))
    assert default["fmr"] == pytest.approx(np.mean(scores[~same & acquired] >= 4))
    assert default["fnmr"] == pytest.approx(np.mean(scores[same & acquired] < 4))
    assert default["balanced_accuracy"] == pytest.approx(
        (np.mean(scores[same] >= 4) + np.mean(scores[~same] < 4)) / 2
    )


@pytest.mark.parametrize("kind", KINDS)
def test_ranks_count_references_or_people_and_ties_and_refusals_go_against_the_probe(kind):
    pairs = made(kind)[0]
    ranks = {"rank": [], "person_rank": []}
    for probe, row in enumerate(pairs.score(slice(None)).copy()):
        row[probe] = -5
        best = row.reshape(40, 4).max(axis=1)
        own, others = best[probe // 4], np.delete(row.reshape(40, 4), probe // 4, axis=0)
        ranks["rank"].append(1 + np.sum(others >= own) if own >= 0 else np.inf)
        ranks["person_rank"].append(np.sum(best >= own) if own >= 0 else np.inf)
    found = summarise(tally(pairs, 4.0), 4.0)
    for key, each in ranks.items():
        assert found[key] == {str(k): pytest.approx(np.mean(np.array(each) <= k)) for k in (1, 5, 10, 20)}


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


@pytest.mark.parametrize("symmetric", [True, False])
def test_the_highest_impostors_are_the_highest_of_all_pairs(symmetric, monkeypatch):
    monkeypatch.setattr("mien.evaluation.pairs._SCORES_PER_BLOCK", 1000)
    pairs, scores, same = made("refused", symmetric=symmetric)
    counted = tally(pairs, 4.0)
    assert [score for *_, score in counted.highest_impostors(150)] == sorted(scores[~same])[::-1][:150]
    assert counted.confused.sum() == 2 * np.sum(scores[~same] >= 4)


@pytest.mark.parametrize(
    ("people", "scans", "measurable"), [(10, 28, False), (245, 2, False), (246, 2, True)]
)
def test_only_more_people_make_a_rate_measurable(people, scans, measurable):
    found = summarise(tally(made("separate", people=people, scans=scans)[0], 4.0), 4.0)
    assert found["impostor_pairs"] > 30_000
    assert found["pairs_of_people"] == people * (people - 1) // 2
    assert (found["at_default"]["fmr_measurable"], bool(found["at_fmr"]["0.0001"])) == (
        measurable,
        measurable,
    )


def test_people_whose_scans_are_refused_or_repeated_add_no_evidence():
    # Persons 0 to 2 are enrolled, 2 by a refused scan. Stranger 3 probes 400 times, and 4 is refused.
    probes = np.array([0, 1, 2, *[3] * 400, 4])
    scores = np.ones((len(probes), 3), "f4")
    scores[-1] = scores[:, 2] = -1
    found = summarise(tally(Pairs(lambda rows: scores[rows], probes, np.arange(3), False), 4.0), 4.0)
    assert found["pairs_of_people"] == len({(0, 1), (0, 2), (1, 2), (0, 3), (1, 3)})
    assert (found["search"]["non_mated_people"], found["search"]["fnir_at_fpir"]["0.1"]) == (1, None)
