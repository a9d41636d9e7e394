"""One frame of any source as a scan."""

from dataclasses import replace

import numpy as np

from mien.errors import EmptyScanError
from mien.formats.depth import seen_through
from mien.formats.source import ReadOptions
from mien.scan import Intrinsics, Scan


def frame_scan(depth: np.ndarray, camera: Intrinsics, time: float | None, options: ReadOptions) -> Scan:
    """What the user stated in `options` comes before what the source says of its `camera`."""
    if options.intrinsics is not None:
        camera = replace(options.intrinsics, depth_scale=camera.depth_scale)
    try:
        scan = seen_through(camera, depth, options)
    except EmptyScanError:
        return Scan.empty_frame(time)
    scan.time = time
    return scan.mirrored() if options.mirrored else scan
