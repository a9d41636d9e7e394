"""The two statements of every decision, sent straight to SQLite.

SQLAlchemy still writes them. Running them through it too would be a sixth of the decision's time.
"""

import sqlite3
from collections import namedtuple
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import sqlalchemy as sql
from sqlalchemy.dialects import sqlite

from mien.gallery.database import Entry
from mien.gallery.schema import log

_PATIENCE_MS = 3  # This is long enough for another decision's log entry, and is not noticed at a door.
_INSERT = log.insert().values(
    {column: sql.bindparam(column.name) for column in log.c if column is not log.c.id}
)
_DELETE = log.delete().where(log.c.id == sql.bindparam("id"))


class Direct:
    """Connections that neither wait for a writer nor stop to copy the journal into the file. They raise
    `sqlite3.Error`."""

    def __init__(self, connect: Callable[[], sqlite3.Connection]) -> None:
        self._connect, self._idle = connect, list[sqlite3.Connection]()

    def read(self, query: sql.Select[Any], values: dict[str, Any]) -> list[Any]:
        """The rows, with their columns as attributes."""
        with self._transaction() as connection:
            return list(map(_row_type(query)._make, connection.execute(_text(query), values)))

    def append(self, entry: Entry, trial: bool) -> None:
        with self._transaction() as connection:
            added = connection.execute(_text(_INSERT), entry)
            if trial:
                connection.execute(_text(_DELETE), {"id": added.lastrowid})

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = self._connect()
            connection.execute(f"PRAGMA busy_timeout = {_PATIENCE_MS}")
            connection.execute("PRAGMA wal_autocheckpoint = 0")
        try:
            with connection:
                yield connection
        finally:
            self._idle.append(connection)


@cache
def _text(statement: sql.ClauseElement) -> str:
    return str(statement.compile(dialect=sqlite.dialect(paramstyle="named")))


@cache
def _row_type(query: sql.Select[Any]) -> Any:
    return namedtuple("Row", query.selected_columns.keys())
