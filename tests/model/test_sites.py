"""Scores at sites whose people share an offset. The vectors are drawn here, so the truth is known."""

from dataclasses import replace

import numpy as np
import pytest

import mien
from mien.model.sites import look_up
from mien.model.template import combine
from tests.gallery.test_index import fill


def site(rng, people, shared):
    """Unit vectors whose mean cosine is `shared`, and that otherwise vary in 64 of 128 dimensions."""
    basis = np.linalg.qr(rng.normal(size=(128, 128)))[0]
    own = rng.normal(size=(people, 64))
    own /= np.linalg.norm(own, axis=1, keepdims=True)
    return (shared**0.5 * basis[64] + (1 - shared) ** 0.5 * own @ basis[:64]).astype("f4")


def stack(model, vectors):
    return model.stack([mien.Template(vector, 0.9, model.fingerprint) for vector in vectors])


@pytest.mark.parametrize(
    ("shared", "peers", "others"),
    [
        (0.35, 1, 0),
        (0.4, 3, 0),
        (0.5, 10, 0),
        (0.55, 300, 0),
        (0.5, 150, 150),
        (0.5, 15, 285),
        (0.25, 1, 299),
    ],
)
def test_the_promise_holds_however_few_share_the_offset(shared, peers, others, model):
    rng, matches, pairs = np.random.default_rng(0), 0, 0
    while pairs < 60_000:
        enrolled, strangers = np.split(site(rng, peers + 1000, shared), [peers])
        cohort = stack(model, np.vstack([enrolled, site(rng, others, 0)]))
        scores = model.site_scores(stack(model, strangers), stack(model, enrolled), cohort)
        matches, pairs = matches + (scores >= 4).sum(), pairs + scores.size
    assert matches <= 2e-4 * pairs


def near(rng, vector, cosine):
    aside = rng.normal(size=len(vector))
    aside -= aside @ vector * vector
    return (cosine * vector + (1 - cosine**2) ** 0.5 * aside / np.linalg.norm(aside)).astype("f4")


def test_a_gallery_learns_its_site_and_forgets_those_who_are_removed(model, tmp_path):
    rng = np.random.default_rng(0)
    vectors = site(rng, 21, 0.0)
    probe, reference = (
        mien.Template(v, 0.9, model.fingerprint) for v in (near(rng, vectors[0], 0.76), vectors[0])
    )
    with mien.Gallery(tmp_path / "people.db") as gallery:
        fill(gallery, vectors[:1], np.full(1, 0.9), model.fingerprint)
        alone = gallery.verify("p0", probe).score
        assert alone == pytest.approx(model.compare(probe, reference).score, abs=1e-4)
        fill(gallery, vectors[1:], np.full(20, 0.9), model.fingerprint)
        assert gallery.verify("p0", probe).score > alone + 1
        assert gallery.identify(probe).candidates[0].score == pytest.approx(gallery.verify("p0", probe).score)
        for number in range(1, 21):
            gallery.remove(f"p{number}")
        assert gallery.verify("p0", probe).score == alone


def test_a_twin_in_the_gallery_does_not_hide_a_person(model, faces, tmp_path):
    with mien.Gallery(tmp_path / "people.db") as gallery:
        for number in range(5):
            gallery.enroll(f"copy {number}", faces["person1"], allow_duplicate=True)
        assert gallery.verify("copy 3", faces["person1_laughing"])


def test_inflation_undoes_most_of_what_averaging_does_for_strangers(model):
    rng = np.random.default_rng(0)
    frames = [
        [mien.Template(near(rng, v, 0.8), 0.8, model.fingerprint) for _ in range(9)]
        for v in site(rng, 150, 0.47)
    ]
    singles, bursts = [own[0] for own in frames], [combine(own) for own in frames]
    plain = [replace(burst, inflation=1.0) for burst in bursts]
    single, burst, uninflated = (
        np.quantile(model.scores(t, t)[np.triu_indices(150, 1)], 0.99) for t in (singles, bursts, plain)
    )
    assert burst - single < (uninflated - single) / 3
    assert combine([singles[0]] * 9).inflation == pytest.approx(1, abs=1e-5)


def test_only_a_poor_scan_is_spared_in_a_known_site(model):
    """At one deviate, two clear scans may be look-alikes, where a poor scan could do no better."""
    cohort, deviate = stack(model, site(np.random.default_rng(0), 300, 0)), np.full((1, 1), 4.5)

    def score(quality):
        one = cohort.take([0])._replace(qualities=np.float32([quality]))
        return look_up(deviate, model.site_tables(one, cohort), model.site_tables(cohort.take([1]), cohort))[
            0, 0
        ]

    assert score(0.88) < 4 < score(0.75)
