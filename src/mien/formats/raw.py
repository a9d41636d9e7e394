"""A raw depth frame, as the RealSense Viewer saves it: rows of little-endian 16-bit counts, and no more."""

import numpy as np

from mien.errors import ScanError, ScanFault
from mien.formats.depth import camera_of, depth_scan
from mien.formats.source import Source
from mien.scan import Scan


def read(source: Source) -> Scan:
    camera = camera_of(source)
    for mode in (camera, *camera.modes):
        if 2 * mode.width * mode.height == len(source.data):
            return depth_scan(source, np.frombuffer(source.data, "<u2").reshape(mode.height, -1), camera)
    raise ScanError(
        f"it has {len(source.data):,} bytes, and a whole {camera.width}x{camera.height} frame of depth "
        f"has {2 * camera.width * camera.height:,}; it is cut short, or the intrinsics are another stream's",
        ScanFault.WRONG_INTRINSICS,
    )
