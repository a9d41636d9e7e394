"""A CSV manifest: a path and a subject per row.

`scale` or `units`, and `intrinsics`, say how that row's scan is read. `consent` and `expires` are the terms
on which its person is enrolled. Every other column is a label.
"""

import csv
import io
import os
import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

from mien.datasets.sample import Sample
from mien.errors import MienError
from mien.formats import suffix_of
from mien.formats.intrinsics import read_intrinsics
from mien.scan import Intrinsics, stated_scale
from mien.spreadsheets import cell_text, csv_line

NAME = "manifest.csv"
SUFFIXES = (".csv", ".tsv", ".txt")
_REQUIRED = ("path", "subject")


def samples(path: Path) -> list[Sample]:
    """List the scans in the order of the rows. Paths are relative to the manifest."""
    found: dict[Path, Sample] = {}
    camera_in = cache(read_intrinsics)
    for number, row, delimiter in _rows(path):
        try:
            sample = _sample(path.parent, row, delimiter, camera_in)
            if sample.path in found:
                raise MienError(f"{sample.path} is listed twice, so it would be compared with itself")
        except MienError as error:
            raise MienError(f"{path}, line {number}: {error}") from error
        found[sample.path] = sample
    if not found:
        raise MienError(f"{path} lists no scans")
    return list(found.values())


def is_manifest(path: Path) -> bool:
    """Whether a table begins as a manifest does, and so is not a scan."""
    if path.suffix.lower() not in SUFFIXES:
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return _header(file.read(4096).split("\n")) is not None


def write(path: Path, listed: list[Sample]) -> None:
    """Write a manifest of samples whose paths are relative to it. Intrinsics are not written."""
    rows = [
        {"path": s.path.as_posix(), "subject": s.subject, **s.labels}
        | {
            name: str(value)
            for name, value in (("scale", s.mm_per_unit), ("consent", s.consent), ("expires", s.expires))
            if value is not None
        }
        for s in listed
    ]
    names = list(dict.fromkeys([*_REQUIRED, *(name for row in rows for name in row)]))
    lines = [csv_line(*names), *(csv_line(*(row.get(name, "") for name in names)) for row in rows)]
    path.write_bytes("".join(f"{line}\r\n" for line in lines).encode(errors="replace"))


def _sample(
    folder: Path, row: dict[str, str], delimiter: str, camera_in: Callable[[Path], Intrinsics]
) -> Sample:
    def beside(cell: str) -> Path:
        return Path(os.path.normpath(folder / cell.replace("\\", "/")))

    file, subject = beside(row.pop("path")), unicodedata.normalize("NFC", row.pop("subject"))
    scale, units, camera, consent, expires = (
        row.pop(name, None) for name in ("scale", "units", "intrinsics", "consent", "expires")
    )
    if "expression" in row:
        row["expression"] = row["expression"].lower()
    return Sample(
        file,
        subject,
        row,
        mm_per_unit=stated_scale(units, None if scale is None else _number(scale, delimiter)),
        intrinsics=None if camera is None else camera_in(beside(camera)),
        consent=consent,
        expires=expires,
    )


def _number(cell: str, delimiter: str) -> float:
    """Semicolons part the cells in the countries that write 1.000 for a thousand."""
    if re.fullmatch(r"[1-9]\d{0,2}[,.]\d{3}", cell) and ("," in cell or delimiter == ";"):
        raise MienError(f"the mark in the scale {cell} could be for thousands or decimals; write it without")
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        raise MienError(f"the scale is a number of millimetres per unit, not {cell!r}") from None


def _rows(path: Path) -> Iterator[tuple[int, dict[str, str], str]]:
    """Give each row below the header, as its first line's number, its filled cells by header, and the
    separator."""
    try:
        lines = io.StringIO(path.read_text(encoding="utf-8-sig")).readlines()
    except UnicodeDecodeError as error:
        raise MienError(f"{path} is not UTF-8 text; save it as CSV UTF-8") from error
    except OSError as error:
        raise MienError(f"{path} cannot be read: {error}") from error
    if (header := _header(lines)) is None:
        raise MienError(f"{path} is not a manifest: no line has the headers 'path' and 'subject'")
    first, delimiter, names = header
    if any(names.count(name) > 1 for name in names if name):
        raise MienError(f"{path} has two columns with one header")
    reader, start = csv.reader(lines[first:], delimiter=delimiter, skipinitialspace=True), first
    try:
        for raw in reader:
            end, cells = first + reader.line_num, [cell_text(cell.strip()) for cell in raw]
            row = {name: cell for name, cell in zip(names, cells, strict=False) if name and cell}
            if any("\n" in cell for cell in raw) and _swallows_rows(lines[start:end], delimiter, row):
                raise csv.Error("it takes in the lines below")
            if any(cells) and [cell.lower() for cell in cells] != names:
                if not row.keys() >= set(_REQUIRED) or any(cells[len(names) :]):
                    raise MienError(
                        f"{path}, line {start + 1}: a row needs a path and a subject, and no more cells than "
                        "headers"
                    )
                yield start + 1, row, delimiter
            start = end
    except csv.Error as error:
        raise MienError(f"{path}, line {start + 1}: a quote is not closed ({error})") from error


def _swallows_rows(lines: list[str], delimiter: str, row: dict[str, str]) -> bool:
    """Whether a row of several lines comes from a stray quote, and is not a note with a line break in it."""
    list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    broken = [cell for cell in row.values() if "\n" in cell and delimiter in cell]
    return any("\n" in row.get(name, "") for name in _REQUIRED) or any(
        suffix_of(part.strip('" ')) for cell in broken for part in re.split(f"[\n{delimiter}]", cell)
    )


def _header(lines: list[str]) -> tuple[int, str, list[str]] | None:
    """Find the header: its line number, the separator under which it shows, and its names."""
    for number, line in enumerate(lines, 1):
        for delimiter in ",;\t|" if "subject" in line.lower() else "":
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True))
            names = [cell_text(cell.strip()).lower() for cell in cells]
            if set(names) >= set(_REQUIRED):
                return number, delimiter, names
    return None
