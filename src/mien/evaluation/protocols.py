"""Protocols: which scans are compared with which."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from mien.datasets.sample import Dataset, Sample, by_subject
from mien.datasets.splits import some_people, within_people
from mien.errors import MienError

BURST = "burst"  # The label that says which scans were taken together.
_TOGETHER = 3  # How many scans make a burst, or an enrolment, where there is no such label.


@dataclass(frozen=True)
class Trial:
    """Every probe against every reference. With no `probes`, each unordered pair of references, once."""

    references: list[Sample]
    probes: list[Sample] | None = None

    @property
    def samples(self) -> list[Sample]:
        return self.references + (self.probes or [])

    @property
    def paths(self) -> list[Path]:
        return [path for sample in self.samples for path in (sample.path, *sample.more)]


Filter = Callable[[Sample], bool]


@dataclass(frozen=True)
class Protocol:
    """`arrange` makes the trial from the samples that pass `scans`, and only those that pass
    `probes` probe."""

    summary: str
    arrange: Callable[[list[Sample], int], Trial]
    layout: str | None = None
    scans: Filter = lambda _: True
    probes: Filter = lambda _: True


def _all_vs_all(samples: list[Sample], seed: int) -> Trial:
    return Trial(samples)


def _first_vs_rest(samples: list[Sample], seed: int) -> Trial:
    people = by_subject(samples).values()
    return Trial([own[0] for own in people], [sample for own in people for sample in own[1:]])


def _neutral_vs_rest(samples: list[Sample], seed: int) -> Trial:
    """Enrol each person's first neutral scan. Anyone who has none is left out."""
    with_neutral = {sample.subject for sample in samples if sample.neutral}
    return _first_vs_rest(
        sorted((s for s in samples if s.subject in with_neutral), key=lambda s: not s.neutral), seed
    )


def _open_set(samples: list[Sample], seed: int) -> Trial:
    enrolled = some_people(samples, 0.5, seed)
    references = [own[0] for name, own in by_subject(samples).items() if name in enrolled]
    paths = {sample.path for sample in references}
    return Trial(references, [sample for sample in samples if sample.path not in paths])


def _together(scans: list[Sample]) -> Sample:
    return replace(scans[0], more=tuple(scan.path for scan in scans[1:]))


def _several_vs_rest(samples: list[Sample], seed: int) -> Trial:
    """A person's last scan always probes, unless it is their only one."""
    references, probes = [], []
    for own in by_subject(samples).values():
        count = len(_bursts_of(own)[0]) if BURST in own[0].labels else _TOGETHER
        count = max(1, min(count, len(own) - 1))
        references.append(_together(own[:count]))
        probes += own[count:]
    return Trial(references, probes)


def _bursts(samples: list[Sample], seed: int) -> Trial:
    people = [[_together(burst) for burst in _bursts_of(own)] for own in by_subject(samples).values()]
    return Trial([own[0] for own in people], [burst for own in people for burst in own[1:]])


