"""Folders and manifests to labelled scans. Each layout's module recognises its own files."""

from pathlib import Path

from mien.datasets import bosphorus, bu3dfe, folders, frgc, manifest, texas
from mien.datasets.sample import Dataset, natural_order
from mien.errors import MienError
from mien.formats import suffix_of
from mien.formats.plain_photo import PHOTO_SUFFIXES

# A file that `mien synth` leaves in its folders, so that reports can say that the scans are not real.
GENERATED_MARK = "GENERATED.md"
_DATABASES = {"bu3dfe": bu3dfe, "bosphorus": bosphorus, "frgc": frgc, "texas": texas}


def open_dataset(path: Path, photos: bool = False) -> Dataset:
    """A CSV manifest, a published database's folder, a folder with manifest.csv, or a folder per person.

    With `photos`, a folder per person may hold plain photos in place of scans.
    """
    if path.is_file():
        return Dataset(path.parent, "manifest", manifest.samples(path))
    if not path.is_dir():
        raise MienError(f"{path}: there is no such folder or manifest")
    if (path / manifest.NAME).is_file():
        return open_dataset(path / manifest.NAME)
    everything = (file for top in path.iterdir() for file in (top, *top.rglob("*")))
    found = (f for f in everything if suffix_of(f.name) or (photos and f.suffix.lower() in PHOTO_SUFFIXES))
    shown = (
        file
        for file in found
        if not any(part.startswith((".", "__MACOSX")) for part in file.relative_to(path).parts)
    )
    files = sorted(shown, key=lambda file: (natural_order(file.name), file))
    for layout, module in _DATABASES.items():
        if samples := module.samples(files):
            return Dataset(path, layout, samples)
    if samples := folders.samples(path, files):
        return Dataset(path, "folders", samples)
    raise MienError(
        f"{path} is not a dataset: it needs a folder of scans per person, a {manifest.NAME}, or the files of "
        "BU-3DFE, Bosphorus, FRGC, UND or Texas 3DFRD"
    )
