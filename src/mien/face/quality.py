"""Whether an aligned face is good enough to recognise, and if not, what to do about it."""

import math
from dataclasses import dataclass

import numpy as np

from mien.arrays import Floats, Mask
from mien.errors import NoFaceError, Refusal
from mien.face.inspector import Distortion
from mien.geometry.registration import DeformableSurface
from mien.jit import kernel

# Beyond these, too little identity is left for scores to be trusted.
MOST_TURN_DEG = 65.0
LEAST_VISIBLE = 0.42
MOST_COVERED = 0.22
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
    where the scan says where that stood. `covered` is the share that lay under cloth, a visor or a hand,
    and `distortion` says how the rest departs from any face."""

    visible: float
    lopsided: float
    spacing_mm: float
    meshed: bool
    turn_deg: float | None
    covered: float
    distortion: Distortion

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
        if self.covered > MOST_COVERED:
            return NoFaceError(
                Refusal.HIDDEN,
                f"{self.covered:.0%} of the face is covered; take off any mask or visor, and move hands away",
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
        return self.distortion.refusal()


def measure(
    shape: DeformableSurface,
    heights: Floats,
    fitted: Floats,
    covered: Mask,
    distortion: Distortion,
    vertices: Floats,
    meshed: bool,
    eye: Floats | None,
) -> Quality:
    """The quality of a range image that still shows its `covered` pixels. The measured `vertices` (N, 3)
    and the viewpoint `eye` (3,) are canonical."""
    grid, spread_mm = shape.grid, shape.spread_mm
    left, right, hidden, whole = _seen(heights, fitted, covered, spread_mm)
    return Quality(
        visible=(left + right) / whole,
        lopsided=abs(left - right) / (left + right + 1e-9),
        spacing_mm=grid.pitch_mm * math.sqrt(_sparseness(heights, grid.occupied(vertices), spread_mm)),
        meshed=meshed,
        turn_deg=None if eye is None else math.degrees(math.atan2(math.hypot(eye[0], eye[1]), eye[2])),
        covered=hidden / whole,
        distortion=distortion,
    )


@kernel
def _seen(
    heights: Floats, fitted: Floats, covered: Mask, spread_mm: Floats
) -> tuple[float, float, float, float]:
    """The weights of the skin seen on the left and on the right, of what is covered, and of the whole."""
    left = right = hidden = whole = 0.0
    for row in range(len(heights)):
        for column in range(len(heights)):
            spread = spread_mm[row, column]
            weight = 1 / max(spread, 1.2)
            near = abs(heights[row, column] - fitted[row, column]) < max(_SKIN_MM, 2 * spread)
            seen, on_left = weight * (near and not covered[row, column]), column < len(heights) // 2
            left, right = left + seen * on_left, right + seen * (not on_left)
            hidden, whole = hidden + weight * covered[row, column], whole + weight
    return left, right, hidden, whole


@kernel
def _sparseness(heights: Floats, measured: Mask, spread_mm: Floats) -> float:
    """How many pixels the face's surface covers for each one that holds a measured point."""
    drawn = held = blocked = 0
    for top in range(0, len(heights), _BLOCK):
        for left in range(0, len(heights), _BLOCK):
            area, any_point = 0, False
            for row in range(top, min(top + _BLOCK, len(heights))):
                for column in range(left, min(left + _BLOCK, len(heights))):
                    inside = spread_mm[row, column] < np.inf
                    drawn += inside & np.isfinite(heights[row, column])
                    held += inside & measured[row, column]
                    area, any_point = area + inside, any_point | measured[row, column]
            blocked += area * any_point
    # A cloud can be too sparse to draw. Blocks of 14 mm still show its extent, if a little too large.
    return max(1.0, max(drawn, 0.8 * blocked) / max(held, 1))
