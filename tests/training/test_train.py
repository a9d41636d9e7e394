import numpy as np
import pytest
import torch

import mien
from mien.runtime.network import Network
from mien.training.export import load_weights
from mien.training.range_net.network import RangeNet
from tests.helpers import evaluated, run, settings


@pytest.fixture(scope="module")
def dataset(facekit, tmp_path_factory):
    folder = tmp_path_factory.mktemp("training") / "scans"
    run("synth", facekit, "--out", folder, "--people", 40, "--scans", 3)
    return folder


def test_training_on_a_dataset_beats_the_untrained_network_on_unseen_people(dataset, tmp_path):
    command = ("train", "range-net", dataset, "--split", "train", *settings(encoder__steps=120))
    assert (
        run(*command, "--out", tmp_path / "blank.mien", "--max-minutes", 0, "--json").lines[0]["steps"] == 0
    )
    assert run(*command, "--out", tmp_path / "taught.mien", "--json").lines[0]["steps"] == 120
    blank, taught = (evaluated(dataset, tmp_path / f"{name}.mien", "test") for name in ("blank", "taught"))
    assert taught["auc"] > max(0.9, blank["auc"])
    assert (taught["people_trained_on"], taught["people_calibrated_on"]) == (0, 0)
    everyone = evaluated(dataset, tmp_path / "taught.mien", "all")
    assert (everyone["people_trained_on"], everyone["people_calibrated_on"]) == (22, 8)
    assert (
        "calibrate on others"
        in run("calibrate", dataset, "--model", tmp_path / "taught.mien", "--out", tmp_path / "x.mien").stderr
    )
    assert not list(tmp_path.glob("*.work"))


def test_fine_tuning_keeps_what_the_packaged_model_knows(dataset, tmp_path, model, faces):
    run(
        "train",
        "range-net",
        dataset,
        "--from",
        "default",
        "--out",
        tmp_path / "tuned.mien",
        *settings(encoder__steps=30),
    )
    tuned = mien.load_model(tmp_path / "tuned.mien")
    assert (tuned.release, tuned.history["started_from"]) == (0, model.fingerprint)
    assert 0.8 < tuned.embed(faces["person1"]).vector @ model.embed(faces["person1"]).vector < 0.99999
    # Eight people calibrated it, so its scale is cautious.
    assert tuned.compare(faces["person1"], faces["person1_laughing"]).score > 3
    assert tuned.compare(faces["person1"], faces["stranger"]).score < 2


def test_one_command_rebuilds_every_learned_part(facekit, tmp_path, model, scans):
    small = settings(
        finder__shape_people=60,
        finder__voter_scenes=300,
        finder__voter_steps=1200,
        finder__judge_scenes=200,
        finder__judge_steps=300,
        finder__inspector_steps=150,
        encoder__people=50,
        encoder__steps=5,
        calibration__cohorts=1,
        calibration__people=10,
    )
    assert (
        run("train", "range-net", facekit, "--finder", "--out", tmp_path / "new.mien", *small).exit_code == 0
    )
    new = mien.load_model(tmp_path / "new.mien")
    ours, packaged = new.finder.stored()[1], model.finder.stored()[1]
    assert all(data != packaged[name] for name, data in ours.items()) and len(ours) == 5
    assert np.linalg.norm(new.locate(scans["person1"]).nose_tip - model.locate(scans["person1"]).nose_tip) < 3
    assert b"site-packages" not in (tmp_path / "new.mien").read_bytes()


def test_the_packaged_graph_agrees_with_torch(model, faces):
    network = RangeNet(np.zeros((80, 80), "f4"), 128, (1, 3, 2)).eval()
    load_weights(network, model.encoder.network)
    heights = np.stack([face.heights for face in faces.values()])
    np.testing.assert_allclose(
        Network(model.encoder.network.graph)(heights), network(torch.from_numpy(heights)).detach(), atol=1e-4
    )


@pytest.mark.parametrize(
    ("setting", "cause"),
    [("encoder.step=5", "encoder.step: Extra"), ("encoder.steps=-1", "greater than"), ("steps", "not TOML")],
)
def test_bad_settings(setting, cause, tmp_path):
    assert cause in run("train", "range-net", tmp_path, "--out", tmp_path / "a.mien", "--set", setting).stderr
