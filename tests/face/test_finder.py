import numpy as np
import pytest
from scipy.spatial import Delaunay

import mien
from mien import Refusal
from mien.data import EXAMPLES
from mien.geometry.patches import curved_patches
from mien.synthesis.meshes import blob
from mien.synthesis.scenery import non_face
from mien.synthesis.sensors import DepthCamera
from tests import scenes
from tests.helpers import MM_PER_UNIT, tumbled


def refusal(model, scan):
    with pytest.raises(mien.NoFaceError) as caught:
        model.embed(scan)
    assert isinstance(caught.value, mien.MienError)
    return caught.value


@pytest.fixture(scope="module")
def bust(scans, faces):
    """A head and shoulders in the canonical pose."""
    return faces["person1"].pose.to_local(scans["person1"].points)


@pytest.mark.parametrize("units", MM_PER_UNIT)
@pytest.mark.parametrize("seed", range(5))
def test_any_pose_and_unit(seed, units, model, bust, faces):
    front = bust[np.hypot(bust[:, 0], bust[:, 1]) < 25]
    points, move = tumbled(bust, seed)
    face = model.locate(mien.Scan(points / MM_PER_UNIT[units]))
    assert face.units == units
    assert np.linalg.norm(face.nose_tip * MM_PER_UNIT[units] - move(front[front[:, 2].argmax()])) < 4
    assert model.embed(face).vector @ model.embed(faces["person1"]).vector > 0.98


def test_the_canonical_face_is_upright_and_faces_z(faces):
    # In this frame the person stands upright, turned 25 degrees. A camera's y is down and its z away.
    _, up, forward = faces["person2_camera"].pose.axes
    assert up[1] < -0.9
    assert np.degrees(np.arccos(-forward[2])) == pytest.approx(26, abs=8)


def damaged(bust, kind):
    rng = np.random.default_rng(0)
    if kind == "z up":
        return mien.Scan(bust[:, [0, 2, 1]] * (1, -1, 1))
    if kind == "NaN points":
        return mien.Scan(np.insert(bust, np.arange(0, len(bust), 3), np.nan, axis=0))
    if kind == "far strays":
        return mien.Scan(np.vstack([bust, rng.normal(0, 1e4, (200, 3)), [[1e30, 0, -1e30]]]))
    if kind == "spikes":
        return mien.Scan(
            bust + np.outer((rng.random(len(bust)) < 0.01) * rng.normal(0, 30, len(bust)), (0, 0, 1))
        )
    if kind == "holes at the eyes":
        return mien.Scan(bust[np.hypot((abs(bust[:, 0]) - 32) / 14, (bust[:, 1] - 31) / 7) > 1])
    if kind == "cropped":
        return mien.Scan(bust[np.linalg.norm(bust, axis=1) < 90])
    if kind == "room":
        wall = np.column_stack([rng.uniform(-2000, 2000, (200_000, 2)), np.full(200_000, -700)])
        return mien.Scan(np.vstack([wall, bust]) / 1000)
    triangles = Delaunay(bust[:, :2]).simplices
    triangles = triangles[np.ptp(bust[triangles], axis=1).max(axis=1) < 8]
    if kind == "reversed winding":
        return mien.Scan(bust, triangles[:, ::-1])
    return mien.Scan(bust[triangles].reshape(-1, 3), np.arange(triangles.size).reshape(-1, 3))


@pytest.mark.parametrize(
    "kind",
    [
        "z up",
        "NaN points",
        "far strays",
        "spikes",
        "holes at the eyes",
        "cropped",
        "room",
        "reversed winding",
        "seams everywhere",
    ],
)
def test_faults_that_scans_often_have(kind, model, bust, faces):
    assert model.embed(damaged(bust, kind)).vector @ model.embed(faces["person1"]).vector > 0.93


def test_spikes_are_removed_and_small_holes_filled(model, bust, faces):
    clean = faces["person1"].heights
    hole = bust[np.hypot(bust[:, 0] - 35, bust[:, 1] + 5) > 3.5]
    spiked = np.vstack([hole, [[-35, -5, 10], [10, 60, 15]]])
    difference = abs(model.locate(mien.Scan(spiked)).heights - clean)
    assert difference[[47, 47, 10], [60, 20, 45]].max() < 1


@pytest.mark.parametrize("scale", [1e-4, 0.005, 0.17, 0.6, 0.75, 1.4, 3, 7000])
def test_with_no_stated_unit_a_face_matches_at_any_scale(scale, model, bust, faces):
    face = model.locate(mien.Scan(bust * scale))
    assert face.units == "unknown"
    assert np.linalg.norm(face.nose_tip / scale - model.locate(mien.Scan(bust)).nose_tip) < 2
    assert model.embed(face).vector @ model.embed(faces["person1"]).vector > 0.95


@pytest.mark.parametrize("size", [0.87, 1.13])
def test_size_is_measured_and_leaves_the_template(size, model, bust, faces):
    face = model.locate(mien.Scan(bust * size, units="mm"))
    assert face.size == pytest.approx(size * faces["person1"].size, rel=0.02)
    assert model.embed(face).vector @ model.embed(faces["person1"]).vector > 0.95


@pytest.mark.parametrize(
    ("stated", "size"), [({"units": "cm"}, 10), ({"scale": 0.6}, 0.6), ({"scale": 1.45}, 1.45)]
)
def test_in_a_stated_unit_a_face_must_be_life_size(stated, size, model, bust):
    error = refusal(model, mien.Scan(bust, **stated))
    assert error.kind is Refusal.SCALE
    assert float(error.reason.split("about ")[1].split()[0]) == pytest.approx(size, rel=0.15)


