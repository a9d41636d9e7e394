"""A published method's encoder: an input, a network, and perhaps a Siamese head."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mien.arrays import Floats
from mien.model.encoder import Encoder, Specimen, Stack, cosines
from mien.model.inputs.base import Input
from mien.model.inputs.mesh import MeshInput
from mien.model.inputs.pictures import DepthInput, PhotoInput
from mien.model.inputs.points import CloudInput
from mien.runtime.network import Network
from mien.scan import Scan

INPUTS: dict[str, type[Input]] = {
    "mesh-gcn": MeshInput,
    "pointnet": CloudInput,
    "resnet-depth": DepthInput,
    "resnet-photo": PhotoInput,
}
_PAIRS_AT_ONCE = 32  # A head's hidden layers for this many still fit in the cache.


@dataclass(frozen=True)
class PublishedEncoder(Encoder):
    """`head` takes two (P, D) arrays of unit vectors to P similarities. None of these methods
    estimates quality, so it is always 1."""

    recipe: str
    input: Input
    network: Network
    head: Network | None

    def encode(self, specimen: Specimen) -> tuple[Floats, float]:
        return self.vector(self.input.extract(specimen)), 1.0

    def vector(self, extracted: Any) -> Floats:
        return self.network(*self.input.tensors(extracted))[0]

    def similarities(self, a: Stack, b: Stack) -> Floats:
        if self.head is None:
            return cosines(a, b)
        alike = np.empty((len(a.vectors), len(b.vectors)), np.float32)
        for start in range(0, alike.size, _PAIRS_AT_ONCE):
            rows, columns = np.divmod(
                np.arange(start, min(start + _PAIRS_AT_ONCE, alike.size)), len(b.vectors)
            )
            alike[rows, columns] = self.head(a.vectors[rows], b.vectors[columns])
        return alike

    def stored(self) -> tuple[dict[str, Any], dict[str, bytes]]:
        members = {
            "encoder.onnx": self.network.graph,
            **({"head.onnx": self.head.graph} if self.head else {}),
        }
        return {
            "recipe": self.recipe,
            "input": self.input.model_dump(),
            "head": self.head is not None,
        }, members

    @property
    def length(self) -> int:
        return self.network.width

    @property
    def by_cosine(self) -> bool:
        return self.head is None

    @property
    def needs_scan(self) -> bool:
        return self.input.source == "raw" or self.input.photographic

    @property
    def reads_photos(self) -> bool:
        return self.input.photographic

    @property
    def takes_plain_photos(self) -> bool:
        return self.input.photographic

    def needs_face(self, scan: Scan) -> bool:
        return self.input.needs_face(scan)
