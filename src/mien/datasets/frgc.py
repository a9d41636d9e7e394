"""FRGC v2 and UND collection D: 02463d452.abs.gz is person 02463, shot 452, in a folder per term."""

import re
from pathlib import Path

from mien.datasets.sample import Sample

_NAME = re.compile(r"(\d{5})d(\d+)\.abs(\.gz)?")
TERMS = ("Spring2003", "Fall2003", "Spring2004")


def samples(files: list[Path]) -> list[Sample]:
    """List the scans in order of shot. A scan that is there both packed and unpacked counts once."""
    found = {}
    for file in files:
        if name := _NAME.fullmatch(file.name.lower()):
            term = next((term for term in TERMS if file.parent.name.lower().startswith(term.lower())), None)
            found[name[1], int(name[2])] = Sample(file, name[1], {"session": term} if term else {})
    return [found[key] for key in sorted(found)]
