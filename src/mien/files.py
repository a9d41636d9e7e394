"""Writing a file whole or not at all."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from mien.errors import MienError

_DRAFT = ".mien-"


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Where to write a file that takes the place of `path` when the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=_DRAFT) as folder:
        draft = Path(folder) / path.name
        yield draft
        draft.replace(path)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Where to write the files of a folder that appears at `path`, or fills it, when the block ends well."""
    if path.exists() and any(not entry.name.startswith(_DRAFT) for entry in path.iterdir()):
        raise MienError(f"{path} is not empty; give a new folder")
    path.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path, prefix=_DRAFT) as folder:
        yield Path(folder)
        for made in Path(folder).iterdir():
            made.rename(path / made.name)


@contextmanager
def replacing(path: Path, mode: int = 0o600) -> Iterator[IO[bytes]]:
    """The same, opened. By default only its owner reads it, because most of what mien writes shows a face."""
    with drafting(path) as draft:
        draft.touch(mode)
        with draft.open("wb") as file:
            yield file
