"""Moving a gallery to another model or another key, with nobody enrolled again."""

from collections.abc import Sequence
from dataclasses import replace

from mien.errors import GalleryError
from mien.gallery.enrolment import cover_refusal
from mien.gallery.records import Record
from mien.gallery.rows import Rows, batches
from mien.gallery.schema import blocks, marks, people, shapes, state
from mien.gallery.shapes import unpack_shape
from mien.gallery.store import Store, keep_model, model_file, new_cipher
from mien.model.model import Model
from mien.model.specimens import Needs
from mien.model.template import Template
from mien.parallel import in_threads
from mien.progress import say, track

_PEOPLE_AT_ONCE = 64  # What an interruption can lose: under a second's work.
_ONLY_UNUSABLE = "only covered, distorted or noisy scans"
NEEDS_A_SCAN = f"has {_ONLY_UNUSABLE}, and matches nobody; scan them again"


def renewed(model: Model, packed: Sequence[bytes], kept: Sequence[Template] | None = None) -> list[Template]:
    """A person's templates for `model`: from their stored shapes, or those `kept` if its vectors are equal.

    A scan that could not be enrolled today gets a quality of 0. It matches nobody, but stays on record.
    """
    if kept is None and model.encoder.needs is not Needs.FACE:
        raise GalleryError(
            "a gallery keeps only the shape of each face, and this model needs the whole scan or its photo; "
            "nothing was changed. Enrol everyone in a new gallery with --model"
        )
    templates = []
    for place, shape in enumerate(packed):
        face = model.finder.realign(unpack_shape(shape))
        template = model.encode(face) if kept is None else replace(kept[place], fingerprint=model.fingerprint)
        refused = face.quality.refusal() or cover_refusal(face) or model.refusal(face, template)
        templates.append(replace(template, quality=0.0) if refused else template)
    return templates


def is_current(rows: Rows, model: Model) -> bool:
    """Whether the gallery's templates are this model's, and have passed today's checks."""
    return rows.state.fingerprint == model.fingerprint and not rows.state.unchecked


def reusable(store: Store, rows: Rows, model: Model) -> bool:
    """Whether the gallery's vectors are those that `model` would make."""
    own = store.model(rows)
    return rows.state.fingerprint == own.fingerprint and own.contents_hash == model.contents_hash


def change_model(store: Store, model: Model) -> None:
    """New templates are staged beside the old, which keep serving until one transaction swaps them."""
    file = model_file(model)
    with store.reading() as rows:
        unstaged = people.c.staged_for.is_distinct_from(model.fingerprint)
        waiting = [] if is_current(rows, model) else rows.with_expired.ids(unstaged)
    for ids in batches(track(waiting, "embedding the gallery again", len(waiting)), _PEOPLE_AT_ONCE):
        with store.reading() as rows:
            persons, reuse = rows.with_expired.with_ids(ids), reusable(store, rows, model)
            stored = [(rows.shapes(person.id), person.templates if reuse else None) for person in persons]
        embedded = list(in_threads(lambda own: renewed(model, *own), stored))
        with store.writing() as rows:
            for person, (made_from, _), templates in zip(persons, stored, embedded, strict=True):
                if templates:
                    rows.stage(person.id, made_from, templates)
    unusable = 0
    with store.writing() as rows:
        if not is_current(rows, model):
            reuse = reusable(store, rows, model)
            rows.connection.execute(blocks.delete())
            for persons in batches(rows.with_expired.everyone()):
                moved = [replace(p, templates=_new_templates(rows, p, model, reuse)) for p in persons]
                unusable += sum(not person.usable for person in moved)
                rows.save(moved)
        rows.connection.execute(
            state.update().values(unchecked=False, **keep_model(rows.connection, model, file))
        )
        rows.changed()
        rows.erased()
        rows.note("upgrade")
    store.scrub()
    if unusable:
        say(
            f"mien: {store.database.name}: {unusable:,} of its people have {_ONLY_UNUSABLE}, and match "
            "nobody until they are scanned again; to list them, run: mien gallery check"
        )


def _new_templates(rows: Rows, person: Record, model: Model, reuse: bool) -> list[Template]:
    templates = rows.staged(person.id, model.fingerprint) or renewed(
        model, rows.shapes(person.id), person.templates if reuse else None
    )
    if not templates:
        raise GalleryError(
            f"record {person.id} has lost its shapes, so nothing was changed; run: mien gallery check"
        )
    return templates


def change_key(store: Store, key: bytes) -> None:
    """Encrypt everything anew, in one transaction."""
    with store.writing() as rows:
        old = rows.with_expired
        new, removed = replace(old, cipher=new_cipher(key)), old.marks()
        old.connection.execute(marks.delete())
        new.add_marks(removed)
        old.connection.execute(blocks.delete())
        for persons in batches(track(old.everyone(), "encrypting", len(old.ids()))):
            stored = [(person.id, shape) for person in persons for shape in old.shapes(person.id)]
            old.connection.execute(
                shapes.delete().where(shapes.c.person.in_([person.id for person in persons]))
            )
            new.save(persons, stored)
        new.connection.execute(state.update().values(salt=new.cipher.salt, key_check=new.cipher.check))
        new.changed()
        new.erased()
        new.note("rekey")
    store.key = key
    store.scrub()
