"""Intrinsics as cameras and their tools save them, in JSON, YAML or the RealSense Viewer's CSV."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mien.errors import ScanError, ScanFault
from mien.formats.folders import read_limited
from mien.formats.packed import parse_json
from mien.intrinsics import Intrinsics
from mien.lens import MODELS, Distortion
from mien.memory import reserve

Fields = Mapping[str, Any]

# The names that each value goes by, in lower case and without spaces or underscores.
_WIDTHS, _HEIGHTS = ("width", "imagewidth", "w", "resolutionx"), ("height", "imageheight", "h", "resolutiony")
_MATRICES = ("intrinsicmatrix", "cameramatrix", "k", "camk")
_COEFFICIENTS = ("coeffs", "d", "distortioncoefficients", "distortioncoeffs", "distcoeffs", "distortion")
_TERMS = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6")
_MODELS = ("distortionmodel", "model", "cameramodel")
_LENSES = {model.replace("_", ""): model for model in MODELS} | dict.fromkeys(
    ("", "plumbbob", "rationalpolynomial", "rational", "radtan", "opencv", "fullopencv", "pinhole"), MODELS[0]
)
_FISHEYE = re.compile(r"fisheye|kannala|equidist|theta|omni")
_REALSENSE_MODELS = ("none", MODELS[1], MODELS[2], "ftheta", MODELS[0], "kannala_brandt4")  # By number.
# An Azure Kinect frame's width and height, the size of the whole sensor in its pixels, and its corner there.
_KINECT_MODES = {
    "CALIBRATION_CameraLocationD0": ((640, 576, 1024, 1024, 192, 180), (1024, 1024, 1024, 1024, 0, 0)),
    "CALIBRATION_CameraLocationPV0": ((1920, 1080, 1920, 1440, 0, 180), (2048, 1536, 2048, 1536, 0, 0)),
}
_MOST_TEXT_BYTES = 64_000  # A calibration is a page long, and YAML is slow to parse.


def read_intrinsics(path: Path) -> Intrinsics:
    return parse_intrinsics(read_limited(path), str(path))


def parse_intrinsics(data: bytes, name: str) -> Intrinsics:
    """The contents say which layout it is. `name` is for messages."""
    try:
        fields = {_plain(key): value for key, value in _document(data).items()}
        camera = _kinect(fields) if "calibrationinformation" in fields else _camera(fields)
        return replace(camera, depth_scale=float(fields.get("depthscale", 1000)))
    except KeyError as error:
        raise ScanError(f"{name}: the intrinsics lack {error}", ScanFault.UNREADABLE_INTRINSICS) from error
    except ScanError as error:
        raise error.within(name) from error
    except (ValueError, TypeError, AttributeError, IndexError, OverflowError, RecursionError) as error:
        raise ScanError(
            f"{name}: the intrinsics are not usable: {error}", ScanFault.UNREADABLE_INTRINSICS
        ) from error


def distortion_of(model: str | int, coefficients: Sequence[float]) -> Distortion | None:
    """A lens as RealSense, ROS or OpenCV name it. None if it is a pinhole."""
    name = _REALSENSE_MODELS[int(model)] if str(model).isdecimal() else str(model)
    plain = re.sub(r"^(rs2)?distortion", "", _plain(name))
    if plain == "none" or (plain in _LENSES and not any(coefficients)):
        return None
    return Distortion(tuple(coefficients), _LENSES.get(plain, name))


def write(camera: Intrinsics) -> bytes:
    matrix = [camera.fx, 0, 0, 0, camera.fy, 0, camera.cx, camera.cy, 1]
    fields: dict[str, Any] = {"width": camera.width, "height": camera.height, "intrinsic_matrix": matrix}
    if camera.distortion:
        fields |= {"model": camera.distortion.model, "coeffs": camera.distortion.coefficients}
    if camera.cropped:
        fields["cropped"] = True
    return json.dumps({**fields, "depth_scale": camera.depth_scale}).encode()


def _plain(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


def _document(data: bytes) -> Fields:
    if b"{" in data[:200] and not re.search(rb"[:#%]", data[:200].partition(b"{")[0]):
        return parse_json(data.rstrip(b"\0"))  # Azure Kinect's SDK ends the text with a zero.
    if len(data) > _MOST_TEXT_BYTES:
        raise ValueError("the file is too long to be a camera's calibration")
    reserve(500 * len(data))
    text = data.decode("utf-8-sig")
    if re.search(r"(?i)resolution x", text):
        rows = (re.split(r"[,;\t]", line, maxsplit=1) for line in text.replace('"', "").splitlines())
        return {row[0]: row[1].strip(",;\t ").replace(",", ".") for row in rows if len(row) == 2}
    return _yaml(text)


def _yaml(text: str) -> Fields:
    """Every value is left as text, so no tag in the file can construct an object."""
    import yaml

    text = text.replace("%YAML:", "%YAML ")  # OpenCV's own spelling.
    text = re.sub(r"\A%YAML.*", "", text)
    try:
        if any(isinstance(token, yaml.AliasToken) for token in yaml.scan(text)):
            raise ValueError("YAML aliases are not read")
        first = next(yaml.load_all(text, yaml.BaseLoader), None)  # A topic's echo repeats its message.
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise ValueError(
            "the file is neither JSON nor YAML" + (f" at line {mark.line + 1}" if mark else "")
        ) from error
    if not isinstance(first, dict):
        raise ValueError("the file holds no named values")
    return first


def _first(fields: Fields, names: Sequence[str]) -> Any:
    """The value under any of its names. A `KeyError` gives the usual one."""
    return fields[next((name for name in names if name in fields), names[0])]


def _numbers(value: Any) -> list[float]:
    """A list, a list of rows, or the `data` of a matrix of ROS or OpenCV."""
    return np.array(value["data"] if isinstance(value, dict) else value, float).ravel().tolist()


def _camera(fields: Fields) -> Intrinsics:
    if any(name in fields for name in _MATRICES):
        matrix = np.reshape(_numbers(_first(fields, _MATRICES)), (3, 3))
        centre = matrix[2, :2] if matrix[2, :2].any() else matrix[:2, 2]  # By columns, or by rows.
        lens = [matrix[0, 0], matrix[1, 1], *centre]
    else:
        lens = [fields["fx"], fields["fy"], _first(fields, ("cx", "ppx")), _first(fields, ("cy", "ppy"))]
    width, height = (int(float(_first(fields, names))) for names in (_WIDTHS, _HEIGHTS))
    fx, fy, cx, cy = map(float, lens)
    cropped = str(fields.get("cropped")).lower() == "true"
    return Intrinsics(width, height, fx, fy, cx, cy, distortion=_distortion(fields), cropped=cropped)


def _distortion(fields: Fields) -> Distortion | None:
    for name, value in fields.items():
        if (
            "distort" in name
            and name not in _COEFFICIENTS + _MODELS
            and value
            and isinstance(value, list | dict)
        ):
            raise ScanError(
                f"mien cannot apply its {name[:60]!r}; undistort the frames and leave that out, or give "
                "k1, k2, p1, p2 and k3 as 'coeffs'",
                ScanFault.WRONG_INTRINSICS,
            )
    given = next((fields[name] for name in _COEFFICIENTS if fields.get(name)), None)
    model = next((fields[name] for name in _MODELS if fields.get(name) is not None), "")
    if isinstance(given, str):
        given, model = None, given
    elif isinstance(given, dict) and "data" not in given:
        return _distortion({"model": model} | {_plain(key): value for key, value in given.items()})
    if given is None and any(term in fields for term in _TERMS):
        given = [fields.get(term, 0) for term in _TERMS]
    if given is None and "distortionmodel" not in fields and not _FISHEYE.search(str(model).lower()):
        return None  # With no coefficients, "model" may as well be the camera's make.
    return distortion_of(model, [] if given is None else _numbers(given))


def _kinect(fields: Fields) -> Intrinsics:
    """Azure Kinect's factory calibration is for its whole sensors. A frame's shape tells its mode, and
    whether it was transformed to the colour camera."""
    cameras = {camera["Location"]: camera for camera in fields["calibrationinformation"]["Cameras"]}
    modes = []
    for location in filter(cameras.__contains__, _KINECT_MODES):
        own = cameras[location]["Intrinsics"]
        cx, cy, fx, fy, k1, k2, k3, k4, k5, k6, _, _, p2, p1 = _numbers(own["ModelParameters"])[:14]
        model = own["ModelType"].removeprefix("CALIBRATION_LensDistortionModel")
        lens = distortion_of(model, (k1, k2, p1, p2, k3, k4, k5, k6))
        if cameras[location].get("SensorHeight") == 2304:  # Early units were calibrated at 16:9, not 4:3.
            cy, fy = 0.125 + 0.75 * cy, 0.75 * fy
        for width, height, across, down, left, top in _KINECT_MODES[location]:
            centre = (cx * across - left - 0.5, cy * down - top - 0.5)
            modes.append(Intrinsics(width, height, fx * across, fy * down, *centre, distortion=lens))
    return replace(modes[0], modes=tuple(modes[1:]))
