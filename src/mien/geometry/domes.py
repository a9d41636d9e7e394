"""Finding the parts of a single view that bulge toward the sensor both ways, as any side of a head does."""

import numpy as np

from mien.arrays import Floats
from mien.geometry.cells import thin

_VOXEL_MM = 10.0
_RADIUS_MM = 65.0  # A disc this wide still fits on a head.
# A head fills most of the disc. An arm, a pole or a cup leaves its narrower side with less spread than this.
_FEWEST_POINTS, _LEAST_SPREAD_MM = 60, 23.0
# Radii of curvature. Walls, desks, pillars and the edges of furniture are flatter along one direction.
_FLATTEST_MM = 260.0
_MOST_CENTRES = 400  # The nearest ones, which bounds the time that a cluttered room takes.


def domes(points: Floats) -> Floats:
    """The (M, 3) places on the (N, 3) float32 points where a fitted quadric is convex toward the origin."""
    if len(points) < _FEWEST_POINTS:
        return points[:0]
    cells = thin(points, _VOXEL_MM)
    centres = cells.centres()
    centres = centres[np.argsort(np.linalg.norm(centres, axis=1))[:_MOST_CENTRES]]
    squares = np.square(cells.points).sum(axis=1)
    near = squares - 2 * centres @ cells.points.T < _RADIUS_MM**2 - np.square(centres).sum(axis=1)[:, None]
    return centres[[_is_dome(cells.points[own]) for own in near]]


def _is_dome(patch: Floats) -> bool:
    if len(patch) < _FEWEST_POINTS:
        return False
    centre = patch.mean(axis=0)
    offsets = (patch - centre).astype(float)
    variances, axes = np.linalg.eigh(offsets.T @ offsets / len(patch))
    if variances[1] < _LEAST_SPREAD_MM**2 or variances[0] < (_RADIUS_MM**2 / _FLATTEST_MM / 7) ** 2:
        return False
    depth, u, v = (offsets @ axes).T
    terms = np.column_stack([u * u / 2, u * v, v * v / 2, u, v, np.ones_like(u)])
    uu, uv, vv = np.linalg.lstsq(terms, depth * np.sign(axes[:, 0] @ centre))[0][:3]
    return bool((uu + vv) / 2 - np.hypot((uu - vv) / 2, uv) > 1 / _FLATTEST_MM)
