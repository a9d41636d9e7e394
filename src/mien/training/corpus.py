"""Datasets as people to train on, and others to validate and calibrate on."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mien.arrays import Floats, Ints
from mien.datasets.sample import Sample
from mien.errors import MienError, NoFaceError, ScanError, about
from mien.evaluation.overlap import people_met
from mien.model import provenance
from mien.model.batch import read_specimen
from mien.model.calibration import FEWEST_PEOPLE, Group, pairs_of_people
from mien.model.encoder import Stack
from mien.model.inputs.base import Input
from mien.model.specimens import prepare
from mien.parallel import in_threads
from mien.progress import say, track
from mien.training.config import Job, Recipe

_MOST_VALIDATED, _VALIDATED_EACH = 40, 3  # People, and scans of each.


@dataclass(frozen=True)
class LabelledScans:
    """Some people's scans, each as an input extracted it. `people` counts from 0, in order, and
    `sources` says which dataset each scan is from."""

    scans: list[Any]
    people: Ints
    sources: Ints

    @property
    def count(self) -> int:
        return int(self.people[-1]) + 1

    def groups(self, stack: Stack) -> list[Group]:
        """Strangers from two datasets differ by their sensors too, so they are not compared."""
        own = (self.sources == source for source in np.unique(self.sources))
        return [Group(stack.take(rows), self.people[rows]) for rows in own]


class Corpus(NamedTuple):
    """`history` is what a model that is trained on it records of that."""

    trained: LabelledScans
    held_out: LabelledScans
    history: dict[str, Any]


def gather(job: Job, method_input: Input, config: Recipe) -> Corpus:
    """Read the job's datasets. Each one's people are its own, but people of one name stay on one side, in
    case they are one."""
    datasets, start, finder = job.datasets, job.start, job.finder

    def prepared(entry: tuple[int, Sample]) -> Any:
        try:
            given = read_specimen(entry[1].path, entry[1].reading(job.options), method_input.needs)
            return method_input.extract(prepare(finder, method_input.needs, given))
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

    history, sides = provenance.inherited(start.history if start else {}), []
    for use, part in zip(provenance.USES, (names[held_out:], names[:held_out]), strict=True):
        keys = [
            (name, source) for name in part for source in range(len(datasets)) if (name, source) in usable
        ]
        counts = [len(usable[key]) for key in keys]
        samples, scans = zip(*(entry for key in keys for entry in usable[key]), strict=True)
        sources = np.repeat([source for _, source in keys], counts)
        sides.append(LabelledScans(list(scans), np.arange(len(keys)).repeat(counts), sources))
        history = provenance.with_files(history, use, (sample.path for sample in samples))
    trained, others = sides
    each = (others.people[others.sources == source] for source in range(len(datasets)))
    if pairs_of_people(each) < math.comb(FEWEST_PEOPLE, 2):
        raise MienError(
            "each dataset has too few people held out to calibrate on; raise calibration.held_out"
        )
    layouts = ", ".join(dataset.layout for dataset in datasets)
    where = f"a dataset ({layouts})" if len(datasets) == 1 else f"{len(datasets)} datasets ({layouts})"
    history["trained_on"] = f"{len(trained.scans)} scans of {trained.count} people, {where}"
    history["people"] = trained.count
    history["calibrated_on"] = f"{others.count} other people of the same"
    return Corpus(trained, others, history)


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
