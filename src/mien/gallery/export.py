"""Writing a backup. An export is itself a gallery: one SQLite file, under the same key."""

from contextlib import closing
from pathlib import Path

import sqlalchemy as sql
from sqlalchemy import Connection

from mien.errors import GalleryError
from mien.files import clear_drafts, drafting
from mien.gallery import schema
from mien.gallery.rows import Rows, in_block
from mien.gallery.sqlite import Sqlite
from mien.gallery.store import Store
from mien.progress import say, track

_ROWS_AT_ONCE = 64
_SETTLE_S = 2.0


def export(store: Store, path: Path) -> None:
    """Write the gallery as it is at the moment when the export ends, log included.

    A long snapshot would keep SQLite from overwriting anyone who is removed meanwhile. So people are copied
    a block at a time, and one last snapshot copies again the blocks that have changed.
    """
    clear_drafts(path.parent)
    if path.exists():
        raise GalleryError(f"{path} exists; export to a new file")
    with drafting(path) as draft, closing(Sqlite(str(draft))) as copy:
        copy.prepare(journal="DELETE")
        with copy.write() as target:
            schema.metadata.create_all(target)
            with store.reading() as rows:
                numbers, copied = rows.block_numbers, {}
            for number in track(numbers, "exporting", len(numbers)):
                with store.snapshot() as rows:
                    copied[number] = _copy_block(rows, target, number)
            store.database.settle(_SETTLE_S)
            with store.snapshot() as rows:
                revisions = rows.block_revisions()
                for number in {*copied, *rows.block_numbers}:
                    if number not in copied or copied[number] != revisions.get(number):
                        _copy_block(rows, target, number)
                # Tokens stay out, so that no restore can bring back one that was revoked.
                for table in (schema.state, schema.models, schema.marks, schema.log):
                    _copy(rows, target, table, sql.select(table))
    try:
        store.note("export")
    except GalleryError as error:
        say(f"mien: the export is written, but could not be logged: {error}")


def _copy_block(rows: Rows, target: Connection, number: int) -> int | None:
    """Copy a block's people, shapes and index entries over any earlier copy, and return its revision."""
    people, shapes, blocks = schema.people, schema.shapes, schema.blocks
    for table, columns, within in (
        (people, people.c, in_block(people.c.id, number)),
        (shapes, (shapes.c.person, shapes.c.shape), in_block(shapes.c.person, number)),
        (blocks, blocks.c, blocks.c.id == number),
    ):
        target.execute(table.delete().where(within))
        _copy(rows, target, table, sql.select(*columns).where(within).order_by(within.left, table.c.id))
    return rows.connection.scalar(sql.select(blocks.c.revision).where(blocks.c.id == number))


def _copy(rows: Rows, target: Connection, table: sql.Table, query: sql.Executable) -> None:
    found = rows.connection.execute(query.execution_options(yield_per=_ROWS_AT_ONCE))
    for page in found.mappings().partitions():
        target.execute(table.insert(), [dict(row) for row in page])
