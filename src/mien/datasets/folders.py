"""A folder per person, named after them."""

import re
from pathlib import Path

from mien.datasets.sample import Sample, natural_order

# What is often kept beside scans under an ending that could be a scan's.
_COMPANION = re.compile(r"readme|licen[cs]e|notes?\b|consent|landmarks|colou?r|rgb|texture|portrait")
_TEXTURED = (".obj", ".ply", ".gltf", ".wrl")
_EXPRESSIONS = ("neutral", "smile", "happy", "laugh", "surprise", "anger", "angry", "disgust", "sad", "fear")


def samples(root: Path, files: list[Path]) -> list[Sample]:
    """A file whose name holds an expression, such as ada/neutral_1.ply, is labelled with it."""
    meshes = {file.with_suffix("") for file in files if file.suffix.lower() in _TEXTURED}
    found = []
    for file in sorted(files, key=lambda file: natural_order(str(file))):
        stem, suffix = file.stem.lower(), file.suffix.lower()
        beside = suffix in (".png", ".txt", ".csv") and (
            file.with_suffix("") in meshes or _COMPANION.search(stem)
        )
        if file.parent != root and file.is_file() and not beside:
            expression = next((word for word in re.findall("[a-z]+", stem) if word in _EXPRESSIONS), None)
            found.append(
                Sample(
                    file, file.relative_to(root).parts[0], {"expression": expression} if expression else {}
                )
            )
    return found
