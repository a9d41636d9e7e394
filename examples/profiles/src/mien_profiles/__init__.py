"""A method that recognises a face by a few vertical profiles. This half needs no torch."""

from typing import Literal

import numpy as np

from mien.arrays import Floats
from mien.face.face import Face
from mien.model.inputs.base import Input, Tensors
from mien.model.inputs.relief import detail_mm
from mien.model.methods import Method
from mien.model.specimens import Specimen

METHOD = Method(input="mien_profiles:ProfileInput", recipe="mien_profiles.training:ProfileRecipe")


class ProfileInput(Input):
    """The relief along `profiles` lines from the brow to the lips, at `samples` heights each."""

    source: Literal["aligned"] = "aligned"
    profiles: int = 9
    samples: int = 32

    def extract(self, specimen: Specimen) -> Floats:
        assert isinstance(specimen, Face)
        x, y = np.meshgrid(np.linspace(-44, 44, self.profiles), np.linspace(-40, 64, self.samples))
        return specimen.grid.sample(detail_mm(specimen), x, y).ravel()

    def tensors(self, extracted: Floats) -> Tensors:
        return (extracted[None].astype(np.float32),)
