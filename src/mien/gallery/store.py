"""A gallery's database, with this process's view of its key, its model and its index kept up to date."""

import hashlib
import os
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import sqlalchemy as sql
from sqlalchemy import Connection

from mien.cipher import Cipher
from mien.errors import GalleryError, ModelError
from mien.gallery import log, schema
from mien.gallery.database import Database
from mien.gallery.index import Index
from mien.gallery.migrations import FORMAT, migrate
from mien.gallery.postgres import Postgres
from mien.gallery.rows import Rows, new_revision
from mien.gallery.schema import models, people, state
from mien.gallery.sqlite import Sqlite
from mien.model.methods import ENTRY_POINTS
from mien.model.model import Model, load_model
from mien.progress import say

_LAST_EXPIRY = sql.select(sql.func.max(people.c.expires)).where(people.c.expires <= sql.bindparam("now"))
_STATE = sql.select(state, _LAST_EXPIRY.scalar_subquery().label("last_expiry"))
_SCRUB_S = 2.0


def open_database(location: str, read_only: bool) -> Database:
    if "://" not in location:
        return Sqlite(location, read_only)
    if not location.startswith(("postgresql://", "postgres://", "postgresql+psycopg://")):
        raise GalleryError("a gallery is a file's path or a postgresql:// URL")
    return Postgres(location, read_only)


