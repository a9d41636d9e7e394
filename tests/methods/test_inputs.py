import hashlib
import sys
import tarfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image
from scipy.spatial import Delaunay

import mien
from mien.data import RELIEF_COMPONENTS
from mien.geometry.spikes import without_spikes
from mien.model.inputs.mesh import MeshInput
from mien.model.inputs.pictures import DepthInput, PhotoInput
from mien.model.inputs.points import CloudInput
from mien.model.inputs.restoring import restored_mm
from tests.conftest import outside
from tests.helpers import evaluated, run, settings


def dome(side=100):
    x, y = np.mgrid[-60 : 60 : side * 1j, -60 : 60 : side * 1j].reshape(2, -1)
    return np.column_stack([x, y, -(x * x + y * y) / 200]).astype("f4")


def test_a_spike_becomes_its_neighbours_mean_and_edges_stay():
    points = dome()
    points[points[:, 0] > 30, 2] -= 40
    spiked = points.copy()
    spiked[[2525, 5050], 2] += (30, -11)
    spiked[3030, 2] += 8
    cleaned = without_spikes(spiked)
    assert np.flatnonzero((cleaned != spiked).any(axis=1)).tolist() == [2525, 5050]
    np.testing.assert_allclose(cleaned[[2525, 5050]], points[[2525, 5050]], atol=0.5)
    two_layers = np.concatenate([points, points - np.float32((0, 0, 150))])
    np.testing.assert_array_equal(without_spikes(two_layers), two_layers)


@pytest.mark.parametrize("meshed", [False, True])
@pytest.mark.parametrize(
    ("reduction", "vertices"), [("quadric", 2048), ("resample", 512), ("resample", 2048)]
)
def test_a_raw_mesh_is_reduced_centred_and_scaled(meshed, reduction, vertices):
    points, source = dome(), MeshInput(source="raw", reduction=reduction, vertices=vertices)
    scan = mien.Scan(points / 1000 + 2, Delaunay(points[:, :2]).simplices if meshed else None)
    found, table = source.tensors(source.extract(scan))
    assert abs(len(found) - vertices) <= 64
    assert abs(found.mean(axis=0)).max() < 1e-4 and 0.999 < abs(found).max() <= 1
    assert 5 < (table[1:] < len(found)).sum(axis=0).mean() < 6


def test_threads_that_decimate_at_once_keep_their_own_meshes():
    source, triangles = MeshInput(source="raw", vertices=100), Delaunay(dome(30)[:, :2]).simplices
    scans = [mien.Scan(dome(30) * (1, 1 + n / 50, 1), triangles, units="mm") for n in range(200)]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            meshes = list(pool.map(source.extract, scans))
    finally:
        sys.setswitchinterval(interval)
    np.testing.assert_allclose(
        [np.ptp(points[:, 1]) for points, _ in meshes], 120 + 2.4 * np.arange(200), rtol=0.1
    )


@pytest.mark.parametrize("reduction", ["lattice", "quadric", "resample"])
def test_an_aligned_mesh_has_the_published_size(reduction, faces):
    source = MeshInput(reduction=reduction)
    assert abs(len(source.tensors(source.extract(faces["person1"]))[0]) - 2048) <= 64


@pytest.mark.parametrize(
    "source", [MeshInput(source="raw"), CloudInput(source="raw"), DepthInput(source="raw")], ids=type
)
@pytest.mark.parametrize(
    "points", [np.ones((500, 3)), np.outer(np.arange(500), (1, 2, 3)), np.eye(3), dome() * (1, 0, 1)]
)
def test_a_degenerate_cloud_is_refused_or_gives_finite_input(source, points):
    try:
        tensors = source.tensors(source.extract(mien.Scan(points)))
    except mien.NoFaceError:
        assert len(points) == 3 or isinstance(source, MeshInput)
    else:
        assert all(np.isfinite(tensor).all() for tensor in tensors)


def test_a_raw_depth_image_is_nearer_where_it_is_brighter(scans):
    image = DepthInput(source="raw").extract(mien.Scan(dome() - np.array([0, 0, 900])))
    assert image.shape == (224, 224, 3)
    assert image[112, 112, 0] == 255 and image[112, 2, 0] == pytest.approx(255 * (1 - 17.5 / 72), abs=5)


