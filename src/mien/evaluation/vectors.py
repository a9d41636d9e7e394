"""Vectors as an .npz file: `paths`, relative to the dataset and with forward slashes, and `vectors`."""

import unicodedata
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np

from mien.datasets.sample import Dataset
from mien.errors import MienError
from mien.evaluation.cache import Embedded
from mien.evaluation.score_files import scan_name
from mien.files import replacing
from mien.model.template import Template


def write_vectors(path: Path, embedded: Embedded, dataset: Dataset) -> int:
    """Write the usable scans' vectors in the dataset's order, and return how many there are."""
    usable = {
        scan_name(sample.path, dataset.root): result.vector
        for sample in dataset.samples
        if isinstance(result := embedded.results[sample.path], Template)
    }
    if not usable:
        raise MienError(f"no scan in {dataset.root} is usable, so nothing was written")
    with replacing(path) as file:
        np.savez(file, paths=np.array(list(usable)), vectors=np.array(list(usable.values())))
    return len(usable)


def read_vectors(path: Path, wanted: Sequence[Path], root: Path) -> Embedded:
    """The templates of the `wanted` scans. One that has no row, or no direction, counts as refused."""
    try:
        with np.load(path, allow_pickle=False) as arrays:
            names, vectors = (
                np.char.decode(n) if (n := arrays["paths"]).dtype.kind == "S" else n,
                arrays["vectors"],
            )
    except (ValueError, LookupError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise MienError(
            f"{path} is not an .npz file with the text array 'paths' and the number array 'vectors' ({error})"
        ) from error
    if (
        names.dtype.kind != "U"
        or vectors.dtype.kind not in "fiub"
        or vectors.ndim != 2
        or names.shape != vectors.shape[:1]
    ):
        raise MienError(
            f"{path} needs N paths and an N by D array of vectors, and has {names.dtype} {names.shape} and "
            f"{vectors.dtype} {vectors.shape}"
        )
    rows = {_plain(name): row for row, name in enumerate(names.tolist())}
    if len(rows) < len(names):
        twice = next(name for row, name in enumerate(names.tolist()) if rows[_plain(name)] != row)
        raise MienError(f"{path} lists {twice} twice")
    places = {scan: rows.get(_plain(scan_name(scan, root))) for scan in wanted}
    if all(row is None for row in places.values()):
        raise MienError(
            f"{path} has none of the dataset's paths, which look like {scan_name(wanted[0], root)}"
        )

    def template(row: int | None) -> Template | str:
        if row is None:
            return f"{path.name} has no vector for it"
        length = np.linalg.norm(vector := vectors[row].astype(float))
        if not 0 < length < np.inf:
            return "its vector is zero, or is not finite"
        return Template((vector / length).astype(np.float32), 1.0, "")

    return Embedded({scan: template(row) for scan, row in places.items()}, {})


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", PurePosixPath(name.replace("\\", "/")).as_posix())
