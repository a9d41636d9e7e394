"""Each dense kernel against the same thing in plain NumPy or SciPy."""

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import mien
from mien.face import votes
from mien.geometry.cells import thin
from mien.geometry.cropping import EVERYWHERE, box, crop, fill_triangles
from mien.geometry.heights import Grid
from mien.geometry.patches import curved_patches
from mien.geometry.pose import Pose, rotation
from mien.geometry.raster import rasterise
from mien.geometry.registration import DeformableSurface

GRID = Grid(size=40, pitch_mm=2.0, centre_y_mm=5.0, reach_mm=5.0)
X, Y = GRID.centres()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def plane(x, y):
    return 0.6 * x - 0.3 * y + 2


def on(surface, places):
    return np.column_stack([places, surface(*places.T)]).astype("f4")


def test_rotation(rng):
    for vector in rng.normal(0, 1, (20, 3)):
        np.testing.assert_allclose(rotation(vector), Rotation.from_rotvec(vector).as_matrix(), atol=1e-9)


def test_crop(rng):
    points, pose = (
        rng.normal(0, 40, (1001, 3)).astype("f4"),
        Pose(rotation((0.3, -1, 0.5)), np.array([5.0, -9, 20])),
    )
    bounds = box((-50, -30, -70), (40, 60, 25))
    local = (1.3 * points - pose.origin) @ pose.axes.T
    wanted = local[((bounds[0] <= local) & (local <= bounds[1])).all(axis=1)]
    np.testing.assert_allclose(crop(points, pose, bounds, 1.3), wanted, atol=1e-3)


def test_thinning_keeps_the_first_point_of_each_voxel(rng):
    points = rng.normal(0, 25, (20_000, 3)).astype("f4")
    firsts = np.unique(np.floor(points / 4), axis=0, return_index=True)[1]
    cells = thin(points, 4.0)
    np.testing.assert_array_equal(np.unique(cells.points, axis=0), np.unique(points[firsts], axis=0))
    means = [own.mean(axis=0) for own in np.split(cells.points, cells.starts[1:-1])]
    np.testing.assert_allclose(cells.centres, means, atol=1e-3)


def test_filled_triangles_are_covered_evenly(rng):
    corners = np.array([[0, 0, 0], [40, 0, 10], [10, 30, -5]], "f4")
    samples = fill_triangles(corners, np.array([[0, 1, 2]], "i4"), EVERYWHERE, 2.0)
    weights = np.linalg.lstsq(
        np.vstack([corners.T, np.ones(3)]), np.vstack([samples.T, np.ones(len(samples))])
    )
    assert weights[0].min() > -1e-4 and weights[1].max() < 1e-6
    assert KDTree(samples).query(rng.dirichlet([1, 1, 1], 2000) @ corners)[0].max() < 3


def test_a_range_image_is_the_nearest_layer_and_small_holes_are_filled(rng):
    places = rng.uniform(-50, 50, (20_000, 2))
    places = places[(np.hypot(*(places - 10).T) > 3.5) & (np.hypot(*(places + 18).T) > 12)]
    front = on(plane, places)
    heights = GRID.render(np.vstack([front - np.float32([0, 0, 20]), front]))
    from_large_hole = np.hypot(X + 18, Y + 18)
    assert np.isnan(heights[from_large_hole < 7]).all()
    np.testing.assert_allclose(heights[from_large_hole > 14], plane(X, Y)[from_large_hole > 14], atol=0.05)


@pytest.mark.parametrize("sign", [1, -1], ids=["peaks", "pits"])
def test_narrow_peaks_and_pits_go_as_by_morphology_and_wide_ones_stay(sign):
    image = np.zeros_like(X)
    image[8, 8] = image[8:10, 20:22] = image[20:30, 20:30] = 15 * sign
    wanted = (ndimage.grey_opening if sign > 0 else ndimage.grey_closing)(image, size=5)
    flat = ndimage.maximum_filter(wanted, 3) == ndimage.minimum_filter(wanted, 3)
    np.testing.assert_allclose(GRID.render(GRID.points(image))[flat], wanted[flat], atol=0.01)


def test_sampling_blurring_and_accumulating(rng):
    image, (x, y) = rng.normal(size=X.shape).astype("f4"), rng.uniform(-30, 30, (2, 500))
    rows, columns = (GRID.top_mm - y) / 2 - 0.5, (x - GRID.left_mm) / 2 - 0.5
    np.testing.assert_allclose(
        GRID.sample(image, x, y), ndimage.map_coordinates(image, [rows, columns], order=1), atol=1e-4
    )
    blur, middle = GRID.gaussian(4.0), np.s_[10:30, 10:30]
    np.testing.assert_allclose(
        (blur @ image @ blur.T)[middle], ndimage.gaussian_filter(image, 2)[middle], atol=1e-3
    )
    points, sums = on(plane, rng.uniform(-60, 60, (3000, 2))), np.zeros((1600, 4), "f4")
    GRID.accumulate(points, 0.5, sums)
    edges = [np.linspace(-45, 35, 41), np.linspace(-40, 40, 41)]
    wanted = np.histogram2d(-points[:, 1], points[:, 0], edges, weights=0.5 * points[:, 2])[0]
    np.testing.assert_allclose(sums[:, 2], wanted.ravel(), atol=1e-3)


