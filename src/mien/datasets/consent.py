"""The terms of consent that a manifest's rows state. They are read only for enrolling."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime

from mien.datasets.sample import Sample
from mien.errors import MienError

_NO_EXPIRY = ("never", "none", "n/a", "-")
_WITH_MONTH_NAMES = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_NO_CONSENT = ("no", "n", "false", "0", "none", "refused", "declined", "withdrawn", "revoked")


def check_columns(samples: Iterable[Sample]) -> None:
    """Raise if a column is meant as an expiry under another header, and so would be ignored."""
    for name in {name for sample in samples for name in sample.labels}:
        if re.search("expir|valid.?until", name):
            raise MienError(f"the manifest's column {name!r} would be ignored; call it 'expires'")


def note_in(sample: Sample) -> str | None:
    if sample.consent is not None and sample.consent.lower() in _NO_CONSENT:
        raise MienError(f"the manifest's consent column says {sample.consent!r}")
    return sample.consent


def expiry_in(sample: Sample) -> datetime | None:
    """Read a date as a spreadsheet saves it. One whose day and month could be either way round is refused."""
    text = sample.expires
    if text is None or text.lower() in _NO_EXPIRY:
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
