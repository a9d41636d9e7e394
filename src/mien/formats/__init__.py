"""Reading scans. Each format's module turns a `Source` into a `Scan`."""

import os
import re
import struct
from importlib import import_module
from pathlib import Path

from mien.errors import ScanError, ScanFault
from mien.formats.folders import DiskFolder, open_limited, read_whole
from mien.formats.intrinsics import read_intrinsics
from mien.formats.source import ReadOptions, Source
from mien.scan import Intrinsics, Scan, stated_scale

# The module that reads each file ending. They are imported on use, so that commands start fast.
_READERS = {
    ".abs": "frgc",
    ".abs.gz": "frgc",
    ".asc": "table",
    ".bnt": "bosphorus",
    ".csv": "table",
    ".exr": "exr",
    ".glb": "gltf",
    ".gltf": "gltf",
    ".npy": "npy",
    ".obj": "obj",
    ".off": "off",
    ".pcd": "pcd",
    ".ply": "ply",
    ".png": "image",
    ".raw": "raw",
    ".stl": "stl",
    ".tif": "image",
    ".tiff": "image",
    ".tsv": "table",
    ".txt": "table",
    ".usdz": "usd",
    ".vrml": "vrml",
    ".wrl": "vrml",
    ".wrl.gz": "vrml",
    ".wrz": "vrml",
    ".xyz": "table",
    ".zip": "archive",
}
# How files of some formats begin, and their readers. A PLY named .txt would otherwise pass for a table.
_SIGNATURES = (
    ("ply", "PLY", rb"ply\s+format"),
    ("image", "PNG", rb"\x89PNG"),
    ("image", "TIFF", rb"II\*\0|MM\0\*"),
    ("gltf", "GLB", rb"glTF"),
    ("npy", "NumPy", rb"\x93NUMPY"),
    ("vrml", "VRML", rb"#VRML"),
    ("pcd", "PCD", rb"# \.PCD|VERSION [\d.]+\s+FIELDS"),
    ("off", "OFF", rb"C?N?OFF\s+\d"),
    ("stl", "STL", rb"solid[^\n]*\s+facet"),
    ("exr", "EXR", rb"v/1\x01"),
    ("frgc vrml", "gzip", rb"\x1f\x8b\x08"),
    ("frgc", "FRGC range", rb"\d+ rows\s+\d+ columns\s+pixels"),
    ("obj", "OBJ", rb"(?:(?:#|mtllib|[og] )[^\n]*\n|\s)*+v\s+-?[\d.]+\s"),
    ("", "JPEG", rb"\xff\xd8\xff"),
    ("archive usd", "zip", rb"PK\x03\x04"),
    ("", "UTF-16 text", rb"\xff\xfe.\0|\xfe\xff\0"),
)
_HEAD_BYTES = 1 << 13
_BINARY_PLY = re.compile(rb"ply\s+format binary.*\nend_header\r?\n", re.DOTALL)


def suffix_of(name: str) -> str | None:
    """The ending by which a file of this name is read, if any. A frame's metadata is no scan."""
    if name.lower().endswith("_metadata.csv"):
        return None
    return next((suffix for suffix in _READERS if name.lower().endswith(suffix)), None)


def read_scan(
    path: str | os.PathLike[str],
    *,
    units: str | None = None,
    scale: float | None = None,
    intrinsics: Intrinsics | str | os.PathLike[str] | None = None,
    depth_scale: float | None = None,
    pixel_mm: float | None = None,
    mirrored: bool = False,
    depth_kind: str = "z",
    baseline_mm: float | None = None,
) -> Scan:
    """Read a scan, whole or not at all. Raises `ScanError`, naming the file and the cause.

    `units` or `scale` (millimetres per unit) override the inferred unit. A depth image takes its
    `intrinsics` from here, from a file of its own name, or from intrinsics.json beside it;
    `depth_scale` is its counts per metre. `pixel_mm` reads it as an orthographic range image
    instead. `mirrored` undoes a left-to-right flip. `depth_kind` is "ray" where a pixel is the
    length of its ray, or "disparity". Disparity is in 1/metres, or in pixels if `baseline_mm` is given, and
    `depth_scale` is then the counts to one of those.
    """
    return read_file(
        Path(path),
        read_options(units, scale, intrinsics, depth_scale, pixel_mm, mirrored, depth_kind, baseline_mm),
    )


def read_options(
    units: str | None,
    scale: float | None,
    intrinsics: Intrinsics | str | os.PathLike[str] | None,
    depth_scale: float | None,
    pixel_mm: float | None,
    mirrored: bool,
    depth_kind: str = "z",
    baseline_mm: float | None = None,
) -> ReadOptions:
    camera = (
        intrinsics
        if intrinsics is None or isinstance(intrinsics, Intrinsics)
        else read_intrinsics(Path(intrinsics))
    )
    return ReadOptions(
        stated_scale(units, scale), camera, depth_scale, pixel_mm, mirrored, depth_kind.lower(), baseline_mm
    )


def read_file(path: Path, options: ReadOptions, consulted: list[Path] | None = None) -> Scan:
    """The files beside it that the reader looks for, now or for its photo, are added to `consulted`."""
    reader, folder = _reader_of(str(path)), DiskFolder(path.parent, [] if consulted is None else consulted)
    with open_limited(path) as file:
        # Binary PLY is the usual large file, and its reader takes it piece by piece.
        if reader == "ply" and _BINARY_PLY.match(head := file.read(_HEAD_BYTES)):
            return parse(Source(str(path), head, options, folder, file))
        data = read_whole(file)
    return parse(Source(str(path), data, options, folder))


def parse(source: Source) -> Scan:
    """Read a file that is already in memory. With no `source.folder`, nothing else is opened."""
    scan = decode(source)
    if scan.mm_per_unit is None:
        scan.mm_per_unit = source.options.mm_per_unit
    return scan.mirrored() if source.options.mirrored else scan


def decode(source: Source) -> Scan:
    """The scan as its format's module gives it, with whatever goes wrong as a `ScanError`."""
    reader = _reader_of(source.name)
    try:
        if not source.data or source.data.isspace():
            raise ScanError("the file is empty", ScanFault.EMPTY)
        for other, kind, signature in _SIGNATURES:
            if reader not in other.split() and re.match(signature, source.data[:4096]):
                fix = "rename it" if other else "save it as UTF-8" if "UTF" in kind else "it is not a scan"
                raise ScanError(
                    f"it is a {kind} file, which is not what its name says; {fix}", ScanFault.MISNAMED
                )
        scan: Scan = import_module(f"mien.formats.{reader}").read(source)
    except ScanError as error:
        raise error.within(source.name) from error
    except MemoryError as error:
        raise ScanError(
            f"{source.name}: there is not enough memory to read it", ScanFault.TOO_LARGE
        ) from error
    except (
        ValueError,
        LookupError,
        TypeError,
        ArithmeticError,
        AttributeError,
        RecursionError,
        struct.error,
    ) as error:
        raise ScanError(f"{source.name}: its header or structure is damaged ({error!r})") from error
    return scan


def _reader_of(name: str) -> str:
    suffix = suffix_of(name)
    if suffix is None:
        problem = "it is a folder" if Path(name).is_dir() else "unknown kind of file"
        raise ScanError(f"{name}: {problem}; mien reads {', '.join(_READERS)}", ScanFault.UNKNOWN_FORMAT)
    return _READERS[suffix]
