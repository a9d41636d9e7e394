"""Taking only some of a pinhole camera's frame as points, which is most of what following a face needs."""

from dataclasses import dataclass

import numpy as np

from mien.arrays import Floats, Ints
from mien.jit import kernel


@dataclass(frozen=True)
class DepthFrame:
    """(rows, columns) 16-bit `depth`, of which `readings` pixels are not 0. `across` (columns,) and `down`
    (rows,) are the rays' x/z and y/z. Points come row by row, in millimetres."""

    depth: Ints
    across: Floats
    down: Floats
    mm_per_count: float
    readings: int

    def every(self, stride: int) -> Floats:
        """Every so many of the points."""
        return _unproject(self.depth, self.across, self.down, self.mm_per_count, stride, self.readings, 0, 0)

    def around(self, corners: Floats) -> Floats:
        """At least the points within the convex hull of some (N, 3) `corners`."""
        if not corners[:, 2].min() > 0:
            return self.every(1)
        rays = corners[:, :2] / corners[:, 2:]
        x, y = np.array([rays.min(axis=0) - 1e-4, rays.max(axis=0) + 1e-4], np.float32).T
        (left, right), (top, bottom) = (
            self.across.searchsorted(x).tolist(),
            self.down.searchsorted(y).tolist(),
        )
        across, down = self.across[left:right], self.down[top:bottom]
        return _unproject(self.depth, across, down, self.mm_per_count, 1, len(across) * len(down), top, left)


@kernel
def _unproject(
    depth: Ints,
    across: Floats,
    down: Floats,
    mm_per_count: float,
    stride: int,
    most: int,
    top: int,
    left: int,
) -> Floats:
    """Every `stride`th of at `most` so many readings, in the window that has these rays and this corner."""
    points, columns = np.empty((most // stride + 1, 3), np.float32), np.empty(len(across) + 1, np.uint32)
    count, skipped = np.uint32(0), 0
    for row in range(len(down)):
        counts, read = depth[top + row, left:], np.uint32(0)
        for column in range(np.uint32(len(across))):
            columns[read] = column
            read += np.uint32(counts[column] > 0)
        for place in range(skipped, read, stride):
            column = columns[np.uint32(place)]
            z = np.float32(counts[column]) * np.float32(mm_per_count)
            points[count, 0], points[count, 1], points[count, 2] = z * across[column], z * down[row], z
            count += np.uint32(1)
        skipped = (skipped - int(read)) % stride
    return points[:count]
