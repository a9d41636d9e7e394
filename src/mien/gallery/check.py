"""Checking that a gallery is whole."""

import sqlalchemy as sql

from mien.errors import MienError
from mien.gallery import index
from mien.gallery.rows import Rows, in_block
from mien.gallery.schema import people, shapes
from mien.gallery.shapes import unpack_shape
from mien.gallery.store import Store
from mien.gallery.upgrade import NEEDS_A_SCAN, is_current, renewed, reusable
from mien.model.template import combine
from mien.progress import track


def problems(store: Store) -> list[str]:
    """Each block of people is read in a snapshot of its own, so that a removal is not held up for long."""
    found = store.database.damage()
    with store.reading() as rows:
        numbers = rows.block_numbers
        orphans = sql.select(shapes.c.id).where(~sql.exists().where(people.c.id == shapes.c.person))
        if rows.connection.scalar(orphans.limit(1)) is not None:
            found.append("a shape belongs to nobody")
        try:
            rows.marks()
        except MienError as error:
            found.append(str(error))
    for number in track(numbers, "checking", len(numbers)):
        with store.snapshot() as rows:
            found += _block_problems(store, rows, number)
    return found


def _block_problems(store: Store, rows: Rows, number: int) -> list[str]:
    found, within = [], in_block(people.c.id, number)
    try:
        block = rows.block(number)
    except MienError as error:
        return [str(error)]
    if index.people_in(block) != len(rows.with_expired.ids(within)):
        found.append("the index does not hold the same number of people as the gallery")
    for id_ in rows.ids(within):
        try:
            found += _person_problems(store, rows, id_, block)
        except MienError as error:
            found.append(f"record {id_}: {error}")
    return found


def _person_problems(store: Store, rows: Rows, id_: int, block: bytes) -> list[str]:
    (person,) = rows.with_ids([id_])
    entry, namesakes = index.entry(combine(person.templates)), rows.namesakes(person.about.subject)
    model, stored, fingerprint = store.model(rows), rows.shapes(id_), rows.state.fingerprint
    whole = len([unpack_shape(shape) for shape in stored]) == person.about.scans
    usable = person.templates
    if whole and not is_current(rows, model):  # What the next upgrade will make of them.
        usable = renewed(model, stored, usable if reusable(store, rows, model) else None)
    faults = {
        "has a template from another model": any(t.fingerprint != fingerprint for t in person.templates),
        "does not have a shape for each scan": not whole,
        NEEDS_A_SCAN: not any(template.quality for template in usable),
        "is not in the index as stored": not index.holds(block, id_, entry, rows.state.unchecked),
        "cannot be found by name": all(other.id != id_ for other in namesakes),
        "differs from another name only in its spaces; merge the two, or rename one": len(namesakes) > 1,
    }
    return [f"{person.about.subject!r} {fault}" for fault, present in faults.items() if present]
