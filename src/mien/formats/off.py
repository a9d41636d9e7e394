"""OFF, and its variants with normals and colours."""

import re

from mien.errors import ScanError
from mien.formats import photos
from mien.formats.polygons import counted_fans
from mien.formats.source import Source, expect
from mien.formats.text import read_rows, unix_lines
from mien.scan import Photo, Scan, check_point_count

_GAP = rb"(?:\s|#[^\n]*\n)*+"
_HEADER = re.compile(_GAP + rb"(?:ST)?(C?)(N?)OFF" + _GAP + rb"(\d+)[ \t]+(\d+)[^\n]*", re.IGNORECASE)


def read(source: Source) -> Scan:
    text = unix_lines(source.data)
    header = _HEADER.match(text)
    if header is None:
        raise ScanError("it is not a text OFF file: it does not begin with 'OFF' and its counts")
    count, faces = int(header[3]), int(header[4])
    check_point_count(count)
    rows = read_rows(text, header.end())
    expect(count + faces, len(rows), "rows")

    def photo() -> Photo | None:
        return (
            photos.from_colours(rows[:count].columns([6, 7, 8] if header[2] else [3, 4, 5]))
            if header[1]
            else None
        )

    return Scan(rows[:count].columns([0, 1, 2]), counted_fans(rows[count:], 0), photo=photo)
