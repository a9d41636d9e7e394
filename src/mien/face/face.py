"""A face alone, in millimetres, in the canonical pose."""

from dataclasses import dataclass

import numpy as np

from mien.arrays import Floats
from mien.face.frame import RANGE_GRID
from mien.face.quality import Quality
from mien.face.units import unit_name
from mien.geometry.pose import Pose
from mien.scan import Scan


@dataclass(frozen=True, eq=False)
class Face:
    """`points` (N, 3) and the range image `heights` (80, 80; NaN where unseen) are canonical: y up,
    z out of the face, the nose near 0. `fitted` is the smooth shape fitted to `heights`, and `mean`
    the mean face's. `pose` is that frame in the scan's coordinates times `mm_per_unit`. `scan` is kept
    only by a model that looks at more than the face's shape."""

    points: Floats
    heights: Floats
    fitted: Floats
    mean: Floats
    pose: Pose
    mm_per_unit: float
    quality: Quality
    scan: Scan | None = None

    @property
    def units(self) -> str:
        return unit_name(self.mm_per_unit)

    @property
    def nose_tip(self) -> Floats:
        """(3,), in the scan's own coordinates and units."""
        x, y = RANGE_GRID.centres()
        z = np.where(abs(self.heights - self.fitted) < 5, self.heights, self.fitted)
        # The mean of the nose's top 1.5 mm is steadier than its highest pixel.
        z = np.where(np.hypot(x, y) < 16, z, -np.inf)
        top = z > z.max() - 1.5
        return self.pose.to_world(np.array([x[top].mean(), y[top].mean(), z.max()])) / self.mm_per_unit
