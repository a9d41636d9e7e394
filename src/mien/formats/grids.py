"""Arrays as scans, and organised clouds: points that keep their sensor's rows and columns."""

import numpy as np

from mien.arrays import Floats
from mien.errors import ScanError, ScanFault
from mien.formats.depth import depth_scan
from mien.formats.source import Source
from mien.memory import reserve
from mien.scan import Scan

_WIDEST_TABLE = 16  # Points with normals and colours have fewer columns than any depth frame.


def array_scan(source: Source, array: np.ndarray) -> Scan:
    """A table of points, a grid of points or a depth frame. Channels after x, y and z are passed over."""
    if array.ndim > 2 and 1 in array.shape:
        array = array.squeeze()
    if array.ndim == 3 and array.shape[0] <= _WIDEST_TABLE < min(array.shape[1:]):
        array = np.moveaxis(array, 0, 2)
    if array.dtype.kind in "fiu":
        if array.ndim == 3 and 3 <= array.shape[2] <= _WIDEST_TABLE and array.itemsize > 1:
            grid = array[..., :3]
            reserve(0 if grid.flags.c_contiguous else grid.nbytes)
            return Scan(grid.reshape(-1, 3), viewpoint=camera_viewpoint(grid))
        if array.ndim == 2 and min(array.shape) > _WIDEST_TABLE:
            return depth_scan(source, array)
        if array.ndim == 2 and min(array.shape) >= 3:
            return Scan(array[:, :3] if array.shape[1] <= _WIDEST_TABLE else array[:3].T)
    raise ScanError(
        f"an array of {array.dtype} with shape {array.shape} is neither points nor a depth frame",
        ScanFault.UNSUPPORTED,
    )


def xyz(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> Floats:
    """Three columns as (N, 3) points, in 64 bits if any column needs them."""
    kind = np.result_type(x.dtype, y.dtype, z.dtype, np.float32)
    reserve(3 * len(x) * kind.itemsize)
    points = np.empty((len(x), 3), kind)
    with np.errstate(invalid="ignore"):
        points[:, 0], points[:, 1], points[:, 2] = x, y, z
    return points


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
