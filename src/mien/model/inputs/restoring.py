"""Restoring a face's relief by gappy PCA.

A face is close to a few principal components of faces, and hair, glasses and holes are not. So the components
are fitted to the pixels that agree with them, and then stand in for the pixels that do not.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from mien.arrays import Floats, Mask
from mien.data import RELIEF_COMPONENTS
from mien.geometry.heights import Grid

# Finer pixels tell people apart no better.
GRID = Grid(size=40, pitch_mm=3.5, centre_y_mm=8.0, reach_mm=7.0)
OVAL_MM = (64.0, 70.0)  # The part that is used: an oval from the brows to the lips, with these radii.
_ROUNDS = 6
# A pixel counts half where it departs from the finder's fit by this much, and later where it departs from the
# components by this many of its usual errors.
_OUTLIER_MM, _OUTLIER_ERRORS = 3.0, 2.2
_NEIGHBOURS_MM = 4.0  # What lies this near an outlier is doubted too.


@cache
def oval(grid: Grid) -> Mask:
    x, y = grid.centres()
    inside: Mask = np.hypot(x / OVAL_MM[0], (y - grid.centre_y_mm) / OVAL_MM[1]) < 1
    return inside


@dataclass(frozen=True)
class Components:
    """Of images on `GRID`, flattened to V pixels: their `mean` heights, the usual `errors_mm` that the
    components leave, which are infinite outside the oval, and the (V, K) `axes` in units of those errors.
    `axes @ axes.T` projects an image onto the components, and shrinks the weak ones."""

    mean: Floats
    errors_mm: Floats
    axes: Floats

    def restore(self, heights: Floats, fitted: Floats) -> Floats:
        """The (N, V) reliefs of (N, V) `heights`, from the finder's `fitted` shapes. They are 0 outside the
        oval."""
        seen = (heights - self.mean) / self.errors_mm
        relief: Floats = (first_guess(heights, fitted) - self.mean) / self.errors_mm
        for _ in range(_ROUNDS):
            relief = _drawn_to(relief @ self.axes @ self.axes.T, seen, _OUTLIER_ERRORS)
        return relief * np.where(oval(GRID).ravel(), self.errors_mm, 0)


def restored_mm(grid: Grid, heights: Floats, fitted: Floats) -> Floats:
    """How far (N, size, size) `heights` lie before the mean face, on `GRID`, without whatever is not skin."""
    reliefs = _packaged().restore(coarse(grid, heights), coarse(grid, fitted))
    return reliefs.reshape(-1, GRID.size, GRID.size)


def coarse(grid: Grid, images: Floats) -> Floats:
    """(N, size, size) images as (N, V) pixels of `GRID`."""
    return grid.sample(images, *GRID.centres()).reshape(len(images), -1)


def first_guess(heights: Floats, fitted: Floats) -> Floats:
    return _drawn_to(fitted, heights, _OUTLIER_MM)


def _drawn_to(model: Floats, seen: Floats, outlier: float) -> Floats:
    """What was `seen` where it is near the `model`, and the model elsewhere, by Cauchy weights."""
    misfit, blur = np.where(np.isnan(seen), 0, seen - model), _blur()
    excess = np.minimum(np.square(misfit / outlier), 50).reshape(-1, GRID.size, GRID.size)
    return model + misfit / (1 + (excess + blur @ excess @ blur.T) / 2).reshape(model.shape)


@cache
def _blur() -> Floats:
    return GRID.gaussian(_NEIGHBOURS_MM)


@cache
def _packaged() -> Components:
    with np.load(RELIEF_COMPONENTS) as arrays:
        return Components(**{name: array.astype(np.float32) for name, array in arrays.items()})
