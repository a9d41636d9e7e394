"""Export and import. An export is itself a gallery: one SQLite file, under the same key."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

import sqlalchemy as sql

from mien.errors import GalleryError
from mien.files import drafting
from mien.gallery import schema
from mien.gallery.database import Database
from mien.gallery.enrolment import refuse_duplicates
from mien.gallery.records import Subject
from mien.gallery.store import Store
from mien.gallery.upgrade import batches, is_current, renewed, reusable
from mien.progress import track


def export(store: Store, path: Path) -> None:
    """Write the gallery as it is at one moment, log included."""
    if path.exists():
        raise GalleryError(f"{path} exists; export to a new file")
    with drafting(path) as draft, closing(Database(str(draft))) as copy, store.snapshot() as rows:
        copy.prepare_file(journal="DELETE")  # A file in WAL mode does not open on read-only media.
        with copy.write() as connection:
            schema.metadata.create_all(connection)
            for table in set(schema.metadata.tables.values()) - {schema.tokens}:
                query = sql.select(table).execution_options(yield_per=64)
                for page in rows.connection.execute(query).mappings().partitions():
                    connection.execute(table.insert(), [dict(row) for row in page])
    if not store.is_backup:
        with store.reading() as rows:
            rows.note("export")


def merge(store: Store, source: Store, allow_duplicate: bool) -> list[Subject]:
    """Add the people in `source`, all or none. Someone who is here already, from the same
    enrolment, is left."""
    added = []
    with source.snapshot() as theirs, store.writing() as ours:
        model, index = store.model(ours), store.index(ours)
        reuse = reusable(source, theirs, model)
        for persons in batches(track(theirs.everyone(), "importing", len(theirs.ids()))):
            new = []
            for person in persons:
                name, known = person.about.subject, ours.named(person.about.subject)
                if known is not None and known.about.enrolled != person.about.enrolled:
                    raise GalleryError(
                        f"{name!r} is in both galleries, enrolled separately; remove them from one first"
                    )
                if known is None:
                    stored = theirs.shapes(person.id)
                    if not is_current(theirs, model):
                        person = replace(
                            person, templates=renewed(model, stored, person.templates if reuse else None)
                        )
                    if not allow_duplicate:
                        refuse_duplicates(ours, index, model, name, person.templates)
                    new.append((person, stored))
            if new:
                ids = ours.new_ids(len(new))
                ours.save(
                    [replace(person, id=id_) for id_, (person, _) in zip(ids, new, strict=True)],
                    [(id_, shape) for id_, (_, stored) in zip(ids, new, strict=True) for shape in stored],
                )
                for id_ in ids:
                    ours.note("import", person=id_)
                added += [person.about for person, _ in new]
    return added
