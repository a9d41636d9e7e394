"""What the person at the camera should do."""

import math
from enum import StrEnum

from mien.arrays import Floats
from mien.errors import Refusal
from mien.scan import Intrinsics

# Stereo cameras see nothing nearer than about 0.3 m, and their noise hides identity beyond about a metre.
_NEAREST_MM, _FURTHEST_MM = 330.0, 1000.0
_HALF_HEAD_MM = 110.0
_USUAL_HALF_VIEW = math.tan(math.radians(35))  # For a frame that does not say how wide its camera sees.


class Hint(StrEnum):
    """An instruction for the person at the camera. Left and right are their own."""

    CLOSER = "come closer"
    FURTHER = "step further back"
    LEFT = "move left"
    RIGHT = "move right"
    LOOK = "look here"
    UNCOVER = "uncover your face"
    ALONE = "come one at a time"
    MOUTH = "smile or open your mouth wide"
    TURN_LEFT = "turn your head a little to your left"
    TURN_RIGHT = "turn your head a little to your right"


_FOR_REFUSALS = {
    Refusal.HIDDEN: Hint.UNCOVER,
    Refusal.COARSE: Hint.CLOSER,
    Refusal.POOR: Hint.CLOSER,
    Refusal.DISTORTED: Hint.CLOSER,
    Refusal.SEVERAL: Hint.ALONE,
}


def for_refusal(kind: Refusal) -> Hint:
    return _FOR_REFUSALS.get(kind, Hint.LOOK)


def for_place(place: Floats, camera: Intrinsics | None) -> Hint | None:
    """For a head at (3,) millimetres from the camera, with x to the camera's right and z away from it."""
    x, _, z = place.tolist()
    if z < _NEAREST_MM:
        return Hint.FURTHER
    left, right = (
        (-camera.cx / camera.fx, (camera.width - camera.cx) / camera.fx)
        if camera
        else (-_USUAL_HALF_VIEW, _USUAL_HALF_VIEW)
    )
    room_left, room_right = x - left * z, right * z - x
    if min(room_left, room_right) < _HALF_HEAD_MM < (room_left + room_right) / 3:
        return (
            Hint.RIGHT if room_right < room_left else Hint.LEFT
        )  # They face the camera, so its right is their left.
    return Hint.CLOSER if z > _FURTHEST_MM else None
