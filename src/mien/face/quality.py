"""Whether an aligned face is good enough to recognise, and if not, what to do about it."""

import math
from dataclasses import dataclass

import numpy as np

from mien.arrays import Floats, Mask
from mien.errors import NoFaceError, Refusal
from mien.face.frame import RANGE_GRID
from mien.jit import kernel

# Beyond these, too little identity is left for scores to be trusted.
MOST_TURN_DEG = 65.0
LEAST_VISIBLE = 0.42
# Triangles bridge wider gaps than a cloud's holes can be filled across.
MOST_SPACING_MM, MOST_MESH_SPACING_MM = 5.6, 7.0
_PROFILE = 0.85
# Skin lies within this of the fitted shape; hands, hair and cloth stand further off.
_SKIN_MM = 7.0
_BLOCK = 8  # Pixels.


@dataclass(frozen=True)
class Quality:
    """`visible` is the share of the face that was seen, weighted toward nose and brow. `lopsided` is
    how unevenly its two sides were seen, from 0 to 1. `spacing_mm` is the distance between measured
    points, never less than a pixel of the range image. `turn_deg` is the angle away from the sensor,
    where the scan says where that stood."""

    visible: float
    lopsided: float
    spacing_mm: float
    meshed: bool
    turn_deg: float | None

    @property
    def overall(self) -> float:
        """From 0 to 1: the visible share, lowered where points are more than 2.5 mm apart."""
        return self.visible * min(1.0, math.sqrt(2.5 / self.spacing_mm))

    def refusal(self) -> NoFaceError | None:
        most_mm = MOST_MESH_SPACING_MM if self.meshed else MOST_SPACING_MM
        if self.spacing_mm > most_mm:
            return NoFaceError(
                Refusal.COARSE,
                f"points on the face are {self.spacing_mm:.1f} mm apart, and at most {most_mm:g} mm "
                "will do; move closer, or export the scan at a higher resolution",
            )
        hidden = self.visible < LEAST_VISIBLE
        if self.turn_deg is not None and self.turn_deg > (40 if hidden else MOST_TURN_DEG):
            return NoFaceError(Refusal.TURNED, f"the head is turned {self.turn_deg:.0f}°; look at the sensor")
        if self.turn_deg is None and self.lopsided > _PROFILE:
            # With no viewpoint, a cheek cut from a scan and a head in profile differ only in how
            # much is there.
            reason = Refusal.NO_FACE if hidden else Refusal.TURNED
            return NoFaceError(reason, "the scan shows only one side of a head; scan the face from the front")
        if hidden:
            return NoFaceError(
                Refusal.HIDDEN,
                f"only {self.visible:.0%} of the face can be seen; move hands, hair and masks away, and "
                "keep the whole face in view",
            )
        return None


def measure(
    heights: Floats, fitted: Floats, spread_mm: Floats, vertices: Floats, meshed: bool, eye: Floats | None
) -> Quality:
    """From the range image, the shape fitted to it, the measured points and the viewpoint, all canonical."""
    left, right, whole = _seen(heights, fitted, spread_mm)
    return Quality(
        visible=(left + right) / whole,
        lopsided=abs(left - right) / (left + right + 1e-9),
        spacing_mm=RANGE_GRID.pitch_mm
        * math.sqrt(_sparseness(heights, RANGE_GRID.occupied(vertices), spread_mm)),
        meshed=meshed,
        turn_deg=None if eye is None else math.degrees(math.atan2(math.hypot(eye[0], eye[1]), eye[2])),
    )


@kernel
def _seen(heights: Floats, fitted: Floats, spread_mm: Floats) -> tuple[float, float, float]:
    """The weight of the skin that was seen on the left and on the right, and of the whole face."""
    left = right = whole = 0.0
    for row in range(len(heights)):
        for column in range(len(heights)):
            spread = spread_mm[row, column]
            weight = 1 / max(spread, 1.2)
            seen = weight * (abs(heights[row, column] - fitted[row, column]) < max(_SKIN_MM, 2 * spread))
            on_left = column < len(heights) // 2
            left, right, whole = left + seen * on_left, right + seen * (not on_left), whole + weight
    return left, right, whole


@kernel
def _sparseness(heights: Floats, measured: Mask, spread_mm: Floats) -> float:
    """How many pixels the face's surface covers for each one that holds a measured point."""
    drawn = held = blocked = 0
    for top in range(0, len(heights), _BLOCK):
        for left in range(0, len(heights), _BLOCK):
            area, any_point = 0, False
            for row in range(top, top + _BLOCK):
                for column in range(left, left + _BLOCK):
                    inside = spread_mm[row, column] < np.inf
                    drawn += inside & np.isfinite(heights[row, column])
                    held += inside & measured[row, column]
                    area, any_point = area + inside, any_point | measured[row, column]
            blocked += area * any_point
    # A cloud can be too sparse to draw. Blocks of 14 mm still show its extent, if a little too large.
    return max(1.0, max(drawn, 0.8 * blocked) / max(held, 1))
