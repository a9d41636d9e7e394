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
        if triangles.size and not 0 <= triangles.min() <= triangles.max() < len(points):
            raise ScanError(f"a face has a vertex index outside the {len(points):,} points")
        check_point_count(self._point_count + len(points))
        self._triangle_count += len(triangles)
        if self._triangle_count > 2 * MAX_POINTS or len(self) >= MOST_PARTS:
            raise ScanError("it has more triangles or parts than the limit", ScanFault.TOO_LARGE)
        reserve(48 * len(points) + 24 * len(triangles) + 500)
        if not np.array_equal(transform, np.eye(4)):
            with np.errstate(all="ignore"):
                points = points @ transform[:3, :3].T
                points += transform[:3, 3]
        if self._point_count or triangles.dtype != np.int32:
            triangles = np.add(triangles, self._point_count, dtype=np.int32, casting="unsafe")
        self._points.append(points)
        self._triangles.append(triangles)
        self._point_count += len(points)

    def joined(self) -> tuple[Floats, Ints]:
        if not self._points:
            raise ScanError("its scene has no mesh and no points", ScanFault.EMPTY)
        if len(self) == 1:
            return self._points[0], self._triangles[0]
        return np.concatenate(self._points), np.concatenate(self._triangles)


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
