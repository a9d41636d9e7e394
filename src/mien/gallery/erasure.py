"""Erasing people and old log entries, and remembering who is not to come back."""

from collections.abc import Sequence
from contextlib import suppress

import sqlalchemy as sql

from mien.errors import GalleryError, MienError
from mien.gallery.names import digest, name_digest, name_key
from mien.gallery.records import Record, Subject, moment_of
from mien.gallery.rows import Rows, batches
from mien.gallery.schema import log, people, state
from mien.gallery.store import Store
from mien.progress import say

DAY_S = 86_400
# What falls due is erased only when a second reading of the clock, this much later, agrees. A clock that
# jumps ahead has until then to be put right.
GRACE_S = 7 * DAY_S
_MOST_DAYS = 36_500


def marks_of(person: Record) -> set[str]:
    """Give the digests by which a person is known again in a backup or a dataset."""
    return {*person.history.origins, *person.history.former, name_digest(person.about.subject)}


def expiry_mark(name: str) -> str:
    """Give the digest that keeps a dataset from enrolling someone whom a backup showed to have expired."""
    return digest("expired", name_key(name))


def erase(rows: Rows, persons: Sequence[Record], action: str) -> None:
    rows.delete([person.id for person in persons])
    rows.erased()
    rows.add_marks({mark for person in persons for mark in marks_of(person)})
    for person in persons:
        rows.note(action, person=person.id)


def purge(store: Store, token: str | None) -> list[Subject]:
    """Erase all that is due by the clock as it reads now, which the caller vouches for."""
    with store.writing(token) as rows:
        erased = _erase_due(rows, rows.now)
        rows.connection.execute(state.update().values(noticed=None))
    store.scrub()
    return erased


def erase_confirmed(store: Store, wait_s: float) -> None:
    """Erase what was already due a grace period ago, and note the time for what has fallen due since."""
    with store.reading() as rows:
        if _next_notice(rows, rows.state.noticed) == rows.state.noticed and not _is_confirmed(rows):
            return
    with store.writing(wait_s=wait_s) as rows:
        before, confirmed = rows.state.noticed, _is_confirmed(rows)
        erased = _erase_due(rows, before) if confirmed else []
        noticed, waiting = _next_notice(rows, None if confirmed else before), len(rows.expired_ids())
        rows.connection.execute(state.update().values(noticed=noticed))
    name = store.database.name
    if erased:
        say(f"mien: {name}: erased {len(erased):,} whose consent had ended")
        store.scrub()
    if waiting and noticed is not None and noticed != before:
        say(
            f"mien: {name}: by this clock the consent of {waiting:,} has ended, so they match nothing and "
            f"will be erased from {moment_of(noticed + GRACE_S):%Y-%m-%d}; see: mien gallery list --expired"
        )


def set_retention(store: Store, days: int | None, token: str | None) -> None:
    if days is not None and not (isinstance(days, int) and 1 <= days <= _MOST_DAYS):
        raise MienError(f"the log is kept for 1 to {_MOST_DAYS:,} days, or for ever")
    with store.writing(token) as rows:
        rows.connection.execute(state.update().values(log_days=days))
        rows.note("retention", detail="for ever" if days is None else f"{days} days")


def _is_confirmed(rows: Rows) -> bool:
    return rows.state.noticed is not None and rows.state.noticed + GRACE_S <= rows.now


def _next_notice(rows: Rows, noticed: float | None) -> float | None:
    """A notice lapses when nothing is due any more, and starts again when the clock has gone back."""
    stale = sql.select(log.c.id).where(_older_than_kept(rows, rows.now)).limit(1)
    if not rows.expired_ids() and rows.connection.scalar(stale) is None:
        return None
    return rows.now if noticed is None else min(noticed, rows.now)


def _older_than_kept(rows: Rows, now: float) -> sql.ColumnElement[bool]:
    return sql.false() if rows.state.log_days is None else log.c.at < now - rows.state.log_days * DAY_S


def _erase_due(rows: Rows, by: float) -> list[Subject]:
    erased, everyone = [], rows.with_expired
    for ids in batches(iter(everyone.ids(people.c.expires <= by))):
        persons = []
        for id_ in ids:
            with suppress(GalleryError):
                persons += everyone.with_ids([id_])
        erase(rows, persons, "expire")
        rows.delete(sorted(set(ids) - {person.id for person in persons}))  # Damage keeps nobody on record.
        erased += [person.about for person in persons]
    if pruned := rows.connection.execute(log.delete().where(_older_than_kept(rows, by))).rowcount:
        rows.note("prune log", detail=f"{pruned} entries")
    return erased
