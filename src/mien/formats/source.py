"""A file's bytes, how the user wants them read, and the files beside it."""

import codecs
import math
import stat
from dataclasses import dataclass, field
from pathlib import Path, PurePath, PureWindowsPath

from mien.errors import ScanError, ScanFault
from mien.memory import reserve
from mien.scan import Intrinsics

MAX_BYTES = 1_250_000_000


@dataclass(frozen=True)
class ReadOptions:
    """How the user wants a file read. `mien.read_scan` explains each option."""

    mm_per_unit: float | None = None
    intrinsics: Intrinsics | None = None
    depth_scale: float | None = None
    pixel_mm: float | None = None
    mirrored: bool = False

    def __post_init__(self) -> None:
        for name, value in (("depth scale", self.depth_scale), ("pixel size", self.pixel_mm)):
            if value is not None and not 0 < value < math.inf:
                raise ScanError(f"the {name} must be positive, not {value}", ScanFault.WRONG_SCALE)

    @property
    def counts_per_metre(self) -> float | None:
        """For a depth image, the unit that the user states is the unit of one count."""
        return self.depth_scale or (self.mm_per_unit and 1000 / self.mm_per_unit)


@dataclass
class Source:
    """`folder` is where the file's companions are. None means that it has none, as for an upload.
    `consulted` gathers each path that `beside` tried, whether or not a file was there."""

    name: str
    data: bytes
    options: ReadOptions = field(default_factory=ReadOptions)
    folder: Path | None = None
    consulted: list[Path] = field(default_factory=list)

    def __post_init__(self) -> None:
        reserve(len(self.data) * self.data.startswith(codecs.BOM_UTF8))
        self.data = self.data.removeprefix(codecs.BOM_UTF8)

    @property
    def stem(self) -> str:
        return PurePath(self.name).stem

    def beside(self, *names: str) -> Path | None:
        """The first of these that is a file in or below the folder, in any letter case.

        Names come from inside files, so they never lead out of the folder.
        """
        if self.folder is None:
            return None
        for name in names:
            given = PureWindowsPath(name)
            parts = (given.name,) if given.anchor or ".." in given.parts else given.parts
            path = self.folder.joinpath(*parts)
            self.consulted.append(path)
            try:
                if path.is_file():
                    return path
                for other in path.parent.iterdir():
                    if other.name.lower() == path.name.lower() and other.is_file():
                        self.consulted.append(other)
                        return other
            except (OSError, ValueError):
                continue
        return None


def read_limited(path: Path) -> bytes:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise ScanError(f"{path}: it is not a file")
        if status.st_size > MAX_BYTES:
            raise ScanError(
                f"{path}: {status.st_size:,} bytes is over the limit of {MAX_BYTES:,}", ScanFault.TOO_LARGE
            )
        reserve(status.st_size)
        return path.read_bytes()
    except OSError as error:
        raise ScanError(f"{path}: {error.strerror}") from error
    except (ValueError, MemoryError) as error:
        raise ScanError(f"{path}: cannot be read ({error!r})") from error


def need(data: bytes, end: int, what: str) -> None:
    """Check a header's claim against the file's size, before anything is allocated for it."""
    if not 0 <= end <= len(data):
        raise ScanError(f"the file is cut short: it needs {end:,} bytes for {what}, and has {len(data):,}")


def expect(promised: int, found: int, things: str) -> None:
    if found != promised:
        raise ScanError(
            f"the file is cut short or damaged: its header promises {promised:,} {things}, and it has "
            f"{found:,}"
        )
