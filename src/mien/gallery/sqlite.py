"""A gallery in a SQLite file."""

import os
import secrets
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from sqlalchemy import Connection

from mien.errors import GalleryError
from mien.files import network_file_system
from mien.gallery import database, schema
from mien.gallery.database import Database, Entry
from mien.gallery.direct import Direct
from mien.gallery.errors import BusyError
from mien.gallery.log import insert_missing
from mien.gallery.spool import Spool

_LONG_JOURNAL_BYTES = 1_000_000
_CHECKPOINT_S = 0.05  # Emptying the journal keeps writers out while it waits for readers.


class Sqlite(Database):
    """A gallery in daily use has a write-ahead log (WAL), so that readers and the writer do not wait for
    each other. An export has none, and so opens on read-only media and over a network."""

    path: Path

    def __init__(self, location: str, read_only: bool = False) -> None:
        self.path = Path(location).expanduser().absolute()
        self._real = Path(os.path.realpath(self.path))
        self._network = network_file_system(self._real)
        # Some files cannot have SQLite's shared memory beside them.
        self._frozen = not _is_writable(self._real) or (read_only and self._network is not None)
        self._read_only = read_only or self._frozen
        self._spool = Spool(self._real)
        self._identity: tuple[int, int] | None = None
        self._in_memory: tuple[str, sqlite3.Connection] | None = None  # A copy lasts while this is open.
        self._direct = Direct(self._connect)
        # A frozen file is opened anew each time, because SQLite would not notice that it has changed.
        kept: dict[str, Any] = {"poolclass": sql.QueuePool, "max_overflow": -1}
        pool = {"poolclass": sql.NullPool} if self._frozen else kept
        super().__init__(
            location, sql.create_engine("sqlite://", creator=self._connect, hide_parameters=True, **pool)
        )

    def one(self, query: sql.Select[Any], values: dict[str, Any]) -> Any:
        """The usual way waits for locks, and explains whatever goes wrong."""
        self._check_open()
        with suppress(sqlite3.Error):
            if not self._frozen and len(rows := self._direct.read(query, values)) == 1:
                return rows[0]
        return super().one(query, values)

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        with self.connect() as connection:
            connection.exec_driver_sql("BEGIN")
            yield connection

    @contextmanager
    def write(self, wait_s: float | None = None) -> Iterator[Connection]:
        self._refuse_if_read_only()
        with self.connect() as connection, _patience(connection, wait_s) as driver:
            connection.exec_driver_sql("PRAGMA synchronous = FULL")
            try:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                yield connection
                connection.commit()
            finally:
                driver.rollback()
                driver.execute("PRAGMA synchronous = NORMAL")

    def append(self, entry: Entry, trial: bool = False) -> None:
        self._check_open()
        try:
            self._direct.append(entry, trial)
        except sqlite3.Error as error:
            if not self._is_busy(error):
                raise self._explained(error) from error
            self._spool.put(entry, trial)

    def settle(self, wait_s: float) -> None:
        if not self._read_only and not self._in_memory and self._spool.folder.exists():
            with suppress(BusyError), self._spool.taking() as entries, self.write(wait_s) as connection:
                insert_missing(connection, entries)

    def scrub(self, wait_s: float) -> bool:
        """Empty the journal, and overwrite the file's own pages from it."""
        deadline = time.monotonic() + wait_s
        while not self._read_only and not self._checkpoint():
            if time.monotonic() >= deadline:
                return False
            time.sleep(0.02)
        return True

    def has_long_journal(self) -> bool:
        try:
            return Path(f"{self._real}-wal").stat().st_size > _LONG_JOURNAL_BYTES
        except FileNotFoundError:
            return False

    def prepare(self, journal: str = "WAL") -> None:
        """Make a SQLite file that only its owner reads. Other processes may be doing the same."""
        if journal == "WAL":
            self._refuse_if_on_a_network()
        self._refuse_if_read_only()
        try:
            self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
            if not self.path.exists():
                self.path.touch(0o600)
            self.path.chmod(0o600)
        except OSError as error:
            raise GalleryError(f"{self.name} cannot be created: {error.strerror}") from error
        for tries_left in reversed(range(100)):
            try:
                if (
                    self._pragma(f"page_size = {schema.PAGE_BYTES}", f"journal_mode = {journal}")
                    != journal.lower()
                ):
                    raise GalleryError(f"{self.name} is on a file system that cannot hold a gallery")
                return
            except GalleryError:  # SQLite does not wait for the lock that this needs.
                if not tries_left:
                    raise
                time.sleep(0.02)

    def is_backup(self) -> bool:
        if self._read_only or self._pragma("journal_mode") != "wal":
            return True
        self._refuse_if_on_a_network()
        return False

    def copy_in_memory(self) -> Database:
        copy, uri = Sqlite(self.name), f"file:{secrets.token_hex(8)}?mode=memory&cache=shared"
        copy._in_memory, copy._read_only = (
            (uri, sqlite3.connect(uri, uri=True, check_same_thread=False)),
            False,
        )
        try:
            with closing(self._connect()) as original:
                original.backup(copy._in_memory[1])
        except sqlite3.Error as error:
            raise GalleryError(f"{self.name}: {error}") from error
        return copy

    def damage(self) -> list[str]:
        verdict = self._pragma("integrity_check(1)")
        return [] if verdict == "ok" else [f"the file is damaged: {verdict}"]

    def tables(self) -> list[str]:
        if not self.path.exists():
            return []
        if not self.path.is_file():
            raise GalleryError(f"{self.name} is not a file")
        return super().tables()

    def close(self) -> None:
        self._direct.close()
        super().close()
        if self._in_memory:
            self._in_memory[1].close()

    def _connect(self) -> sqlite3.Connection:
        unfinished = any(Path(f"{self._real}-{ending}").exists() for ending in ("wal", "journal"))
        mode = "mode=ro" if self._read_only and unfinished else "immutable=1" if self._frozen else "mode=rw"
        uri = self._in_memory[0] if self._in_memory else f"{self.path.as_uri()}?{mode}"
        connection = sqlite3.connect(uri, database.WAIT_S, uri=True, check_same_thread=False)
        connection.execute("PRAGMA secure_delete = ON")
        connection.execute("PRAGMA synchronous = NORMAL")
        return connection

    def _check_open(self) -> None:
        """Open connections would go on using a file that was deleted or replaced, and lose every change."""
        identity = _identity(self.path)
        self._identity = self._identity or identity
        if identity != self._identity:
            raise GalleryError(f"{self.name} was moved, deleted or replaced while open; open it again")
        super()._check_open()

    def _checkpoint(self) -> bool:
        """The copying is done first, in the mode that keeps nobody waiting."""
        with self.connect() as connection, _patience(connection, _CHECKPOINT_S):
            busy, frames, copied = connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)").one()
            if busy or copied < frames:
                return False
            return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()

    def _pragma(self, *pragmas: str) -> Any:
        with self.connect() as connection:
            return [connection.exec_driver_sql(f"PRAGMA {pragma}") for pragma in pragmas][-1].scalar()

    def _is_busy(self, cause: BaseException) -> bool:
        return getattr(cause, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY

    def _refuse_if_read_only(self) -> None:
        if self._read_only:
            raise GalleryError(f"{self.name} is read-only; to change it, import it into a new gallery")

    def _refuse_if_on_a_network(self) -> None:
        if self._network:
            raise GalleryError(
                f"{self.name} is on a network file system ({self._network}), where SQLite can lose changes; "
                "keep the gallery on a local disk or in PostgreSQL, and only its exports there"
            )


@contextmanager
def _patience(connection: Connection, wait_s: float | None) -> Iterator[Any]:
    """Set how long the connection waits for a lock, and give the driver's own connection."""
    driver: Any = connection.connection.driver_connection
    driver.execute(f"PRAGMA busy_timeout = {round(1000 * (database.WAIT_S if wait_s is None else wait_s))}")
    try:
        yield driver
    finally:
        driver.execute(f"PRAGMA busy_timeout = {round(1000 * database.WAIT_S)}")


def _is_writable(file: Path) -> bool:
    """SQLite needs the folder too. A file's mode counts even for the superuser, whom it does not bind."""
    return not file.exists() or all(
        os.access(path, os.W_OK) and path.stat().st_mode & 0o222 for path in (file, file.parent)
    )


def _identity(file: Path) -> tuple[int, int] | None:
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
