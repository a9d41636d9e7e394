"""What is kept of a face for comparing."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from mien.arrays import Floats
from mien.errors import ModelError
from mien.face.face import Face

# By the first four bytes: the fingerprint, the quality and the vector's length, and then the inflation.
_HEADERS = {b"MTP1": struct.Struct("<4s8sfI"), b"MTP2": struct.Struct("<4s8sfIf")}
# The share of a single scan's vector that strangers at its site are taken to have in common.
_SHARED = 0.3
_MOST_INFLATION = 3.0


@dataclass(frozen=True, eq=False)
class Template:
    """What is compared of a face. It is biometric data: store it as you would the scan.

    Attributes:
        vector: (D,), of unit length. Most models compare two of them by their cosine.
        quality: From 0 to 1, the expected cosine to a flawless scan's vector. With 0 it matches nobody.
        fingerprint: That of the model that made it.
        inflation: At least 1. The distance to any other template counts this many times over, because
            strangers who were captured in the same way lie that much closer together.
        frames: How many scans it was made from. This is not kept in its bytes.
    """

    vector: Floats
    quality: float
    fingerprint: str
    inflation: float = 1.0
    frames: int = 1

    def to_bytes(self) -> bytes:
        fields = bytes.fromhex(self.fingerprint), self.quality, len(self.vector), self.inflation
        return _HEADERS[b"MTP2"].pack(b"MTP2", *fields) + self.vector.astype("<f4").tobytes()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        if len(data) == _size(data):
            header = _HEADERS[bytes(data[:4])]
            _, fingerprint, quality, _, *inflation = header.unpack_from(data)
            vector = np.frombuffer(data, "<f4", offset=header.size).astype(np.float32)
            template = cls(vector, quality, fingerprint.hex(), *inflation)
            if 0 <= quality <= 1 <= template.inflation < np.inf and abs(np.vdot(vector, vector) - 1) < 1e-3:
                return template
        raise ModelError("these bytes are not a mien template")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Template) and self.to_bytes() == other.to_bytes()

    def __hash__(self) -> int:
        return hash(self.to_bytes())

    def __repr__(self) -> str:
        """Leaves the vector out, so that logs do not hold it."""
        return f"Template(quality={self.quality:.2f}, fingerprint={self.fingerprint!r})"


@dataclass(frozen=True)
class EncodedFace:
    """A face with its template, so that enrolling it does not encode it again."""

    face: Face
    template: Template


def _size(data: bytes) -> int:
    """How many bytes the template has that `data` begins with, or -1 if it begins with none."""
    header = _HEADERS.get(bytes(data[:4]))
    return header.size + 4 * int.from_bytes(data[16:20], "little") if header else -1


def split_templates(data: bytes) -> list[Template]:
    """The templates whose bytes were joined to make `data`."""
    templates = [Template.from_bytes(data[: _size(data)])]
    while data := data[_size(data) :]:
        templates.append(Template.from_bytes(data[: _size(data)]))
    return templates


def combine(templates: Sequence[Template]) -> Template:
    """One person's templates as one, each weighted by its precision. Those of quality 0 are left out.

    The quality is the best one's: scans from one sitting share their errors, so they promise no more.
    Averaging takes away noise, and leaves whatever the site shares as a larger part of the vector. The
    inflation allows for that.
    """
    templates = [template for template in templates if template.quality] or templates[:1]
    if len(templates) == 1:
        return templates[0]
    qualities = np.array([template.quality for template in templates])
    weights = qualities / np.maximum(1 - qualities**2, 0.05)
    weights /= weights.sum()
    vector = weights @ np.array([template.vector for template in templates])
    kept = float(vector @ vector)  # The share that was not noise.
    averaging = ((1 - _SHARED) / max(1 - _SHARED / kept, 1e-3)) ** 0.5
    inflation = averaging * float(weights @ [template.inflation for template in templates])
    unit = (vector / kept**0.5).astype(np.float32)
    inflation, frames = min(max(inflation, 1), _MOST_INFLATION), sum(t.frames for t in templates)
    return Template(unit, float(qualities.max()), templates[0].fingerprint, inflation, frames)
