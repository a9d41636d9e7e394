"""Telling whether a model has met the people that it is tested on, without the model holding their names."""

import hashlib
from collections.abc import Iterable, Mapping
from typing import Any

from mien.datasets.sample import Sample


def with_marks(history: Mapping[str, Any], use: str, samples: Iterable[Sample]) -> dict[str, Any]:
    """A model's history, noting a short hash of each file that it was `use`d ("trained" or
    "calibrated") on."""
    return {**history, f"{use}_marks": sorted({*history.get(f"{use}_marks", ()), *map(_mark, samples)})}


def people_met(history: Mapping[str, Any], use: str, samples: Iterable[Sample]) -> set[str]:
    """The people of whom the model was `use`d on any of these files."""
    known = set(history.get(f"{use}_marks", ()))
    return {sample.subject for sample in samples if _mark(sample) in known} if known else set()


def _mark(sample: Sample) -> str:
    try:
        with sample.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:12]
    except OSError:
        return ""