def test_reasons(model, bust, scans):
    x, y, z = bust.T
    assert refusal(model, mien.Scan(bust[::14])).kind is Refusal.COARSE
    assert refusal(model, mien.Scan(bust[(y < 8) | (y > 95) | (z < -80)])).kind is Refusal.HIDDEN
    assert refusal(model, mien.Scan(bust[x < 5], viewpoint=(-600, 0, 100))).kind is Refusal.TURNED
    assert refusal(model, mien.Scan(bust[y < -95])).kind is Refusal.NO_FACE
    assert refusal(model, scans["print"]).kind is Refusal.NO_FACE


def test_a_hollow_mask_is_refused(model, bust):
    assert refusal(model, mien.Scan(bust, viewpoint=(0, 0, -600))).kind in (Refusal.NO_FACE, Refusal.TURNED)


def test_two_faces(model, bust, scans, faces):
    other = faces["person2"].pose.to_local(scans["person2"].points) + np.array([330, 0, -100])
    assert refusal(model, mien.Scan(np.vstack([bust, other]))).kind is Refusal.SEVERAL


def shapes():
    rng = np.random.default_rng(0)
    u, v = rng.uniform(-110, 110, (2, 30_000))
    ball = rng.normal(size=(30_000, 3))
    yield "sheet", np.column_stack([u, v, 0 * u])
    yield "rolled sheet", np.column_stack([75 * np.sin(u / 75), v, 75 * np.cos(u / 75)])
    yield "sheet with a nose", np.column_stack([u, v, 25 * np.exp(-(u**2) / 250 - v**2 / 700) - u**2 / 200])
    yield "ball", 90 * ball / np.linalg.norm(ball, axis=1, keepdims=True)
    yield "fog", 70 * ball
    yield "line", np.outer(u, (1, 2, 3))
    yield "one point", np.zeros((1, 3))
    yield "one point, often", np.ones((5000, 3))
    yield "enormous", ball * 1e37


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("points", [pytest.param(points, id=name) for name, points in shapes()])
def test_what_is_not_a_face_is_refused(points, model):
    assert refusal(model, mien.Scan(points)).kind in (Refusal.NO_FACE, Refusal.SCALE)


def test_a_thing_that_is_more_like_a_face_than_not_is_still_no_face(model):
    # Of 400 such things, this one comes closest to passing the gate.
    rng = np.random.default_rng(383)
    with pytest.raises(mien.NoFaceError) as refusal:
        model.locate(DepthCamera.draw(rng).capture(non_face(rng), rng, 280).scan)
    assert refusal.value.kind is mien.Refusal.NO_FACE


@pytest.mark.parametrize("share", [0.05, 0.1, 0.2])
def test_a_haze_of_stray_points_changes_little(share, model, scans, faces):
    rng, points = np.random.default_rng(0), scans["person1"].points
    strays = rng.choice(points, int(share * len(points)))
    hazy = mien.Scan(np.vstack([points, strays + rng.normal(0, 15, strays.shape)]))
    assert model.embed(hazy).vector @ model.embed(faces["person1"]).vector > 0.9


def test_a_frame_gives_the_same_face_whether_or_not_its_points_were_asked_for(model):
    lazy, eager = (mien.read_scan(EXAMPLES / "person2_camera.png") for _ in range(2))
    assert len(eager.points) == lazy.count
    np.testing.assert_array_equal(lazy.every(7), eager.points[::7])
    np.testing.assert_array_equal(model.locate(lazy).points, model.locate(eager).points)
    lazy.points *= 2
    with pytest.raises(mien.NoFaceError):
        model.locate(lazy)


def test_a_cloud_that_is_changed_in_place_is_measured_again(model, bust):
    scan = mien.Scan(bust.astype("f4"))
    assert model.locate(scan).units == "mm"
    scan.points /= 1000
    assert model.locate(scan).units == "m"


def test_a_frame_of_floats_gives_the_face_that_its_counts_do(model):
    depth = np.rint(scenes.depth_of(scenes.placed(scenes.head("person1"))))
    counts, floats = (model.embed(mien.Scan.from_depth(depth.astype(t), scenes.VGA)) for t in ("u2", "f8"))
    assert counts == floats


def test_a_face_far_behind_the_nearest_thing_is_found(model):
    face, desk = scenes.placed(scenes.head("person1"), 950), blob((0, 110, 300), (200, 8, 60), 12)
    assert model.locate(scenes.shot(face, desk)).nose_tip[2] == pytest.approx(950, abs=20)


@pytest.mark.parametrize("units", ["cm", "in"])
def test_a_face_in_a_sparse_room_is_found_in_an_unlikely_unit(units, model, bust):
    walls = np.random.default_rng(0).uniform(-1500, 1500, (30_000, 3))
    walls[:, 2] = -900
    assert model.locate(mien.Scan(np.vstack([bust, walls]) / MM_PER_UNIT[units])).units == units


def test_points_that_fill_a_space_make_hardly_any_patches():
    points = np.random.default_rng(0).uniform(0, 640, (400_000, 3)).astype("f4")
    origins = np.concatenate([batch.origins for half in curved_patches(points) for batch in half])
    assert (abs(origins - 320).max(axis=1) > 280).all()


@pytest.mark.parametrize("side", [600, 750, 900])
def test_a_full_grid_of_any_width_is_sampled_evenly(side):
    """Every 75th point would leave only a few of the columns."""
    grid = np.indices((side, side, 1)).reshape(3, -1).T.astype("f4")
    sample = mien.Scan(grid).thinned(side * side // 75).points
    assert np.histogram2d(*sample[:, :2].T, bins=20)[0].min() > 0
