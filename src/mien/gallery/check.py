"""Checking that a gallery is whole."""

import sqlalchemy as sql

from mien.errors import MienError
from mien.gallery import index
from mien.gallery.rows import Rows
from mien.gallery.schema import people, shapes
from mien.gallery.shapes import unpack_shape
from mien.gallery.store import Store
from mien.gallery.upgrade import is_current, renewed, reusable
from mien.model.template import combine
from mien.progress import track


def problems(store: Store) -> list[str]:
    found = store.database.damage()
    with store.snapshot() as rows:
        ids = rows.ids()
        try:
            blocks, loaded = dict(rows.blocks()), store.index(rows)
            if loaded.people != len(ids) + len(rows.expired_ids()) and loaded.revision == rows.state.revision:
                found.append("the index does not hold the same number of people as the gallery")
        except MienError as error:
            return [*found, str(error)]
        for id_ in track(ids, "checking", len(ids)):
            try:
                found += _person_problems(store, rows, id_, blocks.get(id_ // index.BLOCK_PEOPLE, b""))
            except MienError as error:
                found.append(f"record {id_}: {error}")
        if (
            rows.connection.scalar(
                sql.select(shapes.c.id).where(~sql.exists().where(people.c.id == shapes.c.person))
            )
            is not None
        ):
            found.append("a shape belongs to nobody")
    return found


def _person_problems(store: Store, rows: Rows, id_: int, block: bytes) -> list[str]:
    (person,) = rows.with_ids([id_])
    entry, named = index.entry(combine(person.templates)), rows.named(person.about.subject)
    model, stored, fingerprint = store.model(rows), rows.shapes(id_), rows.state.fingerprint
    whole = len([unpack_shape(shape) for shape in stored]) == person.about.scans
    usable = person.templates
    if whole and not is_current(rows, model):  # What the next upgrade will make of them.
        usable = renewed(model, stored, usable if reusable(store, rows, model) else None)
    faults = {
        "has a template from another model": any(t.fingerprint != fingerprint for t in person.templates),
        "does not have a shape for each scan": not whole,
        "has only covered, distorted or noisy scans, and matches nobody; scan them again": not any(
            template.quality for template in usable
        ),
        "is not in the index as stored": not index.holds(block, id_, entry, rows.state.unchecked),
        "cannot be found by name": named is None or named.id != id_,
    }
    return [f"{person.about.subject!r} {fault}" for fault, present in faults.items() if present]
