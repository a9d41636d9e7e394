"""Bearer tokens for the service. Only their digests are stored."""

import hashlib
import secrets
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

import sqlalchemy as sql

from mien.gallery.database import Database
from mien.gallery.schema import tokens

Role = Literal["admin", "kiosk"]


@dataclass(frozen=True)
class Token:
    id: str
    role: Role
    label: str
    issued: datetime


@dataclass(frozen=True)
class Tokens:
    database: Database

    def issue_kiosk(self, label: str) -> tuple[Token, str]:
        """The token, and its secret, which cannot be had again."""
        with self.database.write() as connection:
            return _issue(connection, "kiosk", label)

    def issue_admin(self, replace: bool) -> str | None:
        """The secret of a new admin token, or None if there is one already and it is to stay."""
        with self.database.write() as connection:
            if not replace and connection.scalar(sql.select(tokens.c.id).where(tokens.c.role == "admin")):
                return None
            connection.execute(tokens.delete().where(tokens.c.role == "admin"))
            return _issue(connection, "admin", "admin")[1]

    def find(self, secret: bytes) -> Token | None:
        return next(iter(self._where(tokens.c.digest == _digest(secret))), None)

    def kiosks(self) -> list[Token]:
        return self._where(tokens.c.role == "kiosk")

    def revoke(self, id_: str) -> Token | None:
        with self.database.write() as connection:
            wanted = tokens.c.id == id_, tokens.c.role == "kiosk"
            row = connection.execute(sql.select(tokens).where(*wanted)).mappings().first()
            connection.execute(tokens.delete().where(*wanted))
        return None if row is None else _token(row)

    def _where(self, condition: sql.ColumnElement[bool]) -> list[Token]:
        with self.database.connect() as connection:
            return [
                _token(row)
                for row in connection.execute(
                    sql.select(tokens).where(condition).order_by(tokens.c.issued)
                ).mappings()
            ]


def _issue(connection: sql.Connection, role: Role, label: str) -> tuple[Token, str]:
    secret = f"mien_{secrets.token_urlsafe(32)}"
    values = {
        "id": secrets.token_hex(6),
        "digest": _digest(secret.encode()),
        "role": role,
        "label": label,
        "issued": time.time(),
    }
    connection.execute(tokens.insert().values(values))
    return _token(values), secret


def _digest(secret: bytes) -> str:
    """A secret has 256 random bits, so a fast hash is enough."""
    return hashlib.sha256(secret).hexdigest()


def _token(row: Any) -> Token:
    return Token(row["id"], row["role"], row["label"], datetime.fromtimestamp(row["issued"], UTC))
