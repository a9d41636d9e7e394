"""Bringing a gallery of an earlier format up to date.

A migration gets a connection within a writing transaction, and the gallery's cipher for what is sealed. It
spells out the tables as they were, because `schema` describes only today's.
"""

import json
import secrets
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import sqlalchemy as sql
from sqlalchemy import Connection

from mien.cipher import Cipher
from mien.errors import GalleryError
from mien.gallery.names import name_key


def _format_2(connection: Connection, cipher: Cipher) -> None:
    _inflations(connection, cipher)
    _upkeep(connection)
    _buckets(connection, cipher)
    _statistics(connection)


def _inflations(connection: Connection, cipher: Cipher) -> None:
    """Format 2 keeps an inflation where an index entry had a scale, and checks scans for covers and
    distortion. Templates of format 1 are read as they are."""
    connection.execute(sql.text("ALTER TABLE mien_state ADD COLUMN unchecked BOOLEAN NOT NULL DEFAULT '1'"))
    connection.execute(
        sql.text("UPDATE mien_people SET staged = NULL, staged_for = NULL WHERE staged_for > ''")
    )
    for number in connection.scalars(sql.text("SELECT id FROM mien_blocks")).all():
        sealed = connection.scalar(sql.text("SELECT entries FROM mien_blocks WHERE id = :id"), {"id": number})
        entries = np.frombuffer(cipher.open(sealed, f"block {number}"), np.uint8).reshape(256, -1).copy()
        scales = entries[:, :4].view("<f4")
        scales[scales != 0] = 1
        connection.execute(
            sql.text("UPDATE mien_blocks SET entries = :entries, revision = :revision WHERE id = :id"),
            {
                "id": number,
                "entries": cipher.seal(entries.tobytes(), f"block {number}"),
                "revision": secrets.randbits(63),
            },
        )


def _upkeep(connection: Connection) -> None:
    """Format 2 remembers removals, delays erasure, draws revisions at random, and has a fuller log."""
    for statement in (
        "ALTER TABLE mien_state ADD COLUMN erasure BIGINT",
        "ALTER TABLE mien_state ADD COLUMN noticed DOUBLE PRECISION",
        "ALTER TABLE mien_state ADD COLUMN log_days INTEGER",
        f"UPDATE mien_state SET revision = {secrets.randbits(63)}",
        "ALTER TABLE mien_log ADD COLUMN token VARCHAR",
        "ALTER TABLE mien_log ADD COLUMN detail VARCHAR",
        "CREATE INDEX ix_mien_log_at ON mien_log (at)",
        "CREATE INDEX ix_mien_log_person ON mien_log (person, at)",
    ):
        connection.execute(sql.text(statement))
    # Restoring a dump of format 1 over a gallery of format 2 leaves this table in place.
    sql.Table(
        "mien_marks",
        sql.MetaData(),
        sql.Column("id", sql.BigInteger().with_variant(sql.Integer, "sqlite"), primary_key=True),
        sql.Column("padding", sql.LargeBinary, nullable=False),
        sql.Column("digests", sql.LargeBinary, nullable=False),
    ).create(connection, checkfirst=True)


def _buckets(connection: Connection, cipher: Cipher) -> None:
    """Format 2 files a name under what is left of it without odd spaces. A damaged record stays as it is."""
    query, last = sql.text("SELECT id, record FROM mien_people WHERE id > :id ORDER BY id LIMIT 500"), -1
    while page := connection.execute(query, {"id": last}).all():
        for last, sealed in page:
            with suppress(GalleryError, ValueError, LookupError, TypeError):
                name = json.loads(cipher.open(sealed, f"record {last}"))["name"]
                if name_key(name) != name:
                    connection.execute(
                        sql.text("UPDATE mien_people SET bucket = :bucket WHERE id = :id"),
                        {"id": last, "bucket": cipher.bucket(name_key(name))},
                    )


def _statistics(connection: Connection) -> None:
    """Format 2 keeps names and templates out of PostgreSQL's statistics. Setting a column's type, even to the
    one that it has, drops the samples that were taken of it."""
    if connection.dialect.name == "postgresql":
        for name in ("record", "templates", "staged"):
            changes = f"ALTER {name} TYPE bytea, ALTER {name} SET STATISTICS 0"
            connection.execute(sql.text(f"ALTER TABLE mien_people {changes}"))


# The first takes format 1 to format 2, and so on. Add to the end, and never change one that was released.
MIGRATIONS: list[Callable[[Connection, Cipher], None]] = [_format_2]
FORMAT = len(MIGRATIONS) + 1


def migrate(connection: Connection, cipher: Cipher) -> None:
    """Run the migrations that are due. Another process may have run them while this one waited to write."""
    version = connection.scalar(sql.text("SELECT format FROM mien_state"))
    for migration in MIGRATIONS[version - 1 :]:
        migration(connection, cipher)
    connection.execute(sql.text("UPDATE mien_state SET format = :format"), {"format": FORMAT})
