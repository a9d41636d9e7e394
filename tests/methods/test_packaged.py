"""The packaged published models, and the pretraining that made them."""

import json

import numpy as np
import pytest
import torch

import mien
from mien.data import DEFAULT_MODEL, EXAMPLES, PUBLISHED_MODELS
from mien.model.methods import recipe_of
from tests.face.test_real_people import templates
from tests.helpers import PROBES, evaluated, run, settings, without

NAMES = list(PUBLISHED_MODELS)


def test_all_packaged_models_are_under_25_mb():
    assert sum(file.stat().st_size for file in (DEFAULT_MODEL, *PUBLISHED_MODELS.values())) < 25e6


@pytest.mark.parametrize("name", NAMES)
def test_a_gallery_names_its_people_and_no_stranger(name, faces, tmp_path):
    with mien.Gallery(tmp_path / "people.db", name) as gallery:
        for person in PROBES:
            gallery.enroll(person, faces[person])
    with mien.Gallery(tmp_path / "people.db") as gallery:
        assert gallery.model.fingerprint == mien.load_model(name).fingerprint
        found = {person: gallery.identify(mien.read_scan(EXAMPLES / file)) for person, file in PROBES.items()}
        assert [each.candidates[0].subject for each in found.values()] == list(PROBES)
        assert sum(map(bool, found.values())) >= 2
        assert not gallery.identify(faces["stranger"])


@pytest.mark.parametrize("name", NAMES)
def test_it_needs_no_extra(name):
    scans = EXAMPLES / "person1.ply", EXAMPLES / "person1_laughing.ply"
    result = without(["torch", "scipy", "cv2", "onnx"], "compare", *scans, "--model", name, "--json")
    assert json.loads(result.stdout)["score"] > 2, result.stderr


@pytest.mark.parametrize("name", NAMES)
def test_real_strangers_at_one_camera_do_not_match(name, real_scans):
    model, people = mien.load_model(name), sorted((real_scans / "time-of-flight").glob("p*"))
    own = [templates(model, map(mien.read_scan, sorted(p.glob("expression2_*.png"))[::2])) for p in people]
    labels, found = np.repeat(range(len(own)), list(map(len, own))), [t for each in own for t in each]
    scores, same = model.scores(found, found), labels[:, None] == labels
    assert scores[~same].max() < 4
    np.fill_diagonal(scores, -1)
    assert np.sum(labels[scores.argmax(axis=1)] == labels) > 0.7 * 30  # Chance is one in six.


def test_a_file_with_a_packaged_model_s_name_comes_first(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("pointnet")
    assert mien.load_model("pointnet").fingerprint == model.fingerprint


@pytest.mark.parametrize("name", NAMES)
def test_fine_tuning_keeps_what_it_knew(name, known, faces, tmp_path):
    command = ("train", name, known, "--from", name, "--out", tmp_path / "tuned.mien")
    assert "keeps its own input" in run(*command, "--input", "raw").stderr
    assert run(*command, *settings(encoder__steps=8, encoder__head_steps=8), "--json").lines[0]["steps"] == 8
    before, after = mien.load_model(name), mien.load_model(tmp_path / "tuned.mien")
    assert after.fingerprint != before.fingerprint
    assert after.embed(faces["person1"]).vector @ before.embed(faces["person1"]).vector > 0.95
    assert set(before.calibration.tails) < set(after.calibration.tails)


@pytest.mark.parametrize("name", [*NAMES, "resnet-depth"])
def test_the_network_computes_what_its_student_learned(name, faces):
    """The early layers only hand on readings of the relief, so the network is its last layers on those."""
    config = recipe_of(name).read(None, ["input.relief=restored"])
    network, extracted = config.network(fresh=False), [config.input.extract(face) for face in faces.values()]
    values, rng = np.array([config.values(each) for each in extracted]), np.random.default_rng(0)
    mixed = (
        rng.normal(size=(400, len(values))) @ values / 3 + rng.normal(size=(400, values.shape[1])) / 4
    ).astype("f4")
    student = config.student(network, extracted[0], mixed, np.arange(200).repeat(2)).eval()
    with torch.no_grad():
        expected = student(torch.from_numpy(student.view(values)))
        student.finish()
        found = network.eval().batch_features([config.input.tensors(each) for each in extracted])
    found, expected = found - found.mean(dim=0), expected - expected.mean(dim=0)
    assert (found - expected).abs().mean() < 0.05 * expected.std(dim=0).mean()


def test_a_little_pretraining_tells_unseen_people_apart(facekit, unseen, tmp_path):
    small = settings(
        pretraining__people=100, pretraining__steps=150, pretraining__cohorts=1, encoder__steps=2
    )
    (line,) = run("train", "mesh-gcn", facekit, "--out", tmp_path / "new.mien", *small, "--json").lines
    assert line["trained_on"].endswith("of 100 people, generated from ICT-FaceKit")
    assert evaluated(unseen, tmp_path / "new.mien")["auc"] > 0.9
