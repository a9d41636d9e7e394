"""What an encoder is, and the default one: a network on the canonical range image."""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

from mien.arrays import Floats
from mien.face.face import Face
from mien.geometry.heights import Grid
from mien.runtime.network import Network
from mien.scan import Photo, Scan

Specimen = Face | Scan | Photo


class Stack(NamedTuple):
    """Templates as (N, D) unit `vectors` and (N,) `qualities`."""

    vectors: Floats
    qualities: Floats

    def take(self, rows: Any) -> "Stack":
        return Stack(self.vectors[rows], self.qualities[rows])


def cosines(a: Stack, b: Stack) -> Floats:
    return a.vectors @ b.vectors.T


class Encoder(ABC):
    """Makes templates, and says how alike they are."""

    @abstractmethod
    def encode(self, specimen: Specimen) -> tuple[Floats, float]:
        """A unit vector and its quality."""

    @abstractmethod
    def stored(self) -> tuple[dict[str, Any], dict[str, bytes]]:
        """Its entries in the model file's manifest, and its members."""

    @property
    @abstractmethod
    def length(self) -> int:
        """Of its vectors."""

    def similarities(self, a: Stack, b: Stack) -> Floats:
        """(len(a), len(b)), from -1 to 1."""
        return cosines(a, b)

    @property
    def by_cosine(self) -> bool:
        """Whether `similarities` are cosines, which an index finds fastest."""
        return True

    @property
    def needs_scan(self) -> bool:
        """Whether it looks at more than the face's shape, which is all that a gallery keeps."""
        return False

    @property
    def reads_photos(self) -> bool:
        return False

    @property
    def takes_plain_photos(self) -> bool:
        return False

    def needs_face(self, scan: Scan) -> bool:
        return True


@dataclass(frozen=True)
class RangeEncoder(Encoder):
    network: Network
    grid: Grid

    def encode(self, specimen: Specimen) -> tuple[Floats, float]:
        assert isinstance(specimen, Face)
        vectors, qualities = self(specimen.range_image(self.grid)[None])
        return vectors[0], float(qualities[0])

    def __call__(self, heights: Floats) -> Stack:
        """From (B, 80, 80) range images."""
        return range_stack(self.network(heights.astype(np.float32, copy=False)))

    def stored(self) -> tuple[dict[str, Any], dict[str, bytes]]:
        return {"recipe": "range-net", "grid": asdict(self.grid)}, {"encoder.onnx": self.network.graph}

    @property
    def length(self) -> int:
        return self.network.width - 1


def range_stack(output: Floats) -> Stack:
    """What range-net's (B, D + 1) output stands for."""
    vectors = output[:, :-1] / np.linalg.norm(output[:, :-1], axis=1, keepdims=True)
    return Stack(vectors, 0.5 + 0.5 * np.tanh(output[:, -1] / 2))
