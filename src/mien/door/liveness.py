"""Whether a face has moved as skin does: at the mouth and the chin, while the nose and the brow kept
still."""

from typing import NamedTuple

import numpy as np

from mien.arrays import Floats
from mien.face.tracking import Fusion, Track
from mien.geometry.heights import Grid

_GRID = Grid(size=64, pitch_mm=2.4, centre_y_mm=-6.0, reach_mm=5.0)  # From the brows to the chin.
_X, _Y = _GRID.centres()
_LIPS = np.hypot(_X / 28, (_Y + 39) / 13) < 1
_MOUTH = np.hypot(_X / 36, (_Y + 49) / 28) < 1  # The lips, their corners and the chin.
_STILL = ((abs(_X) < 14) & (_Y > 0) | (abs(_X) < 42) & (_Y > 42)) & (_Y < 66)  # The nose and the brow.
_BLUR = _GRID.gaussian(2.5)  # Takes out most of a camera's noise, and little of a lip.
# The mouth has moved once this percentile of its change exceeds a floor plus a multiple of the still part's,
# which measures what noise and a change of pose do.
_PERCENTILE, _FLOOR_MM, _OF_STILL = 85, 1.7, 1.6
# Whatever biases the pose, such as a hand beside the face, tilts the whole image. That tilt is measured above
# the lips, and the mouth must also move by this multiple of what it would do there.
_UPPER, _OF_SLIP = (_Y > -20) & (_Y < 66) & (abs(_X) < 45), 1.3
_PLANE = np.stack([np.ones_like(_X), _X, _Y], axis=-1)
# Lips stay within this of the face's smooth shape. A finger stands further out, over at least this area.
_PROUD_MM, _PROUD_MM2 = 9.0, 50.0
# A jaw that opens and a smile move skin back, while all that is held before a face is in front of it. So
# no change counts that is further out than this.
_FURTHEST_OUT_MM = 1.5
_LEAST_SEEN = 0.5  # Of each region, in both images.


class Motion(NamedTuple):
    """How far the surface moved around the mouth, how far on the nose and the brow, and how far a slip of
    the pose alone would have moved the mouth."""

    mouth_mm: float = 0.0
    still_mm: float = 0.0
    slip_mm: float = 0.0

    @property
    def alive(self) -> bool:
        return self.mouth_mm > _FLOOR_MM + max(_OF_STILL * self.still_mm, _OF_SLIP * self.slip_mm)


def skin_image(track: Track, fusion: Fusion) -> Floats | None:
    """A clip's range image for `motion`, or None if something stands before the lips."""
    heights = _GRID.render(fusion.points())
    fitted = track.finder.shape.grid.sample(track.fitted, _X, _Y)
    out = _blurred(heights - fitted)
    if (out[_LIPS] > _PROUD_MM).sum() * _GRID.pitch_mm**2 > _PROUD_MM2:
        return None
    # Along the surface's normal, because on a steep slope a slight slip is a large change of height.
    lean = np.sqrt(1 + np.square(np.gradient(_blurred(fitted), _GRID.pitch_mm)).sum(axis=0))
    return np.where(_MOUTH, np.minimum(out, _FURTHEST_OUT_MM), out) / lean


def motion(before: Floats, after: Floats) -> Motion:
    """Compare two `skin_image`s of one track. What either does not show has not moved."""
    change = after - before
    seen = np.isfinite(change)
    if min(seen[_MOUTH].mean(), seen[_STILL].mean()) < _LEAST_SEEN:
        return Motion()
    tilt = np.linalg.lstsq(_PLANE[_UPPER & seen], change[_UPPER & seen])[0]
    parts = change[_MOUTH & seen], change[_STILL & seen], _PLANE[_MOUTH] @ tilt
    return Motion(*(float(np.percentile(abs(part), _PERCENTILE)) for part in parts))


def _blurred(image: Floats) -> Floats:
    seen = np.isfinite(image)
    total, weight = (_BLUR @ plane @ _BLUR.T for plane in (np.nan_to_num(image), seen.astype(np.float32)))
    return np.where(seen, total / (weight + 1e-9), np.nan)
