import json
import re

import numpy as np
import pytest
from PIL import Image

import mien
from mien.data import EXAMPLES
from tests.formats.writers import exr, matrix, npy, picture, tiff, zipped

CAMERA = {"width": 640, "height": 480, "intrinsic_matrix": [580, 0, 0, 0, 580, 0, 319.5, 239.5, 1]}
RAY_LENGTHS = np.sqrt(580**2 + (np.arange(640) - 319.5) ** 2 + (np.arange(480)[:, None] - 239.5) ** 2) / 580


def inverse(depth):
    return 1 / np.where(depth > 0, depth, np.nan)


@pytest.fixture
def frame(tmp_path):
    (tmp_path / "intrinsics.json").write_text(json.dumps(CAMERA))
    return np.asarray(Image.open(EXAMPLES / "person2_camera.png"))


def test_unprojection_by_hand():
    scan = mien.Scan.from_depth(
        np.array([[0, 2000], [1000, 0]], np.uint16), mien.Intrinsics(2, 2, 100, 50, 0.5, 0.5, 2000)
    )
    np.testing.assert_allclose(scan.points, [[5, -10, 1000], [-2.5, 5, 500]], rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "write", "options"),
    [
        ("a.png", picture, {}),
        ("a.TIFF", lambda f: picture(f, "TIFF"), {}),
        ("float.tif", lambda f: picture(f.astype("f4") / 1000, "TIFF"), {}),
        ("metres.npy", lambda f: npy(np.where(f > 0, f / 1000, np.nan)), {}),
        ("millimetres.npy", lambda f: npy(f.astype("f4")), {}),
        ("tenths.png", lambda f: picture(f * 10), {"depth_scale": 10_000}),
        ("tenths.png", lambda f: picture(f * 10), {"scale": 0.1}),
        ("doubles.tif", lambda f: tiff(f / 1000), {}),
        ("deflated.tif", lambda f: tiff(f / 1000, compression="zlib", byteorder=">"), {}),
        ("record3d.exr", lambda f: exr(R=(f / 1000).astype("f4")), {}),
        ("render.exr", lambda f: exr(Z=(f / 1000).astype("f4"), R=np.ones(f.shape, "f2")), {}),
        ("grey.exr", lambda f: exr(**dict.fromkeys("RGB", f.astype("f4")), A=np.ones(f.shape, "f4")), {}),
        ("a_Depth.raw", lambda f: f.astype("<u2").tobytes(), {}),
        ("rs-convert.csv", lambda f: matrix(f / 1000), {}),
        ("counts.txt", lambda f: b"Depth of 2027-01-04\n\n" + matrix(f, "%5d", " "), {}),
        ("excel.csv", lambda f: matrix(f / 1000, "%.3f", ";", ";\r\n").replace(b".", b","), {}),
        ("nan.tsv", lambda f: matrix(np.where(f > 0, f, np.nan), "%g", "\t"), {}),
        ("gaps.csv", lambda f: matrix(np.where(f > 0, f, np.nan), "%g").replace(b"nan", b""), {}),
        ("pandas.csv", lambda f: matrix(np.c_[np.arange(-1, 480), np.r_[[np.arange(640)], f]], "%d")[2:], {}),
        ("ray.npy", lambda f: npy(f * RAY_LENGTHS), {"depth_kind": "ray"}),
        ("apple.npy", lambda f: npy(inverse(f / 1000)), {"depth_kind": "disparity"}),
        (
            "stereo.npy",
            lambda f: npy(32 * 580 * 50 * inverse(f)),
            {"depth_kind": "disparity", "baseline_mm": 50, "depth_scale": 32},
        ),
        (
            "app.zip",
            lambda f: zipped(
                {
                    "x/depth/0.png": picture(f),
                    "x/rgb/0.png": picture(f.astype("u1")),
                    "x/metadata.json": json.dumps(CAMERA),
                }
            ),
            {},
        ),
    ],
)
def test_every_depth_file_gives_the_same_points(name, write, options, read, frame, scans):
    np.testing.assert_allclose(
        read(name, write(frame), **options).points, scans["person2_camera"].points, atol=1e-3
    )


