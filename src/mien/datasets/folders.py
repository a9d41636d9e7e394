"""A folder per person, named after them."""

import re
from pathlib import Path

from mien.datasets.sample import Sample, natural_order
from mien.formats import suffix_of
from mien.formats.plain_photo import PHOTO_SUFFIXES

# What is often kept beside scans under an ending that could be a scan's.
_COMPANION = re.compile(r"readme|licen[cs]e|notes?\b|consent|landmarks|colou?r|rgb|texture|portrait")
_TEXTURED = (".obj", ".ply", ".gltf", ".wrl")
_EXPRESSIONS = ("neutral", "smile", "happy", "laugh", "surprise", "anger", "angry", "disgust", "sad", "fear")


def samples(root: Path, files: list[Path]) -> list[Sample]:
    """A file whose name holds an expression, such as ada/neutral_1.ply, is labelled with it."""
    meshes = {file.with_suffix("") for file in files if file.suffix.lower() in _TEXTURED}
    # A picture that cannot be a scan is a sample only where it cannot be a scan's photo either.
    scans = [file for file in files if suffix_of(file.name) and file.suffix.lower() not in (".txt", ".csv")]
    scanned = {file.parent for file in scans if file.suffix.lower() not in PHOTO_SUFFIXES}
    stems = {file.with_suffix("") for file in scans}
    found = []
    for file in sorted(files, key=lambda file: natural_order(str(file))):
        stem, suffix = file.stem.lower(), file.suffix.lower()
        beside = suffix in (".png", ".txt", ".csv") and (
            file.with_suffix("") in meshes or _COMPANION.search(stem)
        )
        if not suffix_of(file.name):
            beside = file.parent in scanned or file.with_suffix("") in stems
        if file.parent != root and file.is_file() and not beside:
            expression = next((word for word in re.findall("[a-z]+", stem) if word in _EXPRESSIONS), None)
            found.append(
                Sample(
                    file, file.relative_to(root).parts[0], {"expression": expression} if expression else {}
                )
            )
    return found
