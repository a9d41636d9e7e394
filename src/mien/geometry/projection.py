"""Seeing a cloud from +z, in pixels as wide as its points are apart."""

import math
from typing import NamedTuple, Self

import numpy as np

from mien.arrays import Floats, Ints

_MOST_PIXELS = 1024  # Along a side.
_POINTS_PER_BLOCK = 25  # Enough that no block of a surface is empty by chance.


class Plane(NamedTuple):
    """A square `width` wide whose top left corner is at (`left`, `top`), in `size` by `size` pixels."""

    left: float
    top: float
    width: float
    size: int

    @classmethod
    def around(cls, points: Floats) -> Self:
        (left, bottom), (right, top) = points[:, :2].min(axis=0).tolist(), points[:, :2].max(axis=0).tolist()
        width = max(right - left, top - bottom) * 1.0001 or 1.0
        return cls((left + right - width) / 2, (top + bottom + width) / 2, width, 1).fitted(points)

    def fitted(self, points: Floats) -> Self:
        """The same square, with about one of the (N, 3) points to each pixel that they cover."""
        blocks = self._replace(size=max(1, math.isqrt(len(points) // _POINTS_PER_BLOCK)))
        covered = int(np.count_nonzero(np.bincount(blocks.pixels(points)))) or 1
        return self._replace(
            size=min(_MOST_PIXELS, max(1, round(blocks.size * math.sqrt(len(points) / covered))))
        )

    def places(self, points: Floats) -> Floats:
        """Place (N, 3) points on the square as (N, 2), from 0 to 1, rightward and downward."""
        return (points[:, :2] - (self.left, self.top)) / (self.width, -self.width)

    def pixels(self, points: Floats) -> Ints:
        """Each point's pixel, counted along rows."""
        columns, rows = (self.places(points) * self.size).clip(0, self.size - 1).astype(np.int64).T
        return rows * self.size + columns

    def nearest(self, points: Floats) -> Ints:
        """(size, size): the point with the greatest z in each pixel, or -1."""
        pixels, top = self.pixels(points), np.full(self.size**2, -np.inf, points.dtype)
        np.maximum.at(top, pixels, points[:, 2])
        seen, image = np.flatnonzero(points[:, 2] == top[pixels]), np.full(self.size**2, -1)
        image[pixels[seen]] = seen
        return image.reshape(self.size, self.size)
