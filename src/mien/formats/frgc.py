"""FRGC and UND .abs range grids, plain or gzipped."""

import gzip
import re

import numpy as np

from mien.arrays import Floats
from mien.errors import ScanError
from mien.formats import photos
from mien.formats.folders import MAX_BYTES
from mien.formats.packed import GZIP, gunzip
from mien.formats.source import Source, expect
from mien.formats.text import read_rows
from mien.scan import Photo, Scan, reserve_points

_HEADER = re.compile(rb"(?:\xef\xbb\xbf)?\s*(\d+) +rows\s+(\d+) +columns\s+pixels[^\n]*\n", re.IGNORECASE)
_MOST_BYTES_PER_PIXEL = 100  # Four numbers at full precision. This stops a gzip bomb early.
_INVALID = -999999.0


def read(source: Source) -> Scan:
    text, zipped = source.data, source.data.startswith(GZIP)
    rows, columns, start = _header(gunzip(text, 1000, head=True) if zipped else text)
    reserve_points(rows * columns, 34)
    if zipped:
        text = gunzip(text, min(MAX_BYTES, 1000 + rows * columns * _MOST_BYTES_PER_PIXEL))
    values = read_rows(text, start).numbers()
    expect(4 * rows * columns, len(values), "numbers")
    planes = values.reshape(4, -1)
    valid = planes[0] != 0

    def photo() -> Photo | None:
        picture = source.beside(photo_name(source.stem), f"{photo_name(source.stem)}.gz")
        return photos.from_picture(picture, photos.grid_uv(valid.reshape(rows, columns)))

    return Scan(planes[1:].compress(valid, axis=1).T, photo=photo)


def photo_name(stem: str) -> str:
    """A scan's photo has the next shot number."""
    shot = re.match(r"(\d+d)(\d+)", stem, re.IGNORECASE)
    return f"{shot[1]}{int(shot[2]) + 1:0{len(shot[2])}}.ppm" if shot else f"{stem.partition('.')[0]}.ppm"


def write(grid: Floats) -> bytes:
    """A gzipped file from (rows, columns, 3) points, top row first, NaN where there are none."""
    points = grid.reshape(-1, 3)
    lines = [("%d " * len(points)) % tuple(np.isfinite(points[:, 2]).tolist())]
    lines += [
        ("%.3f " * len(points)) % tuple(plane.tolist()) for plane in np.nan_to_num(points, nan=_INVALID).T
    ]
    header = [f"{grid.shape[0]} rows", f"{grid.shape[1]} columns", "pixels (flag X Y Z):"]
    return gzip.compress("\n".join([*header, *lines, ""]).encode(), compresslevel=1, mtime=0)


def _header(text: bytes) -> tuple[int, int, int]:
    header = _HEADER.match(text[:1000])
    if header is None:
        raise ScanError("it is not an .abs file: it does not begin with its rows and columns")
    return int(header[1]), int(header[2]), header.end()
