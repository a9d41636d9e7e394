"""Camera intrinsics as JSON: Open3D's layout, or plain fx, fy, cx and cy."""

import json
from pathlib import Path

import numpy as np

from mien.errors import ScanError, ScanFault
from mien.formats.packed import parse_json
from mien.formats.source import read_limited
from mien.scan import Intrinsics


def read_intrinsics(path: Path) -> Intrinsics:
    return parse_intrinsics(read_limited(path), str(path))


def parse_intrinsics(data: bytes, name: str) -> Intrinsics:
    try:
        fields = {key.lower(): value for key, value in parse_json(data).items()}
        if "intrinsic_matrix" in fields:
            matrix = np.array(fields["intrinsic_matrix"], float).reshape(3, 3)
            centre = matrix[2, :2] if matrix[2, :2].any() else matrix[:2, 2]  # By columns, or by rows.
            lens = (matrix[0, 0], matrix[1, 1], *centre)
        else:
            centre_keys = ("ppx", "ppy") if "ppx" in fields else ("cx", "cy")
            lens = tuple(fields[key] for key in ("fx", "fy", *centre_keys))
        depth_scale = float(fields.get("depth_scale", 1000))
        fx, fy, cx, cy = map(float, lens)
        return Intrinsics(int(fields["width"]), int(fields["height"]), fx, fy, cx, cy, depth_scale)
    except KeyError as error:
        raise ScanError(f"{name}: the intrinsics lack {error}", ScanFault.WRONG_INTRINSICS) from error
    except ScanError as error:
        raise error.within(name) from error
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise ScanError(
            f"{name}: the intrinsics are not usable: {error}", ScanFault.WRONG_INTRINSICS
        ) from error


def write(camera: Intrinsics) -> bytes:
    matrix = [camera.fx, 0, 0, 0, camera.fy, 0, camera.cx, camera.cy, 1]
    fields = {"width": camera.width, "height": camera.height, "intrinsic_matrix": matrix}
    return json.dumps({**fields, "depth_scale": camera.depth_scale}).encode()
