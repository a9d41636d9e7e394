"""Depth as OpenEXR, which Record3D and renderers write."""

import io
import re

import numpy as np

from mien.errors import ScanError, ScanFault, needs_formats_extra
from mien.formats.depth import depth_scan
from mien.formats.source import Source
from mien.scan import Scan, reserve_points

_DEPTH = re.compile(r"(?i)^z$|(^|\.)depth(\.[zv])?$")


def read(source: Source) -> Scan:
    with needs_formats_extra():
        import Imath
        import OpenEXR
    try:
        parts = OpenEXR.File(io.BytesIO(source.data), True, True).parts
        if len(parts) != 1 or parts[0].type() not in (OpenEXR.scanlineimage, OpenEXR.tiledimage):
            raise ScanError("it is a deep or multi-part EXR image; export a plain one", ScanFault.UNSUPPORTED)
        (left, top), (right, bottom) = (corner.tolist() for corner in parts[0].header["dataWindow"])
        shape, names = (bottom - top + 1, right - left + 1), [c.name for c in parts[0].header["channels"]]
        reserve_points(shape[0] * shape[1], 1 + 12 * len(names))
        chosen = [name for name in names if _DEPTH.search(name)][:1] or [n for n in names if n.lower() != "a"]
        if len(chosen) > 3:
            raise _not_depth()
        # Unlike `File`, this raises an error for damaged pixels, and prints nothing on standard output.
        file = OpenEXR.InputFile(io.BytesIO(source.data))
        planes = file.channels(chosen, Imath.PixelType(Imath.PixelType.FLOAT))
    except (OSError, RuntimeError, OpenEXR.error) as error:
        raise ScanError("it is not a whole EXR image: it is cut short or damaged") from error
    # With no channel named for it, depth is the one image that all but the empty channels hold.
    first, *rest = [plane for plane in planes if np.frombuffer(plane, "u4").any()] or planes
    if any(plane != first for plane in rest):
        raise _not_depth()
    return depth_scan(source, np.frombuffer(first, "f4").reshape(shape))


def _not_depth() -> ScanError:
    return ScanError("it is a coloured picture, with no channel named Z or depth", ScanFault.NOT_DEPTH)
