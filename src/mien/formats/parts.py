"""The parts of a scene, each with its own transform, as one surface."""

import numpy as np

from mien.arrays import Floats, Ints
from mien.errors import ScanError, ScanFault
from mien.memory import reserve
from mien.scan import MAX_POINTS, check_point_count

MOST_PARTS = 100_000


class Parts:
    """A scene may use one mesh many times, so the limits are checked as each part is added."""

    def __init__(self) -> None:
        self._points: list[Floats] = []
        self._triangles: list[Ints] = []
        self._point_count = self._triangle_count = 0

    def __len__(self) -> int:
        return len(self._points)

    def add(self, points: Floats, triangles: Ints, transform: Floats) -> None:
        """Add (N, 3) points and (T, 3) indices into them. The (4, 4) `transform` acts on columns."""
        check_point_count(self._point_count + len(points))
        self._triangle_count += len(triangles)
        if self._triangle_count > 2 * MAX_POINTS or len(self) >= MOST_PARTS:
            raise ScanError("it has more triangles or parts than the limit", ScanFault.TOO_LARGE)
        reserve(72 * len(points) + 24 * len(triangles) + 500)
        if not np.array_equal(transform, np.eye(4)):
            points = _moved(points, transform)
        self._points.append(points)
        self._triangles.append(triangles)
        self._point_count += len(points)

    def joined(self) -> tuple[Floats, Ints]:
        if not self._points:
            raise ScanError("its scene has no mesh and no points", ScanFault.EMPTY)
        if len(self) == 1:  # The scan checks these indices itself.
            return self._points[0], self._triangles[0]
        first, triangles = 0, []
        for points, own in zip(self._points, self._triangles, strict=True):
            if own.size and not 0 <= own.min() <= own.max() < len(points):
                raise ScanError(f"a face has a vertex index outside the {len(points):,} points")
            triangles.append(np.add(own, first, dtype=np.int32, casting="unsafe"))
            first += len(points)
        return np.concatenate(self._points), np.concatenate(triangles)


@np.errstate(all="ignore")
def _moved(points: Floats, transform: Floats) -> Floats:
    """Arithmetic on three long rows is several times faster than on many short ones."""
    rows = transform[:3, :3] @ np.array(points.T, np.float64, order="C")
    rows += transform[:3, 3:]
    return rows.T


def affine(linear: Floats, shift: Floats) -> Floats:
    """The (4, 4) transform that applies a (3, 3) matrix and then a shift."""
    transform = np.eye(4)
    transform[:3, :3], transform[:3, 3] = linear, shift
    return transform


def turn(quaternion: Floats) -> Floats:
    """The (3, 3) rotation of a quaternion x, y, z, w."""
    x, y, z, w = quaternion / np.linalg.norm(quaternion)
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return np.eye(3) + 2 * w * cross + 2 * cross @ cross
