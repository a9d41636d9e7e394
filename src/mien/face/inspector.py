"""The surface check: a network that tells skin from what covers it, and a face from a distorted one."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mien.arrays import Floats, Mask
from mien.errors import NoFaceError, Refusal
from mien.geometry.heights import Grid
from mien.runtime.network import Network

CELL_PX = 2  # Cover is told for squares of this many pixels a side.
# Fewer covered pixels than this share of the image are the rim of a pair of glasses, or a slip.
_LEAST_COVER = 0.02


class Distortion(NamedTuple):
    """How a surface departs from any face, beyond a sensor's random noise.

    `step_mm` is the height of its terraces, and `blur_mm` the standard deviation of its smoothing. `depth`
    and `width` are the logarithms of its stretch: depth against breadth, and width against height.
    `other_mm` is the root mean square of whatever else does not belong, such as ripples, seams or dents.
    """

    step_mm: float = 0.0
    blur_mm: float = 0.0
    depth: float = 0.0
    width: float = 0.0
    other_mm: float = 0.0

    def refusal(self) -> NoFaceError | None:
        """The error for the worst kind of distortion, if any is past its limit."""
        excess, advice = max(
            (abs(value) / limit, advice) for value, limit, advice in zip(self, LIMITS, _ADVICE, strict=True)
        )
        return NoFaceError(Refusal.DISTORTED, advice) if excess > 1 else None


# What one unit of the network's outputs stands for.
OUTPUT_UNITS = Distortion(step_mm=4.0, blur_mm=2.0, depth=0.12, width=0.08, other_mm=0.7)
# The encoder is trained to see through this much. No kind of generated face or everyday sensor reaches it.
LIMITS = Distortion(step_mm=7.0, blur_mm=5.2, depth=0.3, width=0.16, other_mm=1.6)
_ADVICE = (
    "the depth comes in coarse steps; turn on the camera's sub-pixel mode, save 16-bit depth, or move closer",
    "the surface is smoothed too much; turn the camera's or the software's smoothing down, or move closer",
    "the face is stretched or flattened in depth; check the camera's focal length and its depth scale",
    "the face is too wide or too narrow for its height; check that both focal lengths are the depth stream's",
    "the surface is rippled, dented or warped; keep still, clean and calibrate the sensor, and export the "
    "scan without filters",
)


@dataclass(frozen=True)
class Inspector:
    """The `network` looks at canonical range images on `grid`."""

    network: Network
    grid: Grid

    def __call__(self, heights: Floats) -> tuple[Mask, Distortion]:
        """The pixels of a range image that show something other than skin or hair, and its distortion."""
        output, kinds = self.network(heights[None])[0], len(OUTPUT_UNITS)
        cells, least = output[kinds:] > 0, _LEAST_COVER * heights.size
        covered = np.zeros(heights.shape, bool)
        if np.count_nonzero(cells) * CELL_PX**2 > least:
            pixels = cells.reshape(len(heights) // CELL_PX, -1).repeat(CELL_PX, 0).repeat(CELL_PX, 1)
            covered = pixels & np.isfinite(heights)
            covered &= np.count_nonzero(covered) > least
        return covered, Distortion(*(output[:kinds] * OUTPUT_UNITS).tolist())
