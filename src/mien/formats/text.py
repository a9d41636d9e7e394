"""The one parser of numbers in text, for every text format."""

import re
from dataclasses import dataclass

import numpy as np

from mien.arrays import Floats, Ints
from mien.errors import ScanError
from mien.jit import kernel, subroutine
from mien.memory import reserve

# What a cell that is not a number reads as. An empty cell, "nan", "NA" and "inf" read as NaN.
WORD = -np.inf
_CHUNK_BYTES = 1 << 17
_BYTES_PER_CELL, _BYTES_PER_ROW = 20, 56  # Each is held in its chunk, in the whole, and in masks over it.
# Separator and decimal mark. Where two read a table equally well, the earlier wins.
_DIALECTS = [(delimiter, decimal) for decimal in ".," for delimiter in ",;\t| "]
_NEWLINE, _SPACE, _QUOTE, _HASH, _SLASH, _PLUS, _MINUS, _ZERO, _LETTER_E = b'\n "#/+-0e'
_MISSING = tuple(int.from_bytes(word) for word in (b"nan", b"na", b"inf", b"n/a"))
_POWERS = 10.0 ** np.arange(-300, 301)


@dataclass(frozen=True)
class NumberRows:
    """The lines of `text` that hold something. Row r begins at byte `places[r]`, and its `widths[r]`
    cells at `values[starts[r]]`."""

    text: bytes
    values: Floats
    starts: Ints
    widths: Ints
    places: Ints

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: slice) -> "NumberRows":
        return NumberRows(self.text, self.values, self.starts[rows], self.widths[rows], self.places[rows])

    def columns(self, wanted: list[int]) -> Floats:
        """(rows, len(wanted)) numbers. A row that lacks one is an error."""
        short = self.widths <= max(wanted)
        if short.any():
            raise self.error(int(short.argmax()), "has too few numbers; the file may be cut short")
        if len(self) and (self.widths == self.widths[0]).all():
            block = self.cells().reshape(len(self), -1)
            table = block[:, : len(wanted)] if wanted == list(range(len(wanted))) else block[:, wanted]
        else:
            reserve(16 * len(self) * len(wanted))
            table = self.values[self.starts[:, None] + wanted]
        words = table == WORD
        if words.any():
            raise self.error(int(words.argmax()) // len(wanted), "has something else where a number belongs")
        return table

    def cells(self) -> Floats:
        """Every cell, in order."""
        return (
            self.values[self.starts[0] : self.starts[-1] + self.widths[-1]] if len(self) else self.values[:0]
        )

    def numbers(self) -> Floats:
        """Every cell, in order, for formats in which line breaks mean nothing."""
        cells = self.cells()
        words = cells == WORD
        if words.any():
            row = np.searchsorted(self.starts, self.starts[0] + words.argmax(), "right") - 1
            raise self.error(int(row), "has something else where a number belongs")
        return cells

    def number_counts(self) -> Ints:
        """How many cells of each row are numbers."""
        return np.add.reduceat(np.isfinite(self.values), self.starts, dtype=int)

    def line(self, row: int) -> str:
        start = self.places[row]
        return self.text[start : start + 2000].partition(b"\n")[0].decode(errors="replace").strip()

    def error(self, row: int, problem: str) -> ScanError:
        number = self.text.count(b"\n", 0, self.places[row]) + 1
        if self.text.find(b"\n", self.places[row]) < 0:
            problem = "is incomplete: the file is cut short"
        return ScanError(f"line {number:,} ({self.line(row)[:60]!r}) {problem}")


def read_rows(
    text: bytes,
    start: int = 0,
    end: int | None = None,
    *,
    keyword: bytes = b"",
    delimiter: str = " ",
    decimal: str = ".",
) -> NumberRows:
    """Parse `text[start:end]`. A space as `delimiter` stands for any white space, and # begins a comment.

    With a `keyword`, only the lines that begin with it are read, and a slash ends a number.
    """
    end = len(text) if end is None else end
    data, cells = np.frombuffer(text, np.uint8), 0
    scratch = 0
    parts: list[tuple[np.ndarray, ...]] = []
    while not parts or start < end:
        stop = text.find(b"\n", start + _CHUNK_BYTES, end) + 1 or end
        # The kernel's room for the most cells and rows that the chunk could hold is used again for the next.
        room = (8 if delimiter == " " else 16) * (stop - start + 2)
        room += 24 * (min(stop - start, _CHUNK_BYTES) + 2)
        reserve(room - scratch)
        scratch = max(scratch, room)
        values, rows = _parse(
            data[start:stop], np.frombuffer(keyword, np.uint8), ord(delimiter), ord(decimal)
        )
        reserve(_BYTES_PER_CELL * len(values) + _BYTES_PER_ROW * len(rows))
        parts.append((values, rows[:, 0] + cells, rows[:, 1].copy(), rows[:, 2] + start))
        start, cells = stop, cells + len(values)
    return NumberRows(text, *(np.concatenate(part) for part in zip(*parts, strict=True)))


def best_dialect(sample: bytes) -> tuple[str, str, NumberRows]:
    """The separator and the decimal mark of a table, and the sample as they read it."""

    def fit(trial: tuple[str, str, NumberRows]) -> float:
        """How many rows it reads as points, and then how much of the rest it reads as numbers."""
        rows = trial[2]
        return (
            np.count_nonzero(rows.number_counts() >= 3) + np.isfinite(rows.values).mean() if len(rows) else 0
        )

    return max(((d, mark, read_rows(sample, delimiter=d, decimal=mark)) for d, mark in _DIALECTS), key=fit)


def unix_lines(text: bytes) -> bytes:
    """Old Mac programs, and Excel's "CSV (Macintosh)", end lines with a carriage return alone."""
    if b"\n" in text[: min(len(text) - 1, 4096)]:
        return text
    reserve(len(text))
    return text.replace(b"\r", b"\n")


def check_last_number(text: bytes) -> None:
    """For formats with no count to check: refuse a file that stops inside a number of fixed precision."""
    if text[-1:].isspace():
        return
    *lines, last = text[-4096:].splitlines()[-21:]
    endings = (re.search(rb"[.,](\d+(?:[eE][-+]\d+)?)\s*$", line) for line in lines)  # With any exponent.
    decimals = {len(found[1]) if found else 0 for found in endings}
    if (
        len(lines) == 20
        and len(decimals) == 1
        and (usual := decimals.pop())
        and re.search(rb"\d[.,]\d", last)
    ):
        found = re.search(rb"[.,](\d*(?:[eE][-+]\d*)?)$", last)
        if re.search(rb"[\d.,-]$", last) and (not found or len(found[1]) < usual):
            raise ScanError("the file is cut short: it stops in the middle of a number")


@kernel
def _parse(text: Ints, keyword: Ints, delimiter: int, decimal: int) -> tuple[Floats, Ints]:
    """The cells, and for each row its first cell, its number of cells and its first byte."""
    size, lines = len(text), 1
    for i in range(size):
        lines += text[i] == _NEWLINE
    values, rows = np.empty(size // (2 if delimiter == _SPACE else 1) + 2), np.empty((lines, 3), np.int64)
    cells = count = at = 0
    while at < size:
        place, first, filled = at, cells, False
        wanted = True
        if len(keyword):
            while at < size and text[at] <= _SPACE and text[at] != _NEWLINE:
                at += 1
            wanted = at + len(keyword) <= size
            for k in range(len(keyword)):
                wanted = wanted and (text[at + k] | 32) == keyword[k]
            wanted = wanted and (at + len(keyword) == size or text[at + len(keyword)] <= _SPACE)
            if wanted:
                at, filled = at + len(keyword), True
        while wanted:
            while at < size and text[at] <= _SPACE and text[at] != _NEWLINE:
                if text[at] == delimiter != _SPACE:
                    break
                at += 1
            if (
                at == size
                or text[at] == _NEWLINE
                or (text[at] == _HASH and (delimiter == _SPACE or cells == first))
            ):
                break
            begin, quoted = at, text[at] == _QUOTE
            value, at = _number(text, at + quoted, -1 if decimal == delimiter and not quoted else decimal)
            if len(keyword) and at < size and text[at] == _SLASH:
                while at < size and text[at] > _SPACE:
                    at += 1
            # Anything more before the cell's end makes it a word.
            while at < size and text[at] != _NEWLINE:
                byte = text[at]
                if byte == _QUOTE and quoted:
                    quoted = False
                elif not quoted and (byte == delimiter or (byte <= _SPACE and delimiter == _SPACE)):
                    break
                elif byte > _SPACE:
                    value = WORD
                at += 1
            values[cells] = value
            cells += 1
            filled |= not np.isnan(value) or at - begin > 2
            at += at < size and text[at] == delimiter
        while at < size and text[at] != _NEWLINE:
            at += 1
        at += 1
        if filled:
            rows[count, 0], rows[count, 1], rows[count, 2] = first, cells - first, place
            count += 1
        else:
            cells = first
    return values[:cells].copy(), rows[:count]


@subroutine
def _number(text: Ints, at: int, decimal: int) -> tuple[float, int]:
    """The number that starts at `at`, and where it ends. With none there, NaN and nothing consumed."""
    size, start, sign = len(text), at, 1.0
    if at < size and (text[at] == _MINUS or text[at] == _PLUS):
        sign = -1.0 if text[at] == _MINUS else 1.0
        at += 1
    mantissa = digits = exponent = 0
    fraction = False
    while at < size:
        digit = text[np.uint64(at)] - _ZERO
        if 0 <= digit <= 9:
            if mantissa < 10**17:
                mantissa, exponent = mantissa * 10 + digit, exponent - fraction
            else:
                exponent += not fraction
            digits += 1
        elif digit + _ZERO == decimal and not fraction:
            fraction = True
        else:
            break
        at += 1
    if not digits:
        word, stop = 0, at
        while stop < min(size, at + 4) and text[stop] >= _SLASH and not 58 <= text[stop] < 65:
            word, stop = (word << 8) | text[stop] | 32, stop + 1
        return np.nan, stop if word in _MISSING else start
    if at + 1 < size and (text[at] | 32) == _LETTER_E:
        stop, power = at + 1 + (text[at + 1] == _MINUS or text[at + 1] == _PLUS), 0
        while stop < size and 0 <= text[stop] - _ZERO <= 9:
            power, stop = min(power * 10 + text[stop] - _ZERO, 9999), stop + 1
        if _ZERO <= text[stop - 1] <= _ZERO + 9:
            exponent, at = exponent + (-power if text[at + 1] == _MINUS else power), stop
    if exponent > 280:
        return np.nan, at
    return sign * mantissa * _POWERS[max(exponent, -300) + 300], at