@pytest.mark.parametrize(
    "camera",
    [
        {"width": 1920, "height": 1440, "intrinsic_matrix": [1740, 0, 0, 0, 1740, 0, 959.5, 719.5, 1]},
        {**CAMERA, "intrinsic_matrix": [[580, 0, 319.5], [0, 580, 239.5], [0, 0, 1]]},
        {"width": 640, "height": 480, "fx": 580, "fy": 580, "ppx": 319.5, "ppy": 239.5},
    ],
    ids=["another resolution", "by rows", "RealSense"],
)
def test_intrinsics_of_the_same_name_win_over_the_folders(camera, read, frame, scans, tmp_path):
    (tmp_path / "intrinsics.json").write_text("not read")
    (tmp_path / "a.json").write_text(json.dumps(camera), encoding="utf-8-sig")
    np.testing.assert_allclose(
        read("a.png", picture(frame)).points, scans["person2_camera"].points, atol=1e-3
    )


def test_a_mirrored_frame(read, frame, model, scans):
    original, flipped = model.embed(scans["person2_camera"]), picture(frame[:, ::-1].copy())
    assert model.embed(read("a.png", flipped, mirrored=True)).vector @ original.vector > 0.97
    assert model.embed(read("a.png", flipped)).vector @ original.vector < 0.97


def test_a_wrong_depth_scale_is_named(read, frame, model):
    with pytest.raises(mien.NoFaceError, match=r"unknown scale.*times life size.*--depth-scale"):
        model.embed(read("a.png", picture(frame * 10)))


def test_an_organised_cloud_keeps_its_viewpoint_only_where_it_is_true(read, frame):
    rows, columns = np.mgrid[:480, :640]
    depth = np.where(frame > 0, frame / 1000, np.nan)
    grid = np.stack([(columns - 319.5) * depth / 580, (rows - 239.5) * depth / 580, depth], axis=-1)
    assert read("a.npy", npy(grid)).viewpoint.tolist() == [0, 0, 0]
    assert read("a.npy", npy(grid + np.array([0.2, 0, -0.3]))).viewpoint is None


@pytest.mark.parametrize(
    "write",
    [
        lambda grid: ("a.npy", npy(grid.reshape(-1, 3))),
        lambda grid: ("a.npy", npy(np.dstack([grid, np.full(grid.shape[:2], np.nan)]))),
        lambda grid: ("a.npy", npy(grid.transpose(2, 0, 1))),
        lambda grid: ("a.npy", npy(np.where(grid.any(axis=2, keepdims=True), grid, -999999).reshape(-1, 3))),
        lambda grid: ("a.tiff", tiff(grid.astype("f4"), photometric="rgb")),
    ],
    ids=["zeros", "a fourth channel", "planes", "another placeholder", "TIFF"],
)
def test_missing_pixels_of_a_cloud_are_not_points(write, read, frame):
    depth, (rows, columns) = np.where(frame < 900, frame, 0), np.mgrid[:480, :640]
    grid = np.stack([(columns - 319.5) * depth / 580, (rows - 239.5) * depth / 580, depth], axis=-1)
    np.testing.assert_allclose(read(*write(grid)).points, grid[depth > 0], atol=1e-3)


def test_a_stray_pixel_does_not_turn_millimetres_into_metres(read, frame):
    stray = frame.astype("f4")
    stray[0, 0] = 2
    assert np.median(read("a.npy", npy(stray)).points[:, 2]) == np.median(stray[stray > 0])


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.exr", lambda f: exr(Z=f.astype("f4"))),
        ("a.tif", lambda f: tiff(f / 1000)),
        ("a.raw", lambda f: f.tobytes()),
        ("a.csv", lambda f: matrix(f, "%d")),
    ],
)
@pytest.mark.parametrize("kept", [0.5, 0.996])
def test_a_cut_frame_is_refused(name, write, kept, read, frame):
    data = write(frame)
    with pytest.raises(mien.ScanError, match="cut short"):
        read(name, data[: int(kept * len(data))])


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: re.sub(rb"(\d)(\d{3})", rb"\1,\2", text), "thousands separator"),
        (lambda text: b"#DIV/0!" + text[text.index(b";") :], "line 1 .*spreadsheet's error"),
    ],
)
def test_a_matrix_that_a_spreadsheet_has_spoiled(spoil, cause, read, frame):
    with pytest.raises(mien.ScanError, match=cause):
        read("a.csv", spoil(matrix(frame + (frame > 0) * 200, "%d", ";")))


