"""A zip that holds one scan and its companions, as scanning apps export. Nothing is unpacked to disk."""

import io
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import PurePosixPath, PureWindowsPath

from mien.errors import ScanError, ScanFault
from mien.formats import decode, suffix_of
from mien.formats.folders import MAX_BYTES, Companion
from mien.formats.packed import unpack
from mien.formats.source import Source
from mien.memory import reserve
from mien.scan import Scan

# Endings that textures, notes and metadata have too. They count only where nothing of an earlier tier does.
_LATER_TIERS = ((".exr", ".raw", ".npy", ".png", ".tif", ".tiff"), (".csv", ".tsv"), (".txt",))
# Of one scan in several formats, the first is read: these keep their textures, and need no extra.
_PREFERRED = (".obj", ".ply", ".gltf", ".glb")
_BYTES_PER_MEMBER = 1500
_MOST_MEMBERS = 10_000
_PNG_BITS_AT = 24


class Archive:
    """A zip's files, by their paths in lower case. Folders and hidden files are left out."""

    def __init__(self, data: bytes) -> None:
        count = data.count(b"PK\x01\x02", max(data.find(b"PK\x01\x02"), 0))
        if count > _MOST_MEMBERS:
            raise ScanError(f"it holds over the limit of {_MOST_MEMBERS:,} files", ScanFault.TOO_LARGE)
        reserve(_BYTES_PER_MEMBER * count)
        with _unzipping():
            self._zip = zipfile.ZipFile(io.BytesIO(data))
        listed = [
            (PurePosixPath(*parts), member)
            for member in self._zip.infolist()
            if (parts := PureWindowsPath(member.filename.lower()).parts)
            and not (member.is_dir() or any(part.startswith((".", "__macosx")) for part in parts))
        ]
        self.members = dict(listed)
        if twice := next((own for path, own in listed if own.CRC != self.members[path].CRC), None):
            raise ScanError(
                f"it holds two files named {twice.filename[-60:]}; unpack it and choose one",
                ScanFault.SEVERAL_SCANS,
            )
        size = sum(member.file_size for member in self._zip.infolist())
        if size > MAX_BYTES:
            raise ScanError(
                f"it unpacks to {size:,} bytes, over the limit of {MAX_BYTES:,}", ScanFault.TOO_LARGE
            )

    def read(self, path: PurePosixPath, head_bytes: int | None = None) -> bytes:
        member = self.members[path]
        if member.flag_bits & 1 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ScanError("it has a password or an unusual compression; unpack it", ScanFault.UNSUPPORTED)
        with _unzipping(), self._zip.open(member) as file:
            return file.read(head_bytes) if head_bytes else unpack(file, member.file_size)


@dataclass(frozen=True)
class _Folder:
    archive: Archive
    path: PurePosixPath

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def parent(self) -> "_Folder":
        return replace(self, path=self.path.parent)

    def find(self, parts: Sequence[str]) -> Companion | None:
        path = self.path.joinpath(*(part.lower() for part in parts))
        member = self.archive.members.get(path)
        return Companion(member.filename, lambda: self.archive.read(path)) if member else None


def read(source: Source) -> Scan:
    archive = Archive(source.data)
    path = _the_scan(archive, eight_bits=source.options.pixel_mm is not None)
    name = archive.members[path].filename.replace("\\", "/")
    return decode(Source(name, archive.read(path), source.options, _Folder(archive, path.parent)))


def _the_scan(archive: Archive, eight_bits: bool) -> PurePosixPath:
    tiers: list[list[PurePosixPath]] = [[] for _ in range(1 + len(_LATER_TIERS))]
    for path in archive.members:
        suffix = suffix_of(path.name)
        if suffix not in (None, ".zip"):
            tiers[next((n for n, tier in enumerate(_LATER_TIERS, 1) if suffix in tier), 0)].append(path)
    if not tiers[0] and not eight_bits:
        tiers[1] = [
            p for p in tiers[1] if p.suffix != ".png" or archive.read(p, 32)[_PNG_BITS_AT:][:1] == b"\x10"
        ]
    found = next((tier for tier in tiers if tier), None)
    if found is None:
        raise ScanError("it holds no scan in a format that mien reads", ScanFault.UNKNOWN_FORMAT)
    if len({path.with_suffix("") for path in found}) > 1:
        names = ", ".join(archive.members[path].filename[-60:] for path in found[:3])
        raise ScanError(
            f"it holds {len(found):,} scans, such as {names}; unpack it and choose one",
            ScanFault.SEVERAL_SCANS,
        )
    return min(found, key=lambda path: (*_PREFERRED, path.suffix).index(path.suffix))


@contextmanager
def _unzipping() -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, NotImplementedError) as error:
        raise ScanError(f"it is not a whole zip file: it is cut short or damaged ({error})") from error
