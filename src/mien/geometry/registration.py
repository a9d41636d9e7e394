"""Registration of points to a deformable range image.

Pose, size and shape are fitted together by Gauss-Newton steps, with iteratively reweighted least squares
(IRLS) under the Geman-McClure loss.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mien.arrays import Floats
from mien.geometry.heights import Grid
from mien.geometry.pose import Pose, rodrigues
from mien.jit import kernel, subroutine

# How many standard deviations off a point may be and still count, step by step. Starting wide
# reaches a rough guess; ending narrow ignores hands, hair and glasses.
# With each is the stride through the points, of which the early steps need few.
_STEPS = ((6.0, 5), (3.0, 5), (2.0, 5), (2.0, 3), (2.0, 1))
# Neighbouring points err together, so about this many of them make one independent measurement.
_POINTS_PER_MEASUREMENT = 8.0
# Levenberg damping, which holds the pose still where the points do not determine it: per radian squared,
# and per mm squared.
_DAMPING = (30.0, 30.0, 30.0, 0.01, 0.01, 0.01)
# The same for the logarithm of the size, where that is fitted and where it is held.
_SIZE_DAMPING, _SIZE_HELD = 3000.0, 1e15
_MOTIONS = 7  # The unknowns ahead of the shape's: a turn (3), a shift (3) and a growth.


class Registration(NamedTuple):
    """The points lie on the (size, size) heights `fitted` once they are in the frame `pose` and divided by
    `size`."""

    pose: Pose
    size: float
    fitted: Floats


@dataclass(frozen=True)
class DeformableSurface:
    """A range image that varies linearly.

    `layers` (size, size, 1 + K) holds the mean heights, then K modes of one standard deviation each.
    `spread_mm` (size, size) is how far true surfaces stray from it; infinity leaves a pixel out.
    A surface that is `resizable` stands for faces of any size.
    """

    grid: Grid
    layers: Floats
    spread_mm: Floats
    resizable: bool

    @property
    def mean(self) -> Floats:
        return self.layers[..., 0]

    def register(self, points: Floats) -> Registration:
        """Find the nearby frame in which the (N, 3) float32 points lie on the surface.

        Fitting the shape together with the pose keeps an unusual face, or half of one, from being
        turned to resemble the mean.
        """
        grid, damping = self.grid, np.array([*_DAMPING, _SIZE_DAMPING if self.resizable else _SIZE_HELD])
        frame, heights = _gauss_newton(
            points.copy(), self.layers, self.spread_mm, grid.left_mm, grid.top_mm, grid.pitch_mm, damping
        )
        size = 1 / float(np.linalg.norm(frame[1] - frame[0]))
        pose = Pose((frame[1:] - frame[0]) * size, frame[0] * size).inverse()
        return Registration(pose, size if self.resizable else 1.0, heights)


@kernel
def _gauss_newton(
    points: Floats,
    layers: Floats,
    spread_mm: Floats,
    left_mm: float,
    top_mm: float,
    pitch_mm: float,
    damping: Floats,
) -> tuple[Floats, Floats]:
    """Moves `points` onto the surface. Gives where that takes the origin and the three unit points."""
    shape, frame = np.zeros(layers.shape[2], np.float32), np.zeros((4, 3))
    shape[0] = frame[1, 0] = frame[2, 1] = frame[3, 2] = 1
    for tolerance, stride in _STEPS:
        rows = _linearise(points, stride, layers, spread_mm, shape, left_mm, top_mm, pitch_mm, tolerance)
        step = _solve(rows, _POINTS_PER_MEASUREMENT / stride, shape, damping)
        turn = rodrigues(-step[0], -step[1], -step[2]) * np.exp(-step[6])
        _move(points, turn, step)
        _move(frame, turn, step)
        for k in range(1, len(shape)):
            shape[k] += step[_MOTIONS - 1 + k]
    heights = np.empty(layers.shape[:2], np.float32)
    for row in range(len(layers)):
        for column in range(len(layers)):
            height = np.float32(0)
            for k in range(len(shape)):
                height += layers[row, column, k] * shape[k]
            heights[row, column] = height
    return frame, heights


@subroutine
def _move(points: Floats, turn: Floats, step: Floats) -> None:
    for i in range(len(points)):
        x, y, z = points[i, 0] - step[3], points[i, 1] - step[4], points[i, 2] - step[5]
        for k in range(3):
            points[i, k] = turn[k, 0] * x + turn[k, 1] * y + turn[k, 2] * z


@subroutine
def _linearise(
    points: Floats,
    stride: int,
    layers: Floats,
    spread_mm: Floats,
    shape: Floats,
    left_mm: float,
    top_mm: float,
    pitch_mm: float,
    tolerance: float,
) -> Floats:
    """The Jacobian and the residuals, with IRLS weights. A point's row says how the surface under it rises
    with a turn (3), a shift (3), a growth and each mode (K), and last how far the point lies above it."""
    size, count = len(layers), len(shape)
    rows = np.empty((len(points), count + _MOTIONS), np.float32)
    used = 0
    for i in range(0, len(points), stride):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        u, v = (x - left_mm) / pitch_mm - 0.5, (top_mm - y) / pitch_mm - 0.5
        if not (0 <= u < size - 1 and 0 <= v < size - 1):
            continue
        row, column = int(v), int(u)
        spread = spread_mm[row, column]
        if spread == np.inf:
            continue
        a = b = c = d = np.float32(0)
        for k in range(count):
            a += layers[row, column, k] * shape[k]
            b += layers[row, column + 1, k] * shape[k]
            c += layers[row + 1, column, k] * shape[k]
            d += layers[row + 1, column + 1, k] * shape[k]
        u, v = u - column, v - row
        upper, lower = a + u * (b - a), c + u * (d - c)
        slope_x, slope_y = ((b - a) * (1 - v) + (d - c) * v) / pitch_mm, (upper - lower) / pitch_mm
        above = z - (upper + v * (lower - upper))
        misfit = (above / (spread * tolerance)) ** 2
        if misfit > 9:
            continue
        weight = 1 / (spread * (1 + misfit))
        rows[used, 0] = weight * (y + slope_y * z)
        rows[used, 1] = weight * (-x - slope_x * z)
        rows[used, 2] = weight * (slope_x * y - slope_y * x)
        rows[used, 3], rows[used, 4], rows[used, 5] = -weight * slope_x, -weight * slope_y, weight
        # From the surface's height and not the point's, whose noise would pass for a change of size.
        rows[used, 6] = weight * (z - above - slope_x * x - slope_y * y)
        row, column = row + int(v > 0.5), column + int(u > 0.5)
        for k in range(1, count):
            rows[used, _MOTIONS - 1 + k] = weight * layers[row, column, k]
        rows[used, count + _MOTIONS - 1] = weight * above
        used += 1
    return rows[:used]


@subroutine
def _solve(rows: Floats, prior: float, shape: Floats, damping: Floats) -> Floats:
    """The least-squares step for `_linearise`'s rows, with the pose damped and the shape drawn to the mean
    with the weight `prior`.

    For a system this small, waking BLAS and LAPACK costs more than the arithmetic.
    """
    size = rows.shape[1] - 1
    # The products are taken four at a time, so both arrays have three spare columns.
    columns, system = np.zeros((size + 4, len(rows)), np.float32), np.empty((size, size + 4))
    for i in range(len(rows)):
        for k in range(size + 1):
            columns[k, i] = rows[i, k]
    for a in range(size):
        for b in range(a, size + 1, 4):
            own, at, p = columns[a], np.uint32(b), np.float32(0)
            q = r = s = p
            for i in range(len(rows)):
                p, q = p + own[i] * columns[at, i], q + own[i] * columns[at + 1, i]
                r, s = r + own[i] * columns[at + 2, i], s + own[i] * columns[at + 3, i]
            system[a, b], system[a, b + 1], system[a, b + 2], system[a, b + 3] = p, q, r, s
        system[a, a] += damping[a] if a < _MOTIONS else prior
        system[a, size] -= 0 if a < _MOTIONS else prior * shape[a - _MOTIONS + 1]
    # Elimination on the upper triangle. The system is positive definite, so it needs no pivoting.
    for a in range(size):
        for b in range(a + 1, size):
            factor = system[a, b] / system[a, a]
            for k in range(b, size + 1):
                system[b, k] -= factor * system[a, k]
    step = np.empty(size)
    for a in range(size - 1, -1, -1):
        for b in range(a + 1, size):
            system[a, size] -= system[a, b] * step[b]
        step[a] = system[a, size] / system[a, a]
    return step
