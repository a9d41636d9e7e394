"""Batches of augmented examples."""

import numpy as np

from mien.arrays import Ints
from mien.model.inputs.base import Tensors
from mien.training.corpus import LabelledScans
from mien.training.published.method import MethodRecipe


class Variants:
    """A variant is a scan and the number of its copy, which seeds its augmentation, so none is stored."""

    def __init__(self, labelled: LabelledScans, config: MethodRecipe, augmented: bool = True) -> None:
        self.scans, self.config, self.augmented = labelled.scans, config, augmented
        _, self.firsts, self.counts = np.unique(labelled.people, return_index=True, return_counts=True)

    def choose(self, rng: np.random.Generator, people: int, each: int) -> tuple[Ints, Ints, Ints]:
        """The people, scans and copies of a batch. `each` is at least 2, and 0 takes all of a
        person's scans."""
        augment, chosen = self.config.augment, []
        for person in rng.permutation(len(self.firsts))[:people]:
            scans = int(self.counts[person])
            stock = augment.copies * (scans if augment.per == "scan" else 1) or scans << 20
            turns = np.resize(rng.permutation(min(scans, stock)), max(each or scans, 2))
            copies = rng.integers((stock - turns - 1) // scans + 1)
            chosen.append([np.full(len(turns), person), self.firsts[person] + turns, copies])
        labels, rows, copies = np.concatenate(chosen, axis=1)
        return labels, rows, copies

    def batch(self, rng: np.random.Generator) -> tuple[list[Tensors], Ints]:
        """Draw a batch of augmented examples, and say whom each shows."""
        people, *variants = self.choose(
            rng, self.config.encoder.people_per_batch, self.config.encoder.scans_per_person
        )
        return list(map(self.example, *variants)), people

    def example(self, scan: int, copy: int) -> Tensors:
        if not self.augmented:
            return self.config.input.tensors(self.scans[scan])
        return self.config.variant(
            self.scans[scan], copy, np.random.default_rng([self.config.seed, scan, copy])
        )
