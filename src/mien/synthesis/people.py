"""Generated people: a neutral shape for each, with more variety than the morphable model has alone."""

from dataclasses import dataclass

import numpy as np

from mien.arrays import Floats
from mien.geometry.pose import best_fit
from mien.synthesis.morphable import MorphableHead
from mien.synthesis.noise import smooth_noise

# (wavelength, amplitude) in mm of the shape that 100 modes leave out: alike on both sides, and not.
_SYMMETRIC_DETAIL = ((28.0, 0.9), (13.0, 0.45), (7.0, 0.2))
_LOPSIDED_DETAIL = ((40.0, 0.6), (14.0, 0.22))


@dataclass(frozen=True)
class Person:
    """`neutral` (V, 3) is in the canonical pose. `habits` seeds how they make each expression."""

    neutral: Floats
    beard_mm: float
    wears_glasses: bool
    habits: int


@dataclass(frozen=True)
class Population:
    """Where people are drawn from. `offset` (V, 3) is shape that they all share, and `variety`
    scales how much they differ."""

    head: MorphableHead
    offset: Floats | float = 0.0
    variety: float = 1.0

    def cohort(self, rng: np.random.Generator, shift_sd: float) -> "Population":
        """Look-alikes, as people from one place are: all `shift_sd` deviations off in every mode."""
        return Population(self.head, shift_sd * _individuality(self.head, rng), self.variety)

    def draw(self, rng: np.random.Generator) -> Person:
        head = self.head
        shape = head.mean + self.offset + self.variety * _individuality(head, rng)
        shape *= rng.normal(1, 0.02 * self.variety)
        shape = best_fit(head.mean[head.anchors], shape[head.anchors]).to_local(shape)
        beard_mm = rng.uniform(1.5, 4) ** 2 if rng.random() < 0.18 else 0.0
        return Person(shape.astype(np.float32), beard_mm, rng.random() < 0.15, int(rng.integers(1 << 32)))


def _individuality(head: MorphableHead, rng: np.random.Generator) -> Floats:
    """One person's (V, 3) offsets from the mean."""
    offsets = np.tensordot(rng.standard_normal(len(head.identity), np.float32), head.identity, 1)
    mirrored = np.hypot(head.around_mm, 4)
    relief: Floats | int = sum(
        mm * smooth_noise(rng, mirrored, head.y, wave) for wave, mm in _SYMMETRIC_DETAIL
    )
    relief += sum(mm * smooth_noise(rng, head.around_mm, head.y, wave) for wave, mm in _LOPSIDED_DETAIL)
    offsets += (
        head.outward * (rng.uniform(0.4, 1.2) * np.asarray(relief))[:, None]
    )  # Some faces are smoother.
    # Features also sit a little higher, wider or more to one side.
    offsets[:, 0] += 0.7 * np.tanh(head.x / 10) * smooth_noise(rng, mirrored, head.y, 20)
    offsets[:, 0] += 0.5 * smooth_noise(rng, head.around_mm, head.y, 45)
    offsets[:, 1] += 0.8 * smooth_noise(rng, mirrored, head.y, 25)
    offsets[:, 1] += 0.4 * smooth_noise(rng, head.around_mm, head.y, 50)
    # Noses range from flat and wide to high and narrow, further than the model's own people do.
    flatness = rng.normal()
    nose = head.near((0, 5, -5), (22, 30, 40))
    offsets[:, 2] -= 0.09 * flatness * nose * np.maximum(head.z + 30, 0)
    offsets[:, 0] += (0.05 * flatness + 0.04 * rng.normal()) * nose * head.x
    offsets[:, 2] += 1.1 * (rng.normal() - 0.5 * flatness) * head.near((0, 28, -20), (10, 16, 20))
    offsets[:, 1] += 0.9 * rng.normal() * head.near((0, -2, 0), (13, 13, 16))
    return offsets


def size_of(person: Person, head: MorphableHead) -> float:
    """The size of the person's nose, brow and upper cheeks, as a multiple of the mean face's."""
    own, mean = (points[head.anchors].var(axis=0).sum() for points in (person.neutral, head.mean))
    return float(np.sqrt(own / mean))
