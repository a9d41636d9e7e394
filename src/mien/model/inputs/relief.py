"""The aligned face as the published networks see it: what sets it apart from the mean face."""

import math
from abc import abstractmethod
from functools import cache
from typing import Any, Literal

import numpy as np

from mien.arrays import Floats, Ints
from mien.face.face import Face
from mien.geometry.heights import Grid
from mien.geometry.raster import grid_triangles
from mien.model.inputs.base import Input
from mien.model.inputs.restoring import GRID, OVAL_MM, oval, restored_mm
from mien.model.specimens import Specimen

RELIEF_MM = 3.0  # No relief is higher or deeper than this.
# Whatever stands further than this from the fitted shape is hair, a hand or an open mouth.
_SKIN_MM = 7.0
_BROAD_MM = 14.0  # Shape that is smoother than this changes with weight and with the sensor's warp.


class ReliefInput(Input):
    """An input that draws an aligned face from its relief: its `detail` alone, which a few people are enough
    to learn from, or all of it, `restored`, which pretraining on thousands makes better use of."""

    relief: Literal["detail", "restored"] = "detail"

    def extract(self, specimen: Specimen) -> Any:
        if self.source == "raw":
            return self.from_scan(specimen)
        assert isinstance(specimen, Face)
        if self.relief == "detail":
            return self.from_relief(detail_mm(specimen), specimen.grid)
        return self.from_relief(
            restored_mm(specimen.grid, specimen.heights[None], specimen.fitted[None])[0], GRID
        )

    @abstractmethod
    def from_relief(self, relief_mm: Floats, grid: Grid) -> Any:
        """Extract the input from a (size, size) relief."""

    @abstractmethod
    def from_scan(self, specimen: Specimen) -> Any:
        """Extract the input from a raw scan."""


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
    step = 1.0 if vertices is None else max(1.0, spacing_mm(vertices) / grid.pitch_mm)
    lines = np.arange(grid.size % step / 2 + step / 2, grid.size, step).astype(int)
    pixels = lines[:, None] * grid.size + lines
    x, y = (values.take(pixels) for values in grid.centres())
    inside = oval(grid).take(pixels)
    return pixels[inside], np.column_stack([x[inside], y[inside]]), grid_triangles(inside)


@cache
def _filters(grid: Grid) -> tuple[Floats, Floats]:
    """The matrix that leaves only broad shape, and the weight of each pixel."""
    x, y = grid.centres()
    nose = np.exp(-((x / 22) ** 2) - ((y - 10) / 30) ** 2)
    brow = np.exp(-((x / 60) ** 2) - ((y - 48) / 22) ** 2)
    # Expressions move the cheeks and the lips about five times as far as the nose and the brow.
    return grid.gaussian(_BROAD_MM), 0.2 + 0.8 * np.maximum(nose, brow)
