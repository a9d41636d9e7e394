"""The Point Cloud Library's PCD: text, binary and compressed."""

import re
import struct

import numpy as np

from mien.arrays import Floats
from mien.errors import ScanError
from mien.formats import photos
from mien.formats.folders import MAX_BYTES
from mien.formats.grids import camera_viewpoint, xyz
from mien.formats.source import Source, expect, need
from mien.formats.text import read_rows
from mien.memory import reserve
from mien.scan import Photo, Scan, check_point_count


def read(source: Source) -> Scan:
    data = source.data
    end = re.search(rb"(?im)^DATA[ \t]+(\w+)[ \t]*\r?\n", data[: 1 << 16])
    if end is None:
        raise ScanError("it is not a PCD file, or is cut short: it has no DATA line")
    lines = [line.split() for line in data[: end.start()].decode("latin-1").lower().splitlines()]
    header = {words[0]: words[1:] for words in lines if words}
    if not header.keys() >= {"fields", "size", "type", "width"} or not set(header["fields"]) >= set("xyz"):
        raise ScanError("its header lacks FIELDS with x, y and z, SIZE, TYPE or WIDTH")
    width, height = int(header["width"][0]), int(header.get("height", ["1"])[0])
    count = int(header["points"][0]) if "points" in header else width * height
    check_point_count(count)
    repeats = [int(repeat) for repeat in header.get("count", ["1"] * len(header["size"]))]
    if count < 0 or min(repeats) < 1 or not set(header["type"]) <= set("fiu"):
        raise ScanError("its header has an impossible count or type")
    layout = zip(header["type"], header["size"], repeats, strict=True)
    row = np.dtype([("", f"<{kind}{int(size)}", (repeat,)) for kind, size, repeat in layout])
    fields = dict(zip(header["fields"], _fields(data, end.end(), end[1].lower(), row, count), strict=True))
    points = xyz(fields["x"], fields["y"], fields["z"])

    def photo() -> Photo | None:
        name = next((name for name in ("rgb", "rgba") if name in fields), None)
        if name is None:
            return None
        packed = fields[name]
        if packed.itemsize != 4:  # Text holds either the packed integer or the float with its bits.
            packed = np.nan_to_num(packed).astype("<u4") if (packed >= 1).any() else packed.astype("<f4")
        return photos.from_colours(packed.copy().view(np.uint8).reshape(-1, 4)[:, 2::-1])

    organised = height > 1 and width > 1 and count == width * height
    viewpoint = camera_viewpoint(points.reshape(height, width, 3)) if organised else None
    return Scan(points, viewpoint=viewpoint, photo=photo)


def _fields(data: bytes, start: int, encoding: bytes, row: np.dtype, count: int) -> list[Floats]:
    """Each field's first value for every point."""
    kinds = [row[name] for name in row.names or ()]
    if encoding == b"ascii":
        rows = read_rows(data, start)
        expect(count, len(rows), "points")
        firsts = np.cumsum([0] + [kind.shape[0] for kind in kinds]).tolist()
        return list(rows.columns(firsts[:-1]).T)
    if encoding == b"binary":
        need(len(data), start + count * row.itemsize, f"{count:,} points")
        table = np.frombuffer(data, row, count, start)
        return [table[name][:, 0] for name in row.names or ()]
    if encoding != b"binary_compressed":
        raise ScanError(f"its DATA is {encoding.decode()!r}, not ascii, binary or binary_compressed")
    import lzf

    need(len(data), start + 8, "its sizes")
    packed, size = struct.unpack_from("<II", data, start)
    need(len(data), start + 8 + packed, f"{count:,} compressed points")
    if size != count * row.itemsize or not 0 < size <= MAX_BYTES:
        raise ScanError(f"it unpacks to {size:,} bytes, which is not its header's size or is over the limit")
    reserve(packed + 2 * size)
    planes = lzf.decompress(data[start + 8 : start + 8 + packed], size)
    if planes is None or len(planes) != size:
        raise ScanError("its compressed points are damaged")
    places = np.cumsum([0] + [kind.itemsize * count for kind in kinds])
    return [
        np.frombuffer(planes, kind, count, place)[:, 0] for kind, place in zip(kinds, places, strict=False)
    ]
