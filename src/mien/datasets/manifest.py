"""A CSV manifest: a path and a subject per row. Every other column is a label."""

import csv
import io
import os
import unicodedata
from pathlib import Path

from mien.datasets.sample import Sample
from mien.errors import MienError
from mien.spreadsheets import cell_text, csv_line

NAME = "manifest.csv"
_REQUIRED = ("path", "subject")


def samples(path: Path) -> list[Sample]:
    """List the scans in the order of the rows. Paths are relative to the manifest."""
    try:
        rows, names = _table(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise MienError(f"{path} is not UTF-8 text; save it as CSV UTF-8") from error
    except (OSError, csv.Error) as error:
        raise MienError(f"{path} cannot be read: {error}") from error
    if not names:
        raise MienError(f"{path} is not a manifest: no line has the headers 'path' and 'subject'")
    if any(names.count(name) > 1 for name in names if name):
        raise MienError(f"{path} has two columns with one header")
    found: dict[Path, Sample] = {}
    for number, cells in rows:
        row = {name: cell for name, cell in zip(names, cells, strict=False) if name and cell}
        if not any(cells) or [cell.lower() for cell in cells] == names:
            continue
        if not row.keys() >= set(_REQUIRED) or any(cells[len(names) :]):
            raise MienError(
                f"{path}, line {number}: a row needs a path and a subject, and no more cells than headers"
            )
        file = Path(os.path.normpath(path.parent / row.pop("path").replace("\\", "/")))
        if file in found:
            raise MienError(
                f"{path}, line {number}: {file} is listed twice, so it would be compared with itself"
            )
        if "expression" in row:
            row["expression"] = row["expression"].lower()
        found[file] = Sample(file, unicodedata.normalize("NFC", row.pop("subject")), row)
    if not found:
        raise MienError(f"{path} lists no scans")
    return list(found.values())


def is_manifest(path: Path) -> bool:
    """Whether a table begins as a manifest does, and so is not a scan."""
    if path.suffix.lower() not in (".csv", ".tsv", ".txt"):
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return bool(_table(file.read(4096))[1])


def write(path: Path, listed: list[Sample]) -> None:
    """Write a manifest of samples whose paths are relative to it."""
    labels = list(dict.fromkeys(name for sample in listed for name in sample.labels))
    rows = [(s.path.as_posix(), s.subject, *(s.labels.get(name, "") for name in labels)) for s in listed]
    path.write_bytes(
        "".join(f"{csv_line(*row)}\r\n" for row in [(*_REQUIRED, *labels), *rows]).encode(errors="replace")
    )


def _table(text: str) -> tuple[list[tuple[int, list[str]]], list[str]]:
    """The numbered rows below the header, and the header, under whichever separator shows one."""
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        for cells in reader:
            names = [cell_text(cell.strip()).lower() for cell in cells]
            if set(names) >= set(_REQUIRED):
                return [(reader.line_num, [cell_text(cell.strip()) for cell in row]) for row in reader], names
    return [], []
