"""The aligned face as the published networks see it: what sets it apart from the mean face."""

import math
from abc import abstractmethod
from functools import cache
from typing import Any, Literal

import numpy as np

from mien.arrays import Floats, Ints, Mask
from mien.face.face import Face
from mien.geometry.heights import Grid
from mien.geometry.raster import grid_triangles
from mien.model.inputs.base import Input
from mien.model.specimens import Specimen

# The part that is used: an oval from the brows to the lips, with these radii.
OVAL_MM = (64.0, 70.0)
RELIEF_MM = 3.0  # No relief is higher or deeper than this.
# Whatever stands further than this from the fitted shape is hair, a hand or an open mouth.
_SKIN_MM = 7.0
_BROAD_MM = 14.0  # Shape that is smoother than this changes with weight and with the sensor's warp.
# In the whole relief, what departs from the fitted shape by this much counts half, as in a Cauchy loss.
_OUTLIER_MM = 3.0


class ReliefInput(Input):
    """An input that draws an aligned face from its relief: its `detail` alone, which a few people are enough
    to learn from, or the `whole` of it, which pretraining on thousands makes better use of."""

    relief: Literal["detail", "whole"] = "detail"

    def extract(self, specimen: Specimen) -> Any:
        if self.source == "raw":
            return self.from_scan(specimen)
        assert isinstance(specimen, Face)
        if self.relief == "detail":
            return self.from_relief(detail_mm(specimen), specimen.grid)
        grid = specimen.grid
        return self.from_relief(whole_mm(grid, specimen.heights, specimen.fitted, specimen.mean), grid)

    @abstractmethod
    def from_relief(self, relief_mm: Floats, grid: Grid) -> Any:
        """Extract the input from a (size, size) relief."""

    @abstractmethod
    def from_scan(self, specimen: Specimen) -> Any:
        """Extract the input from a raw scan."""


def whole_mm(grid: Grid, heights: Floats, fitted: Floats, mean: Floats) -> Floats:
    """How far (..., size, size) `heights` lie before the `mean` face. The `fitted` shape stands in for holes,
    and for whatever is far from it, such as hair or glasses."""
    misfit, blur = np.nan_to_num(heights - fitted).clip(-30, 30), gaussian(grid, _OUTLIER_MM)
    excess = np.square(misfit / _OUTLIER_MM)
    return fitted - mean + misfit / (1 + (excess + blur @ excess @ blur.T) / 2)


def detail_mm(face: Face) -> Floats:
    """The relief without its broad shape, weighted toward the nose and the brow, and 0 outside `oval`. The
    fitted shape stands in where no skin was seen.

    People differ by a few millimetres on a surface 70 mm deep. A network that is given the heights
    themselves needs hundreds of people to find that out.
    """
    blur, steadiness = _filters(face.grid)
    offsets = np.where(abs(face.heights - face.fitted) < _SKIN_MM, face.heights, face.fitted) - face.mean
    detail = (offsets - blur @ offsets @ blur.T) * steadiness
    return RELIEF_MM * np.tanh(detail / RELIEF_MM) * oval(face.grid)


def spacing_mm(places: int) -> float:
    """How far apart so many places lie when they are spread over the oval."""
    return math.sqrt(math.pi * math.prod(OVAL_MM) / places)


@cache
def lattice(grid: Grid, vertices: int | None) -> tuple[Ints, Floats, Ints]:
    """About that many pixels of the range image's oval, or all: their indices, places and triangles."""
    step = 1.0 if vertices is None else spacing_mm(vertices) / grid.pitch_mm
    lines = np.arange(grid.size % step / 2 + step / 2, grid.size, step).astype(int)
    pixels = lines[:, None] * grid.size + lines
    x, y = (values.take(pixels) for values in grid.centres())
    inside = oval(grid).take(pixels)
    return pixels[inside], np.column_stack([x[inside], y[inside]]), grid_triangles(inside)


@cache
def gaussian(grid: Grid, sigma_mm: float) -> Floats:
    """`Grid.gaussian` without its far tails, whose denormal numbers would make products slow."""
    weights = grid.gaussian(sigma_mm)
    return weights * (weights > 1e-8)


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
