"""Turning a depth frame into points: all of them, or only the few that finding and following a face need."""

import math
from dataclasses import dataclass

import numpy as np

from mien.arrays import Floats, Ints
from mien.jit import kernel


@dataclass(frozen=True)
class DepthFrame:
    """(rows, columns) `depth`, of which `readings` pixels are above 0. `across` and `down` are the rays' x/z
    and y/z: whole images, or for a pinhole one row and one column. Points come row by row, in millimetres."""

    depth: Ints | Floats
    across: Floats
    down: Floats
    mm_per_count: float
    readings: int

    def every(self, stride: int) -> Floats:
        """Every so many of the points."""
        return self._points(0, len(self.depth), 0, self.depth.shape[1], 1, stride, math.inf)

    def before(self, depth_mm: float, count: int) -> Floats:
        """Of an even sample of at least `count` points, those that are no deeper than `depth_mm`."""
        step = max(math.isqrt(self.readings // count), 1)
        return self._points(0, len(self.depth), 0, self.depth.shape[1], step, 1, depth_mm)

    def around(self, corners: Floats, spacing_mm: float) -> Floats:
        """At least the points within the convex hull of some (N, 3) `corners`. Rows and columns are left out
        as long as the points stay within `spacing_mm` of each other."""
        (x, y, z), (rows, columns) = corners.T.tolist(), self.depth.shape
        if not min(z) > 0:
            return self.every(1)
        across, window = self.across[len(self.across) // 2], (0, rows, 0, columns)
        if self.down.shape[1] == 1:
            window = (*_span(self.down[:, 0], y, z), *_span(across, x, z))
        step = spacing_mm * columns / (sum(z) / len(z) * float(across[-1] - across[0]) + 1e-6)
        return self._points(*window, int(min(step, columns)) if step > 1 else 1, 1, max(z))

    def _points(
        self, top: int, bottom: int, left: int, right: int, step: int, stride: int, depth_mm: float
    ) -> Floats:
        most = min(self.readings, ((bottom - top) // step + 1) * ((right - left) // step + 1)) // stride + 1
        window, deepest = (top, bottom, left, right, step), depth_mm / self.mm_per_count
        return _unproject(
            self.depth, self.across, self.down, self.mm_per_count, window, stride, deepest, most
        )


def _span(rays: Floats, offsets: list[float], depths: list[float]) -> tuple[int, int]:
    """From which of the rising `rays` to which some points are seen."""
    slopes = [offset / depth for offset, depth in zip(offsets, depths, strict=True)]
    first, last = rays.searchsorted(np.array([min(slopes) - 1e-4, max(slopes) + 1e-4], np.float32)).tolist()
    return first, last


@kernel
def _unproject(
    depth: Ints | Floats,
    across: Floats,
    down: Floats,
    mm_per_count: float,
    window: tuple[int, int, int, int, int],
    stride: int,
    deepest: float,
    most: int,
) -> Floats:
    """Every `stride`th reading up to the count `deepest`, which are at `most` so many. They are taken from a
    `window`: its top, bottom, left and right, and the step between its rows and its columns."""
    top, bottom, left, right, step = window
    points, columns = np.empty((most, 3), np.float32), np.empty(depth.shape[1] + 1, np.uint32)
    count, skipped, bent, limit = np.uint32(0), 0, np.uint32(down.shape[1] > 1), np.float32(deepest)
    for row in range(top, bottom, step):
        counts, x, y, read = depth[row], across[min(row, len(across) - 1)], down[row], np.uint32(0)
        for column in range(np.uint32(left), np.uint32(right), np.uint32(step)):
            columns[read] = column
            read += np.uint32((counts[column] > 0) & (np.float32(counts[column]) <= limit))
        for place in range(skipped, read, stride):
            column = columns[np.uint32(place)]
            z = np.float32(counts[column]) * np.float32(mm_per_count)
            points[count, 0], points[count, 1], points[count, 2] = z * x[column], z * y[bent * column], z
            count += np.uint32(1)
        skipped = (skipped - int(read)) % stride
    return points[:count]
