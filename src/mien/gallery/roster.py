"""Who is and was enrolled, read once for a job that asks about many names."""

from dataclasses import replace

from mien.gallery.erasure import expiry_mark, marks_of
from mien.gallery.names import name_digest, name_key
from mien.gallery.records import Record, Subject
from mien.gallery.rows import Rows


class Roster:
    def __init__(self, rows: Rows) -> None:
        self._people, self._former, self._marks = dict[str, Record](), dict[str, Subject](), rows.marks()
        for person in rows.everyone():
            self._people[name_key(person.about.subject)] = replace(person, templates=[])
            self._former |= dict.fromkeys(person.history.former, person.about)
        for person in rows.with_expired.with_ids(rows.expired_ids()):
            self._marks |= marks_of(person)

    def named(self, name: str) -> Record | None:
        """Find the person who has this name now. Their templates are left out."""
        return self._people.get(name_key(name))

    def formerly(self, name: str) -> Subject | None:
        """Find the person who had this name before they were renamed or merged."""
        return self._former.get(name_digest(name))

    def was_removed(self, name: str) -> bool:
        """Whether someone who had this name was removed, or has expired."""
        return not self._marks.isdisjoint((name_digest(name), expiry_mark(name)))
