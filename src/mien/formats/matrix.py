"""A depth frame as text: a line for each row of pixels, as rs-convert, NumPy, MATLAB and pandas write it."""

import re

import numpy as np

from mien.errors import ScanError
from mien.formats.depth import camera_of, depth_scan
from mien.formats.source import Source
from mien.formats.text import WORD, NumberRows, best_dialect, check_last_number, read_rows
from mien.memory import reserve
from mien.scan import Scan

_NARROWEST = 64  # No frame with fewer columns shows a face, and tables of points seldom have as many.
_TALLEST = 8  # A frame has at most this many lines to a column. A table of points has far more.
_SAMPLE_BYTES = 1 << 15
_FAILED_CELL = re.compile(rb"#[A-Z/0]+[!?]?[,;\t]")  # Such as #DIV/0!, whose row would pass for a comment.


def is_matrix(text: bytes) -> bool:
    middle = text.rfind(b"\n", 0, len(text) // 2) + 1
    line = max(text[middle : middle + 2 * _SAMPLE_BYTES].split(b"\n", 3)[:3], key=len)
    columns = len(re.findall(rb"[,;\t|] *| +", line))
    return columns >= _NARROWEST - 1 and text.count(b"\n") <= _TALLEST * columns


def read(source: Source, text: bytes) -> Scan:
    reserve(3 * len(text) + 50 * (text.count(b"\n") + text.count(b"\r")))
    lines = text.splitlines()
    if failed := next((n for n, line in enumerate(lines, 1) if _FAILED_CELL.match(line)), None):
        raise ScanError(f"line {failed:,} begins with a spreadsheet's error where a number belongs")
    fullest = max(lines[len(lines) // 10 :], key=len)[:_SAMPLE_BYTES]
    delimiter, decimal, _ = best_dialect(fullest)
    gap = delimiter.encode()
    if delimiter != " " and 2 * gap in fullest:  # Missing pixels are empty cells, so an empty row is a row.
        reserve(2 * len(text))
        text = b"".join((b"nan" + line if line and not line.strip(gap) else line) + b"\n" for line in lines)
    rows = _below_titles(read_rows(text, delimiter=delimiter, decimal=decimal))
    check_last_number(source.data)
    camera = None if source.options.pixel_mm else camera_of(source)
    if _counts_up(rows[:1].cells()[1:]):
        rows = rows[1:]
    numbered = len(rows) > 2 and _counts_up(rows.values[rows.starts])
    width = int(rows.widths.max()) - numbered
    # A line that ends with its separator has one more cell, which is empty, or just ends that way.
    open_ended = np.array([_line(rows, row).endswith(gap) for row in range(len(rows))])
    width += bool(camera and camera.width == width + 1 and open_ended.all())
    short = rows.widths + open_ended < width + numbered
    if short.any():
        raise rows.error(int(short.argmax()), "has fewer numbers than other rows; the file may be cut short")
    reserve(4 * len(rows) * width)
    frame = np.zeros((len(rows), width), np.float32)
    with np.errstate(over="ignore"):
        for row in range(len(rows)):
            cells = rows[row : row + 1].numbers()[numbered:]
            frame[row, : len(cells)] = cells
    _check_thousands(frame)
    return depth_scan(source, frame, camera)


def _check_thousands(frame: np.ndarray) -> None:
    """With a thousands separator, whole millimetres run up to 999 and then go on as 1.000."""
    reserve(24 * frame.size)
    with np.errstate(invalid="ignore"):
        hundreds = frame[(frame >= 100) & (frame < 1000)]
        if (hundreds % 1 == 0).all() and len(np.unique(hundreds)) > 5 and not (frame >= 1000).any():
            broken = frame[frame % 1 > 0]
            if len(broken) and broken.min() >= 1:
                raise ScanError(
                    f"it has both {hundreds[0]:g} and {broken[0]:.3f}; save it with no thousands separator"
                )


def _line(rows: NumberRows, row: int) -> bytes:
    end = rows.text.find(b"\n", rows.places[row])
    return rows.text[rows.places[row] : end if end >= 0 else None].rstrip(b"\r ")


def _below_titles(rows: NumberRows) -> NumberRows:
    for row in range(len(rows)):
        cells = rows[row : row + 1].cells()
        words = np.count_nonzero(cells == WORD)
        if len(cells) >= _NARROWEST - 1 and (not words or np.isfinite(cells).sum() > len(cells) / 2):
            return rows[row:]
    raise ScanError("it has no rows of numbers")


def _counts_up(cells: np.ndarray) -> bool:
    """Whether these are the numbers of rows or of columns."""
    return bool(cells[0] in (0, 1, 2) and (cells == cells[0] + np.arange(len(cells))).all())
