"""A scan at a known scale, from which any region can be drawn as points."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mien.arrays import Floats
from mien.geometry.cropping import EVERYWHERE, corners_of, crop, fill_triangles
from mien.geometry.pose import Pose
from mien.scan import Scan

# Spread over a camera's view, this many points still fill the voxels of a face near enough to use.
_POINTS_OF_A_VIEW = 60_000


@dataclass(frozen=True)
class Surface:
    """Poses given to it are in the scan's coordinates times `mm_per_unit`."""

    scan: Scan
    mm_per_unit: float

    def vertices(self, pose: Pose, bounds: Floats) -> Floats:
        """The measured points within `bounds` of the frame `pose`, in that frame."""
        near = self.scan.around(lambda: pose.to_world(corners_of(bounds)) / self.mm_per_unit)
        return crop(near, pose, bounds, self.mm_per_unit)

    def points(self, pose: Pose, bounds: Floats, spacing_mm: float) -> Floats:
        """The same, with a mesh's triangles filled to about `spacing_mm`, so that meshes and clouds
        take one path from here on."""
        vertices = self.vertices(pose, bounds)
        if self.scan.triangles is None:
            return vertices
        filling = fill_triangles(self.vertices(pose, EVERYWHERE), self.scan.triangles, bounds, spacing_mm)
        return np.concatenate([vertices, filling])

    def shrunk(self, size: float) -> "Surface":
        """The same scan, with every length divided by `size`."""
        return Surface(self.scan, self.mm_per_unit / size)

    @cached_property
    def sampled(self) -> "Surface":
        """A single view with as few points as searching it needs."""
        return Surface(sparser(self.scan, _POINTS_OF_A_VIEW), self.mm_per_unit)

    @property
    def viewpoint_mm(self) -> Floats | None:
        return None if self.scan.viewpoint is None else self.scan.viewpoint.astype(float) * self.mm_per_unit


def sparser(scan: Scan, count: int) -> Scan:
    """At least `count` of a cloud's points. An odd stride does not line up with a frame's columns."""
    stride = (scan.count // count - 1) | 1
    if stride <= 1 or scan.triangles is not None:
        return scan
    return scan.with_points(scan.every(stride))
