"""Moving a gallery to another model or another key, with nobody enrolled again."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import TypeVar

from mien.errors import GalleryError
from mien.gallery.rows import Rows
from mien.gallery.schema import blocks, people, shapes, state
from mien.gallery.shapes import unpack_shape
from mien.gallery.store import Store, keep_model, new_cipher
from mien.model.model import Model
from mien.model.template import Template
from mien.parallel import in_threads
from mien.progress import track

Item = TypeVar("Item")
_PEOPLE_AT_ONCE = 64  # What an interruption can lose: under a second's work.


def embed_shapes(model: Model, packed: Sequence[bytes]) -> list[Template]:
    """A face that was good enough to enrol is never refused here."""
    if model.encoder.needs_scan:
        raise GalleryError(
            "a gallery keeps only the shape of each face, and this model needs the whole scan or its photo; "
            "nothing was changed. Enrol everyone in a new gallery with --model"
        )
    return [model.encode(model.finder.realign(unpack_shape(shape))) for shape in packed]


def change_model(store: Store, model: Model) -> None:
    """New templates are staged beside the old, which keep serving until one transaction swaps them."""
    with store.reading() as rows:
        same_templates = rows.state.fingerprint == model.fingerprint
        waiting = [] if same_templates else rows.ids(people.c.staged_for.is_distinct_from(model.fingerprint))
    for ids in batches(track(waiting, "embedding the gallery again", len(waiting))):
        with store.reading() as rows:
            stored = [rows.shapes(id_) for id_ in ids]
        embedded = list(in_threads(lambda packed: embed_shapes(model, packed), stored))
        with store.writing() as rows:
            for id_, templates in zip(ids, embedded, strict=True):
                if templates:
                    rows.stage(id_, templates)
    with store.writing() as rows:
        if rows.state.fingerprint != model.fingerprint:
            rows.connection.execute(blocks.delete())
            for persons in batches(rows.everyone()):
                rows.save(
                    [replace(person, templates=_new_templates(rows, person.id, model)) for person in persons]
                )
        rows.connection.execute(state.update().values(keep_model(rows.connection, model)))
        rows.changed()
        rows.note("upgrade")
    store.database.scrub()


def _new_templates(rows: Rows, person: int, model: Model) -> list[Template]:
    templates = rows.staged(person, model.fingerprint) or embed_shapes(model, rows.shapes(person))
    if not templates:
        raise GalleryError(
            f"record {person} has lost its shapes, so the gallery was left as it is; run: mien gallery check"
        )
    return templates


def change_key(store: Store, key: bytes) -> None:
    """Encrypt everything anew, in one transaction."""
    with store.writing() as old:
        new = replace(old, cipher=new_cipher(key))
        old.connection.execute(blocks.delete())
        for persons in batches(track(old.everyone(), "encrypting", len(old.ids()))):
            stored = [(person.id, shape) for person in persons for shape in old.shapes(person.id)]
            old.connection.execute(
                shapes.delete().where(shapes.c.person.in_([person.id for person in persons]))
            )
            new.save(persons, stored)
        new.connection.execute(state.update().values(salt=new.cipher.salt, key_check=new.cipher.check))
        new.changed()
        new.note("rekey")
    store.key = key
    store.database.scrub()


def batches(items: Iterator[Item]) -> Iterator[list[Item]]:
    while batch := list(islice(items, _PEOPLE_AT_ONCE)):
        yield batch
