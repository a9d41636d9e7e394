"""What a gallery needs of a database: transactions, durability, erasure and plain errors."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from sqlalchemy import Connection, Engine

from mien.errors import GalleryError
from mien.gallery.errors import BusyError

WAIT_S = 30.0  # A change waits this long for another one to end.
Entry = dict[str, Any]  # A row of the log.


class Database(ABC):
    """`name` is the location with no password in it. Only a SQLite database has a `path`."""

    path: Path | None = None

    def __init__(self, name: str, engine: Engine) -> None:
        self.name, self._engine, self._closed = name, engine, False

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """Open a connection on which each statement sees all that has been committed."""
        self._check_open()
        try:
            with self._engine.begin() as connection:
                yield connection
        except sql.exc.SQLAlchemyError as error:
            raise self._explained(getattr(error, "orig", None) or error) from error

    def one(self, query: sql.Select[Any], values: dict[str, Any]) -> Any:
        """Read the one row of a query that is run again and again."""
        with self.connect() as connection:
            return connection.execute(query, values).one()

    @abstractmethod
    def snapshot(self) -> AbstractContextManager[Connection]:
        """Open a transaction for several reads that must agree."""

    @abstractmethod
    def write(self, wait_s: float | None = None) -> AbstractContextManager[Connection]:
        """Open the one transaction that may change the gallery, or raise `BusyError` after `wait_s`.

        When the block ends, the change is on the disk.
        """

    @abstractmethod
    def append(self, entry: Entry, trial: bool = False) -> None:
        """Add to the log without waiting for a writer. A `trial` makes the same writes and leaves nothing."""

    def settle(self, wait_s: float) -> None:  # noqa: B027
        """Bring in the log entries that `append` had to set aside, unless a writer takes over `wait_s`."""

    def scrub(self, wait_s: float) -> bool:
        """Overwrite what has been deleted, as far as this database can. False if a reader prevents it."""
        return True

    def has_long_journal(self) -> bool:
        """Whether it is time to `scrub`, even if nothing has been deleted."""
        return False

    def prepare(self) -> None:  # noqa: B027
        """Make the location ready to hold a gallery that is in daily use."""

    def is_backup(self) -> bool:
        """Whether this is an export, or any other file that reading must leave as it is."""
        return False

    def copy_in_memory(self) -> "Database":
        """Make a private copy of a backup, which leaves nothing on the disk."""
        raise GalleryError(f"{self.name} is of an earlier release, and must be opened for writing once")

    def damage(self) -> list[str]:
        """Say what the database's own check finds wrong."""
        return []

    def tables(self) -> list[str]:
        with self.connect() as connection:
            return sql.inspect(connection).get_table_names()

    def close(self) -> None:
        self._closed = True
        self._engine.dispose()

    @abstractmethod
    def _is_busy(self, cause: BaseException) -> bool:
        """Whether the driver's error means that a lock was not had in time."""

    def _check_open(self) -> None:
        if self._closed:
            raise GalleryError(f"{self.name} is closed")

    def _explained(self, cause: BaseException) -> GalleryError:
        if self._is_busy(cause):
            return BusyError(
                f"{self.name} is locked by another program's change, so nothing was done; try again"
            )
        return GalleryError(f"{self.name}: {str(cause).partition(chr(10))[0]}")