@pytest.fixture(scope="module")
def generated(facekit, tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    run(
        "synth",
        facekit,
        "--out",
        folder / "folders",
        "--people",
        2,
        "--scans",
        2,
        "--sensor",
        "both",
        "--any-pose",
    )
    for layout in ("bu3dfe", "bosphorus", "frgc"):
        run("synth", facekit, "--out", folder / layout, "--people", 1, "--scans", 1, "--layout", layout)
    return folder


@pytest.mark.parametrize("pattern", ["*.wrl", "*.bnt", "*.abs.gz", "person0001/*.png"])
def test_a_generated_photo_is_registered_in_every_format(pattern, generated, model):
    def portrait(path):
        scan = mien.read_scan(path)
        face = mien.Face(**{**vars(model.locate(scan)), "scan": scan})
        grey = PhotoInput().extract(face)[15:80, 25:71].mean(axis=2)
        return (grey - grey.mean(axis=1, keepdims=True) / 2).ravel()

    cloud = portrait(generated / "folders/person0001/01_neutral.ply")
    assert np.corrcoef(cloud, portrait(next(generated.rglob(pattern))))[0, 1] > 0.4


def test_a_raw_photo_is_of_the_3d_face_and_not_of_a_print_beside_it(generated, model):
    scan, other = (mien.read_scan(generated / f"folders/person000{n}/01_neutral.ply") for n in (1, 2))
    large = np.asarray(Image.fromarray(other.photo.image[80:320, 80:320]).resize((400, 400)))
    photo = scan.photo._replace(image=np.hstack([scan.photo.image, large]), places=scan.photo.places / (2, 1))
    held = mien.Scan(scan.points, photo=lambda: photo)
    source, face = PhotoInput(source="raw"), mien.Face(**{**vars(model.locate(scan)), "scan": held})
    taken = source.extract(face).astype(float)
    assert abs(taken - source.extract(scan)).mean() < abs(taken - source.extract(other)).mean() / 2


def test_real_photos_alone_train_and_test_the_photo_method(tmp_path):
    with tarfile.open(outside("orl-faces/orl-faces.tar")) as archive:
        archive.extractall(tmp_path, filter="data")
    photos, file = tmp_path / "orl-faces", tmp_path / "orl.mien"
    for path in sorted(photos.glob("*/*.png")):
        if path.stem in ("01", "02"):
            Image.open(path).save(path.with_suffix(".JPG" if path.stem == "01" else ".pgm"))
        if path.stem != "03":
            path.unlink()
    small = settings(encoder__steps=4, encoder__head_steps=20, input__pixels=64)
    result = run("train", "resnet-photo", photos, "--split", "train", "--out", file, *small)
    if "cannot be loaded" in result.stderr:
        pytest.skip("the ImageNet weights cannot be downloaded")
    found = evaluated(photos, file, "test")
    assert (found["references"], found["people_trained_on"]) == (30, 0)
    assert found["auc"] > 0.8
    Image.new("RGB", (300, 300), "tan").save(wall := tmp_path / "wall.jpg")
    assert run("compare", wall, wall, "--model", file).exit_code == 3
    assert run("compare", photos / "s01/03.png", photos / "s02/01.JPG", "--model", file).exit_code == 1
    assert (
        run("enroll", "ada", photos / "s01/03.png", "--model", file, "--gallery", tmp_path / "a.db").exit_code
        == 3
    )


def test_restoring_takes_away_what_lies_on_a_face_and_keeps_the_rest(faces):
    face, (x, y) = faces["person1"], faces["person1"].grid.centres()
    lock, hole = np.hypot(x - 20, y - 55) < 14, np.hypot(x + 35, y) < 10
    spoiled = np.where(hole, np.nan, face.heights + 6 * lock)
    images = (
        [face.heights, spoiled, faces["person3"].heights],
        [face.fitted, face.fitted, faces["person3"].fitted],
    )
    clean, restored, other = restored_mm(face.grid, *map(np.array, images))
    assert abs(restored - clean)[lock[::2, ::2]].mean() < 6 / 3
    assert abs(restored - clean)[hole[::2, ::2]].max() < 1
    assert (restored - clean).std() < (other - clean).std() / 10


def test_the_components_that_saved_models_depend_on_are_unchanged():
    assert hashlib.sha256(RELIEF_COMPONENTS.read_bytes()).hexdigest()[:16] == "a0f40d210efc331b"
