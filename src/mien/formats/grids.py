"""Organised clouds: points that keep their sensor's rows and columns."""

import numpy as np

from mien.arrays import Floats


def camera_viewpoint(grid: Floats) -> tuple[float, float, float] | None:
    """The origin, if the (rows, columns, 3) points still lie on a camera's rays from there.

    Files keep their grid, and even their stated viewpoint, after the points have been moved.
    """
    sample = grid[:: len(grid) // 32 + 1, :: grid.shape[1] // 32 + 1].astype(np.float64)
    rows, columns = np.nonzero(np.isfinite(sample).all(axis=2) & (sample[..., 2] != 0))
    if len(rows) < 30:
        return None
    points = sample[rows, columns]
    rays, pixels = points[:, :2] / points[:, 2:], np.column_stack([columns, rows, np.ones(len(rows))])
    misfit = rays - pixels @ np.linalg.lstsq(pixels, rays)[0]
    # From far enough away, an orthographic grid passes for a camera's; a flat one does from anywhere.
    wide, deep = rays.std() > 0.05, points[:, 2].std() > 0.05 * abs(points[:, 2].mean())
    return (0.0, 0.0, 0.0) if wide and deep and misfit.std() < 0.005 * rays.std(axis=0).min() else None
