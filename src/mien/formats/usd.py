"""USDZ, as Apple's Object Capture and phone apps export it, through Pixar's library."""

import sys
import tempfile
from contextlib import nullcontext
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from mien.arrays import Floats, Ints
from mien.errors import ScanError, ScanFault
from mien.formats import contained, photos
from mien.formats.archive import Archive
from mien.formats.folders import Companion
from mien.formats.parts import MOST_PARTS, Parts
from mien.formats.polygons import fans
from mien.formats.source import Source
from mien.scan import Photo, Scan

_LAYERS = (".usd", ".usda", ".usdc")
_BYTES_PER_BYTE = 16  # A layer's indices are compressed, and the library and mien each hold a copy of them.


def read(source: Source) -> Scan:
    archive = Archive(source.data)
    layers = [path for path in archive.members if path.suffix in _LAYERS]
    if not layers:
        raise ScanError("it holds no USD layer", ScanFault.UNSUPPORTED)
    needed_bytes = _BYTES_PER_BYTE * sum(archive.members[path].compress_size for path in layers)
    # Elsewhere than on Linux, the layers need a folder. It is made here, so that it goes even after a crash.
    with nullcontext() if sys.platform == "linux" else _private_folder() as folder:
        job = {"names": list(map(str, layers)), "folder": folder, "most_parts": MOST_PARTS}
        look, arrays = contained.decoded("pxr", job, list(map(archive.read, layers)), needed_bytes)
    parts, shading = Parts(), look and arrays.pop()
    for at in range(0, len(arrays), 4):
        points, counts, corners, transform = arrays[at : at + 4]
        if counts.min(initial=0) < 0 or counts.sum() != len(corners):
            raise ScanError("its faces' counts do not match their indices")
        triangles = (
            corners.reshape(-1, 3) if (counts == 3).all() else fans(corners, counts.cumsum() - counts, counts)
        )
        parts.add(points, triangles, transform)
    return Scan(
        *parts.joined(), photo=look and (lambda: _photo(look, shading, len(points), corners, archive))
    )


def _private_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="mien-", ignore_cleanup_errors=True)


def _photo(
    look: dict[str, Any], shading: Floats, count: int, corners: Ints, archive: Archive
) -> Photo | None:
    """`shading` holds the points' colours, or their places on a texture."""
    if look["texture"] is None:
        return photos.from_colours(shading)
    name = PurePosixPath(look["texture"].lower()).name
    path = next((path for path in archive.members if path.name == name), None)
    picture = Companion(name, lambda: archive.read(path)) if path else None
    chosen = corners if look["by_corner"] else np.arange(count)
    return photos.from_picture(picture, photos.vertex_uv(count, chosen, shading))
