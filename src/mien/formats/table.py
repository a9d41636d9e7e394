"""Point tables, as programs and spreadsheets save them: any common separator, a title, a header."""

import csv
import re

import numpy as np

from mien.errors import ScanError
from mien.formats import matrix, photos
from mien.formats.source import Source
from mien.formats.text import WORD, NumberRows, best_dialect, check_last_number, read_rows, unix_lines
from mien.scan import Photo, Scan

_SAMPLE_BYTES = 1 << 15
_AXIS = re.compile(
    r"(?:(?:pos|position|point|coord|coordinate)[ _.]?)?([xyz])(?:[ _-]?(?:mm|cm|m|in|coord\w*))?"
)


def read(source: Source) -> Scan:
    text = unix_lines(source.data)
    if matrix.is_matrix(text):
        return matrix.read(source, text)
    sample_end = text.find(b"\n", _SAMPLE_BYTES) + 1 or len(text)
    delimiter, decimal, sample = best_dialect(text[:sample_end])
    first = _first_point(sample)
    rows = read_rows(text, sample.places[first], delimiter=delimiter, decimal=decimal)
    names = _header(text[: rows.places[0]], delimiter, int(rows.widths[0]))
    points = rows.columns(_coordinates(sample[first:], names))
    _check_widths(rows, max(int(rows.widths[0]), len(names)))
    check_last_number(text)

    def photo() -> Photo | None:
        channels = next(
            (c for c in (("r", "g", "b"), ("red", "green", "blue")) if set(c) <= set(names)), None
        )
        return channels and photos.from_colours(rows.columns([names.index(channel) for channel in channels]))

    return Scan(points, photo=photo)


def _check_widths(rows: NumberRows, width: int) -> None:
    overlong = (rows.widths > width) & np.isfinite(rows.values[rows.starts + rows.widths - 1])
    if overlong.any():
        raise rows.error(
            int(overlong.argmax()), "has more numbers than the first row; is there a thousands separator?"
        )
    if rows.widths[-1] < rows.widths[:-1].min(initial=rows.widths[0]):
        raise rows.error(len(rows) - 1, "has too few numbers; the file is cut short")


def _first_point(sample: NumberRows) -> int:
    """The first row that looks like most rows do. What stands above it is a title or a header."""
    numbers = sample.number_counts() if len(sample) else np.zeros(0, int)
    if not (numbers >= 3).any():
        if len(sample) > 100 and np.isnan(sample[-1:].cells()).sum() >= 3:  # A long run of missing points.
            return int(np.argmax(np.add.reduceat(np.isnan(sample.values), sample.starts, dtype=int) >= 3))
        raise ScanError("it has no rows of x, y and z numbers")
    words = np.add.reduceat(sample.values == WORD, sample.starts, dtype=int)
    usual_width, usual_words = (
        np.bincount(counts[numbers >= 3]).argmax() for counts in (sample.widths, words)
    )
    # A first point with one damaged number is still a point, and an error. Titles seldom hold fractions.
    fractions = np.add.reduceat(np.nan_to_num(sample.values, neginf=0) % 1 > 0, sample.starts, dtype=int)
    first = int(
        np.argmax(
            (sample.widths == usual_width) & (((numbers >= 3) & (words <= usual_words)) | (fractions >= 2))
        )
    )
    # Pandas heads unnamed columns with their numbers.
    cells = sample[first : first + 1].cells()
    labels = cells[1:] if np.isnan(cells[0]) else cells
    return first + (len(sample) > first + 1 and np.array_equal(labels, np.arange(len(labels))))


def _header(above: bytes, delimiter: str, width: int) -> list[str]:
    """The names of the columns, if a line above the points names x, y and z."""
    for line in reversed(above.decode(errors="replace").lower().splitlines()):
        line = re.sub(r" *[(\[].*?[)\]]", "", line.lstrip("#/% "))[:2000]
        cells = (
            line.replace('"', "").split()
            if delimiter == " "
            else next(csv.reader([line], delimiter=delimiter), [])
        )
        names = [axis[1] if (axis := _AXIS.fullmatch(cell.strip())) else cell.strip() for cell in cells]
        if set(names) >= set("xyz") and len([name for name in names if name]) <= width:
            return [""] * (width - len(names)) * (delimiter == " ") + names
    return []


def _coordinates(sample: NumberRows, names: list[str]) -> list[int]:
    """The columns of x, y and z: by name, or else the first three of numbers that are not a row count."""
    if names:
        return [names.index(axis) for axis in "xyz"]
    width = int(sample.widths[0])
    table = sample.values[sample.starts[sample.widths == width, None] + np.arange(width)]
    columns = np.flatnonzero(np.isfinite(table).any(axis=0)).tolist()
    if len(columns) > 3 and len(table) > 2 and (table[1:, columns[0]] == table[:-1, columns[0]] + 1).all():
        del columns[0]
    return columns[:3] if len(columns) >= 3 else [0, 1, 2]
