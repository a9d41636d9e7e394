"""A scan at a known scale, from which any region can be drawn as points."""

import math
from dataclasses import dataclass

import numpy as np

from mien.arrays import Floats
from mien.geometry.cropping import EVERYWHERE, corners_of, crop, fill_triangles, within
from mien.geometry.pose import Pose
from mien.scan import Scan

# Spread over a camera's view, this many points still fill the voxels of a face near enough to use.
_POINTS_OF_A_VIEW = 60_000
# Any other cloud needs this many if it is a bust, and beyond that one for each square of this side in its
# radius.
_POINTS_OF_A_BUST, _SAMPLE_MM = 8000, 2.5
_SENSOR_RANGE_MM = 2200.0  # No camera shows a face well enough from further off.


@dataclass(frozen=True)
class Surface:
    """Poses given to it are in the scan's coordinates times `mm_per_unit`. If it has a viewpoint, faces are
    looked for within `range_mm` of that."""

    scan: Scan
    mm_per_unit: float
    range_mm: float = _SENSOR_RANGE_MM

    def vertices(self, pose: Pose, bounds: Floats, spacing_mm: float = 0.0) -> Floats:
        """The measured points within `bounds` of the frame `pose`, in that frame. Those of a depth frame
        are thinned to about `spacing_mm`."""
        near = self.scan.around(
            lambda: pose.to_world(corners_of(bounds)) / self.mm_per_unit, spacing_mm / self.mm_per_unit
        )
        return crop(near, pose, bounds, self.mm_per_unit)

    def points(self, pose: Pose, bounds: Floats, spacing_mm: float, thinned: bool = False) -> Floats:
        """The same, with a mesh's triangles filled to about `spacing_mm`, so that meshes and clouds
        take one path from here on. A frame keeps all its points unless it is `thinned`."""
        vertices = self.vertices(pose, bounds, spacing_mm * thinned)
        if self.scan.triangles is None:
            return vertices
        filling = fill_triangles(self.vertices(pose, EVERYWHERE), self.scan.triangles, bounds, spacing_mm)
        return np.concatenate([vertices, filling])

    def shrunk(self, size: float) -> "Surface":
        """The same scan, with every length divided by `size`."""
        return Surface(self.scan, self.mm_per_unit / size)

    def sampled(self) -> "Surface":
        """The surface with as few points as searching all of it needs."""
        count = max(_POINTS_OF_A_BUST, round((self.scan.extent[1] * self.mm_per_unit / _SAMPLE_MM) ** 2))
        return Surface(self.scan.thinned(count), self.mm_per_unit)

    def within(self, range_mm: float, count: int = _POINTS_OF_A_VIEW) -> Floats:
        """Of about `count` points of a single view, those within a range, in millimetres from the sensor."""
        scan, scale = self.scan, self.mm_per_unit
        assert scan.viewpoint is not None
        return within(scan.near(range_mm / scale, count), scan.viewpoint, scale, range_mm)

    def foreground(self, depth_mm: float) -> "Surface":
        """A single view, to be searched only so far behind its nearest hundredth."""
        points = self.within(self.range_mm, 1000)
        squares, nearest = np.vecdot(points, points), len(points) // 100
        reach_mm = math.sqrt(np.partition(squares, nearest)[nearest]) + depth_mm if len(points) else math.inf
        return Surface(self.scan, self.mm_per_unit, min(reach_mm, self.range_mm))

    @property
    def viewpoint_mm(self) -> Floats | None:
        return None if self.scan.viewpoint is None else self.scan.viewpoint.astype(float) * self.mm_per_unit