def _bursts_of(own: list[Sample]) -> list[list[Sample]]:
    """One person's scans, in runs with one burst label, or else a few at a time."""
    runs = groupby(enumerate(own), lambda pair: pair[1].labels.get(BURST, pair[0] // _TOGETHER))
    return [[sample for _, sample in run] for _, run in runs]


def _train_test(samples: list[Sample], seed: int) -> Trial:
    return Trial(*within_people(samples, seed))


def _test_test(samples: list[Sample], seed: int) -> Trial:
    return Trial(within_people(samples, seed)[1])


def _frontal(sample: Sample) -> bool:
    return sample.labels["pose"] == "frontal" and sample.labels["occlusion"] == "none"


def _validation_term(sample: Sample) -> bool:
    return sample.labels.get("session") != "Spring2003"


def _neutral(sample: Sample) -> bool:
    return sample.neutral


_LEAKS = "a 70/30 split within each person, so a model trained on the 70 has met everyone"
PROTOCOLS = {
    "all-vs-all": Protocol("each unordered pair of scans, once", _all_vs_all),
    "first-vs-rest": Protocol("each person's first scan is enrolled, and the rest probe", _first_vs_rest),
    "neutral-vs-rest": Protocol(
        "each person's first neutral scan is enrolled, and the rest probe", _neutral_vs_rest
    ),
    "open-set": Protocol(
        "half of the people are enrolled by their first scan, and every other scan probes", _open_set
    ),
    "several-vs-rest": Protocol(
        "each person's first three scans, or first burst, are enrolled together, and the rest probe singly",
        _several_vs_rest,
    ),
    "bursts": Protocol("each person's first burst is enrolled, and their other bursts probe", _bursts),
    "bu3dfe": Protocol("the neutral scan against all expressions", _neutral_vs_rest, "bu3dfe"),
    "bu3dfe-low": Protocol(
        "the neutral scan against intensities 1 and 2",
        _neutral_vs_rest,
        "bu3dfe",
        probes=lambda s: s.labels["intensity"] in "12",
    ),
    "bu3dfe-high": Protocol(
        "the neutral scan against intensities 3 and 4",
        _neutral_vs_rest,
        "bu3dfe",
        probes=lambda s: s.labels["intensity"] in "34",
    ),
    "bosphorus": Protocol(
        "the first neutral against all frontal, unoccluded scans", _neutral_vs_rest, "bosphorus", _frontal
    ),
    "bosphorus-neutral": Protocol(
        "the first neutral against the other neutrals", _neutral_vs_rest, "bosphorus", _frontal, _neutral
    ),
    "bosphorus-non-neutral": Protocol(
        "the first neutral against expressions",
        _neutral_vs_rest,
        "bosphorus",
        _frontal,
        lambda s: not s.neutral,
    ),
    "bosphorus-all-vs-all": Protocol(
        "each pair of frontal, unoccluded scans", _all_vs_all, "bosphorus", _frontal
    ),
    "frgc": Protocol(
        "the first scan against the rest, without Spring2003", _first_vs_rest, "frgc", _validation_term
    ),
    "frgc-all-vs-all": Protocol(
        "each pair of scans, without Spring2003", _all_vs_all, "frgc", _validation_term
    ),
    "train-test-leaks": Protocol(f"the 70 against the 30 of {_LEAKS}", _train_test),
    "test-test-leaks": Protocol(f"each pair among the 30 of {_LEAKS}", _test_test),
    "neutral-train-test-leaks": Protocol(
        f"neutral scans only: the 70 against the 30 of {_LEAKS}", _train_test, scans=_neutral
    ),
    "neutral-test-test-leaks": Protocol(
        f"neutral scans only: each pair among the 30 of {_LEAKS}", _test_test, scans=_neutral
    ),
}


def arrange(dataset: Dataset, name: str, seed: int) -> Trial:
    """The trial, with each person's references next to each other."""
    if name not in PROTOCOLS:
        raise MienError(f"unknown protocol {name!r}; use one of {', '.join(PROTOCOLS)}")
    protocol = PROTOCOLS[name]
    if protocol.layout not in (None, dataset.layout):
        raise MienError(
            f"the {name} protocol needs the {protocol.layout} layout, and {dataset.root} has the "
            f"{dataset.layout} layout"
        )
    trial = protocol.arrange(list(filter(protocol.scans, dataset.samples)), seed)
    people = by_subject(trial.references)
    probes = None if trial.probes is None else list(filter(protocol.probes, trial.probes))
    mated = (
        any(len(own) > 1 for own in people.values())
        if probes is None
        else any(p.subject in people for p in probes)
    )
    if not mated or len({sample.subject for sample in trial.samples}) < 2:
        raise MienError(
            f"under {name} ({protocol.summary}), {dataset.root} needs at least two people, and enough scans "
            "of one of them for a reference and a probe"
        )
    return Trial([sample for own in people.values() for sample in own], probes)
