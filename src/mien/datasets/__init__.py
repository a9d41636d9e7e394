"""Folders and manifests to labelled scans. Each layout's module recognises its own files."""

import os
from pathlib import Path

from mien.datasets import bosphorus, bu3dfe, folders, frgc, manifest, texas
from mien.datasets.sample import Dataset, Omission, Sample, natural_order
from mien.errors import MienError
from mien.formats import suffix_of
from mien.formats.plain_photo import PHOTO_SUFFIXES
from mien.progress import say

# A file that `mien synth` leaves in its folders, so that reports can say that the scans are not real.
GENERATED_MARK = "GENERATED.md"
_DATABASES = {"bu3dfe": bu3dfe, "bosphorus": bosphorus, "frgc": frgc, "texas": texas}


def open_dataset(path: Path, photos: bool = False, most_said: int | None = 10) -> Dataset:
    """Open a CSV manifest, a published database's folder, a folder with manifest.csv, or a folder per person.

    With `photos`, a folder per person may hold plain photos in place of scans. Whatever a folder's layout
    leaves out is listed in the result's `omitted`, and up to `most_said` are named on standard error.
    """
    if path.is_file():
        if suffix_of(path.name) and path.suffix.lower() not in manifest.SUFFIXES:
            raise MienError(f"{path} is one scan; give a folder of scans, or a manifest that lists them")
        return Dataset(path.parent, "manifest", manifest.samples(path))
    if not path.is_dir():
        raise MienError(f"{path}: there is no such folder or manifest")
    dataset = _in_folder(path, _files(path, photos))
    for omission in dataset.omitted[:most_said]:
        say(f"mien: left out {str(omission.path)!r}: {omission.reason}")
    if most_said is not None and len(dataset.omitted) > most_said:
        say(f"mien: left out {len(dataset.omitted) - most_said:,} more")
    return dataset


def scans_below(folder: Path) -> list[Path]:
    """List the scans in and below a folder, whatever its layout, without their photos and notes."""
    files = _files(folder, photos=False)
    return folders.scans(files, beside=files)


def _in_folder(root: Path, files: list[Path]) -> Dataset:
    if (root / manifest.NAME).is_file():
        samples = manifest.samples(root / manifest.NAME)
        listed = {_identity(sample.path) for sample in samples}
        unlisted = folders.scans([file for file in files if _identity(file) not in listed], beside=files)
        reason = f"{manifest.NAME} does not list it"
        return Dataset(root, "manifest", samples, [Omission(file, reason) for file in unlisted])
    for layout, module in _DATABASES.items():
        if samples := module.samples(files):
            used = _tops(root, samples)
            others = [file for file in files if file.parent != root and _top(root, file) not in used]
            tops = sorted({_top(root, file) for file in folders.scans(others, beside=others)})
            reason = f"its files are not named as in the {layout} layout, which others here have"
            return Dataset(root, layout, samples, [Omission(root / top, reason, top) for top in tops])
    scans = folders.scans(files, beside=files)
    if samples := folders.samples(root, [file for file in scans if file.parent != root]):
        used, reason = _tops(root, samples), "the folder holds no scan of a kind that mien reads"
        empty = [top for top in sorted(root.iterdir()) if top.is_dir() and top.name not in used]
        omitted = [Omission(top, reason, top.name) for top in empty if not _is_hidden(top.name)]
        omitted += [Omission(file, "it is in no person's folder") for file in scans if file.parent == root]
        return Dataset(root, "folders", samples, omitted)
    raise MienError(
        f"{root} is not a dataset: it needs a folder of scans per person, a {manifest.NAME}, or the files of "
        "BU-3DFE, Bosphorus, FRGC, UND or Texas 3DFRD"
    )


def _files(root: Path, photos: bool) -> list[Path]:
    """List the files below a folder that have a scan's ending, or with `photos` a photo's."""
    everything = (file for top in root.iterdir() for file in (top, *top.rglob("*")))
    found = (f for f in everything if suffix_of(f.name) or (photos and f.suffix.lower() in PHOTO_SUFFIXES))
    shown = (file for file in found if not any(map(_is_hidden, file.relative_to(root).parts)))
    return sorted(shown, key=lambda file: (natural_order(file.name), file))


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "__MACOSX"))


def _top(root: Path, file: Path) -> str:
    return file.relative_to(root).parts[0]


def _tops(root: Path, samples: list[Sample]) -> set[str]:
    return {_top(root, sample.path) for sample in samples}


def _identity(file: Path) -> str:
    """This is the same for every path that leads to one file."""
    return os.path.normcase(os.path.realpath(str(file).replace("\0", "")))
