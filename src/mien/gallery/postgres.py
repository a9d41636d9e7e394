"""A gallery in PostgreSQL."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sql
from sqlalchemy import Connection

from mien.errors import GalleryError, missing_extra
from mien.gallery import database
from mien.gallery.database import Database, Entry
from mien.gallery.log import insert_entry

_WRITER_LOCK = int.from_bytes(b"mien")
_TABLE_LOCK_MS = 5000  # A restore or a VACUUM FULL locks whole tables, and a door should not hang on that.
_LOCK_NOT_AVAILABLE = "55P03"
# A server that has vanished is given up within about half a minute, so that the next host is tried.
_DEFAULTS = {
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 25_000,
}


class Postgres(Database):
    """libpq reads the URL, so it may have several hosts and any of libpq's parameters."""

    def __init__(self, url: str, read_only: bool = False) -> None:
        with missing_extra("postgres"):
            import psycopg
        settings, self._read_only = _settings(url), read_only

        def connect() -> Any:
            connection = psycopg.connect(**settings)
            connection.execute(f"SET lock_timeout = {_TABLE_LOCK_MS}")
            if read_only:
                connection.execute("SET default_transaction_read_only = on")
            connection.commit()
            return connection

        # A writer must see what the one before it committed, whatever the server's default isolation is.
        engine = sql.create_engine(
            "postgresql+psycopg://",
            creator=connect,
            isolation_level="READ COMMITTED",
            pool_pre_ping=True,
            max_overflow=-1,
            hide_parameters=True,
        )
        super().__init__(_name(settings), engine)

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        with self.connect() as connection:
            connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield connection

    @contextmanager
    def write(self, wait_s: float | None = None) -> Iterator[Connection]:
        with self.connect() as connection:
            wait_ms = max(round(1000 * (database.WAIT_S if wait_s is None else wait_s)), 1)
            connection.exec_driver_sql(f"SET LOCAL lock_timeout = {wait_ms}")
            connection.execute(sql.select(sql.func.pg_advisory_xact_lock(_WRITER_LOCK)))
            yield connection

    def append(self, entry: Entry, trial: bool = False) -> None:
        with self.connect() as connection:
            insert_entry(connection, entry, trial)

    def is_backup(self) -> bool:
        return self._read_only

    def _is_busy(self, cause: BaseException) -> bool:
        return getattr(cause, "sqlstate", None) == _LOCK_NOT_AVAILABLE


def _settings(url: str) -> dict[str, Any]:
    from psycopg import ProgrammingError
    from psycopg.conninfo import conninfo_to_dict

    # No part of a malformed URL is repeated, because any part might be the password.
    malformed = GalleryError(
        "the gallery's postgresql:// URL is not well formed; in a password, write @ as %40, / as %2F and % "
        "as %25"
    )
    try:
        given: dict[str, Any] = conninfo_to_dict(url.replace("postgresql+psycopg://", "postgresql://", 1))
    except (ProgrammingError, ValueError):
        raise malformed from None
    place = given.get("host", "") + given.get("dbname", "")
    if "@" in place or not re.fullmatch(r"[\d,]*", given.get("port", "")):
        raise malformed
    # Of several hosts, only the primary can log a decision, and a standby may not have heard of a removal.
    primary = {"target_session_attrs": "read-write"} if "," in given.get("host", "") else {}
    return _DEFAULTS | primary | given


def _name(settings: dict[str, Any]) -> str:
    hosts, ports = settings.get("host", "").split(","), settings.get("port", "").split(",")
    ports *= len(hosts)
    places = ",".join(f"{host}:{port}".rstrip(":") for host, port in zip(hosts, ports, strict=False))
    user = f"{settings['user']}@" if "user" in settings else ""
    return f"postgresql://{user}{places}/{settings.get('dbname', '')}"
