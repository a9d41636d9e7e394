"""The rows of the audit log. They refer to people by number, and hold no name, note or score."""

import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import sqlalchemy as sql
from sqlalchemy import Connection

from mien.gallery.database import Entry
from mien.gallery.schema import log

PAGE = 500
_INSERT = log.insert()  # Decisions run this, and a statement that is built once costs a third as much.
Condition = sql.ColumnElement[bool]


def new_entry(action: str, outcome: str, person: int | None, token: str | None, detail: str | None) -> Entry:
    return {
        "at": time.time(),
        "action": action,
        "outcome": outcome,
        "person": person,
        "token": token,
        "detail": detail,
    }


def insert_entry(connection: Connection, entry: Entry, trial: bool = False) -> None:
    inserted = connection.execute(_INSERT, entry)
    if trial:
        assert inserted.inserted_primary_key is not None
        connection.execute(log.delete().where(log.c.id == inserted.inserted_primary_key[0]))


def insert_missing(connection: Connection, entries: Iterable[Entry]) -> int:
    """Add those entries that the log did not have already, and return how many that was."""
    earlier = log.c.id <= (connection.scalar(sql.select(sql.func.max(log.c.id))) or 0)
    waiting, added = iter(entries), 0
    while batch := list(islice(waiting, PAGE)):
        query = sql.select(log.c.at, log.c.action, log.c.outcome)
        found = connection.execute(query.where(earlier, log.c.at.in_([entry["at"] for entry in batch])))
        known = set(map(tuple, found))
        if new := [e for e in batch if (e["at"], e["action"], e["outcome"]) not in known]:
            connection.execute(_INSERT, new)
            added += len(new)
    return added


def page(
    connection: Connection,
    conditions: Sequence[Condition],
    beyond: Any = None,
    *,
    newest_first: bool = False,
    limit: int = PAGE,
    skip: int = 0,
) -> Sequence[Any]:
    """Read rows in order of time, starting after the row `beyond`."""
    query = sql.select(log).where(*conditions).limit(limit).offset(skip)
    if newest_first:
        query = query.order_by(log.c.at.desc(), log.c.id.desc())
        if beyond is not None:
            query = query.where(log.c.at <= beyond.at, (log.c.at < beyond.at) | (log.c.id < beyond.id))
    else:
        query = query.order_by(log.c.at, log.c.id)
        if beyond is not None:
            query = query.where(log.c.at >= beyond.at, (log.c.at > beyond.at) | (log.c.id > beyond.id))
    return connection.execute(query).all()


def all_entries(connection: Connection) -> Iterator[Entry]:
    """Read the whole log, a page at a time, as entries that another gallery can take."""
    rows = page(connection, ())
    while rows:
        for row in rows:
            yield {name: value for name, value in row._asdict().items() if name != "id"}
        rows = page(connection, (), rows[-1])
