"""CSV that is safe to open in a spreadsheet."""

import csv
import io


def csv_line(*texts: str) -> str:
    """With no line ending. Text that a spreadsheet would run as a formula gets an apostrophe, as does
    text that starts with one."""
    line = io.StringIO()
    csv.writer(line).writerow(
        f"'{text}" if text.lstrip(" ").startswith(tuple("=+-@\t\r\n'")) else text for text in texts
    )
    return line.getvalue().removesuffix("\r\n")
