"""Intrinsics in each maker's layout, lens distortion against OpenCV and RealSense, and wrong values."""

import json
import re

import cv2
import numpy as np
import pytest
from PIL import Image

import mien
from mien.data import EXAMPLES
from mien.formats.intrinsics import parse_intrinsics
from tests.door import recordings
from tests.formats.samples import FLAT, KINECT, RATIONAL, ROS_YAML, VIEWER, D, K
from tests.formats.writers import picture

WALL = np.full((480, 640), 1000, "u2")


def pixels_of(points, matrix, coefficients):
    """Where OpenCV says that a camera sees the points."""
    still, matrix = np.zeros(3), np.reshape(matrix, (3, 3)).astype(float)
    return cv2.projectPoints(points.astype(float), still, still, matrix, np.array(coefficients))[0][:, 0]


def assert_seen_at_their_pixels(scan, shape, matrix, coefficients):
    rows, columns = np.indices(shape).reshape(2, -1)[:, ::97]
    found = pixels_of(scan.points[::97], matrix, coefficients)
    np.testing.assert_allclose(found, np.c_[columns, rows], atol=0.01)


@pytest.mark.parametrize(
    ("name", "text", "coefficients"),
    [
        ("a.json", FLAT | {"model": "distortion.brown_conrady", "coeffs": D}, D),
        ("a.json", FLAT | {"model": 4, "coeffs": D}, D),
        ("a.json", FLAT | {"model": "D435"}, [0.0] * 5),
        ("a.json", FLAT | dict(zip(["k1", "k2", "p1", "p2", "k3"], D, strict=True)), D),
        ("a.json", FLAT | {"distortion": {"k1": -0.33, "k2": 0.1}}, [-0.33, 0.1, 0, 0]),
        (
            "a.json",
            {"width": 640, "height": 480, "K": K, "D": RATIONAL, "distortion_model": "rational_polynomial"},
            RATIONAL,
        ),
        ("a.yaml", ROS_YAML, D),
        ("a.YML", "%YAML:1.0\n---\n" + ROS_YAML.replace("matrix:", "matrix: !!opencv-matrix"), D),
        ("camera_info.yaml", f"header:\n  seq: 1\nheight: 480\nwidth: 640\nd: {D}\nk: {K}\n---\n" * 2, D),
        ("metadata.json", {"w": 640, "h": 480, "K": [580, 0, 0, 0, 581, 0, 310.5, 242.5, 1]}, [0.0] * 5),
        ("a_metadata.csv", VIEWER, [0.0] * 5),
        ("a_metadata.csv", VIEWER.replace(",", ";").replace(".", ","), [0.0] * 5),
    ],
)
def test_each_point_lies_on_its_pixels_ray(name, text, coefficients, read, tmp_path):
    (tmp_path / name).write_text(text if isinstance(text, str) else json.dumps(text))
    assert_seen_at_their_pixels(read("a.png", picture(WALL)), WALL.shape, K, coefficients)


@pytest.mark.parametrize(
    ("shape", "matrix"),
    [
        ((576, 640), [512, 0, 319.5, 0, 512, 331.5, 0, 0, 1]),
        ((288, 320), [256, 0, 159.5, 0, 256, 165.5, 0, 0, 1]),
        ((512, 512), [256, 0, 255.5, 0, 256, 255.5, 0, 0, 1]),
        ((720, 1280), [640, 0, 639.5, 0, 640, 359.5, 0, 0, 1]),
    ],
    ids=["narrow", "narrow and binned", "wide and binned", "transformed to colour"],
)
def test_azure_kinects_calibration_fits_each_mode(shape, matrix, read, tmp_path):
    (tmp_path / "calibration.json").write_text(json.dumps(KINECT) + "\0")
    frame = np.full(shape, 1000, "u2")
    points = read("a.png", picture(frame)).points[::50]
    # The wide mode's corners lie outside the lens's circle, so pixels cannot be matched by their order.
    found = pixels_of(points, matrix, RATIONAL)
    assert len(points) > 0.85 * frame.size / 50
    np.testing.assert_allclose(found, found.round(), atol=0.02)
    assert (found.min(axis=0) > -0.5).all() and (found.max(axis=0) < shape[::-1]).all()


def test_a_realsense_recording_with_an_inverse_lens_gives_the_makers_own_cloud(tmp_path):
    rs = pytest.importorskip("pyrealsense2")
    camera = mien.Intrinsics(
        **FLAT, distortion=mien.Distortion((0.14, 0.07, 0.004, 0.002, 0.1), "inverse_brown_conrady")
    )
    path = recordings.record_realsense(tmp_path / "a.db3", [WALL] * 3, camera)
    config, pipeline = rs.config(), rs.pipeline()
    config.enable_device_from_file(str(path))
    pipeline.start(config)
    cloud = rs.pointcloud().calculate(pipeline.wait_for_frames().get_depth_frame())
    wanted = 1000 * np.array(cloud.get_vertices(2))
    pipeline.stop()
    np.testing.assert_allclose(next(mien.frames(path)).points, wanted, atol=0.01)


