"""The aligned face as the published networks see it: what sets it apart from the mean face."""

import numpy as np

from mien.arrays import Floats
from mien.face.face import Face
from mien.face.frame import RANGE_GRID

# The part that is used: an oval from the brows to the lips, with these radii.
OVAL_MM = (64.0, 70.0)
RELIEF_MM = 3.0  # No relief is higher or deeper than this.
# Whatever stands further than this from the fitted shape is hair, a hand or an open mouth.
_SKIN_MM = 7.0
_BROAD_MM = 14.0  # Shape that is smoother than this changes with weight and with the sensor's warp.

_X, _Y = RANGE_GRID.centres()
OVAL = np.hypot(_X / OVAL_MM[0], (_Y - RANGE_GRID.centre_y_mm) / OVAL_MM[1]) < 1
_NOSE, _BROW = (
    np.exp(-((_X / 22) ** 2) - ((_Y - 10) / 30) ** 2),
    np.exp(-((_X / 60) ** 2) - ((_Y - 48) / 22) ** 2),
)
# Expressions move the cheeks and the lips about five times as far as the nose and the brow.
_STEADINESS = 0.2 + 0.8 * np.maximum(_NOSE, _BROW)
_BLUR = np.exp(-0.5 * ((_X - _X.T) / _BROAD_MM) ** 2)
_BLUR /= _BLUR.sum(axis=1, keepdims=True)


def relief_mm(face: Face) -> Floats:
    """(80, 80), 0 outside `OVAL`. The fitted shape stands in wherever skin was not seen.

    People differ by a few millimetres on a surface 70 mm deep. A network that is given the heights
    themselves needs hundreds of people to find that out.
    """
    offsets = np.where(abs(face.heights - face.fitted) < _SKIN_MM, face.heights, face.fitted) - face.mean
    detail = (offsets - _BLUR @ offsets @ _BLUR.T) * _STEADINESS
    return RELIEF_MM * np.tanh(detail / RELIEF_MM) * OVAL
