"""What a gallery holds about a person, and says in its log."""

import unicodedata
from dataclasses import dataclass
from datetime import UTC, date, datetime, time

from mien.errors import MienError
from mien.model.template import Template

_LONGEST_NAME, _LONGEST_NOTE = 200, 10_000


@dataclass(frozen=True)
class Subject:
    """An enrolled person: their name, how many scans they have, and the terms of their consent."""

    subject: str
    scans: int
    enrolled: datetime
    consent: str | None = None
    expires: datetime | None = None


@dataclass(frozen=True)
class Record:
    """A `Subject` as stored: with an id, and a template for each scan."""

    id: int
    about: Subject
    templates: list[Template]


@dataclass(frozen=True)
class Event:
    """A line of the audit log. `subject` is None if it concerns nobody, or someone since removed."""

    at: datetime
    action: str
    outcome: str
    subject: str | None


def checked_name(name: str) -> str:
    """One spelling for names that look the same: composed accents, and no space at either end."""
    if not isinstance(name, str):
        raise MienError(f"a name is text, not {type(name).__name__}")
    name = unicodedata.normalize("NFC", name).strip()
    if not 0 < len(name) <= _LONGEST_NAME or any(unicodedata.category(c) in ("Cc", "Cs") for c in name):
        raise MienError(f"a name has 1 to {_LONGEST_NAME} characters, and no control characters")
    if name in (".", ".."):  # No URL can hold these.
        raise MienError(f"{name!r} cannot be a name")
    return name


def checked_note(note: str | None) -> str | None:
    if note is not None and (not isinstance(note, str) or len(note) > _LONGEST_NOTE):
        raise MienError(f"a consent note is text of at most {_LONGEST_NOTE:,} characters")
    return note


def checked_expiry(expires: date | None) -> datetime | None:
    """A date means the moment that it begins, and a time with no zone is in UTC."""
    if expires is None:
        return None
    if not isinstance(expires, date):
        raise MienError(f"an expiry is a date or a datetime, not {type(expires).__name__}")
    moment = expires if isinstance(expires, datetime) else datetime.combine(expires, time())
    moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    if not datetime.now(UTC) < moment < datetime(9000, 1, 1, tzinfo=UTC):
        raise MienError(f"the expiry {moment:%Y-%m-%d} has already passed, or is too far off")
    return moment
