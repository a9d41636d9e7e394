"""Simple meshes, from which clothes, hands and rooms are put together."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mien.arrays import Floats, Ints
from mien.geometry.pose import Pose
from mien.geometry.raster import grid_triangles
from mien.synthesis.noise import smooth_noise


class Mesh(NamedTuple):
    """(V, 3) float32 points in millimetres, and (T, 3) int32 triangles."""

    points: Floats
    triangles: Ints

    def placed(self, axes: Floats, origin: ArrayLike) -> "Mesh":
        return Mesh(Pose(axes, np.asarray(origin)).to_world(self.points).astype(np.float32), self.triangles)


def join(meshes: Sequence[Mesh]) -> Mesh:
    firsts = np.cumsum([0] + [len(mesh.points) for mesh in meshes[:-1]], dtype=np.int32)
    triangles = [mesh.triangles + first for mesh, first in zip(meshes, firsts, strict=True)]
    return Mesh(np.concatenate([mesh.points for mesh in meshes]), np.concatenate(triangles))


@cache
def _lattice(rows: int, columns: int) -> Ints:
    return grid_triangles(np.ones((rows, columns), bool))


def sheet(x: ArrayLike, y: ArrayLike, z: ArrayLike) -> Mesh:
    """The surface through coordinates that broadcast to (rows, columns)."""
    points = np.stack(np.broadcast_arrays(x, y, z), axis=-1).astype(np.float32)
    return Mesh(points.reshape(-1, 3), _lattice(*points.shape[:2]))


def blob(centre: ArrayLike, radii_mm: ArrayLike, steps: int = 12, squareness: float = 1.0) -> Mesh:
    """An ellipsoid, which becomes a box as `squareness` rises."""
    down, around = np.linspace(0, np.pi, steps)[:, None], np.linspace(0, 2 * np.pi, 2 * steps)
    ball = sheet(np.sin(down) * np.cos(around), np.cos(down), np.sin(down) * np.sin(around))
    points = np.sign(ball.points) * abs(ball.points) ** (1 / squareness) * np.asarray(radii_mm)
    return Mesh((points + np.asarray(centre)).astype(np.float32), ball.triangles)


def tube(path: ArrayLike, radius_mm: float) -> Mesh:
    """A pipe along (N, 3) points."""
    centres = np.asarray(path, float)
    along = np.gradient(centres, axis=0)
    side = np.cross(along, (0.31, 0.52, 0.8))
    up = np.cross(along, side)
    side, up = (axis / np.linalg.norm(axis, axis=1, keepdims=True) for axis in (side, up))
    angles = np.linspace(0, 2 * np.pi, 8)[:, None, None]
    return sheet(*(centres + radius_mm * (np.cos(angles) * side + np.sin(angles) * up)).T)


def crumpled(mesh: Mesh, rng: np.random.Generator, wavelength_mm: float, depth_mm: float) -> Mesh:
    """The mesh with folds, as cloth and hair have."""
    x, y, z = mesh.points.T
    stretch = np.float32(rng.uniform(0.3, 1))
    folds = [smooth_noise(rng, x + 0.7 * z, stretch * y - 0.3 * z, wavelength_mm) for _ in range(3)]
    return Mesh(mesh.points + np.float32(depth_mm) * np.stack(folds, axis=1), mesh.triangles)
