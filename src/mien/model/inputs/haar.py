"""Finding a face in a picture with OpenCV's Haar cascades."""

from typing import NamedTuple

import numpy as np

from mien.arrays import Ints
from mien.errors import missing_extra

with missing_extra("methods"):
    import cv2
    from cv2.data import haarcascades

# Each is tried only if those before it find nothing.
_CASCADES = ("frontalface_alt2", "frontalface_default")
_SIDE_PX = 320  # Pictures are searched at this size, which finds faces down to an eighth of it.
_MARGIN_PX = 48  # A cascade needs some room around a face that fills the picture.


class Box(NamedTuple):
    """A square, in pixels. It may reach beyond the picture."""

    left: float
    top: float
    side: float

    def holds(self, x: float, y: float) -> bool:
        return 0 < x - self.left < self.side and 0 < y - self.top < self.side


def face_boxes(grey: Ints) -> list[Box]:
    """The faces in an 8-bit (rows, columns) picture, the surest first."""
    zoom = _SIDE_PX / max(grey.shape)
    small = cv2.resize(
        grey, [max(1, round(side * zoom)) for side in grey.shape[::-1]], interpolation=cv2.INTER_AREA
    )
    padded = np.pad(small, _MARGIN_PX, mode="edge")
    for name in _CASCADES:
        # A classifier cannot be shared between threads.
        cascade = cv2.CascadeClassifier(f"{haarcascades}haarcascade_{name}.xml")
        boxes, votes = cascade.detectMultiScale2(padded, 1.12, 2, minSize=(_SIDE_PX // 8,) * 2)
        if len(boxes):
            surest = np.asarray(boxes)[np.argsort(votes, stable=True)[::-1]].tolist()
            return [
                Box((x - _MARGIN_PX) / zoom, (y - _MARGIN_PX) / zoom, side / zoom) for x, y, side, _ in surest
            ]
    return []
