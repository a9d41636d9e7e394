"""Where a scan's companions are: its intrinsics, textures and buffers."""

import os
import stat
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO, NamedTuple, Protocol

from mien.errors import ScanError, ScanFault
from mien.memory import reserve

MAX_BYTES = 1_250_000_000
_SETTLED_NS = 2 * 10**9  # A folder's time of change is no finer than this on every file system.


class Companion(NamedTuple):
    """A file that was found. `name` is for messages."""

    name: str
    read: Callable[[], bytes]


class Folder(Protocol):
    """A folder on a disk or in an archive."""

    @property
    def name(self) -> str: ...

    @property
    def parent(self) -> "Folder": ...

    def find(self, parts: Sequence[str]) -> Companion | None:
        """The file at this path below the folder, with its name in any letter case."""


@dataclass(frozen=True)
class DiskFolder:
    """`consulted` gathers each path that was tried, whether or not a file was there."""

    path: Path
    consulted: list[Path]

    @property
    def name(self) -> str:
        return self.path.absolute().name

    @property
    def parent(self) -> "DiskFolder":
        return DiskFolder(self.path / "..", self.consulted)

    def find(self, parts: Sequence[str]) -> Companion | None:
        path = self.path.joinpath(*parts)
        self.consulted.append(path)
        try:
            if not path.is_file():
                changed_ns = path.parent.stat().st_mtime_ns
                settled = time.time_ns() - changed_ns > _SETTLED_NS
                names = (_names if settled else _names.__wrapped__)(path.parent.absolute(), changed_ns)
                path = path.with_name(names[path.name.lower()])
                self.consulted.append(path)
            return Companion(str(path), lambda: read_limited(path)) if path.is_file() else None
        except (OSError, ValueError, KeyError):
            return None


@lru_cache(maxsize=8)
def _names(folder: Path, changed_ns: int) -> dict[str, str]:
    """A folder's names by their lower case. Listing it anew for each of its files would take n² time."""
    with os.scandir(folder) as entries:
        return {entry.name.lower(): entry.name for entry in entries}


def read_limited(path: Path) -> bytes:
    with open_limited(path) as file:
        return read_whole(file)


def read_whole(file: BinaryIO) -> bytes:
    size = file.seek(0, os.SEEK_END)
    reserve(size)
    file.seek(0)
    return file.read(size)


@contextmanager
def open_limited(path: Path) -> Iterator[BinaryIO]:
    """Open a regular file within the limit of size. A failure to read it becomes a `ScanError`."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise ScanError(f"{path}: it is not a file")
        if status.st_size > MAX_BYTES:
            raise ScanError(
                f"{path}: {status.st_size:,} bytes is over the limit of {MAX_BYTES:,}", ScanFault.TOO_LARGE
            )
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise ScanError(f"{path}: {error.strerror}") from error
    except (ValueError, MemoryError) as error:
        raise ScanError(f"{path}: cannot be read ({error!r})") from error