@pytest.mark.parametrize(("topic", "coefficients"), [("image_raw", D), ("image_rect", [0.0] * 5)])
def test_a_ros_recording_is_undistorted_unless_it_is_rectified(topic, coefficients, tmp_path):
    camera = mien.Intrinsics(**FLAT, distortion=mien.Distortion(tuple(D)))
    path = recordings.record_ros(tmp_path / "a.bag", 1, {f"/depth/{topic}": ("16UC1", [WALL])}, camera)
    assert_seen_at_their_pixels(next(mien.frames(path)), WALL.shape, K, coefficients)


def test_the_modified_model_agrees_with_realsenses_projection():
    rs = pytest.importorskip("pyrealsense2")
    lens = rs.intrinsics()
    lens.fx, lens.fy, lens.ppx, lens.ppy = 580, 581, 310.5, 242.5
    lens.model, lens.coeffs = rs.distortion.modified_brown_conrady, D
    camera = mien.Intrinsics(**FLAT, distortion=mien.Distortion(tuple(D), "modified_brown_conrady"))
    corner = mien.Scan.from_depth(WALL, camera).points[-1]
    np.testing.assert_allclose(rs.rs2_project_point_to_pixel(lens, corner.tolist()), (639, 479), atol=0.01)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"model": "kannala_brandt4", "coeffs": [0] * 5}, "does not know the lens model 'kannala_brandt4'"),
        ({"distortion_model": "equidistant", "d": [0.1, 0, 0, 0]}, "does not know the lens model"),
        ({"model": "fisheye"}, "does not know the lens model"),
        ({"d": [0.1] * 14}, "4, 5 or 8"),
        ({"lensDistortionLookupTable": [0, 0.1]}, "cannot apply"),
    ],
)
def test_a_lens_that_cannot_be_applied_is_refused(fields, cause):
    with pytest.raises(mien.ScanError, match=cause) as raised:
        parse_intrinsics(json.dumps(FLAT | fields).encode(), "a.json")
    assert raised.value.code == "wrong intrinsics"


EXAMPLE = FLAT | {"fy": 580, "cx": 319.5, "cy": 239.5}
COLOUR = {"fx": 1740, "fy": 1740, "cx": 959.5, "cy": 719.5}


@pytest.mark.parametrize(
    ("wrong", "cause", "mend"),
    [
        ({"fx": 329}, "focal lengths fx 329 and fy 580 differ", {"fx": 580}),
        (COLOUR, "principal point.*width and height", {"width": 1920, "height": 1440}),
        ({"fx": 0.9, "fy": 1.2, "cx": 0.5, "cy": 0.5}, "in pixels", EXAMPLE),
        ({"cx": 0, "cy": 0}, "principal point", EXAMPLE),
    ],
)
def test_wrong_intrinsics_are_named_and_the_advice_works(wrong, cause, mend, scans, tmp_path):
    (tmp_path / "a.json").write_text(json.dumps(EXAMPLE | wrong))
    with pytest.raises(mien.ScanError, match=cause) as raised:
        mien.read_scan(EXAMPLES / "person2_camera.png", intrinsics=tmp_path / "a.json")
    assert raised.value.code == "wrong intrinsics"
    (tmp_path / "a.json").write_text(json.dumps(EXAMPLE | wrong | mend))
    mended = mien.read_scan(EXAMPLES / "person2_camera.png", intrinsics=tmp_path / "a.json")
    np.testing.assert_allclose(mended.points, scans["person2_camera"].points, atol=1e-3)


@pytest.mark.parametrize(
    ("counts_per_mm", "stated"), [(10, 0.1), (10, 0.0001), (1, 1.0), (1, 0.001), (4, 0.25)]
)
def test_the_advice_on_a_depth_scale_that_is_upside_down_works(counts_per_mm, stated, read, scans):
    data = picture(np.asarray(Image.open(EXAMPLES / "person2_camera.png")) * counts_per_mm)
    camera = EXAMPLES / "person2_camera.json"
    with pytest.raises(mien.ScanError, match="counts per metre") as raised:
        read("a.png", data, intrinsics=camera, depth_scale=stated)
    assert raised.value.code == "wrong scale"
    mended = read(
        "a.png", data, intrinsics=camera, depth_scale=float(re.findall(r"\d+", str(raised.value))[-1])
    )
    np.testing.assert_allclose(mended.points, scans["person2_camera"].points, atol=1e-3)


def test_a_crop_may_leave_out_the_principal_point_if_it_says_so():
    crop = {"width": 100, "height": 100, "fx": 500, "fy": 500, "cx": -50, "cy": 50, "cropped": True}
    scan = mien.Scan.from_depth(WALL[:100, :100], parse_intrinsics(json.dumps(crop).encode(), "a.json"))
    np.testing.assert_allclose(scan.points[0], (100, -100, 1000), rtol=1e-6)
