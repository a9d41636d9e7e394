"""Telling copies of one capture, in any format, unit or pose, from new captures of the same face."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mien.arrays import Floats
from mien.audit.links import components
from mien.scan import Scan

_EXTREMES = 16
_ROUNDING = (
    1e-4  # As a share of the scan's radius. Saving as text moves points less, and a sensor's noise more.
)


class Signature(NamedTuple):
    """How many distinct points a scan has, and the distances from their centroid of the nearest and the
    farthest few, in radii. Single points keep the sensor's noise, which averages would lose."""

    points: int
    extremes: Floats

    @classmethod
    def of(cls, scan: Scan) -> "Signature":
        points = scan.points.astype(np.float64)
        if scan.triangles is not None:  # Formats repeat a mesh's vertices in their own ways.
            points = points[np.unique(points @ (1.0, np.pi, np.e), return_index=True)[1]]
        points -= np.ones(len(points)) @ points / len(points)
        squares = np.sort(np.einsum("pk,pk->p", points, points))
        ends = squares.take(np.arange(-_EXTREMES, _EXTREMES), mode="wrap")
        return cls(len(points), np.sqrt(ends / (squares.mean() or 1)))


def copies(signatures: Sequence[Signature]) -> list[list[int]]:
    """The groups of two or more that are one capture."""
    order = sorted(range(len(signatures)), key=lambda n: (signatures[n].points, signatures[n].extremes[0]))

    def links() -> Iterator[tuple[int, int]]:
        for place, one in enumerate(order):
            count, extremes = signatures[one]
            for other in (order[before] for before in range(place - 1, -1, -1)):
                if (
                    signatures[other].points != count
                    or extremes[0] - signatures[other].extremes[0] > _ROUNDING
                ):
                    break
                if abs(extremes - signatures[other].extremes).max() <= _ROUNDING:
                    yield one, other
                    break

    return [group for group in components(len(signatures), links()) if len(group) > 1]
