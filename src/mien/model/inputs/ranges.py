"""The canonical range image, for range-net."""

from typing import ClassVar

import numpy as np

from mien.arrays import Floats
from mien.face.face import Face
from mien.geometry.heights import Grid
from mien.model.inputs.base import Input, Tensors
from mien.model.specimens import Specimen


class RangeInput(Input):
    """Heights in millimetres on `grid`, NaN where no skin was seen."""

    grid: Grid
    rates_quality: ClassVar[bool] = True
    heavy: ClassVar[bool] = False

    def extract(self, specimen: Specimen) -> Floats:
        assert isinstance(specimen, Face)
        return specimen.range_image(self.grid)

    def tensors(self, extracted: Floats) -> Tensors:
        return (extracted[None].astype(np.float32, copy=False),)
