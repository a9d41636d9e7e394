"""Bosphorus .bnt: a packed grid of X, Y, Z, u and v planes, bottom row first."""

import struct

import numpy as np

from mien.arrays import Floats
from mien.errors import ScanError
from mien.formats import photos
from mien.formats.source import Source, need
from mien.scan import Photo, Scan, reserve_points

_BACKGROUND = -1e9


def read(source: Source) -> Scan:
    data = source.data
    need(len(data), 14, "its header")
    background, name_length = struct.unpack_from("<dH", data, 4)
    start = 18 + name_length
    need(len(data), start, "its header")
    count = int.from_bytes(data[start - 4 : start], "little")
    need(len(data), start + 8 * count, f"{count:,} values")
    reserve_points(count // 5, 64)
    if count % 5 or len(data) - start - 8 * count >= 40:
        raise ScanError("it is not a Bosphorus file: its size is not that of five planes of values")
    planes = np.frombuffer(data, "<f8", count, start).reshape(5, -1)
    valid = (planes[:3] != background).all(axis=0)

    def photo() -> Photo | None:
        named = data[14 : start - 4].decode(errors="replace")
        return photos.from_picture(source.beside(f"{source.stem}.png", named), planes[3:, valid].T)

    return Scan(planes[:3].compress(valid, axis=1).T, photo=photo)


def write(grid: Floats, photo_name: str) -> bytes:
    """Encode a (rows, columns, 3) grid of points, top row first, with NaN where there are none."""
    rows, columns = grid.shape[:2]
    uv = photos.grid_uv(np.ones((rows, columns), bool)).reshape(rows, columns, 2)
    planes = np.concatenate([np.nan_to_num(grid, nan=_BACKGROUND), uv], axis=2)[::-1].transpose(2, 0, 1)
    name = photo_name.encode()
    header = struct.pack(f"<HHdH{len(name)}sI", rows, columns, _BACKGROUND, len(name), name, planes.size)
    return header + planes.astype("<f8").tobytes()
