"""What is kept of a face for comparing."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from mien.arrays import Floats
from mien.errors import ModelError

_HEADER = struct.Struct("<4s8sfI")
_MAGIC = b"MTP1"


@dataclass(frozen=True, eq=False)
class Template:
    """A unit `vector`, its `quality` from 0 to 1 (the expected cosine to a flawless scan's), and the
    `fingerprint` of the model that made it. It is biometric data: store it as you would the scan."""

    vector: Floats
    quality: float
    fingerprint: str

    def to_bytes(self) -> bytes:
        header = _HEADER.pack(_MAGIC, bytes.fromhex(self.fingerprint), self.quality, len(self.vector))
        return header + self.vector.astype("<f4").tobytes()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        if len(data) >= _HEADER.size:
            magic, fingerprint, quality, length = _HEADER.unpack_from(data)
            if magic == _MAGIC and len(data) == _HEADER.size + 4 * length and 0 <= quality <= 1:
                vector = np.frombuffer(data, "<f4", offset=_HEADER.size).astype(np.float32)
                if abs(np.vdot(vector, vector) - 1) < 1e-3:
                    return cls(vector, quality, fingerprint.hex())
        raise ModelError("these bytes are not a mien template")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Template) and self.to_bytes() == other.to_bytes()

    def __hash__(self) -> int:
        return hash(self.to_bytes())

    def __repr__(self) -> str:
        """Leaves the vector out, so that logs do not hold it."""
        return f"Template(quality={self.quality:.2f}, fingerprint={self.fingerprint!r})"


def split_templates(data: bytes) -> list[Template]:
    """The templates whose bytes were joined to make `data`."""
    size = _HEADER.size + 4 * int.from_bytes(data[_HEADER.size - 4 : _HEADER.size], "little")
    return [Template.from_bytes(data[start : start + size]) for start in range(0, len(data) or 1, size)]


def combine(templates: Sequence[Template]) -> Template:
    """One person's templates as one, each weighted by its precision.

    The quality is the best one's: scans from one sitting share their errors, so they promise no more.
    """
    if len(templates) == 1:
        return templates[0]
    qualities = np.array([template.quality for template in templates])
    weights = qualities / np.maximum(1 - qualities**2, 0.05) + 1e-6
    vector = weights @ np.array([template.vector for template in templates])
    unit = (vector / np.linalg.norm(vector)).astype(np.float32)
    return Template(unit, float(qualities.max()), templates[0].fingerprint)
