"""A folder per person, named after them, and telling scans from the files that are kept beside them."""

import re
from pathlib import Path

from mien.datasets import manifest
from mien.datasets.sample import Sample, natural_order
from mien.formats import suffix_of
from mien.formats.plain_photo import PHOTO_SUFFIXES, is_photo
from mien.formats.source import ReadOptions

# What is often kept beside scans under an ending that could be a scan's.
_DOCUMENT = re.compile(r"readme|licen[cs]e|(?<![a-z])notes?(?![a-z])|consent|landmarks|intrinsics")
_PHOTO = re.compile(r"colou?r|rgb|texture|portrait|photo")
_TEXTURED = (".obj", ".ply", ".gltf", ".glb", ".wrl", ".usdz", ".zip")
_EXPRESSIONS = ("neutral", "smile", "happy", "laugh", "surprise", "anger", "angry", "disgust", "sad", "fear")


def samples(root: Path, files: list[Path]) -> list[Sample]:
    """A file whose name holds an expression, such as ada/neutral_1.ply, is labelled with it."""
    found = []
    for file in files:
        words = re.findall("[a-z]+", file.stem.lower())
        labels = next(({"expression": word} for word in words if word in _EXPRESSIONS), {})
        found.append(Sample(file, file.relative_to(root).parts[0], labels))
    return found


def scans(files: list[Path], beside: list[Path]) -> list[Path]:
    """Pick the `files` that are not merely the photo or the notes of one of those `beside` them.

    A name alone never makes a picture a photo: one of 16 bits is depth, whatever it is called.
    """
    meshes = {file.with_suffix("") for file in beside if file.suffix.lower() in _TEXTURED}
    # A picture that cannot be a scan is a sample only where it cannot be a scan's photo either.
    readable = [
        file for file in beside if suffix_of(file.name) and file.suffix.lower() not in manifest.SUFFIXES
    ]
    scanned = {file.parent for file in readable if file.suffix.lower() not in PHOTO_SUFFIXES}
    stems = {file.with_suffix("") for file in readable}

    def is_companion(file: Path) -> bool:
        stem, suffix, bare = file.stem.lower(), file.suffix.lower(), file.with_suffix("")
        if not suffix_of(file.name):
            return file.parent in scanned or bare in stems
        if suffix in manifest.SUFFIXES:
            return bare in meshes or bool(_DOCUMENT.search(stem)) or manifest.is_manifest(file)
        named_so = bare in meshes or _PHOTO.search(stem) or _DOCUMENT.search(stem)
        return bool(named_so) and is_photo(file, ReadOptions())

    in_order = sorted(files, key=lambda file: natural_order(str(file)))
    return [file for file in in_order if file.is_file() and not is_companion(file)]