def test_rasterising_and_unprojecting_a_leaning_plane():
    camera = mien.Intrinsics(64, 48, 70, 60, 30.5, 25.5)
    corners = np.array([[x, y, 500 + 0.4 * x - 0.2 * y] for x in (-450, 450) for y in (-450, 450)], "f4")
    hidden = corners + np.float32([0, 0, 80])
    depth = rasterise(np.vstack([corners, hidden]), np.array([[0, 1, 2], [1, 3, 2], [4, 5, 6]], "i4"), camera)
    rows, columns = np.mgrid[:48, :64]
    rays = np.stack([(columns - 30.5) / 70, (rows - 25.5) / 60, np.ones((48, 64))], axis=-1)
    wanted = 500 / (1 - 0.4 * rays[..., 0] + 0.2 * rays[..., 1])
    np.testing.assert_allclose(depth, wanted, rtol=1e-4)
    np.testing.assert_allclose(camera.unproject(depth), (rays * wanted[..., None]).reshape(-1, 3), atol=0.1)


def hills(x, y):
    return (
        14 * np.exp(-(x**2) / 200 - y**2 / 500)
        + 8 * np.exp(-((x - 20) ** 2 + (y - 22) ** 2) / 150)
        - x * x / 90
    )


@pytest.mark.parametrize("size", [1.0, 1.04])
def test_registration_finds_pose_size_and_shape_despite_outliers(size, rng):
    def mode(x, y):
        return 2 * np.exp(-((x + 18) ** 2 + (y + 12) ** 2) / 120)

    layers = np.stack([hills(X, Y), mode(X, Y)], axis=-1).astype("f4")
    surface = DeformableSurface(GRID, layers, np.full(X.shape, 0.4, "f4"), resizable=size != 1)
    points = on(lambda x, y: hills(x, y) + 1.5 * mode(x, y), rng.uniform(-32, 38, (4000, 2)))
    points[:600, 2] += 2.0
    truth = Pose(rotation((0.02, -0.02, 0.03)), np.array([0.8, -0.6, 0.5]))
    found = surface.register(truth.to_world(size * points).astype("f4"))
    assert truth.inverse().then(found.pose).turn_deg() < 0.4
    assert np.linalg.norm(found.pose.origin - truth.origin) < 0.2
    assert found.size == pytest.approx(size, abs=0.006)
    np.testing.assert_allclose(found.fitted, hills(X, Y) + 1.5 * mode(X, Y), atol=0.2)


def test_patches_face_out_of_a_curved_surface_and_pass_over_a_flat_one(rng):
    def patches(points):
        return [
            np.concatenate(part)
            for part in zip(*(b for half in curved_patches(points) for b in half), strict=True)
        ]

    directions = rng.normal(size=(40_000, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    images, axes, origins = patches((90 * directions).astype("f4"))
    assert (
        np.einsum("pk,pk->p", axes[:, 2], origins / np.linalg.norm(origins, axis=1, keepdims=True)).min()
        > 0.98
    )
    np.testing.assert_allclose(np.linalg.det(axes), 1, atol=1e-3)
    sag_mm = 10 * (images[:, 0, 5:7, 5:7].mean() - images[:, 0, 5:7, [2, 9]].mean())
    assert sag_mm == pytest.approx(np.sqrt(90**2 - 50) - np.sqrt(90**2 - 35**2 - 25), abs=1)
    assert not len(patches(on(plane, rng.uniform(-150, 150, (20_000, 2))))[0])


def test_hough_votes_and_their_strongest_mode(rng):
    output, origins = rng.normal(0, 1, (30, 10)).astype("f4"), rng.normal(0, 20, (30, 3)).astype("f4")
    output[:12, 1:] = output[0, 1:] + rng.normal(0, 0.1, (12, 9))
    axes = Rotation.from_rotvec(rng.normal(0, 0.1, (30, 3))).as_matrix().astype("f4")
    centre, up, forward = (output[:, 1:].reshape(30, 3, 3) @ axes).transpose(1, 0, 2)
    unit = [v / np.linalg.norm(v, axis=1, keepdims=True) for v in (up, forward)]
    wanted = np.column_stack([1 / (1 + np.exp(-output[:, 0])), 30 * centre + origins, *unit])
    np.testing.assert_allclose(cast := votes._votes(output, axes, origins), wanted, atol=1e-4)
    places = wanted[:, 1:] / np.repeat([22, 0.45, 0.45], 3)
    weights = np.exp(-np.square(places[:, None] - places).sum(axis=2) / 2) * wanted[:, 0]
    best = weights[weights.sum(axis=1).argmax()]
    support, place = votes._strongest(cast)
    assert support == pytest.approx(best.sum(), rel=1e-4)
    np.testing.assert_allclose(place, best @ wanted[:, 1:] / best.sum(), atol=1e-3)
