"""A gallery's database, with this process's view of its key, its model and its index kept up to date."""

import hashlib
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sql
from sqlalchemy import Connection

from mien.errors import GalleryError
from mien.gallery import schema
from mien.gallery.cipher import Cipher
from mien.gallery.database import Database
from mien.gallery.index import Index
from mien.gallery.rows import Rows
from mien.gallery.schema import blocks, models, people, state
from mien.model.model import Model, load_model

_SOONEST_EXPIRY = sql.select(sql.func.min(people.c.expires)).scalar_subquery().label("soonest_expiry")
_STATE = sql.select(state, _SOONEST_EXPIRY)


class Store:
    """Every transaction first reads the one state row, so other processes' changes are seen at once."""

    def __init__(self, location: str, key: bytes | None) -> None:
        self.database = Database(location)
        self.key = key
        self._cipher = Cipher(None, b"")
        self._index = Index()
        self._index_of: tuple[str, bytes] | None = None
        self._model: tuple[str, Model] | None = None
        self._lock = threading.Lock()

    def exists(self) -> bool:
        """Whether the location holds a gallery. It is an error if it holds anything else, or a newer one."""
        tables, name = self.database.tables(), self.database.name
        if state.name not in tables:
            if tables and self.database.path:
                raise GalleryError(f"{name} is a database, but not a mien gallery")
            return False
        with self.database.connect() as connection:
            version = connection.scalar(sql.select(state.c.format))
        if version != schema.FORMAT:
            raise GalleryError(
                f"{name} has format {version}, and this mien reads format {schema.FORMAT}; upgrade mien"
            )
        return True

    def create(self, model: Model) -> None:
        self.database.prepare_file()
        with self.database.write() as connection:
            schema.metadata.create_all(connection)
            if connection.scalar(sql.select(state.c.format)) is None:
                cipher = new_cipher(self.key)
                first = {
                    "format": schema.FORMAT,
                    "revision": 0,
                    "next_id": 0,
                    "salt": cipher.salt,
                    "key_check": cipher.check,
                }
                connection.execute(state.insert(), {**first, **keep_model(connection, model)})

    @contextmanager
    def reading(self) -> Iterator[Rows]:
        """Anyone whose consent has run out is purged first, so they are never seen."""
        with self.database.connect() as connection:
            rows, expired = self._rows(connection)
            if not expired:
                yield rows
                return
        with self.writing():
            pass
        with self.database.connect() as connection:
            yield self._rows(connection)[0]

    @contextmanager
    def snapshot(self) -> Iterator[Rows]:
        with self.reading():
            pass
        with self.database.snapshot() as connection:
            yield self._rows(connection)[0]

    @contextmanager
    def writing(self) -> Iterator[Rows]:
        while True:
            with self.database.write() as connection:
                rows, expired = self._rows(connection)
                if not expired:
                    yield rows
                    return
                ids = rows.ids(people.c.expires <= time.time())
                rows.delete(ids)
                for id_ in ids:
                    rows.note("expire", person=id_)
            self.database.scrub()

    def index(self, rows: Rows) -> Index:
        """The index as of `rows`, which must not have changed anything yet. Only changed blocks are read."""
        with self._lock:
            if self._index_of != (rewritten_with := (rows.state.fingerprint, rows.state.salt)):
                self._index, self._index_of = Index(), rewritten_with
            if self._index.revision < rows.state.revision:
                for number, block in rows.blocks(blocks.c.revision > self._index.revision):
                    try:
                        self._index.put(number, block)
                    except ValueError as error:
                        raise GalleryError(
                            f"{self.database.name}: the index is damaged, or is being rebuilt"
                        ) from error
                self._index.revision = rows.state.revision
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

    def _rows(self, connection: Connection) -> tuple[Rows, bool]:
        """Also says whether anyone has expired."""
        now = connection.execute(_STATE).one()
        cipher = self._cipher
        if cipher.salt != now.salt:
            cipher, name = Cipher(self.key, now.salt), self.database.name
            if cipher.check != now.key_check:
                if self.key is None:
                    raise GalleryError(f"{name} is encrypted; give its key with --key-file or MIEN_KEY_FILE")
                if now.key_check is None:
                    raise GalleryError(
                        f"a key was given, but {name} is not encrypted; with no key set, encrypt it with: "
                        "mien gallery rekey KEY_FILE"
                    )
                raise GalleryError(f"the key is not the one that {name} is encrypted with")
            self._cipher = cipher
        expired = now.soonest_expiry is not None and now.soonest_expiry <= time.time()
        return Rows(connection, cipher, now), expired


def new_cipher(key: bytes | None) -> Cipher:
    return Cipher(key, os.urandom(16))


def keep_model(connection: Connection, model: Model) -> dict[str, Any]:
    """Store a copy of `model`, unless it is the packaged one. Returns the state's columns for it."""
    connection.execute(models.delete())
    digest = None
    if not model.decides_as(load_model()):
        file = model.to_bytes()
        digest = hashlib.sha256(file).hexdigest()
        connection.execute(models.insert(), {"digest": digest, "file": file})
    return {"fingerprint": model.fingerprint, "release": model.release, "model_digest": digest}
