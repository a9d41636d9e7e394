import tarfile

import numpy as np
import pytest

import mien
from mien.synthesis.morphable import load_morphable
from tests.helpers import run


def contents(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*.p??")}


def test_a_seed_gives_the_same_scans_and_another_seed_other_people(facekit, tmp_path, model):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        assert (
            run(
                "synth",
                facekit,
                "--out",
                tmp_path / name,
                "--people",
                2,
                "--scans",
                2,
                "--sensor",
                "both",
                "--seed",
                seed,
            ).exit_code
            == 0
        )
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
    assert sorted(path.suffix for path in contents(tmp_path / "a")) == [".ply", ".ply", ".png", ".png"]
    assert not model.compare(
        *(mien.read_scan(tmp_path / name / "person0001/01_neutral.ply") for name in "ac")
    ).match
    assert run("synth", facekit, "--out", tmp_path / "a").exit_code == 2


def test_unseen_people_in_any_pose_are_recognised(facekit, tmp_path):
    run("synth", facekit, "--out", tmp_path / "scans", "--people", 30, "--any-pose")
    (line,) = run(
        "evaluate", tmp_path / "scans", "--protocol", "first-vs-rest", "--out", tmp_path / "out", "--json"
    ).lines
    assert (line["probes"], line["generated"], line["at_default"]["false_matches"]) == (90, True, 0)
    assert line["rank1"] > 0.98
    assert set(line["breakdowns"]) >= {"expression", "pose"}


@pytest.mark.parametrize(("layout", "probes"), [("bu3dfe", 48), ("bosphorus", 52), ("frgc", 15)])
def test_database_layouts_end_to_end(layout, probes, facekit, tmp_path):
    run("synth", facekit, "--out", tmp_path / "scans", "--people", 2, "--layout", layout)
    (line,) = run(
        "evaluate", tmp_path / "scans", "--protocol", layout, "--out", tmp_path / "out", "--json"
    ).lines
    assert (line["layout"], line["references"], line["probes"], line["rank1"]) == (layout, 2, probes, 1)


def test_the_upstream_folder_is_the_same_model(facekit, tmp_path):
    with tarfile.open(facekit.with_name("upstream-excerpt.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    upstream, packed = load_morphable(tmp_path), load_morphable(facekit)
    skin = slice(11_248)
    np.testing.assert_allclose(upstream.mean[skin], packed.mean[skin], atol=1e-3)
    np.testing.assert_allclose(upstream.identity[:, skin], packed.identity[:2, skin], atol=0.02)
    np.testing.assert_allclose(
        upstream.expressions["jawOpen"][skin], packed.expressions["jawOpen"][skin], atol=0.03
    )
    assert run("synth", tmp_path / "FaceXModel", "--out", tmp_path / "scans", "--people", 1).exit_code == 0


def test_something_else_is_not_the_model(tmp_path):
    np.savez(tmp_path / "other.npz", a=[1])
    for path in (tmp_path, tmp_path / "other.npz"):
        assert "not the ICT-FaceKit model" in run("synth", path, "--out", tmp_path / "scans").stderr
