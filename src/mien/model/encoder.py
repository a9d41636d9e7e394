"""What every encoder does: it makes templates, and says how alike they are."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mien.arrays import Floats
from mien.model.specimens import Needs, Specimen
from mien.model.template import Template


class Stack(NamedTuple):
    """Several templates: (N, D) unit `vectors`, and their (N,) `qualities` and `inflations`."""

    vectors: Floats
    qualities: Floats
    inflations: Floats

    @classmethod
    def of(cls, templates: Sequence[Template]) -> "Stack":
        qualities, inflations = [t.quality for t in templates], [t.inflation for t in templates]
        vectors = np.array([t.vector for t in templates], np.float32)
        return cls(vectors, np.array(qualities, np.float32), np.array(inflations, np.float32))

    def take(self, rows: Any) -> "Stack":
        return Stack(*(column[rows] for column in self))


def cosines(a: Stack, b: Stack) -> Floats:
    """The (len(a), len(b)) cosines, `inflated`."""
    return inflated(a.vectors @ b.vectors.T, a, b)


def inflated(similarities: Floats, a: Stack, b: Stack) -> Floats:
    """The (len(a), len(b)) similarities, with each one's distance from 1 stretched by both inflations."""
    return 1 - (1 - similarities) * a.inflations[:, None] * b.inflations


class Encoder(ABC):
    """Makes templates from specimens."""

    @property
    @abstractmethod
    def needs(self) -> Needs:
        """What its specimens have to hold."""

    @property
    @abstractmethod
    def length(self) -> int:
        """How many numbers each of its vectors has."""

    @abstractmethod
    def encode(self, specimen: Specimen) -> Stack:
        """The specimen's template, as a stack of one."""

    @abstractmethod
    def stored(self) -> tuple[dict[str, Any], dict[str, bytes]]:
        """Its entries in the model file's manifest, and its members."""

    def similarities(self, a: Stack, b: Stack) -> Floats:
        """The (len(a), len(b)) similarities, which are at most 1, with the inflations applied."""
        return cosines(a, b)

    @property
    def by_cosine(self) -> bool:
        """Whether cosines, which an index finds fastest, rank people as `similarities` do, or nearly."""
        return True

    @property
    def scores_quickly(self) -> bool:
        """Whether `similarities` cost about as little as cosines."""
        return True
