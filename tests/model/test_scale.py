import numpy as np
import pytest
from scipy.stats import norm

from mien import MienError
from mien.model.calibration import Group, calibrate, recalibrate
from mien.model.encoder import Stack
from mien.model.scale import Calibration, search_threshold
from mien.model.sites import calibrated_scores


def group(vectors, qualities, people):
    return Group(Stack(vectors, qualities, np.ones_like(qualities)), people)


def strangers(seed, people, shared=0.0, qualities=(0.9, 0.9)):
    """One scan each. A poor scan leans toward one direction that all poor scans share."""
    rng = np.random.default_rng(seed)
    quality, vectors = rng.uniform(*qualities, people), rng.normal(size=(people, 64)) / 8
    vectors[:, 0] += shared + 2 * (0.9 - quality)
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return group(unit.astype("f4"), quality.astype("f4"), np.arange(people))


def scores(calibration, compared):
    vectors, qualities, _ = compared.stack
    deviates = calibration.deviates(vectors @ vectors.T, qualities, qualities)
    return calibrated_scores(calibration, deviates)[compared.people[:, None] < compared.people]


def test_a_score_is_the_normal_tail_less_one_decade():
    scale = Calibration(mean=(0.1, 0.2, 0), spread=(0.08, 0, 1), shortfalls=(0, 0.5), tails=[(1, 0)])
    z = np.array([3.0, 4.5, 9.0])
    cosines = np.tanh(0.1 + 0.2 * (0.1 + 0.2) + z * (0.08 + 0.1 * 0.2))
    found = calibrated_scores(scale, scale.deviates(cosines[None], np.array([0.9]), np.full(3, 0.8)))[0]
    np.testing.assert_allclose(found, -np.log10(norm.sf(z)) - 1, atol=1e-3)


def test_scores_keep_rising_far_beyond_the_calibrated_range(model):
    found = calibrated_scores(
        model.calibration,
        model.calibration.deviates(np.linspace(-0.3, 0.999, 400)[None], np.ones(1), np.ones(400)),
    )[0]
    assert found.min() >= 0
    assert (np.diff(found) > 0).all()


def test_other_strangers_reach_a_score_about_ten_times_less_often_than_it_says():
    found = scores(calibrate([strangers(0, 1500)]), strangers(1, 2500))
    for score in (2, 3):
        assert 0.03 < np.mean(found >= score) / 10.0**-score < 0.15


def test_two_poor_scans_do_not_look_alike():
    calibration = calibrate([strangers(0, 1500, qualities=(0.5, 0.9))])
    assert np.mean(scores(calibration, strangers(1, 1000, qualities=(0.5, 0.55))) >= 3) < 1e-3


def test_few_people_can_tighten_a_scale_but_never_loosen_it():
    default, probes = calibrate([strangers(0, 1500, shared=0.5)]), strangers(3, 300, shared=0.5)
    before = scores(default, probes)
    assert (scores(recalibrate(default, [strangers(1, 100)]), probes) <= before + 1e-6).all()
    alike = strangers(4, 300, shared=0.9)
    assert np.mean(scores(default, alike) >= 2) > 0.01
    assert np.mean(scores(recalibrate(default, [strangers(2, 100, shared=0.9)]), alike) >= 2) < 0.003


def test_enough_people_can_loosen_it():
    default, probes = calibrate([strangers(0, 1500, shared=0.5)]), strangers(3, 300)
    assert scores(recalibrate(default, [strangers(1, 800)]), probes).max() > scores(default, probes).max() + 1


def test_too_few_people():
    with pytest.raises(MienError, match="at least 4 people"):
        calibrate([strangers(0, 3)])


@pytest.mark.parametrize(
    ("people", "fpir", "threshold"), [(0, None, 4), (5, None, 4), (1000, None, 6), (10, 0.01, 3)]
)
def test_a_search_raises_the_threshold(people, fpir, threshold):
    assert search_threshold(people, fpir) == pytest.approx(threshold)


@pytest.mark.parametrize("noise", [0, 1e-6, 1e-4, 1e-3, 2e-3, 1e-2])
def test_an_encoder_that_gives_everyone_almost_one_vector_lets_nobody_in(noise):
    def collapsed(seed, people):
        vectors = 1 + 10 * noise * np.random.default_rng(seed).normal(size=(3 * people, 128))
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return group(vectors.astype("f4"), np.ones(3 * people, "f4"), np.arange(people).repeat(3))

    assert scores(calibrate([collapsed(0, 8)]), collapsed(1, 30)).max() < 4


def test_a_new_encoder_calibrated_on_eight_people_allows_for_look_alikes():
    """Its vectors span few dimensions, as those of a network that has met few people do."""

    def narrow(seed, people):
        vectors = np.random.default_rng(seed).normal(size=(people, 12)).astype("f4")
        return group(
            vectors / np.linalg.norm(vectors, axis=1, keepdims=True), np.ones(people, "f4"), np.arange(people)
        )

    others = narrow(99, 600)
    assert max(np.mean(scores(calibrate([narrow(seed, 8)]), others) >= 4) for seed in range(50)) < 1e-4
