"""Putting a person's record right. Each function makes one change within a writing transaction, and logs
it."""

from collections.abc import Iterable
from typing import Any

from mien.errors import MismatchError
from mien.gallery.enrolment import strays
from mien.gallery.errors import ConflictError, LastScanError, NameTakenError, UnknownScanError
from mien.gallery.records import Subject, checked_note
from mien.gallery.rows import Rows
from mien.gallery.schema import log
from mien.model.model import Model


def edit(rows: Rows, name: str, terms: dict[str, Any]) -> Subject:
    """Set fields of the person's `Subject`, which have been checked."""
    everyone = rows.with_expired
    person = everyone.known(name)
    changes = {field: value for field, value in terms.items() if value != getattr(person.about, field)}
    for other in everyone.namesakes(changes["subject"]) if "subject" in changes else ():
        if other.id != person.id:
            error = NameTakenError(
                f"{other.about.subject!r} is already enrolled; if they are the same person, merge the two"
            )
            error.subject = other.about.subject
            raise error
    if changes:
        rows.save([person := person.with_terms(**changes)])
        rows.note("edit", person=person.id, detail=", ".join(changes).replace("subject", "name"))
    return person.about


def remove_scan(rows: Rows, name: str, id_: str) -> Subject:
    person = rows.with_expired.known(name)
    kept = [scan for scan in rows.scans(person) if scan.id != id_]
    if len(kept) == person.about.scans:
        raise UnknownScanError(f"{person.about.subject!r} has no scan with the id {id_!r}")
    if not kept:
        raise LastScanError(
            f"that is the only scan of {person.about.subject!r}; enrol another first, or remove the person"
        )
    person = rows.rewrite(person, kept)
    rows.add_marks([id_])
    rows.note("remove scan", person=person.id, detail=id_)
    return person.about


def merge(rows: Rows, model: Model, name: str, into: str, force: bool) -> Subject:
    """Give one person's scans and log entries to another, who keeps both notes and the earlier expiry."""
    absorbed, keeper = rows.known(name), rows.known(into)
    if absorbed.id == keeper.id:
        raise ConflictError(f"{name!r} and {into!r} are already one person")
    if not force and not (absorbed.usable and keeper.usable):
        raise MismatchError(
            f"the faces cannot be compared, since {into if absorbed.usable else name!r} has no usable scan; "
            "if they are one person, force it"
        )
    if not force and strays(model, keeper.usable, absorbed.usable):
        raise MismatchError(
            f"the scans of {name!r} do not all match those of {into!r}; if they are one person, force it"
        )
    both, scans = (keeper.about, absorbed.about), rows.scans(keeper) + rows.scans(absorbed)
    merged = keeper.absorbing(absorbed).with_terms(
        subject=keeper.about.subject,
        consent=joined_notes(about.consent for about in both),
        expires=min((about.expires for about in both if about.expires), default=None),
    )
    rows.delete([absorbed.id])
    merged = rows.rewrite(merged, scans)
    rows.connection.execute(log.update().where(log.c.person == absorbed.id).values(person=keeper.id))
    rows.note("merge", person=keeper.id)
    return merged.about


def joined_notes(notes: Iterable[str | None]) -> str | None:
    return checked_note("; ".join(dict.fromkeys(filter(None, notes))))