class Store:
    """Every transaction first reads the one state row, so other processes' changes are seen at once."""

    def __init__(self, database: Database, key: bytes | None) -> None:
        self.database = database
        self.key = key
        self.is_backup = self._said_unlogged = False
        self.last_model: Model | None = None  # The one that the next probe is likely to need.
        self._copy: Database | None = None
        self._cipher = Cipher(None, b"")
        self._index = Index()
        self._index_of: tuple[str, bytes, bool] | None = None
        self._model: tuple[str, Model] | None = None
        self._lock = threading.Lock()

    def open(self) -> bool:
        """Bring the gallery to today's format, or return False if there is none. It is an error if the
        location holds anything else, or a newer gallery.

        A backup is left as it is until something is written to it. Until then, a migrated copy is read.
        """
        tables, name = self.database.tables(), self.database.name
        if state.name not in tables:
            if tables and self.database.path:
                raise GalleryError(f"{name} is a database, but not a mien gallery")
            return False
        with self.database.connect() as connection:
            version = connection.scalar(sql.select(state.c.format))
        if version not in range(1, FORMAT + 1):
            raise GalleryError(
                f"{name} has format {version}, and this mien reads up to format {FORMAT}; upgrade mien"
            )
        self.is_backup = self.database.is_backup()
        if version < FORMAT:
            self._migrate(self.private().database)
        return True

    def private(self) -> "Store":
        """Give the store to change for the sake of reading. For a backup it is a copy in memory, which is
        read from then on."""
        if not self.is_backup:
            return self
        self._copy = self._copy or self.database.copy_in_memory()
        return Store(self._copy, self.key)

    def put_to_use(self) -> None:
        """Make an export a gallery in daily use, which logs its decisions and erases who has expired."""
        if self.is_backup:
            self.database.prepare()
            self.leave_copy()
            self.is_backup = False

    def leave_copy(self) -> None:
        """Go back to a backup's own file, which is about to be changed."""
        if copy := self._copy:
            self._migrate(self.database)
            self._copy = None
            copy.close()

    def _migrate(self, database: Database) -> None:
        with database.write() as connection:
            keys = connection.execute(sql.select(state.c.salt, state.c.key_check)).one()
            try:
                migrate(connection, self._cipher_for(keys))
            except ValueError as error:
                raise GalleryError(f"{database.name} is damaged, and was left as it is ({error})") from error

    def close(self) -> None:
        for database in filter(None, (self.database, self._copy)):
            database.close()

    def create(self, model: Model) -> None:
        file = model_file(model)
        self.database.prepare()
        with self.database.write() as connection:
            schema.metadata.create_all(connection)
            if connection.scalar(sql.select(state.c.format)) is None:
                cipher = new_cipher(self.key)
                first = {
                    "format": FORMAT,
                    "revision": new_revision(),
                    "next_id": 0,
                    "salt": cipher.salt,
                    "key_check": cipher.check,
                }
                connection.execute(state.insert(), {**first, **keep_model(connection, model, file)})

    @contextmanager
    def reading(self) -> Iterator[Rows]:
        database, now = self._copy or self.database, time.time()
        found = database.one(_STATE, {"now": now})
        with ExitStack() as stack:
            connect = cache(lambda: stack.enter_context(database.connect()))
            yield Rows(connect, self._cipher_for(found), found, now)

    @contextmanager
    def snapshot(self) -> Iterator[Rows]:
        with (self._copy or self.database).snapshot() as connection:
            yield self._rows(connection)

    @contextmanager
    def writing(self, token: str | None = None, wait_s: float | None = None) -> Iterator[Rows]:
        self.leave_copy()
        with self.database.write(wait_s) as connection:
            yield self._rows(connection, token)

    def note(
        self,
        action: str,
        outcome: str = "done",
        person: int | None = None,
        token: str | None = None,
        trial: bool = False,
    ) -> None:
        """Log something that changes nothing, without waiting for a writer. A backup logs nothing."""
        if not self.is_backup:
            self.database.append(log.new_entry(action, outcome, person, token, None), trial)
        elif action != "export" and not self._said_unlogged:
            self._said_unlogged = True
            say(f"mien: {self.database.name} is an export or is read-only, so this is not logged")

    def scrub(self, erased: bool = True) -> None:
        """Overwrite what a change has deleted. The change is made, so this does not fail: if it has `erased`
        something that has to stay for now, it says so, and housekeeping tries again."""
        try:
            obstacle = None if self.database.scrub(_SCRUB_S) else "another program is still reading it"
        except GalleryError as error:
            obstacle = str(error)
        if obstacle and erased:
            say(f"mien: {self.database.name} is changed, but its old bytes are overwritten later: {obstacle}")

    def index(self, rows: Rows) -> Index:
        """The index as of `rows`, which is no snapshot and has changed nothing yet. Only changed blocks are
        read."""
        with self._lock:
            written_with = rows.state.fingerprint, rows.state.salt, rows.state.unchecked
            if self._index_of == written_with and self._index.view == rows.view:
                return self._index
            stored = rows.block_revisions()
            if self._index_of != written_with or self._index.revisions.keys() - stored.keys():
                self._index, self._index_of = Index(), written_with
            changed = [
                number for number, revision in stored.items() if self._index.revisions.get(number) != revision
            ]
            try:
                for block in rows.blocks(changed):
                    self._index.put(*block)
            except ValueError as error:
                raise GalleryError(
                    f"{self.database.name}: the index is damaged, or is being rebuilt"
                ) from error
            self._index.show(rows.view, rows.expired_ids())
            return self._index

    def model(self, rows: Rows) -> Model:
        """The model that the gallery keeps, or else the packaged one."""
        digest = rows.state.model_digest
        if digest is None:
            return load_model()
        with self._lock:
            if self._model is None or self._model[0] != digest:
                file = rows.connection.scalar(sql.select(models.c.file).where(models.c.digest == digest))
                self._model = digest, Model.from_bytes(file or b"")
            return self._model[1]

    def _rows(self, connection: Connection, token: str | None = None) -> Rows:
        found = connection.execute(_STATE, {"now": (now := time.time())}).one()
        return Rows(lambda: connection, self._cipher_for(found), found, now, token)

    def _cipher_for(self, found: Any) -> Cipher:
        """The cipher for a state row's `salt` and `key_check`."""
        cipher = self._cipher
        if cipher.salt != found.salt:
            cipher, name = Cipher(self.key, found.salt), self.database.name
            if cipher.check != found.key_check:
                if self.key is None:
                    raise GalleryError(f"{name} is encrypted; give its key with --key-file or MIEN_KEY_FILE")
                if found.key_check is None:
                    raise GalleryError(
                        f"a key was given, but {name} is not encrypted; with no key set, encrypt it with: "
                        "mien gallery rekey KEY_FILE"
                    )
                raise GalleryError(f"the key is not the one that {name} is encrypted with")
            self._cipher = cipher
        return cipher


def new_cipher(key: bytes | None) -> Cipher:
    return Cipher(key, os.urandom(16))


def model_file(model: Model) -> bytes | None:
    """The copy of `model` that a gallery would keep, or None for the packaged one.

    Raises `ModelError` if the copy would not open as the same model, before any gallery depends on it.
    """
    advice = "a gallery keeps its model as a file, and this one's encoder does not load from one"
    try:
        if type(model.encoder) is type(load_model().encoder) and model.decides_as(load_model()):
            return None
        file = model.to_bytes()
        again = Model.from_bytes(file)
    except ModelError as error:
        raise ModelError(f"{advice} ({error})") from error
    if type(again.encoder) is not type(model.encoder) or not again.decides_as(model):
        raise ModelError(f"{advice}; add it as a method, through the {ENTRY_POINTS} entry point")
    return file


def keep_model(connection: Connection, model: Model, file: bytes | None) -> dict[str, Any]:
    """Store the `model_file` of `model`. Returns the state's columns for it."""
    connection.execute(models.delete())
    digest = None if file is None else hashlib.sha256(file).hexdigest()
    if file is not None:
        connection.execute(models.insert(), {"digest": digest, "file": file})
    return {"fingerprint": model.fingerprint, "release": model.release, "model_digest": digest}
