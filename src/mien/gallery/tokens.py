"""Bearer tokens for the service. Only their digests are stored."""

import hashlib
import secrets
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

import sqlalchemy as sql

from mien.gallery.rows import Rows
from mien.gallery.schema import tokens
from mien.gallery.store import Store

# A kiosk verifies and identifies, and a monitor only reads the metrics.
Role = Literal["admin", "kiosk", "monitor"]


@dataclass(frozen=True)
class Token:
    id: str
    role: Role
    label: str
    issued: datetime


@dataclass(frozen=True)
class Tokens:
    """Each change is logged, as made by the token `by`."""

    store: Store
    by: str | None = None

    def issue(self, role: Literal["kiosk", "monitor"], label: str) -> tuple[Token, str]:
        """The token, and its secret, which cannot be had again."""
        with self.store.writing(self.by) as rows:
            return _issue(rows, role, label)

    def issue_admin(self, replace: bool) -> str | None:
        """The secret of a new admin token, or None if there is one already and it is to stay."""
        is_admin = tokens.c.role == "admin"
        if not replace and self._where(is_admin):  # So that a server starts while an import is under way.
            return None
        with self.store.writing(self.by) as rows:
            if not replace and _found(rows.connection, is_admin):
                return None
            _revoke(rows, is_admin)
            return _issue(rows, "admin", "admin")[1]

    def find(self, secret: bytes) -> Token | None:
        return next(iter(self._where(tokens.c.digest == _digest(secret))), None)

    def issued(self) -> list[Token]:
        """List all but the admin's."""
        return self._where(tokens.c.role != "admin")

    def revoke(self, id_: str) -> Token | None:
        with self.store.writing(self.by) as rows:
            return next(iter(_revoke(rows, (tokens.c.id == id_) & (tokens.c.role != "admin"))), None)

    def _where(self, condition: sql.ColumnElement[bool]) -> list[Token]:
        with self.store.database.connect() as connection:
            return _found(connection, condition)


def _found(connection: sql.Connection, condition: sql.ColumnElement[bool]) -> list[Token]:
    query = sql.select(tokens).where(condition).order_by(tokens.c.issued)
    return [_token(row) for row in connection.execute(query).mappings()]


def _issue(rows: Rows, role: Role, label: str) -> tuple[Token, str]:
    secret = f"mien_{secrets.token_urlsafe(32)}"
    values = {
        "id": secrets.token_hex(6),
        "digest": _digest(secret.encode()),
        "role": role,
        "label": label,
        "issued": time.time(),
    }
    rows.connection.execute(tokens.insert().values(values))
    _note(rows, "issue token", token := _token(values))
    return token, secret


def _revoke(rows: Rows, condition: sql.ColumnElement[bool]) -> list[Token]:
    revoked = _found(rows.connection, condition)
    rows.connection.execute(tokens.delete().where(condition))
    for token in revoked:
        _note(rows, "revoke token", token)
    return revoked


def _note(rows: Rows, action: str, token: Token) -> None:
    rows.note(action, detail=f"{token.role} {token.id} {token.label}".rstrip())


def _digest(secret: bytes) -> str:
    """A secret has 256 random bits, so a fast hash is enough."""
    return hashlib.sha256(secret).hexdigest()


def _token(row: Any) -> Token:
    return Token(row["id"], row["role"], row["label"], datetime.fromtimestamp(row["issued"], UTC))
