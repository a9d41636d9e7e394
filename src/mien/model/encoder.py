"""The default encoder: a network on the canonical range image."""

from dataclasses import dataclass

import numpy as np

from mien.arrays import Floats
from mien.runtime.network import Network


@dataclass(frozen=True)
class RangeEncoder:
    network: Network

    def __call__(self, heights: Floats) -> tuple[Floats, Floats]:
        """(B, 80, 80) range images to (B, D) unit vectors and (B,) qualities."""
        output = self.network(heights.astype(np.float32, copy=False))
        vectors = output[:, :-1] / np.linalg.norm(output[:, :-1], axis=1, keepdims=True)
        return vectors, 0.5 + 0.5 * np.tanh(output[:, -1] / 2)
