"""Landmarks, folders and aligned faces from inspect, and the picture from compare."""

import shutil

import numpy as np
import pytest
from PIL import Image
from scipy.spatial import KDTree

import mien
from mien.data import EXAMPLES
from mien.synthesis.morphable import load_morphable
from mien.synthesis.people import Population
from mien.training import landmarks as training
from tests.helpers import example_dataset, run, tumbled

MULTI_PIE = {
    "right_eye_outer": 36,
    "right_eye_inner": 39,
    "left_eye_inner": 42,
    "left_eye_outer": 45,
    "nasion": 27,
    "nose_tip": 30,
    "right_nose_wing": 31,
    "left_nose_wing": 35,
    "right_mouth_corner": 48,
    "left_mouth_corner": 54,
    "chin": 8,
}


def test_landmarks_of_new_heads_in_any_pose_lie_on_the_models_own(facekit, model):
    kit, errors = dict(np.load(facekit)), []
    for seed in range(12):
        head = kit["mean"] + np.tensordot(np.random.default_rng(seed).normal(size=100), kit["identity"], 1)
        points = tumbled(head, seed)[0]
        found = mien.landmarks(model.locate(mien.Scan(points, kit["triangles"]))).points
        errors += [
            np.linalg.norm(found[name] - points[kit["landmarks68"][n]]) for name, n in MULTI_PIE.items()
        ]
    assert np.mean(errors) < 2.5


def test_weights_learned_from_a_few_people_beat_the_mean_face(facekit):
    heights, truths = training.examples(Population(load_morphable(facekit)), 70)
    cascade = training.learn(heights[:60], truths[:60])
    learned, mean = (
        np.linalg.norm(places - truths[60:], axis=2).mean()
        for places in ([cascade.place(image) for image in heights[60:]], truths[:60].mean(axis=0))
    )
    assert learned < 0.8 * mean


def test_positions_are_in_the_files_own_coordinates_however_far_off(tmp_path, scans):
    survey = np.array([400_000, 5_800_000, 120])
    np.save(tmp_path / "far.npy", scans["person1"].points.astype(float) / 1000 + survey)
    near, far = run("inspect", EXAMPLES / "person1.ply", tmp_path / "far.npy", "--json").lines
    assert list(far["landmarks"]) == list(MULTI_PIE)
    for name, point in near["landmarks"].items():
        np.testing.assert_allclose((far["landmarks"][name] - survey) * 1000, point, atol=1)
    np.testing.assert_allclose((far["nose_tip"] - survey) * 1000, near["nose_tip"], atol=1)
    assert KDTree(scans["person1"].points).query(list(near["landmarks"].values()))[0].mean() < 2.5
    text = run("inspect", tmp_path / "far.npy", "--landmarks", "--picture", tmp_path / "a.png").stdout
    assert "  chin: " + ", ".join(f"{value:.4f}" for value in far["landmarks"]["chin"]) in text


def test_a_landmark_over_a_hole_is_said_to_be_unseen(faces, model):
    points = faces["person1"].points
    cut = model.locate(mien.Scan(points[points[:, 1] > -62]))
    assert mien.landmarks(cut).unseen == ["chin"]


def test_a_folders_aligned_faces_are_in_millimetres_and_face_the_viewer(tmp_path, model, scans):
    clinic = example_dataset(tmp_path / "clinic")
    lines = run("inspect", clinic, "--aligned", tmp_path / "faces", "--json").lines
    assert [line["usable"] for line in lines] == [True] * 9
    aligned = mien.read_scan(tmp_path / "faces/person2/person2_camera.png.aligned.ply")
    face = model.locate(aligned)
    assert np.linalg.norm(face.nose_tip) < 8
    np.testing.assert_allclose(face.pose.axes, np.eye(3), atol=0.03)
    assert face.size == pytest.approx(model.locate(scans["person2_camera"]).size, rel=0.02)
    assert model.compare(aligned, scans["person2"])


@pytest.mark.parametrize(
    "command", [["inspect", "--aligned"], ["compare", EXAMPLES / "person2.ply", "--picture"]]
)
def test_no_output_overwrites_a_scan(command, tmp_path):
    scan = shutil.copy(EXAMPLES / "person1.ply", tmp_path)
    assert run(*command, scan, scan).exit_code == 2
    assert (tmp_path / "person1.ply").read_bytes() == (EXAMPLES / "person1.ply").read_bytes()


def test_the_distance_map_is_redder_for_a_stranger(tmp_path):
    def redness(other, status):
        result = run("compare", EXAMPLES / "person1.ply", EXAMPLES / other, "--picture", tmp_path / "a.png")
        assert result.exit_code == status
        red, _, blue = np.asarray(Image.open(tmp_path / "a.png"), float)[:310, 630:].T
        return np.mean(red - blue)

    assert redness("stranger.ply", 1) > redness("person1_laughing.ply", 0)
