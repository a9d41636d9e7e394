"""The aligned face as the published networks see it: what sets it apart from the mean face."""

from functools import cache

import numpy as np

from mien.arrays import Floats, Mask
from mien.face.face import Face
from mien.geometry.heights import Grid

# The part that is used: an oval from the brows to the lips, with these radii.
OVAL_MM = (64.0, 70.0)
RELIEF_MM = 3.0  # No relief is higher or deeper than this.
# Whatever stands further than this from the fitted shape is hair, a hand or an open mouth.
_SKIN_MM = 7.0
_BROAD_MM = 14.0  # Shape that is smoother than this changes with weight and with the sensor's warp.


def relief_mm(face: Face) -> Floats:
    """The relief on the face's grid, 0 outside `oval`. The fitted shape stands in where no skin was seen.

    People differ by a few millimetres on a surface 70 mm deep. A network that is given the heights
    themselves needs hundreds of people to find that out.
    """
    blur, steadiness = _filters(face.grid)
    offsets = np.where(abs(face.heights - face.fitted) < _SKIN_MM, face.heights, face.fitted) - face.mean
    detail = (offsets - blur @ offsets @ blur.T) * steadiness
    return RELIEF_MM * np.tanh(detail / RELIEF_MM) * oval(face.grid)


@cache
def oval(grid: Grid) -> Mask:
    x, y = grid.centres()
    inside: Mask = np.hypot(x / OVAL_MM[0], (y - grid.centre_y_mm) / OVAL_MM[1]) < 1
    return inside


@cache
def _filters(grid: Grid) -> tuple[Floats, Floats]:
    """The matrix that leaves only broad shape, and the weight of each pixel."""
    x, y = grid.centres()
    nose = np.exp(-((x / 22) ** 2) - ((y - 10) / 30) ** 2)
    brow = np.exp(-((x / 60) ** 2) - ((y - 48) / 22) ** 2)
    # Expressions move the cheeks and the lips about five times as far as the nose and the brow.
    return grid.gaussian(_BROAD_MM), 0.2 + 0.8 * np.maximum(nose, brow)