def test_disparity_in_pixels_asks_for_its_baseline(read, frame):
    with pytest.raises(mien.ScanError, match="give --baseline-mm"):
        read("a.npy", npy(580 * 50 * inverse(frame)), depth_kind="disparity")


@pytest.mark.parametrize(("kind", "full"), [("PNG", 65535), ("TIFF", 4095), ("PPM", 65535)])
def test_a_16_bit_grey_photo_keeps_its_greys(kind, full, tmp_path):
    (tmp_path / "a").write_bytes(picture(np.array([[0, full // 5, full]], "u2"), kind))
    assert mien.read_photo(tmp_path / "a").image.tolist() == [[[0] * 3, [51] * 3, [255] * 3]]


def test_texas_range_images_are_orthographic(read):
    scan = read("Clean_0001_001_20050913115022_Range.png", picture(np.array([[0, 100], [200, 0]], np.uint8)))
    np.testing.assert_allclose(scan.points, [[0.32, 0, 32], [0, -0.32, 64]], rtol=1e-6)


def test_the_colour_frame_beside_a_depth_frame(read, frame, tmp_path):
    Image.new("RGB", (1280, 960), (1, 2, 3)).save(tmp_path / "1_color.png")
    scan = read("1_depth.png", picture(frame))
    assert scan.photo.colours.tolist() == [[1, 2, 3]] * len(scan.points)


@pytest.mark.parametrize(
    ("image", "camera", "cause"),
    [
        (np.zeros((480, 640, 3), np.uint8), CAMERA, "8-bit coloured picture, not depth"),
        (np.ones((480, 640), np.uint8), CAMERA, "8 bits"),
        (np.zeros((480, 640), np.uint16), CAMERA, "no valid points"),
        (np.ones((480, 640), np.uint16), None, "needs its camera's intrinsics"),
        (np.ones((360, 640), np.uint16), CAMERA, "not the shape of this 640x360"),
        (np.ones((480, 640), np.uint16), {"width": 640, "height": 480}, "lack 'fx'"),
        (np.ones((480, 640), np.uint16), {**CAMERA, "depth_scale": 0.001}, "counts per metre.*give 1000"),
    ],
)
def test_what_is_not_usable_depth_says_why(image, camera, cause, read, tmp_path):
    if camera:
        (tmp_path / "a.json").write_text(json.dumps(camera))
    with pytest.raises(mien.ScanError, match=cause):
        read("a.png", picture(image))


def test_a_mirrored_scan_keeps_its_photo_mirrored():
    image, places = np.arange(24, dtype="u1").reshape(2, 4, 3), np.array([[0.1, 0.2], [0.9, 0.7], [0.4, 0.7]])
    photo = mien.Photo(image, image[[0, 1, 1], [0, 3, 1]], places)
    twin = mien.Scan([[1, 2, 3], [np.nan] * 3, [4, 5, 6]], photo=lambda: photo).mirrored().photo
    assert twin.colours.tolist() == [image[0, 0].tolist(), image[1, 1].tolist()]
    columns, rows = (twin.places * (4, 2)).astype(int).T
    assert twin.image[rows, columns].tolist() == twin.colours.tolist()


@pytest.mark.parametrize("name", ["intrinsics.json", "camera_intrinsic.json", "camera_info.yaml"])
def test_the_frames_in_a_depth_folder_take_the_camera_s_file_above_it(name, read, frame, scans, tmp_path):
    (tmp_path / name).write_text(json.dumps(CAMERA))
    for folder in ("depth", "other"):
        (tmp_path / folder).mkdir()
    np.testing.assert_allclose(read("depth/0.png", picture(frame)).points, scans["person2_camera"].points)
    with pytest.raises(mien.ScanError, match="needs its camera's intrinsics"):
        read("other/0.png", picture(frame))
