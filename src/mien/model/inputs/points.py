"""A set of points, for PointNet."""

from typing import Any

import numpy as np
from pydantic import Field, PositiveFloat

from mien.arrays import Floats
from mien.geometry.heights import Grid
from mien.geometry.spikes import without_spikes
from mien.geometry.subsampling import SAMPLERS, random_sample
from mien.model.inputs.base import Tensors, raw_points, scan_of
from mien.model.inputs.relief import ReliefInput, lattice, spacing_mm
from mien.model.inputs.restoring import oval
from mien.model.specimens import Specimen

ALIGNED_UNITS_MM = np.array([70.0, 70.0, 2.0], np.float32)
_MOST_POINTS = 75_000  # Three times the published subsets. Training keeps this many of each scan.


class Despiked(ReliefInput):
    """Spikes are removed from a raw scan only, because an aligned face has none left."""

    remove_spikes: bool = True
    spike_window: int = Field(default=5, ge=3, le=31)
    spike_mm: PositiveFloat = 10.0

    def despiked(self, specimen: Specimen) -> Floats:
        points = raw_points(scan_of(specimen))
        return without_spikes(points, self.spike_window, self.spike_mm) if self.remove_spikes else points


class CloudInput(Despiked):
    points: int = Field(default=1024, ge=16, le=_MOST_POINTS)

    def from_relief(self, relief_mm: Floats, grid: Grid) -> Floats:
        """Take the (N, 3) points, in millimetres, that the network's subsets are drawn from. The restored
        relief is averaged around the points of a lattice, and all of those are used."""
        if self.relief == "detail":
            return grid.points(np.where(oval(grid), relief_mm, np.nan))
        (pixels, places, _), blur = lattice(grid, self.points), grid.gaussian(0.4 * spacing_mm(self.points))
        return np.column_stack([places, (blur @ relief_mm @ blur.T).take(pixels)])

    def from_scan(self, specimen: Specimen) -> Floats:
        return at_most(self.despiked(specimen), _MOST_POINTS)

    def tensors(self, extracted: Floats, sampling: str = "stratified", seed: Any = 0) -> Tensors:
        if self.source == "aligned" and self.relief == "restored":
            return (standardised(extracted, self.source)[None],)
        chosen = SAMPLERS[sampling](extracted, min(1, self.points / len(extracted)), seed=seed)
        return (standardised(np.resize(chosen, (self.points, 3)), self.source)[None],)


def at_most(points: Floats, count: int) -> Floats:
    return points if len(points) <= count else random_sample(points, count / len(points), seed=0)


def standardised(points: Floats, source: str, scaled: bool = True) -> Floats:
    """A raw scan is centred and scaled into (-1, 1). An aligned face keeps its place and its size."""
    if source == "aligned":
        return points / ALIGNED_UNITS_MM if scaled else points
    centred = points - points.mean(axis=0)
    return centred / (abs(centred).max() + np.float32(1e-6)) if scaled else centred
