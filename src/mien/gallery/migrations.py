"""Bringing a gallery of an earlier format up to date.

A migration gets a connection within a writing transaction, and the gallery's cipher for what is sealed. It
spells out the tables as they were, because `schema` describes only today's.
"""

from collections.abc import Callable

import numpy as np
import sqlalchemy as sql
from sqlalchemy import Connection

from mien.gallery.cipher import Cipher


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
            sql.text("UPDATE mien_blocks SET entries = :entries WHERE id = :id"),
            {"id": number, "entries": cipher.seal(entries.tobytes(), f"block {number}")},
        )


# The first takes format 1 to format 2, and so on. Add to the end, and never change one that was released.
MIGRATIONS: list[Callable[[Connection, Cipher], None]] = [_inflations]
FORMAT = len(MIGRATIONS) + 1


def migrate(connection: Connection, cipher: Cipher) -> None:
    """Run the migrations that are due. Another process may have run them while this one waited to write."""
    version = connection.scalar(sql.text("SELECT format FROM mien_state"))
    for migration in MIGRATIONS[version - 1 :]:
        migration(connection, cipher)
    connection.execute(sql.text("UPDATE mien_state SET format = :format"), {"format": FORMAT})
