"""Bosphorus: bs000_E_HAPPY_0.bnt is person bs000, of class E (emotion), code HAPPY, take 0."""

import re
from pathlib import Path

from mien.datasets.sample import Sample

_NAME = re.compile(r"(BS\d{3})_(N|E|LFAU|UFAU|CAU|O|YR|PR|CR)_(\w+)_\d+\.BNT")
_ROTATIONS = ("YR", "PR", "CR")


def samples(files: list[Path]) -> list[Sample]:
    """Every scan but those of class IGN. Each person's neutral scans come first."""
    found = []
    for file in files:
        if name := _NAME.fullmatch(file.name.upper()):
            subject, kind, code = name.groups()
            expression = {"N": "neutral", "E": code.lower()}.get(
                kind, "action unit" if "AU" in kind else "none"
            )
            labels = {
                "expression": expression,
                "pose": f"{kind} {code}" if kind in _ROTATIONS else "frontal",
                "occlusion": code.lower() if kind == "O" else "none",
            }
            found.append(Sample(file, subject.lower(), labels))
    return sorted(found, key=lambda sample: (sample.subject, not sample.neutral))
