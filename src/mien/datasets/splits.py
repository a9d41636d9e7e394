"""Seeded splits of a dataset."""

from dataclasses import replace

import numpy as np

from mien.datasets.sample import Dataset, Sample, by_subject
from mien.errors import MienError

# The published splits test on 20 of BU-3DFE's 100 people and on 25 of Bosphorus's 105.
_TEST_SHARES = {"bu3dfe": 20 / 100, "bosphorus": 25 / 105}
_TEST_SHARE = 0.25
_TRAIN_SCANS_SHARE = 0.7
SPLITS = ("all", "train", "test", "spring2003-leaks", "within-person-leaks")


def split(dataset: Dataset, name: str, seed: int) -> Dataset:
    """One part of a dataset. "train" and "test" share no person. The other two are published training
    sets whose people are also tested on."""
    samples = dataset.samples
    if name in ("train", "test"):
        tested = some_people(samples, _TEST_SHARES.get(dataset.layout, _TEST_SHARE), seed)
        samples = [sample for sample in samples if (sample.subject in tested) == (name == "test")]
    elif name == "spring2003-leaks":
        samples = [sample for sample in samples if sample.labels.get("session") == "Spring2003"]
    elif name == "within-person-leaks":
        samples = within_people(samples, seed)[0]
    elif name != "all":
        raise MienError(f"unknown split {name!r}; use one of {', '.join(SPLITS)}")
    if not samples:
        raise MienError(f"the {name} split of {dataset.root} is empty")
    return replace(dataset, samples=samples)


def some_people(samples: list[Sample], share: float, seed: int) -> set[str]:
    names = sorted({sample.subject for sample in samples})
    return {
        names[place]
        for place in np.random.default_rng(seed).permutation(len(names))[: round(share * len(names))]
    }


def within_people(samples: list[Sample], seed: int) -> tuple[list[Sample], list[Sample]]:
    """70% of each person's scans, and the other 30%. A person's choice depends on no one else's scans."""
    first, second = list[Sample](), list[Sample]()
    for name, own in by_subject(samples).items():
        order = np.random.default_rng([seed, *name.encode()]).permutation(len(own))
        for sample, place in zip(own, order, strict=True):
            (first if place < max(1, round(_TRAIN_SCANS_SHARE * len(own))) else second).append(sample)
    return first, second
