"""Labelled scans."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Sample:
    """`labels` are what results can be broken down by: expression, pose, occlusion, session or any group.
    `more` are further scans of the same person, which a protocol combines with this one."""

    path: Path
    subject: str
    labels: Mapping[str, str] = field(default_factory=dict)
    more: tuple[Path, ...] = ()

    @property
    def neutral(self) -> bool:
        return self.labels.get("expression", "") in ("neutral", "ne", "n")


@dataclass(frozen=True)
class Dataset:
    """Each person's `samples` are in the order in which they were taken, as far as the layout tells."""

    root: Path
    layout: str
    samples: list[Sample]


def by_subject(samples: Iterable[Sample]) -> dict[str, list[Sample]]:
    grouped = defaultdict(list)
    for sample in samples:
        grouped[sample.subject].append(sample)
    return dict(grouped)


def natural_order(text: str) -> list[str | int]:
    """A sort key under which scan9 comes before scan10."""
    return [
        int(part) if place % 2 else part for place, part in enumerate(re.split(r"([0-9]+)", text.lower()))
    ]
