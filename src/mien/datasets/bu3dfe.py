"""BU-3DFE: F0001_AN01WH_F3D.wrl is person F0001, angry at level 1, as a cropped face."""

import re
from pathlib import Path

from mien.datasets.sample import Sample

EXPRESSIONS = {
    "NE": "neutral",
    "AN": "anger",
    "DI": "disgust",
    "FE": "fear",
    "HA": "happy",
    "SA": "sad",
    "SU": "surprise",
}
_NAME = re.compile(rf"([FM]\d{{4}})_({'|'.join(EXPRESSIONS)})0(\d)[A-Z]*_(F3D|RAW)\.WRL")


def samples(files: list[Path]) -> list[Sample]:
    """The cropped faces, or the raw captures if there are none. Each person's neutral scan comes first."""
    named = [(file, name) for file in files if (name := _NAME.fullmatch(file.name.upper()))]
    kind = "F3D" if any(name[4] == "F3D" for _, name in named) else "RAW"
    found = [
        Sample(file, name[1], {"expression": EXPRESSIONS[name[2]], "intensity": name[3]})
        for file, name in named
        if name[4] == kind
    ]
    return sorted(found, key=lambda sample: (sample.subject, not sample.neutral))
