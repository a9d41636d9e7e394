"""Reading the audit log as `Event`s. Each page is a transaction of its own, so a slow reader holds up
nothing."""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import Any

import sqlalchemy as sql

from mien.errors import MienError
from mien.gallery import log, schema
from mien.gallery.records import Event, as_moment, moment_of
from mien.gallery.rows import Rows
from mien.gallery.store import Store

_SETTLE_S = 2.0


class Events:
    """The entries about one person, or anyone, from `since` until just before `until`."""

    def __init__(self, store: Store, name: str | None, since: date | None, until: date | None) -> None:
        self._store, self._names, columns = store, dict[int | None, str | None]({None: None}), schema.log.c
        self._conditions: list[log.Condition] = []
        if since is not None:
            self._conditions.append(columns.at >= as_moment(since).timestamp())
        if until is not None:
            self._conditions.append(columns.at < as_moment(until).timestamp())
        if name is not None:
            with store.reading() as rows:
                person = rows.with_expired.known(name)
            self._conditions.append(columns.person == person.id)
            self._names[person.id] = person.about.subject
        store.database.settle(_SETTLE_S)

    def oldest_first(self, last: int | None) -> Iterator[Event]:
        """Stream them all, or only the `last` ones."""
        beyond = None
        if last is not None:
            if last < 0:
                raise MienError("the number of entries cannot be negative")
            with self._store.reading() as rows:
                older = log.page(rows.connection, self._conditions, newest_first=True, limit=1, skip=last)
            beyond = older[0] if older else None
        while True:
            with self._store.reading() as rows:
                found = log.page(rows.connection, self._conditions, beyond)[:last]
                events = self._events(rows, found)
            yield from events
            if len(found) < log.PAGE:
                return
            beyond, last = found[-1], None if last is None else last - len(found)

    def newest_first(self, before: int | None, limit: int) -> tuple[list[Event], int | None]:
        """Give one page, and the `before` of the next if there is one."""
        with self._store.reading() as rows:
            beyond = rows.connection.execute(sql.select(schema.log).where(schema.log.c.id == before)).first()
            if before is not None and beyond is None:  # It has been pruned, and so has everything older.
                return [], None
            found = log.page(rows.connection, self._conditions, beyond, newest_first=True, limit=limit + 1)
            return self._events(rows, found[:limit]), found[limit - 1].id if len(found) > limit else None

    def _events(self, rows: Rows, found: Sequence[Any]) -> list[Event]:
        names, unmet = self._names, list({row.person for row in found} - self._names.keys())
        names |= dict.fromkeys(unmet) | {p.id: p.about.subject for p in rows.with_ids(unmet)}
        tokens = rows.connection.execute(sql.select(schema.tokens.c.id, schema.tokens.c.label))
        labels = {id_: label or None for id_, label in tokens}
        return [
            Event(moment_of(at), action, outcome, names[person], token, labels.get(token), detail)
            for _, at, action, outcome, person, token, detail in found
        ]
