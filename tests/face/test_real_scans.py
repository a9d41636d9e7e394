"""Real scans, which no part of the model was trained on."""

import itertools

import numpy as np
import pytest

import mien
from tests.helpers import MM_PER_UNIT, tumbled

MESHES = {"head-with-hair/scan.obj": 1, "bust/scan.obj": 500}


def outcome(model, scan):
    try:
        return model.embed(scan)
    except mien.NoFaceError as error:
        return error.kind


def poses(scan, mm_per_unit):
    for seed, unit in itertools.product(range(20), MM_PER_UNIT):
        yield unit, mien.Scan(tumbled(scan.points * mm_per_unit, seed)[0] / MM_PER_UNIT[unit], scan.triangles)


@pytest.mark.parametrize("name", MESHES)
def test_meshes_from_twenty_poses_in_each_unit(name, model, real_scans):
    scan = mien.read_scan(real_scans / name, scale=MESHES[name])
    original = model.embed(scan)
    for unit, moved in poses(scan, MESHES[name]):
        face = model.locate(moved)
        assert face.units == unit
        assert model.compare(face, original).match


def test_the_bust_matches_itself_at_any_scale(model, real_scans):
    scan = mien.read_scan(real_scans / "bust/scan.obj")
    original = model.locate(scan)
    assert original.units == "unknown"
    for seed, scale in enumerate(np.geomspace(0.001, 1000, 61)):
        assert model.compare(
            mien.Scan(tumbled(scan.points * 500, seed)[0] * scale / 500, scan.triangles), original
        )


@pytest.mark.parametrize("number", range(1, 89, 3))
def test_depth_frames_match_their_fusion(number, model, real_scans):
    folder = real_scans / "truedepth-mannequin"
    result = outcome(model, mien.read_scan(folder / f"frame{number:03}.png"))
    if number < 22 and isinstance(result, mien.Refusal):
        assert result is mien.Refusal.TURNED
    else:
        assert model.compare(result, mien.read_scan(folder / "fused.ply")).match


def test_the_kinect_room_gives_its_one_face_or_a_refusal(model, real_scans):
    try:
        nose_tip = model.locate(mien.read_scan(real_scans / "kinect/scene.pcd")).nose_tip
    except mien.NoFaceError as error:
        assert error.kind is mien.Refusal.TURNED
    else:
        # The person looks to the right of the picture, so their nose is their head's rightmost point.
        points = mien.read_scan(real_scans / "kinect/scene.pcd").points
        head = points[(points[:, 2] < 0.9) & (abs(points[:, 1]) < 0.1)]
        assert np.linalg.norm(nose_tip - head[head[:, 0].argmax()]) < 0.02


@pytest.mark.parametrize("number", range(3))
def test_an_ear_and_a_cheek_are_no_face(number, model, real_scans):
    assert (
        outcome(model, mien.read_scan(real_scans / f"kinect/template_{number}.pcd")) is mien.Refusal.NO_FACE
    )


def test_no_scan_matches_one_from_another_folder(model, real_scans):
    files = [path for path in real_scans.glob("*/*") if path.suffix in (".obj", ".ply", ".png", ".pcd")]
    results = [
        (path.parent.name, outcome(model, mien.read_scan(path, scale=500 if "bust" in path.parts else None)))
        for path in files
    ]
    usable = [(folder, result) for folder, result in results if isinstance(result, mien.Template)]
    assert len({folder for folder, _ in usable}) >= 4
    for (folder, a), (other, b) in itertools.combinations(usable, 2):
        assert folder == other or not model.compare(a, b).match


@pytest.mark.parametrize("unit", MM_PER_UNIT)
def test_a_frame_with_its_room_as_a_bare_cloud(unit, model, real_scans):
    frame = mien.read_scan(real_scans / "truedepth-mannequin/frame043.png")
    assert model.compare(mien.Scan(tumbled(frame.points, 0)[0] / MM_PER_UNIT[unit]), frame).match


def test_enrolling_from_many_frames_passes_over_the_turned_ones(real_scans, tmp_path):
    folder = real_scans / "truedepth-mannequin"
    with mien.Gallery(tmp_path / "people.db") as gallery:
        assert 18 <= gallery.enroll("mannequin", list(mien.frames(folder))).scans < 30
        assert gallery.verify("mannequin", mien.read_scan(folder / "fused.ply"))
