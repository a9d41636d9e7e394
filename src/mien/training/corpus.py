"""Datasets as people to train on, and others to validate and calibrate on."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mien.arrays import Floats, Ints
from mien.datasets.sample import Dataset, Sample
from mien.errors import MienError, NoFaceError, ScanError, about
from mien.evaluation.overlap import people_met, with_marks
from mien.model.calibration import FEWEST_PEOPLE, Group
from mien.model.encoder import Stack
from mien.model.model import Model
from mien.parallel import in_threads
from mien.progress import say, track
from mien.training.config import Config

_MOST_VALIDATED, _VALIDATED_EACH = 40, 3  # People, and scans of each.


@dataclass(frozen=True)
class Sitters:
    """Some people's scans, each as a recipe prepared it. `people` counts from 0, in order, and
    `sources` says which dataset each scan is from."""

    scans: list[Any]
    people: Ints
    sources: Ints
    samples: list[Sample]

    @property
    def count(self) -> int:
        return int(self.people[-1]) + 1

    def groups(self, stack: Stack) -> list[Group]:
        """Strangers from two datasets differ by their sensors too, so they are not compared."""
        own = (self.sources == source for source in np.unique(self.sources))
        return [Group(*stack.take(rows), self.people[rows]) for rows in own]


class Corpus(NamedTuple):
    trained: Sitters
    held_out: Sitters
    source: str

    def history(self, start: Model | None) -> dict[str, Any]:
        history = marks_of(start)
        history["trained_on"] = (
            f"{len(self.trained.scans)} scans of {self.trained.count} people, {self.source}"
        )
        history["calibrated_on"] = f"{self.held_out.count} other people of the same"
        return with_marks(
            with_marks(history, "trained", self.trained.samples), "calibrated", self.held_out.samples
        )


def marks_of(start: Model | None) -> dict[str, Any]:
    """A model has met whoever the one that it started from had."""
    return {name: value for name, value in start.history.items() if name.endswith("_marks")} if start else {}


def gather(
    datasets: Sequence[Dataset], prepare: Callable[[Path], Any], config: Config, start: Model | None
) -> Corpus:
    """Each dataset's people are its own. But people of one name stay on one side, in case they are one."""

    def prepared(entry: tuple[int, Sample]) -> Any:
        try:
            return prepare(entry[1].path)
        except (ScanError, NoFaceError) as error:
            say(f"left out {about(entry[1].path, error)}")
            return None

    entries = [(source, sample) for source, dataset in enumerate(datasets) for sample in dataset.samples]
    usable: dict[tuple[str, int], list[tuple[Sample, Any]]] = {}
    results = track(in_threads(prepared, entries), "reading scans", len(entries))
    for (source, sample), scan in zip(entries, results, strict=True):
        if scan is not None:
            usable.setdefault((sample.subject, source), []).append((sample, scan))
    names = np.random.default_rng(config.seed).permutation(sorted({name for name, _ in usable})).tolist()
    met = people_met(start.history, "trained", [sample for _, sample in entries]) if start else set()
    names.sort(key=met.__contains__)
    held_out = max(FEWEST_PEOPLE, round(config.calibration.held_out * len(names)))
    if len(names) < held_out + FEWEST_PEOPLE:
        raise MienError(
            f"training needs usable scans of at least {held_out + FEWEST_PEOPLE} people, and there are "
            f"{len(names)} in {', '.join(str(dataset.root) for dataset in datasets)}"
        )

    def sitters(part: list[str]) -> Sitters:
        keys = [
            (name, source) for name in part for source in range(len(datasets)) if (name, source) in usable
        ]
        counts = [len(usable[key]) for key in keys]
        samples, scans = zip(*(entry for key in keys for entry in usable[key]), strict=True)
        people, sources = (
            np.arange(len(keys)).repeat(counts),
            np.repeat([source for _, source in keys], counts),
        )
        return Sitters(list(scans), people, sources, list(samples))

    trained, others = sitters(names[held_out:]), sitters(names[:held_out])
    each = (len(np.unique(others.people[others.sources == source])) for source in range(len(datasets)))
    if sum(math.comb(people, 2) for people in each) < math.comb(FEWEST_PEOPLE, 2):
        raise MienError(
            "each dataset has too few people held out to calibrate on; raise calibration.held_out"
        )
    layouts = ", ".join(dataset.layout for dataset in datasets)
    source_text = f"a dataset ({layouts})" if len(datasets) == 1 else f"{len(datasets)} datasets ({layouts})"
    return Corpus(trained, others, source_text)


def validation_rows(people: Ints) -> Ints:
    """A few scans each of some of the sorted `people` who have several. Empty unless two people do."""
    _, firsts, counts = np.unique(people, return_index=True, return_counts=True)
    several = [(first, count) for first, count in zip(firsts, counts, strict=True) if count > 1]
    rows = [
        np.linspace(first, first + count - 1, min(count, _VALIDATED_EACH))
        for first, count in several[:_MOST_VALIDATED]
    ]
    return np.concatenate(rows).astype(int) if len(rows) > 1 else np.empty(0, int)


def validation_error(similarities: Floats, people: Ints) -> tuple[float, float]:
    """The share of strangers expected to outscore a genuine pair, which is a smooth estimate of 1 - AUC;
    and its noise, which is what one person more or less among those that it fails would make."""
    values = np.arctanh(similarities.astype(float).clip(-1 + 1e-7, 1 - 1e-7))
    genuine, strangers = values[np.triu(people[:, None] == people, 1)], values[people[:, None] < people]
    deviates = (genuine - strangers.mean()) / (strangers.std() + 1e-9)
    error = float(np.mean([math.erfc(z / math.sqrt(2)) / 2 for z in deviates]))
    return error, 0.3 / len(np.unique(people))
