"""The gallery's tables, the same in SQLite and PostgreSQL."""

from sqlalchemy import (
    DDL,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    event,
)

# SQLite keeps the start of a row in a tree page, and leaves stale copies there when it rebalances.
# The rest goes to overflow pages, which it never copies and does wipe. A page of padding ahead of
# the personal columns keeps them out of the tree.
PAGE_BYTES = 1024
_Id = BigInteger().with_variant(Integer, "sqlite")
metadata = MetaData()


def _padding() -> Column[bytes]:
    return Column("padding", LargeBinary, nullable=False, default=bytes(PAGE_BYTES))


# One row. Every change to people, model or key draws a new `revision` at random. A counter would come to
# the same number again after a restore, and running servers would keep what they had cached.
state = Table(
    "mien_state",
    metadata,
    Column("format", Integer, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Column("next_id", BigInteger, nullable=False),
    Column("fingerprint", String, nullable=False),
    Column("release", Integer, nullable=False),
    Column("model_digest", String),  # Of the file in `models`. Null for the packaged model.
    Column("salt", LargeBinary, nullable=False),
    Column("key_check", LargeBinary),  # Null if the gallery is not encrypted.
    # True while some scans have been enrolled under weaker checks than today's, and not yet checked again.
    Column("unchecked", Boolean, nullable=False, default=False),
    Column("erasure", BigInteger),  # Drawn anew by each change whose old bytes have to be overwritten.
    Column("noticed", Double),  # When something was first seen to be due for erasure.
    Column("log_days", Integer),  # Null if the log is kept for ever.
)
models = Table(
    "mien_models",
    metadata,
    Column("digest", String, primary_key=True),
    Column("file", LargeBinary, nullable=False),
)
people = Table(
    "mien_people",
    metadata,
    Column("id", _Id, primary_key=True, autoincrement=False),  # Never reused.
    Column("bucket", Integer, nullable=False, index=True),  # A hash of the name, too short to identify it.
    Column("expires", Double, index=True),
    Column("staged_for", String),
    _padding(),
    Column("record", LargeBinary, nullable=False),
    Column("templates", LargeBinary, nullable=False),
    Column("staged", LargeBinary),  # Templates from the model `staged_for`, while an upgrade is under way.
)
# PostgreSQL's planner would keep samples of these columns in a catalogue that no removal reaches. It takes
# none of values as long as shapes and blocks.
_UNSAMPLED = ", ".join(f"ALTER {name} SET STATISTICS 0" for name in ("record", "templates", "staged"))
event.listen(people, "after_create", DDL(f"ALTER TABLE mien_people {_UNSAMPLED}").execute_if("postgresql"))  # type: ignore[no-untyped-call]
shapes = Table(
    "mien_shapes",
    metadata,
    Column("id", _Id, primary_key=True),
    Column("person", BigInteger, nullable=False, index=True),
    _padding(),
    Column("shape", LargeBinary, nullable=False),
)
# The search index, in blocks of consecutive ids. It changes in the same transaction as the people do.
blocks = Table(
    "mien_blocks",
    metadata,
    Column("id", _Id, primary_key=True, autoincrement=False),
    Column("revision", BigInteger, nullable=False, index=True),
    _padding(),
    Column("entries", LargeBinary, nullable=False),
)
# Digests of the names, enrolments and scans that were removed, so that nothing brings them back unasked.
marks = Table(
    "mien_marks",
    metadata,
    Column("id", _Id, primary_key=True),
    _padding(),
    Column("digests", LargeBinary, nullable=False),
)
log = Table(
    "mien_log",
    metadata,
    Column("id", _Id, primary_key=True),
    Column("at", Double, nullable=False),
    Column("action", String, nullable=False),
    Column("outcome", String, nullable=False),
    Column("person", BigInteger),
    Column("token", String),
    Column("detail", String),
    Index("ix_mien_log_at", "at"),
    Index("ix_mien_log_person", "person", "at"),
)
# The service's bearer tokens, as SHA-256 digests. They are here so that every server of a gallery
# shares them.
tokens = Table(
    "mien_tokens",
    metadata,
    Column("id", String, primary_key=True),
    Column("digest", String, nullable=False, unique=True),
    Column("role", String, nullable=False),
    Column("label", String, nullable=False),
    Column("issued", Double, nullable=False),
)
