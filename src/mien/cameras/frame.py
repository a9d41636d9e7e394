"""One frame of any source as a scan."""

from dataclasses import replace

import numpy as np

from mien.errors import EmptyScanError
from mien.formats.source import ReadOptions
from mien.scan import Intrinsics, Scan


def frame_scan(depth: np.ndarray, camera: Intrinsics, time: float | None, options: ReadOptions) -> Scan:
    """What the user stated in `options` comes before what the source says of its `camera`."""
    stated = options.counts_per_metre
    camera = replace(options.intrinsics or camera, depth_scale=stated or camera.depth_scale)
    try:
        return Scan.from_depth(depth, camera, mirrored=options.mirrored, time=time)
    except EmptyScanError:
        return Scan.empty_frame(time)
