"""Spike removal as published for range scans, on any cloud that faces +z."""

import numpy as np

from mien.arrays import Floats, Ints
from mien.geometry.projection import Plane
from mien.jit import kernel

# With this many others at its depth, a point is on a surface: an edge, or a second layer.
_COMPANY = 3


def without_spikes(points: Floats, window: int = 5, threshold_mm: float = 10.0) -> Floats:
    """The (N, 3) float32 points, with each lone z that is over `threshold_mm` from the mean of its
    neighbours replaced by that mean. Neighbours lie within a square `window` point spacings wide."""
    plane = Plane.around(points)
    pixels = plane.pixels(points)
    order = pixels.argsort()
    starts = np.append(0, np.bincount(pixels, minlength=plane.size**2).cumsum())
    cleaned = points.copy()
    cleaned[order, 2] = _smoothed(points[order, 2], starts, plane.size, window // 2, threshold_mm)
    return cleaned


@kernel
def _smoothed(z: Floats, starts: Ints, size: int, reach: int, threshold_mm: float) -> Floats:
    """Pixel p of a square image holds the depths `z[starts[p]:starts[p + 1]]`."""
    smoothed = z.copy()
    for pixel in range(size * size):
        row, column = divmod(pixel, size)
        left, right = max(column - reach, 0), min(column + reach + 1, size)
        for i in range(starts[pixel], starts[pixel + 1]):
            total, others, company = -float(z[i]), -1, -1
            for r in range(max(row - reach, 0), min(row + reach + 1, size)):
                for j in range(starts[r * size + left], starts[r * size + right]):
                    total, others = total + z[j], others + 1
                    company += abs(z[j] - z[i]) <= threshold_mm
                    if company >= _COMPANY:
                        break
            if company < _COMPANY and others and abs(total / others - z[i]) > threshold_mm:
                smoothed[i] = total / others
    return smoothed
