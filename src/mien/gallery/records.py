"""What a gallery holds about a person, and says in its log."""

import secrets
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime
from typing import Any, NamedTuple

from mien.errors import MienError
from mien.gallery.names import digest, name_digest
from mien.model.template import Template

_LONGEST_NOTE = 10_000
SCAN_ID_DIGITS = 12


@dataclass(frozen=True)
class Subject:
    """An enrolled person: their name, how many scans they have, and the terms of their consent."""

    subject: str
    scans: int
    enrolled: datetime
    consent: str | None = None
    expires: datetime | None = None


@dataclass(frozen=True)
class EnrolledScan:
    """One of a person's scans. `added` is None if it was enrolled before 0.3.0. With a `quality` of 0, it
    matches nobody."""

    id: str
    added: datetime | None
    quality: float


@dataclass(frozen=True)
class Event:
    """A line of the audit log.

    Attributes:
        subject: None if it concerns nobody, or someone who has since been removed or has expired.
        token: The id of the service's token that asked for it. None for Python and the command line.
        label: That token's label, for as long as the token exists.
        detail: What was changed, such as which fields. It never holds a person's name or note.
    """

    at: datetime
    action: str
    outcome: str
    subject: str | None
    token: str | None = None
    label: str | None = None
    detail: str | None = None


class StoredScan(NamedTuple):
    """A scan with all that is kept of it. `added` is in seconds since 1970."""

    id: str
    added: float | None
    template: Template
    shape: bytes

    @classmethod
    def new(cls, template: Template, shape: bytes) -> "StoredScan":
        return cls(secrets.token_hex(SCAN_ID_DIGITS // 2), time.time(), template, shape)


@dataclass(frozen=True)
class History:
    """What lets a person be recognised in a backup, whatever has been mended since.

    Attributes:
        origins: An id for the first enrolment, and one more for each person who was merged into this one.
        former: The digests of earlier names.
        scans: The id of each scan, and when it was added.
        changed: When each field of the `Subject` was last set.
    """

    origins: Sequence[str] = ()
    former: Sequence[str] = ()
    scans: Sequence[tuple[str, float | None]] = ()
    changed: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Record:
    """A `Subject` as stored: with an id, a template for each scan, and a history.

    With no history given, it is derived from the name and the time of enrolment, so that every copy of a
    record of format 1 gets the same one.
    """

    id: int
    about: Subject
    templates: list[Template]
    history: History = field(default_factory=History)

    def __post_init__(self) -> None:
        if not self.history.origins:
            origin = digest("origin", self.about.subject, self.about.enrolled.timestamp())
            scans = [(digest(origin, n)[:SCAN_ID_DIGITS], None) for n in range(len(self.templates))]
            object.__setattr__(self, "history", History([origin], [], scans))

    @property
    def usable(self) -> list[Template]:
        """The templates that can match. An upgrade gives a quality of 0 to a scan that it would refuse."""
        return [template for template in self.templates if template.quality]

    def with_terms(self, **terms: Any) -> "Record":
        """Set fields of the `Subject`. Each counts as later than its last change, whatever the clock says."""
        about, before = replace(self.about, **terms), self.history
        changed = {name: max(time.time(), before.changed.get(name, 0) + 1e-3) for name in terms}
        former = {*before.former, name_digest(self.about.subject)} - {name_digest(about.subject)}
        history = replace(before, former=sorted(former), changed={**before.changed, **changed})
        return replace(self, about=about, history=history)

    def with_scans(self, scans: Sequence[StoredScan], added: bool = False) -> "Record":
        """Give the person these scans, in place of their own unless they are `added` to those."""
        templates = [*(self.templates if added else ()), *(scan.template for scan in scans)]
        listed = [*(self.history.scans if added else ()), *((scan.id, scan.added) for scan in scans)]
        about = replace(self.about, scans=len(templates))
        return Record(self.id, about, templates, replace(self.history, scans=listed))

    def absorbing(self, other: "Record") -> "Record":
        """Take on the other's origins and names, so that a backup of either is known to be of this one."""
        ours, theirs = self.history, other.history
        former = {*ours.former, *theirs.former, name_digest(other.about.subject)}
        history = replace(
            ours,
            origins=list(dict.fromkeys([*ours.origins, *theirs.origins])),
            former=sorted(former - {name_digest(self.about.subject)}),
        )
        enrolled = min(self.about.enrolled, other.about.enrolled)
        return replace(self, about=replace(self.about, enrolled=enrolled), history=history)


def checked_note(note: str | None) -> str | None:
    if note is not None and (not isinstance(note, str) or len(note) > _LONGEST_NOTE):
        raise MienError(f"a consent note is text of at most {_LONGEST_NOTE:,} characters")
    return note or None


def checked_expiry(expires: date | None) -> datetime | None:
    if expires is None:
        return None
    moment = as_moment(expires)
    if not now() < moment < datetime(9000, 1, 1, tzinfo=UTC):
        raise MienError(f"the expiry {moment:%Y-%m-%d} has already passed, or is too far off")
    return moment


def as_moment(when: date) -> datetime:
    """A date means the moment that it begins, and a time with no zone is in UTC."""
    if not isinstance(when, date):
        raise MienError(f"an expiry or a time is a date or a datetime, not {type(when).__name__}")
    moment = when if isinstance(when, datetime) else datetime(when.year, when.month, when.day)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def now() -> datetime:
    return moment_of(time.time())


def moment_of(timestamp: float) -> datetime:
    return datetime.fromtimestamp(timestamp, UTC)
