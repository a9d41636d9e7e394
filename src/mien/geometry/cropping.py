"""Taking the part of a surface that lies in a box, as points."""

import numpy as np

from mien.arrays import Floats, Ints
from mien.geometry.pose import Pose
from mien.jit import kernel

# A box is (2, 3): its lowest corner and its highest.
EVERYWHERE = np.array([[-np.inf] * 3, [np.inf] * 3], np.float32)
# No triangle on a face is this long. Leaving out longer ones bounds the work on walls and floors.
_LONGEST_EDGE_MM = 60.0
_BLOCK = 128
_CORNERS = np.indices((2, 2, 2)).reshape(3, -1).T


def box(low: tuple[float, float, float], high: tuple[float, float, float]) -> Floats:
    return np.array([low, high], np.float32)


def corners_of(bounds: Floats) -> Floats:
    """A box's (8, 3) corners."""
    return bounds[_CORNERS, (0, 1, 2)]


def crop(points: Floats, pose: Pose, bounds: Floats, scale: float = 1.0) -> Floats:
    """The (N, 3) float32 `points`, times `scale`, in the frame `pose`, that lie within `bounds`."""
    matrix = (pose.axes * scale).astype(np.float32, order="C")
    return _crop(np.ascontiguousarray(points), matrix, (pose.origin / scale).astype(np.float32), bounds)


@kernel
def _crop(points: Floats, matrix: Floats, origin: Floats, bounds: Floats) -> Floats:
    """Works in blocks: one loop that vectorises, then one that keeps points with no branch to mispredict."""
    kept, flat = np.empty((len(points) + 1, 3), np.float32), points.reshape(-1)
    moved, inside = np.empty((3, _BLOCK), np.float32), np.empty(_BLOCK, np.uint32)
    xx, xy, xz, yx, yy, yz, zx, zy, zz = matrix.reshape(-1)
    x0, y0, z0, x1, y1, z1 = bounds.reshape(-1)
    ox, oy, oz = origin
    count = np.uint32(0)
    for start in range(0, len(points), _BLOCK):
        block, size, any_inside = flat[3 * start :], min(_BLOCK, len(points) - start), np.uint32(0)
        for i in range(size):
            a, b, c = block[3 * i] - ox, block[3 * i + 1] - oy, block[3 * i + 2] - oz
            x, y, z = xx * a + xy * b + xz * c, yx * a + yy * b + yz * c, zx * a + zy * b + zz * c
            moved[0, i], moved[1, i], moved[2, i] = x, y, z
            inside[i] = not ((x < x0) | (x > x1) | (y < y0) | (y > y1) | (z < z0) | (z > z1))
            any_inside |= inside[i]
        for i in range(size if any_inside else 0):
            kept[count, 0], kept[count, 1], kept[count, 2] = moved[0, i], moved[1, i], moved[2, i]
            count += inside[i]
    return kept[:count]


@kernel
def within(points: Floats, centre: Floats, scale: float, range_mm: float) -> Floats:
    """The (N, 3) float32 `points`, less `centre` and times `scale`, that then lie within `range_mm` of 0."""
    kept, count = np.empty((len(points) + 1, 3), np.float32), np.uint32(0)
    gain, most = np.float32(scale), np.float32(range_mm * range_mm)
    for i in range(len(points)):
        x, y, z = points[i, 0] - centre[0], points[i, 1] - centre[1], points[i, 2] - centre[2]
        kept[count, 0], kept[count, 1], kept[count, 2] = x, y, z = x * gain, y * gain, z * gain
        count += np.uint32(x * x + y * y + z * z < most)
    return kept[:count]


def fill_triangles(points: Floats, triangles: Ints, bounds: Floats, spacing_mm: float) -> Floats:
    """(M, 3) points about `spacing_mm` apart on those triangles near `bounds` that are wider than that."""
    samples = np.empty((1 << 16, 3), np.float32)
    count = _fill_triangles(points, triangles, bounds, spacing_mm, samples)
    if count > len(samples):
        samples = np.empty((count, 3), np.float32)
        _fill_triangles(points, triangles, bounds, spacing_mm, samples)
    return samples[:count]


@kernel
def _fill_triangles(points: Floats, triangles: Ints, bounds: Floats, spacing_mm: float, out: Floats) -> int:
    """Write as many samples as fit in `out`, and return how many there are."""
    count = 0
    for t in range(len(triangles)):
        a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
        ab = bc = ca = 0.0
        outside = False
        for k in range(3):
            pa, pb, pc = points[a, k], points[b, k], points[c, k]
            outside |= (max(pa, pb, pc) < bounds[0, k]) | (min(pa, pb, pc) > bounds[1, k])
            ab, bc, ca = ab + (pa - pb) ** 2, bc + (pb - pc) ** 2, ca + (pc - pa) ** 2
        longest = max(ab, bc, ca)
        if outside or not spacing_mm**2 < longest < _LONGEST_EDGE_MM**2:
            continue
        # Rows run parallel to the shortest edge, b to c, so that a sliver costs only its length.
        shortest = min(ab, bc, ca)
        if shortest == ab:
            a, c = c, a
        elif shortest == ca:
            a, b = b, a
        rows, widest = int(np.sqrt(longest) / spacing_mm) + 1, np.sqrt(shortest) / spacing_mm
        for row in range(rows):
            along = (row + 0.67) / rows
            columns = int(widest * along + 0.7)
            for column in range(columns):
                across = (column + 0.5) / columns
                if count < len(out):
                    for k in range(3):
                        edge = points[b, k] + across * (points[c, k] - points[b, k])
                        out[count, k] = points[a, k] + along * (edge - points[a, k])
                count += 1
    return count
