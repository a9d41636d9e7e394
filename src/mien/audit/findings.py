"""What an audit looks at, and what it finds."""

from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from mien.formats.source import ReadOptions


@dataclass(frozen=True)
class Entry:
    """A scan as it is filed. It has no `subject` if it is under nobody's name."""

    path: Path
    subject: str | None
    options: ReadOptions = field(default_factory=ReadOptions, compare=False)


class Kind(StrEnum):
    """The kinds of finding, gravest first."""

    MISFILED = "misfiled"
    SAME_PERSON = "same person"
    COPY = "copy"
    UNFILED = "unfiled"
    UNREADABLE = "unreadable"
    UNUSABLE = "unusable"


@dataclass(frozen=True)
class Finding:
    """One thing for a person to look at.

    Attributes:
        kind: What is wrong.
        scans: The scans that are at fault.
        reason: A sentence for people.
        owner: Whose face the scans show, if that is another name in the collection.
        score: The score of the match that the finding rests on, if it rests on one.
        references: Other scans to compare them with.
    """

    kind: Kind
    scans: list[Entry]
    reason: str
    owner: str | None = None
    score: float | None = None
    references: list[Entry] = field(default_factory=list)

    @property
    def subjects(self) -> list[str]:
        """The names that the scans are filed under, and then the `owner`."""
        names = (*(entry.subject for entry in self.scans), self.owner)
        return list(dict.fromkeys(name for name in names if name is not None))
