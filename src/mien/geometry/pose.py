"""Rigid motions."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mien.arrays import Floats
from mien.jit import kernel


@dataclass(frozen=True)
class Pose:
    """A frame in space. The rows of `axes` (3, 3) are its x, y and z directions; `origin` is (3,)."""

    axes: Floats
    origin: Floats

    def to_local(self, points: Floats) -> Floats:
        return (points - self.origin) @ self.axes.T

    def to_world(self, points: Floats) -> Floats:
        return points @ self.axes + self.origin

    def then(self, step: "Pose") -> "Pose":
        """The frame that `step` describes in this frame's coordinates."""
        return Pose(step.axes @ self.axes, self.to_world(step.origin))

    def inverse(self) -> "Pose":
        return Pose(self.axes.T, -self.axes @ self.origin)

    def scaled(self, factor: float) -> "Pose":
        """The same frame, once the world's coordinates are multiplied by `factor`."""
        return Pose(self.axes, self.origin * factor)

    def turn_deg(self) -> float:
        """The angle of the rotation from the world's axes to these."""
        return math.degrees(math.acos(min(1.0, max(-1.0, (sum(self.axes.diagonal().tolist()) - 1) / 2))))


IDENTITY = Pose(np.eye(3), np.zeros(3))


def rotation(vector_rad: ArrayLike) -> Floats:
    """The (3, 3) matrix that turns column vectors about `vector_rad`, by its length."""
    return rodrigues(*np.asarray(vector_rad, float).tolist())


@kernel
def rodrigues(x: float, y: float, z: float) -> Floats:
    """Compute `rotation` by Rodrigues' formula, in a form that other kernels can call."""
    angle = math.sqrt(x * x + y * y + z * z) + 1e-12
    x, y, z, cos, sin = x / angle, y / angle, z / angle, math.cos(angle), math.sin(angle)
    rest, matrix = 1 - cos, np.empty((3, 3))
    matrix[0, 0], matrix[0, 1], matrix[0, 2] = (
        cos + rest * x * x,
        rest * x * y - sin * z,
        rest * x * z + sin * y,
    )
    matrix[1, 0], matrix[1, 1], matrix[1, 2] = (
        rest * x * y + sin * z,
        cos + rest * y * y,
        rest * y * z - sin * x,
    )
    matrix[2, 0], matrix[2, 1], matrix[2, 2] = (
        rest * x * z - sin * y,
        rest * y * z + sin * x,
        cos + rest * z * z,
    )
    return matrix


def turned(yaw_deg: float = 0.0, pitch_deg: float = 0.0, roll_deg: float = 0.0) -> Floats:
    """The rotation by yaw about y, then pitch about x, then roll about z."""
    yaw, pitch, roll = np.radians([yaw_deg, pitch_deg, roll_deg])
    return rotation((0, 0, roll)) @ rotation((pitch, 0, 0)) @ rotation((0, yaw, 0))


def axes_from(up: Floats, forward: Floats) -> Floats:
    """Right-handed axes with z along `forward` and y as near to `up` as that allows."""
    z = _unit(forward.tolist())
    x = _unit(_cross(up.tolist(), z))
    return np.array([x, _cross(z, x), z])


def _unit(vector: list[float]) -> list[float]:
    """In plain floats, because NumPy takes several times as long over three numbers."""
    length = math.hypot(*vector, 1e-6)
    return [value / length for value in vector]


def _cross(a: list[float], b: list[float]) -> list[float]:
    return [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]


def random_axes(rng: np.random.Generator) -> Floats:
    """A rotation drawn uniformly from all rotations."""
    return axes_from(rng.normal(size=3), rng.normal(size=3))


def best_fit(local: Floats, world: Floats) -> Pose:
    """The frame in which the (N, 3) points `world` lie nearest to `local`, by least squares."""
    local_centre, world_centre = local.mean(axis=0), world.mean(axis=0)
    u, _, vt = np.linalg.svd(((local - local_centre).T @ (world - world_centre)).astype(np.float64))
    axes = u @ np.diag([1, 1, np.linalg.det(u @ vt)]) @ vt
    return Pose(axes, world_centre - local_centre @ axes)
