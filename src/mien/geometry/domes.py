"""Finding the parts of a single view that bulge toward the sensor both ways, as any side of a head does."""

import numpy as np

from mien.arrays import Floats
from mien.geometry.cells import thin

_VOXEL_MM = 12.0
_RADIUS_MM = 65.0  # A disc this wide still fits on a head.
# A head fills most of the disc. An arm, a pole or a cup leaves its narrower side with less spread than this.
_FEWEST_POINTS, _LEAST_SPREAD_MM = 48, 23.0
# A radius of curvature. Walls, desks, pillars and the edges of furniture are flatter along one direction.
_FLATTEST_MM = 260.0
_LEAST_SAG = 1.5  # In units of the fit's residual, so that a noisy wall is no dome.
_MOST_CELLS = 300  # The nearest ones, which bounds the time that a cluttered room takes.


def nearest_dome(points: Floats) -> Floats | None:
    """The (3,) place nearest the origin where a quadric fitted to the (N, 3) float32 points is convex
    toward it, or None. It takes two such places, because one may be chance."""
    if len(points) < _FEWEST_POINTS:
        return None
    cells = thin(points, _VOXEL_MM)
    centres = cells.centres[np.argsort(np.linalg.norm(cells.centres, axis=1))[:_MOST_CELLS]]
    near = np.square(cells.points).sum(axis=1) - 2 * centres @ cells.points.T
    near = near < _RADIUS_MM**2 - np.square(centres).sum(axis=1)[:, None]
    counts = near.sum(axis=1)
    filled = counts >= _FEWEST_POINTS
    centres, counts, members = centres[filled], counts[filled, None], np.nonzero(near[filled])[1]
    # An even sample of each disc, so that all of them are fitted in one batch.
    chosen = counts.cumsum(axis=0) - counts + np.arange(_FEWEST_POINTS) * counts // _FEWEST_POINTS
    found = centres[_convex(cells.points[members[chosen]].astype(float))]
    return found[0] if len(found) > 1 else None


def _convex(patches: Floats) -> np.ndarray:
    """Which of the (P, K, 3) patches are domes."""
    middles = patches.mean(axis=1, keepdims=True)
    offsets = patches - middles
    variances, axes = np.linalg.eigh(offsets.swapaxes(1, 2) @ offsets / patches.shape[1])
    depth, u, v = (offsets @ axes).transpose(2, 0, 1) / _RADIUS_MM
    depth = (depth * np.sign(middles @ axes)[:, :, 0])[..., None]
    terms = np.stack([u * u / 2, u * v, v * v / 2, u, v, np.ones_like(u)], axis=2)
    fit = np.linalg.solve(terms.swapaxes(1, 2) @ terms + 1e-6 * np.eye(6), terms.swapaxes(1, 2) @ depth)
    uu, uv, vv = fit[:, :3, 0].T
    flatter = (uu + vv) / 2 - np.hypot((uu - vv) / 2, uv)  # The lesser curvature, times the radius.
    residual = np.sqrt(np.square(depth - terms @ fit).mean(axis=(1, 2)))
    wide = variances[:, 1] > _LEAST_SPREAD_MM**2
    return wide & (flatter > _RADIUS_MM / _FLATTEST_MM) & (flatter / 2 > _LEAST_SAG * residual)
