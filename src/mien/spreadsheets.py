"""CSV that is safe to open in a spreadsheet."""

import csv
import io

_FORMULA_STARTS = tuple("=+-@\t\r\n'")


def csv_line(*texts: str) -> str:
    """With no line ending. Text that a spreadsheet would run as a formula gets an apostrophe, as does
    text that starts with one."""
    line = io.StringIO()
    csv.writer(line).writerow(f"'{text}" if _needs_guard(text) else text for text in texts)
    return line.getvalue().removesuffix("\r\n")


def cell_text(cell: str) -> str:
    """The text that `csv_line` wrote as this cell. Any other apostrophe, as in 't Hooft, stays."""
    return cell[1:] if cell.startswith("'") and _needs_guard(cell[1:]) else cell


def _needs_guard(text: str) -> bool:
    return text.lstrip(" ").startswith(_FORMULA_STARTS)
