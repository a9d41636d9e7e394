"""Depth as OpenEXR, which Record3D and renderers write."""

import io

import numpy as np

from mien.errors import ScanError, ScanFault, needs_formats_extra
from mien.formats.depth import depth_scan
from mien.formats.source import Source
from mien.scan import Scan, reserve_points

_DEPTH_NAMES = ("z", "depth", "depth.z", "depth.v")


def read(source: Source) -> Scan:
    with needs_formats_extra():
        import OpenEXR

    def parts(header_only: bool) -> list[OpenEXR.Part]:
        try:
            found = OpenEXR.File(io.BytesIO(source.data), True, header_only).parts
        except (RuntimeError, OpenEXR.error) as error:
            raise ScanError("it is not a whole EXR image: it is cut short or damaged") from error
        if not found:
            raise ScanError("it is not a whole EXR image: it is cut short or damaged")
        return found

    for part in parts(header_only=True):
        (left, top), (right, bottom) = (corner.tolist() for corner in part.header["dataWindow"])
        if part.type() not in (OpenEXR.scanlineimage, OpenEXR.tiledimage):
            raise ScanError("it is a deep EXR image; export a flat one", ScanFault.UNSUPPORTED)
        reserve_points((right - left + 1) * (bottom - top + 1), 1 + 12 * len(part.header["channels"]))
    channels = {name.lower(): own.pixels for part in parts(False) for name, own in part.channels.items()}
    return depth_scan(source, _depth(channels))


def _depth(channels: dict[str, np.ndarray]) -> np.ndarray:
    """The channel that is named for depth, or else the one image that all but empty channels hold."""
    for name, pixels in channels.items():
        if any(name == known or name.endswith(f".{known}") for known in _DEPTH_NAMES):
            return pixels
    others = [pixels for name, pixels in channels.items() if name != "a"]
    first, *rest = others if len(others) == 1 else [p for p in others if (p != 0).any()] or others
    if not all(np.array_equal(first, pixels, equal_nan=True) for pixels in rest):
        raise ScanError("it is a coloured picture, with no channel named Z or depth", ScanFault.NOT_DEPTH)
    return first
