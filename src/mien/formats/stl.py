"""STL, binary or text. Each triangle keeps its own three vertices."""

import numpy as np

from mien.errors import ScanError
from mien.formats.source import Source, need
from mien.formats.text import read_rows, unix_lines
from mien.scan import Scan, reserve_points

_HEADER_BYTES, _TRIANGLE_BYTES = 84, 50


def read(source: Source) -> Scan:
    data = source.data
    count = int.from_bytes(data[80:_HEADER_BYTES], "little")
    size = _HEADER_BYTES + count * _TRIANGLE_BYTES
    # Some binary files also begin with "solid", so their size decides first.
    if size != len(data) and data[:200].lstrip()[:5].lower() == b"solid" and b"\0" not in data[:1000]:
        if b"endsolid" not in data[-1000:].lower():
            raise ScanError("the file is cut short: it has no 'endsolid'")
        points = read_rows(unix_lines(data), keyword=b"vertex").columns([0, 1, 2])
        if len(points) % 3:
            raise ScanError("a facet does not have three vertices")
    else:
        need(len(data), size, f"{count:,} triangles")
        if len(data) - size >= _TRIANGLE_BYTES:
            raise ScanError(
                f"it has {len(data) - size:,} bytes more than its header describes; it is damaged"
            )
        reserve_points(3 * count, 16)
        facets = np.frombuffer(
            data, [("normal", "V12"), ("corners", "V36"), ("spare", "V2")], count, _HEADER_BYTES
        )
        points = facets["corners"].copy().view("<f4").reshape(-1, 3)
    return Scan(points, np.arange(len(points), dtype=np.int32).reshape(-1, 3))
