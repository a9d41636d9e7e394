"""Texas 3DFRD: Clean_0001_001_20050913115022_Range.png is image 1, of person 001."""

import re
from pathlib import Path

from mien.datasets.sample import Sample

_NAME = re.compile(r"clean_\d+_(\d+)_\d+_range\.png")


def samples(files: list[Path]) -> list[Sample]:
    return [Sample(file, name[1]) for file in files if (name := _NAME.fullmatch(file.name.lower()))]
