"""Labelled scans."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from mien.formats.source import ReadOptions
from mien.scan import Intrinsics


@dataclass(frozen=True)
class Sample:
    """`labels` are what results can be broken down by: expression, pose, occlusion, session or any group.
    `more` are further scans of the same person, which a protocol combines with this one.

    The rest are a manifest's own columns: how this scan is to be read, and the terms of consent as written.
    """

    path: Path
    subject: str
    labels: Mapping[str, str] = field(default_factory=dict)
    more: tuple[Path, ...] = ()
    mm_per_unit: float | None = None
    intrinsics: Intrinsics | None = None
    consent: str | None = None
    expires: str | None = None

    def reading(self, options: ReadOptions) -> ReadOptions:
        """Give the options for this scan. What its own row says comes before what holds for all."""
        if self.mm_per_unit is not None:
            options = replace(options, mm_per_unit=self.mm_per_unit, depth_scale=None)
        if self.intrinsics is not None:
            options = replace(options, intrinsics=self.intrinsics, pixel_mm=None)
        return options

    @property
    def neutral(self) -> bool:
        return self.labels.get("expression", "") in ("neutral", "ne", "n")


@dataclass(frozen=True)
class Omission:
    """A scan or a folder that a dataset leaves out. `subject` is set if a whole person may be missing."""

    path: Path
    reason: str
    subject: str | None = None


@dataclass(frozen=True)
class Dataset:
    """Each person's `samples` are in the order in which they were taken, as far as the layout tells."""

    root: Path
    layout: str
    samples: list[Sample]
    omitted: list[Omission] = field(default_factory=list)

    def reading(self, options: ReadOptions) -> dict[Path, ReadOptions]:
        """Give `Sample.reading` for every scan, by its path."""
        return {sample.path: sample.reading(options) for sample in self.samples}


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
