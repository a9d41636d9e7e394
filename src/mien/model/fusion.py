"""Two models' encoders as one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mien.arrays import Floats
from mien.errors import MienError
from mien.model.encoder import Encoder, Stack
from mien.model.scale import Calibration
from mien.model.specimens import Needs, Specimen

# How each rule joins the parts' scores, as normal deviates, and what must be taken off the result so that
# strangers reach it no more often than they reach one part's, however the parts are correlated. With
# `or` they have two chances, which is 0.22 deviations at one in 1,000 and less beyond.
RULES: dict[str, tuple[Callable[..., Floats], float]] = {
    "and": (np.minimum, 0.0),
    "or": (np.maximum, 0.22),
    "sum": (lambda a, b: (a + b) / 2, 0.0),
}
_DEVIATIONS = 12.0  # A similarity is tanh of the joined deviate over this.


class Part(NamedTuple):
    encoder: Encoder
    calibration: Calibration


@dataclass(frozen=True)
class FusedEncoder(Encoder):
    """A template is the parts' vectors end to end, with the lower of their qualities."""

    rule: str
    parts: tuple[Part, Part]

    def __post_init__(self) -> None:
        if self.rule not in RULES:
            raise MienError(f"unknown rule {self.rule!r}; use one of {', '.join(RULES)}")

    def cautious_calibration(self) -> Calibration:
        """A scale that is safe without any data."""
        return Calibration(
            mean=(0, 0, 0),
            spread=(1 / _DEVIATIONS, 0, 0),
            shortfalls=(0, min(part.calibration.shortfalls[1] for part in self.parts)),
            tails=((1, -RULES[self.rule][1]),),
        )

    def encode(self, specimen: Specimen) -> Stack:
        a, b = (part.encoder.encode(specimen) for part in self.parts)
        vectors = np.hstack([a.vectors, b.vectors]) * np.float32(0.5**0.5)
        return Stack(vectors, np.minimum(a.qualities, b.qualities), np.maximum(a.inflations, b.inflations))

    def similarities(self, a: Stack, b: Stack) -> Floats:
        deviates = [
            part.calibration.deviates(part.encoder.similarities(x, y), x.qualities, y.qualities)
            for part, x, y in zip(self.parts, self._halves(a), self._halves(b), strict=True)
        ]
        return np.tanh(RULES[self.rule][0](*deviates) / _DEVIATIONS)

    def _halves(self, stack: Stack) -> list[Stack]:
        halves = np.split(stack.vectors, [self.parts[0].encoder.length], axis=1)
        return [stack._replace(vectors=half / np.linalg.norm(half, axis=1, keepdims=True)) for half in halves]

    def stored(self) -> tuple[dict[str, Any], dict[str, bytes]]:
        parts, members = [], dict[str, bytes]()
        for number, part in enumerate(self.parts):
            entries, own = part.encoder.stored()
            parts.append({**entries, "calibration": part.calibration.model_dump()})
            members |= {f"part{number}/{name}": data for name, data in own.items()}
        return {"recipe": "fusion", "rule": self.rule, "parts": parts}, members

    @property
    def length(self) -> int:
        return sum(part.encoder.length for part in self.parts)

    @property
    def by_cosine(self) -> bool:
        return False

    @property
    def scores_quickly(self) -> bool:
        return all(part.encoder.scores_quickly for part in self.parts)

    @property
    def needs(self) -> Needs:
        return self.parts[0].encoder.needs | self.parts[1].encoder.needs
