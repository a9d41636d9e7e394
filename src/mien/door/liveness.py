"""Whether a face has moved as skin does: around the mouth, while the nose and the brow kept still."""

from functools import cache
from typing import NamedTuple

import numpy as np

from mien.arrays import Floats, Mask
from mien.geometry.heights import Grid

_BLUR_MM = 3.0  # Takes out most of a camera's noise, and little of a lip.
# The mouth has moved once this percentile of its change exceeds a floor plus a multiple of the still part's,
# which measures what noise and a change of pose do.
_PERCENTILE, _FLOOR_MM, _OF_STILL = 80, 1.6, 1.8
# Skin stays within this of the face's smooth shape. A finger stands further out, over at least this area.
_PROUD_MM, _PROUD_MM2 = 9.0, 60.0
_LEAST_SEEN = 0.55  # Of each region, in both images.


class Motion(NamedTuple):
    """The change in height around the mouth, and on the nose and the brow."""

    mouth_mm: float
    still_mm: float

    @property
    def alive(self) -> bool:
        return self.mouth_mm > _FLOOR_MM + _OF_STILL * self.still_mm


def unobstructed(grid: Grid, heights: Floats, fitted: Floats) -> bool:
    """Whether nothing stands before the mouth in a range image, going by the smooth shape `fitted` to the
    face."""
    mouth = _regions(grid)[0]
    return bool((_blurred(grid, heights - fitted)[mouth] > _PROUD_MM).sum() * grid.pitch_mm**2 < _PROUD_MM2)


def motion(grid: Grid, before: Floats, after: Floats) -> Motion:
    """Compare two range images that are registered to each other. What either does not show has not moved."""
    change = abs(_blurred(grid, after - before))
    mouth, still = (change[region] for region in _regions(grid))
    if min(np.isfinite(mouth).mean(), np.isfinite(still).mean()) < _LEAST_SEEN:
        return Motion(0.0, 0.0)
    return Motion(*(float(np.percentile(part[np.isfinite(part)], _PERCENTILE)) for part in (mouth, still)))


def _blurred(grid: Grid, image: Floats) -> Floats:
    seen, blur = np.isfinite(image), grid.gaussian(_BLUR_MM)
    total, weight = (blur @ plane @ blur.T for plane in (np.nan_to_num(image), seen.astype(np.float32)))
    return np.where(seen, total / (weight + 1e-9), np.nan)


@cache
def _regions(grid: Grid) -> tuple[Mask, Mask]:
    """The lips with their corners, and the part that expressions leave alone."""
    x, y = grid.centres()
    return np.hypot(x / 36, (y + 41) / 20) < 1, (abs(x) < 42) & (y > -4) & (y < 66)
