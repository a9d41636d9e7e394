"""Depth frames of the packaged examples' heads, placed, covered and spoiled at will."""

from functools import cache

import numpy as np
from scipy.spatial import ConvexHull, Delaunay

import mien
from mien.data import EXAMPLES
from mien.geometry.pose import turned
from mien.geometry.raster import rasterise
from mien.synthesis.meshes import Mesh, blob, join

VGA = mien.Intrinsics(640, 480, 580, 580, 319.5, 239.5)


@cache
def head(name):
    """An example as a mesh in the canonical pose, with a ball for the back of its head."""
    scan = mien.read_scan(EXAMPLES / f"{name}.ply")
    points = mien.load_model().locate(scan).pose.to_local(scan.points).astype("f4")
    triangles = Delaunay(points[:, :2]).simplices.astype("i4")
    front = Mesh(points, triangles[np.ptp(points[triangles], axis=1).max(axis=1) < 14])
    return join([front, blob((0, 20, -140), (74, 105, 88), 24)])


def cloth(mesh, low_mm, high_mm):
    """The head with a taut cloth across it between two heights."""
    x, y, z = mesh.points.T
    under = mesh.points[(abs(x) < 62) & (low_mm < y) & (y < high_mm) & (z > -70)]
    hull = ConvexHull(under)
    return join([mesh, Mesh(under + np.float32([0, 0, 2]), hull.simplices[hull.equations[:, 2] > 0.2])])


def placed(mesh, z_mm=500, x_mm=0, yaw_deg=0):
    """Into the camera's frame."""
    return mesh.placed(turned(yaw_deg).T * (1, -1, -1), (x_mm, 0, z_mm))


def depth_of(*meshes, noise_mm=0.5, seed=0):
    """A frame in millimetres, with a wall at 2.5 m."""
    depth = rasterise(*join(meshes), VGA) if meshes else np.zeros((480, 640), "f4")
    return np.where(depth > 0, depth, 2500) + np.random.default_rng(seed).normal(0, noise_mm, depth.shape)


def frame(depth, camera=VGA):
    return mien.Scan.from_depth(np.rint(depth).astype("u2"), camera)


def shot(*meshes, **noise):
    return frame(depth_of(*meshes, **noise))
