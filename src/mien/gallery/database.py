"""Connections to SQLite or PostgreSQL: transactions, durability, erasure and errors."""

import os
import secrets
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from sqlalchemy import Connection

from mien.errors import GalleryError, missing_extra
from mien.gallery import schema

_WAIT_S = 60  # For another process's transaction.
_WRITER_LOCK = int.from_bytes(b"mien")


class Database:
    """`location` is a path, or a postgresql:// URL. `name` is that with no password in it."""

    def __init__(self, location: str) -> None:
        self.path: Path | None = None
        self._closed = False
        self._in_memory: tuple[str, sqlite3.Connection] | None = None  # A copy lasts while this is open.
        if "://" not in location:
            self.path, self.name = Path(location).expanduser().absolute(), location
            self._engine = sql.create_engine(
                "sqlite://",
                creator=self._connect_sqlite,
                poolclass=sql.QueuePool,
                max_overflow=-1,
                hide_parameters=True,
            )
            return
        if not location.startswith(("postgresql://", "postgres://", "postgresql+psycopg://")):
            raise GalleryError("a gallery is a file's path or a postgresql:// URL")
        try:
            url = sql.make_url(location).set(drivername="postgresql+psycopg")
        except (sql.exc.ArgumentError, ValueError) as error:
            raise GalleryError("the gallery's postgresql:// URL is not well formed") from error
        self.name = url.set(drivername="postgresql", query={}).render_as_string()
        with missing_extra("postgres"):
            waits = {"connect_timeout": url.query.get("connect_timeout", 10)}
            self._engine = sql.create_engine(
                url, pool_pre_ping=True, hide_parameters=True, connect_args=waits
            )

    def _connect_sqlite(self) -> sqlite3.Connection:
        assert self.path is not None
        uri = self._in_memory[0] if self._in_memory else f"{self.path.as_uri()}?mode=rw"
        connection = sqlite3.connect(uri, _WAIT_S, uri=True, check_same_thread=False)
        connection.execute("PRAGMA secure_delete = ON")
        connection.execute("PRAGMA synchronous = NORMAL")
        return connection

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """Open a transaction for reading, and for log entries, which need not survive a power cut."""
        if self._closed:
            raise GalleryError(f"{self.name} is closed")
        try:
            with self._engine.begin() as connection:
                yield connection
        except sql.exc.SQLAlchemyError as error:
            raise GalleryError(
                f"{self.name}: {str(getattr(error, 'orig', error)).splitlines()[0]}"
            ) from error

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """Open a transaction for several reads that must agree."""
        with self.connect() as connection:
            connection.exec_driver_sql(
                "BEGIN" if self.path else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
            )
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """One writer at a time. When the block ends, the change is on the disk."""
        with self.connect() as connection:
            if not self.path:
                connection.execute(sql.select(sql.func.pg_advisory_xact_lock(_WRITER_LOCK)))
                yield connection
                return
            driver: Any = connection.connection.driver_connection
            connection.exec_driver_sql("PRAGMA synchronous = FULL")
            try:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                yield connection
                connection.commit()
            finally:
                driver.rollback()
                driver.execute("PRAGMA synchronous = NORMAL")

    def scrub(self) -> None:
        """Empty SQLite's journal, which still holds the pages of whatever was just deleted."""
        deadline = time.monotonic() + _WAIT_S
        while self.path and self._pragma("wal_checkpoint(TRUNCATE)"):
            if time.monotonic() > deadline:
                raise GalleryError(
                    f"{self.name}: the change is made, but another program is reading the gallery, so its "
                    "journal keeps the old data until that program closes it"
                )
            time.sleep(0.02)

    def tables(self) -> list[str]:
        if self.path and not self.path.exists():
            return []
        if self.path and not self.path.is_file():
            raise GalleryError(f"{self.name} is not a file")
        with self.connect() as connection:
            return sql.inspect(connection).get_table_names()

    def prepare_file(self, journal: str = "WAL") -> None:
        """Make an empty SQLite file that only its owner reads. Other processes may be doing the same."""
        if not self.path:
            return
        try:
            self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
            if not self.path.exists():
                self.path.touch(0o600)
            self.path.chmod(0o600)
        except OSError as error:
            raise GalleryError(f"{self.name} cannot be created: {error.strerror}") from error
        for tries_left in reversed(range(100)):
            try:
                self._pragma(f"page_size = {schema.PAGE_BYTES}", f"journal_mode = {journal}")
                return
            except GalleryError:  # SQLite does not wait for the lock that this needs.
                if not tries_left:
                    raise
                time.sleep(0.02)

    def is_backup(self) -> bool:
        """Whether this is an export, which has no write-ahead log, or any other file that is read-only."""
        return bool(self.path) and (
            self._pragma("journal_mode") != "wal" or not os.access(str(self.path), os.W_OK)
        )

    def copy_in_memory(self) -> "Database":
        """A private copy of a SQLite file, which leaves nothing on the disk."""
        copy, uri = Database(self.name), f"file:{secrets.token_hex(8)}?mode=memory&cache=shared"
        copy._in_memory = uri, sqlite3.connect(uri, uri=True, check_same_thread=False)
        with closing(self._connect_sqlite()) as original:
            original.backup(copy._in_memory[1])
        return copy

    def damage(self) -> list[str]:
        """What SQLite's own check finds wrong with the file."""
        verdict = self._pragma("integrity_check(1)") if self.path else "ok"
        return [] if verdict == "ok" else [f"the file is damaged: {verdict}"]

    def _pragma(self, *pragmas: str) -> Any:
        with self.connect() as connection:
            return [connection.exec_driver_sql(f"PRAGMA {pragma}") for pragma in pragmas][-1].scalar()

    def close(self) -> None:
        self._closed = True
        self._engine.dispose()
        if self._in_memory:
            self._in_memory[1].close()
