"""The terms of consent that a manifest's rows state. They are read only for enrolling."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime

from mien.datasets.sample import Sample
from mien.errors import MienError

_NOT_APPLICABLE = ("never", "none", "n/a", "-")
_WITH_MONTH_NAMES = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
# "No" followed by a number is a form's number.
_NO = re.compile(r"(?:n|0|false|none)\W*$|no\b(?!\W*\d)|(?:not|never|without)\b")
_REFUSAL = re.compile(r"\b(?:refus|declin|withdr[ae]w|revok|rescind|denied|pending\b|opt(?:ed)?.out)")


def check_columns(samples: Iterable[Sample]) -> None:
    """Raise if a column is meant as an expiry under another header, and so would be ignored."""
    for name in {name for sample in samples for name in sample.labels}:
        if re.search("expir|valid.?until", name):
            raise MienError(f"the manifest's column {name!r} would be ignored; call it 'expires'")


def note_in(sample: Sample) -> str | None:
    """Give the row's note. Raise if any of its columns about consent says that there is none."""
    for name, cell in {**sample.labels, "consent": sample.consent or ""}.items():
        header, text = name.replace("_", " "), cell.lower()
        if _REFUSAL.search(header):
            refused = text != "" and not _NO.match(text) and text not in _NOT_APPLICABLE
        else:
            refused = "consent" in header and bool(_NO.match(text) or _REFUSAL.search(text))
        if refused:
            raise MienError(f"the manifest's {name} column says {cell!r}")
    return sample.consent


def expiry_in(sample: Sample) -> datetime | None:
    """Read a date as a spreadsheet saves it. One whose day and month could be either way round is refused."""
    text = sample.expires
    if text is None or text.lower() in _NOT_APPLICABLE:
        return None
    try:
        if parts := re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", text):
            return datetime(int(parts[1]), int(parts[2]), int(parts[3]))
        if parts := re.fullmatch(r"(\d\d?)([-/.])(\d\d?)\2(\d{4})", text):
            first, second, year = int(parts[1]), int(parts[3]), int(parts[4])
            if parts[2] == ".":  # Wherever dates have points, the day is first.
                return datetime(year, second, first)
            if first != second and max(first, second) <= 12:
                raise MienError(f"the expiry {text} could have its day or its month first; write 2028-01-31")
            return datetime(year, min(first, second), max(first, second))
        for layout in _WITH_MONTH_NAMES:
            with suppress(ValueError):
                return datetime.strptime(re.sub("[-, ]+", " ", text), layout)
        return datetime.fromisoformat(text)
    except ValueError:
        raise MienError(f"the expiry {text!r} is not a date such as 2028-01-31") from None
