"""A face alone, in millimetres, in the canonical pose."""

from dataclasses import dataclass, field

import numpy as np

from mien.arrays import Floats, Mask
from mien.face.quality import Quality
from mien.geometry.heights import Grid
from mien.geometry.pose import Pose
from mien.scan import Scan


@dataclass(frozen=True, eq=False)
class Face:
    """A face that was found in a scan. The canonical frame has y up, z out of the face, and the nose near 0.

    Attributes:
        points: (N, 3), canonical, and divided by `size`.
        grid: The grid of the four images below.
        heights: The range image of `points`, NaN where no skin was seen.
        covered: The pixels where something lay over the skin.
        fitted: The smooth shape that was fitted to `heights`.
        mean: The mean face's range image.
        pose: The canonical frame, in the scan's coordinates times `mm_per_unit`.
        size: The face's size as a multiple of the mean's. It is 1 if the model keeps size in its templates.
        mm_per_unit: The scan's scale. If its unit is unknown, this gives the face the mean size.
        units: The name of the scan's unit, or "unknown".
        quality: How well the face was seen.
        scan: The scan, kept only by a model that looks at more than the face's shape.
        origin: The scan's `origin`, which `pose` leaves out.
    """

    points: Floats
    grid: Grid
    heights: Floats
    covered: Mask
    fitted: Floats
    mean: Floats
    pose: Pose
    size: float
    mm_per_unit: float
    units: str
    quality: Quality
    scan: Scan | None = None
    origin: Floats = field(default_factory=lambda: np.zeros(3))

    @property
    def nose_tip(self) -> Floats:
        """The (3,) tip of the nose, in the scan's own coordinates and units."""
        x, y = self.grid.centres()
        z = np.where(abs(self.heights - self.fitted) < 5, self.heights, self.fitted)
        # The mean of the nose's top 1.5 mm is steadier than its highest pixel.
        z = np.where(np.hypot(x, y) < 16, z, -np.inf)
        top = z > z.max() - 1.5
        return self.in_scan(np.array([x[top].mean(), y[top].mean(), z.max()]))

    def in_scan(self, canonical: Floats) -> Floats:
        """Canonical points in the file's own coordinates and units."""
        return self.origin + self.pose.to_world(self.size * canonical) / self.mm_per_unit

    def range_image(self, grid: Grid) -> Floats:
        """The face's heights on any grid, NaN where no skin was seen."""
        if grid == self.grid:
            return self.heights
        covered = self.grid.sample(self.covered.astype(np.float32), *grid.centres()) > 0.5
        return np.where(covered, np.nan, grid.render(self.points))

    def canonical(self, points: Floats) -> Floats:
        """(N, 3) points of the scan, placed as `self.points` are."""
        return self.pose.to_local(points * self.mm_per_unit) / self.size
