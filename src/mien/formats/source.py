"""A file's bytes, how the user wants them read, and the files beside it."""

import codecs
import math
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import PurePath, PureWindowsPath
from typing import BinaryIO

from mien.errors import ScanError, ScanFault
from mien.formats.folders import Companion, Folder
from mien.intrinsics import Intrinsics
from mien.memory import reserve


class DepthKind(StrEnum):
    """What a depth image's pixel holds."""

    Z = "z"  # The distance along the optical axis.
    RAY = "ray"  # The distance along the pixel's own ray.
    DISPARITY = "disparity"


@dataclass(frozen=True)
class ReadOptions:
    """How the user wants a file read. `mien.read_scan` explains each option."""

    mm_per_unit: float | None = None
    intrinsics: Intrinsics | None = None
    depth_scale: float | None = None
    pixel_mm: float | None = None
    mirrored: bool = False
    depth_kind: str = "z"
    baseline_mm: float | None = None

    def __post_init__(self) -> None:
        sizes = {"depth scale": self.depth_scale, "pixel size": self.pixel_mm, "baseline": self.baseline_mm}
        for name, value in sizes.items():
            if value is not None and not 0 < value < math.inf:
                raise ScanError(f"the {name} must be positive, not {value}", ScanFault.WRONG_SCALE)
        problem = None
        if self.depth_kind not in list(DepthKind):
            problem = f"unknown kind of depth {self.depth_kind!r}; use one of {', '.join(DepthKind)}"
        elif self.baseline_mm and self.depth_kind != DepthKind.DISPARITY:
            problem = "a baseline is only for disparity; give --depth-kind disparity too"
        elif self.pixel_mm and self.depth_kind != DepthKind.Z:
            problem = "an orthographic image holds neither rays nor disparity"
        if problem:
            raise ScanError(problem, ScanFault.WRONG_SCALE)

    @property
    def counts_per_metre(self) -> float | None:
        """For a depth image, the unit that the user states is the unit of one count."""
        return self.depth_scale or (self.mm_per_unit and 1000 / self.mm_per_unit)


@dataclass
class Source:
    """`folder` is where the file's companions are. None means that it has none, as for an upload.
    If there is an open `file`, then `data` is only its beginning."""

    name: str
    data: bytes
    options: ReadOptions = field(default_factory=ReadOptions)
    folder: Folder | None = None
    file: BinaryIO | None = None

    def __post_init__(self) -> None:
        # A raw frame has no header, and its first pixels may be any bytes.
        if self.data.startswith(codecs.BOM_UTF8) and not self.name.lower().endswith(".raw"):
            reserve(len(self.data))
            self.data = self.data.removeprefix(codecs.BOM_UTF8)

    @property
    def stem(self) -> str:
        return PurePath(self.name).stem

    def beside(self, *names: str) -> Companion | None:
        """The first of these that is a file in or below the folder, in any letter case.

        Names come from inside files, so they never lead out of the folder.
        """
        for given in map(PureWindowsPath, names):
            parts = (given.name,) if given.anchor or ".." in given.parts else given.parts
            if self.folder is not None and (found := self.folder.find(parts)):
                return found
        return None

    def above(self, folder_name: str, *names: str) -> Companion | None:
        """The first of these files that is one folder up, if the scan is in a folder of that name."""
        if self.folder is None or self.folder.name.lower() != folder_name:
            return None
        return next(filter(None, (self.folder.parent.find([name]) for name in names)), None)


def need(size: int, end: int, what: str) -> None:
    """Check a header's claim against the file's size, before anything is allocated for it."""
    if not 0 <= end <= size:
        raise ScanError(f"the file is cut short: it needs {end:,} bytes for {what}, and has {size:,}")


def expect(promised: int, found: int, things: str) -> None:
    if found != promised:
        raise ScanError(
            f"the file is cut short or damaged: its header promises {promised:,} {things}, and it has "
            f"{found:,}"
        )
