"""Six real people at a time-of-flight camera, and MakeHuman's heads. No model was trained on either."""

from itertools import combinations

import numpy as np
import pytest

import mien
from tests.conftest import outside
from tests.methods.test_released import RELEASED

NEUTRAL = 2


@pytest.fixture(scope="module")
def people(real_scans):
    """Each person's six expressions, of nine frames each."""
    return {
        folder.name: [
            [mien.read_scan(file) for file in sorted(folder.glob(f"expression{e}_*.png"))] for e in range(6)
        ]
        for folder in sorted((real_scans / "time-of-flight").glob("p*"))
    }


def templates(model, scans):
    found = []
    for scan in scans:
        try:
            found.append(model.embed(scan))
        except mien.NoFaceError:
            continue
    return found


@pytest.fixture(scope="module", params=["packaged", "saved by 0.2.0"])
def probes(request, people):
    """A model, and each person's templates of frames and then of bursts."""
    model = mien.load_model(None if request.param == "packaged" else RELEASED / "range-net.mien")
    return model, {
        name: templates(model, [*(frame for burst in bursts for frame in burst), *bursts])
        for name, bursts in people.items()
    }


def test_no_stranger_matches_in_compare(probes):
    model, own = probes
    assert min(map(len, own.values())) >= 56
    assert max(model.scores(a, b).max() for a, b in combinations(own.values(), 2)) < 4


def test_no_stranger_matches_as_a_gallery_grows(probes, people, tmp_path):
    model, own = probes
    with mien.Gallery(tmp_path / "people.db", model) as gallery:
        for name, bursts in people.items():
            gallery.enroll(name, bursts[NEUTRAL])
            for visitor, tries in own.items():
                listed = [c for probe in tries for c in gallery.identify(probe, candidates=6).candidates]
                assert max((c.score for c in listed if c.subject != visitor), default=0) < 4


@pytest.fixture(scope="module")
def site(people, tmp_path_factory):
    with mien.Gallery(tmp_path_factory.mktemp("site") / "people.db") as gallery:
        for name, bursts in people.items():
            gallery.enroll(name, bursts[NEUTRAL])
        yield gallery


def test_their_other_bursts_match(site, people):
    found = [
        site.identify(burst).subject == name
        for name, bursts in people.items()
        for e, burst in enumerate(bursts)
        if e != NEUTRAL
    ]
    assert np.mean(found) >= 0.95


@pytest.mark.parametrize(("held", "least"), [(1, 6), (4, 5)])
def test_their_stills_get_through_a_door_only_if_the_mouth_moves(held, least, site, people):
    def verdicts(frames):
        door = mien.Door(site)
        statuses = [*(door.see(frame) for frame in frames for _ in range(held)), door.finish()]
        return [
            (status.state, status.subject) for status in statuses if status is not None and status.decided
        ]

    let_in = 0
    for name, bursts in people.items():
        (verdict,) = verdicts([frame for e in (NEUTRAL, 1, 0, 3) for frame in bursts[e]])
        assert verdict in [("match", name), ("not live", None)]
        assert verdicts(bursts[NEUTRAL] * 3) == [("not live", None)]
        let_in += verdict[0] == "match"
    assert let_in >= least


def test_the_real_mannequin_is_recognised_and_not_live(real_scans, tmp_path):
    folder = real_scans / "truedepth-mannequin"
    frames = list(mien.frames(folder))
    with mien.Gallery(tmp_path / "people.db") as gallery:
        gallery.enroll("mannequin", mien.read_scan(folder / "fused.ply"))
        for liveness, state in ((False, "match"), (True, "not live")):
            door = mien.Door(gallery, liveness=liveness)
            statuses = [door.see(frame) for frame in (frames + frames[::-1]) * 3]
            assert [status.state for status in statuses if status.decided] == [state]


@pytest.mark.parametrize("age", ["child", "young", "old"])
def test_heads_of_another_model_are_strangers(age, model):
    rng = np.random.default_rng(0)
    with np.load(outside("makehuman/makehuman_head.npz")) as kit:
        mean, triangles, sliders = kit["mean"], kit["triangles"], kit["sliders"].astype("f4")
        kinds = kit["macro"][:, :, ["child", "young", "old"].index(age)].reshape(6, -1, 3).astype("f4")
        reach = np.where(
            [name.startswith(("asym", "head-", "nose-trans-out")) for name in kit["slider_names"]], 0.14, 0.35
        )
    heads = []
    for _ in range(60):
        settings = rng.normal(0, reach)
        detail = np.tensordot(np.stack([-settings, settings], axis=1).clip(0, 1).astype("f4"), sliders, 2)
        heads.append(mien.Scan(mean + np.tensordot(rng.dirichlet([0.3] * 6), kinds, 1) + detail, triangles))
    found = templates(model, heads)
    assert len(found) >= (45 if age == "child" else 58)
    assert (np.triu(model.scores(found, found), 1) >= 4).sum() == 0
