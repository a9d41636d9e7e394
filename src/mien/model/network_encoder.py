"""The encoder of every method: an input, a network, and perhaps a Siamese head."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mien.arrays import Floats
from mien.model.encoder import Encoder, Stack, cosines
from mien.model.inputs.base import Input
from mien.model.methods import input_of
from mien.model.specimens import Needs, Specimen
from mien.runtime.network import Network

_PAIRS_AT_ONCE = 32  # A head's hidden layers for this many still fit in the cache.


@dataclass(frozen=True)
class NetworkEncoder(Encoder):
    """`method` is a name in the registry. `settings` are its input's, exactly as they were first stored, so
    that a setting that is added later changes no fingerprint. `head` takes two (P, D) arrays of unit
    vectors to P similarities.

    `typical_length` is that of the network's raw vector, over the root of its quality. What a site adds to
    everyone's vector makes it longer, and brings strangers' unit vectors closer. So any excess is the
    template's inflation, and the cosine then acts as the distance between raw vectors, in which the offset
    cancels.
    """

    method: str
    settings: Mapping[str, Any]
    network: Network
    head: Network | None = None
    typical_length: float | None = None

    @cached_property
    def input(self) -> Input:
        return input_of(self.method).model_validate(self.settings)

    @property
    def needs(self) -> Needs:
        return self.input.needs

    @property
    def length(self) -> int:
        return self.network.width - self.input.rates_quality

    @property
    def by_cosine(self) -> bool:
        """A head on a pretrained network stays so near a distance that cosines do for a shortlist."""
        return self.head is None or self.typical_length is not None

    @property
    def scores_quickly(self) -> bool:
        return self.head is None

    def encode(self, specimen: Specimen) -> Stack:
        return self.run(self.input.extract(specimen))

    def run(self, extracted: Any) -> Stack:
        """The template of what the input has extracted."""
        return stack_of(
            self.network(*self.input.tensors(extracted)), self.input.rates_quality, self.typical_length
        )

    def similarities(self, a: Stack, b: Stack) -> Floats:
        if self.head is None:
            return cosines(a, b)
        alike = np.empty((len(a.vectors), len(b.vectors)), np.float32)
        for start in range(0, alike.size, _PAIRS_AT_ONCE):
            rows, columns = np.divmod(
                np.arange(start, min(start + _PAIRS_AT_ONCE, alike.size)), len(b.vectors)
            )
            first, second = a.vectors[rows], b.vectors[columns]
            # Moving the two apart stretches their squared distance as `inflated` does a cosine's.
            apart = (first - second) * (np.sqrt(a.inflations[rows] * b.inflations[columns])[:, None] - 1) / 2
            alike[rows, columns] = self.head(first + apart, second - apart)
        return alike

    def stored(self) -> tuple[dict[str, Any], dict[str, bytes]]:
        members = self.network.members("encoder") | (self.head.members("head") if self.head else {})
        entries = {"recipe": self.method, "input": dict(self.settings), "head": self.head is not None}
        return entries | ({"typical_length": self.typical_length} if self.typical_length else {}), members


def stack_of(output: Floats, rates_quality: bool, typical_length: float | None = None) -> Stack:
    """What a network's (B, D) output stands for, or its (B, D + 1) output if it rates quality."""
    vectors, qualities = _split(output, rates_quality)
    lengths = np.sqrt(np.vecdot(vectors, vectors)) + np.float32(1e-12)
    excess = lengths / (typical_length * np.sqrt(qualities) + 1e-6) if typical_length else 0 * lengths
    return Stack(vectors / lengths[:, None], qualities, np.maximum(excess, 1))


def typical_length_of(output: Floats, rates_quality: bool, share: float = 0.5) -> float:
    """Measure `typical_length` on a network's output for ordinary faces, of which this `share` are
    shorter."""
    vectors, qualities = _split(output, rates_quality)
    return float(np.quantile(np.linalg.norm(vectors, axis=1) / np.sqrt(qualities), share))


def _split(output: Floats, rates_quality: bool) -> tuple[Floats, Floats]:
    if not rates_quality:
        return output, np.ones(len(output), np.float32)
    return output[:, :-1], 0.5 + 0.5 * np.tanh(output[:, -1] / 2)
