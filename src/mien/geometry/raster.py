"""Triangles to a depth image or a picture, and a grid of points back to triangles."""

import numpy as np

from mien.arrays import Floats, Ints, Mask
from mien.jit import kernel
from mien.scan import Intrinsics

# Triangles that come nearer to the lens than this are left out rather than clipped.
_NEAREST_MM = 20.0


def rasterise(points: Floats, triangles: Ints, camera: Intrinsics) -> Floats:
    """(height, width) depths of a mesh in camera coordinates, 0 where there is none."""
    nearness = _draw(points, triangles, np.empty((len(points), 0), np.float32), camera)[0]
    depth: Floats = np.divide(1, nearness, out=nearness, where=nearness > 0)
    return depth


def paint(points: Floats, triangles: Ints, colours: Floats, camera: Intrinsics, background: float) -> Floats:
    """A (height, width, C) picture of the same, from (V, C) `colours` at its vertices."""
    nearness, picture = _draw(points, triangles, colours.astype(np.float32), camera)
    picture[nearness == 0] = background
    return picture


def _draw(points: Floats, triangles: Ints, colours: Floats, camera: Intrinsics) -> tuple[Floats, Floats]:
    inverse = 1 / np.maximum(points[:, 2], np.float32(_NEAREST_MM))
    columns = points[:, 0] * inverse * np.float32(camera.fx) + np.float32(camera.cx)
    rows = points[:, 1] * inverse * np.float32(camera.fy) + np.float32(camera.cy)
    return _nearest(columns, rows, inverse, triangles, colours, camera.height, camera.width)


@kernel
def _nearest(
    u: Floats, v: Floats, inverse: Floats, triangles: Ints, colours: Floats, height: int, width: int
) -> tuple[Floats, Floats]:
    """A z-buffer of inverse depth, which is linear across a projected triangle, and its colours."""
    image = np.zeros((height, width), np.float32)
    picture = np.empty((height, width, colours.shape[1]), np.float32)
    for t in range(len(triangles)):
        a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
        ua, ub, uc, va, vb, vc = u[a], u[b], u[c], v[a], v[b], v[c]
        left, right = max(int(np.ceil(min(ua, ub, uc))), 0), min(int(np.floor(max(ua, ub, uc))), width - 1)
        top, bottom = max(int(np.ceil(min(va, vb, vc))), 0), min(int(np.floor(max(va, vb, vc))), height - 1)
        area = (ub - ua) * (vc - va) - (uc - ua) * (vb - va)
        if left > right or area == 0 or max(inverse[a], inverse[b], inverse[c]) * _NEAREST_MM > 0.999:
            continue
        for row in range(top, bottom + 1):
            for column in range(left, right + 1):
                wb = ((column - ua) * (vc - va) - (uc - ua) * (row - va)) / area
                wc = ((ub - ua) * (row - va) - (column - ua) * (vb - va)) / area
                if min(wb, wc, 1 - wb - wc) >= -1e-5:
                    near = inverse[a] + wb * (inverse[b] - inverse[a]) + wc * (inverse[c] - inverse[a])
                    for k in range(colours.shape[1] if near > image[row, column] else 0):
                        picture[row, column, k] = (
                            (1 - wb - wc) * colours[a, k] + wb * colours[b, k] + wc * colours[c, k]
                        )
                    image[row, column] = max(image[row, column], near)
    return image, picture


def grid_triangles(valid: Mask) -> Ints:
    """Two triangles for each square of four valid pixels, indexing the valid pixels in row order."""
    index = (np.cumsum(valid, dtype=np.int32) - 1).reshape(valid.shape)
    whole = valid[:-1, :-1] & valid[:-1, 1:] & valid[1:, :-1] & valid[1:, 1:]
    a, b, c, d = index[:-1, :-1][whole], index[:-1, 1:][whole], index[1:, :-1][whole], index[1:, 1:][whole]
    return np.stack([a, c, b, b, c, d], axis=1).reshape(-1, 3)
