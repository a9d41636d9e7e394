"""Reading and writing people, their shapes, the index's blocks and the marks, within one transaction."""

import json
import math
import secrets
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, islice
from typing import Any, TypeVar

import sqlalchemy as sql
from sqlalchemy import Connection

from mien.cipher import Cipher
from mien.errors import GalleryError, ModelError, UnknownSubjectError
from mien.gallery import index, log
from mien.gallery.errors import ConflictError
from mien.gallery.names import checked_name, name_key
from mien.gallery.records import History, Record, StoredScan, Subject, moment_of
from mien.gallery.schema import blocks, marks, people, shapes, state
from mien.model.template import Template, combine, split_templates

Item = TypeVar("Item")
_PEOPLE = sql.select(people.c.id, people.c.expires, people.c.record, people.c.templates)
# These run once a decision or once a person, and a statement that is built once costs a third as much.
_BY_ID = _PEOPLE.where(people.c.id.in_(sql.bindparam("ids", expanding=True))).order_by(people.c.id)
_BY_BUCKET = _PEOPLE.where(people.c.bucket == sql.bindparam("bucket"))
_SHAPES = sql.select(shapes.c.shape).where(shapes.c.person == sql.bindparam("person")).order_by(shapes.c.id)
_PAGE = 500


@dataclass(frozen=True)
class Rows:
    """`state` is the gallery's state row as the transaction began, at the time `now`. Anyone who had
    expired by then is not seen. Log entries name the service's `token`, if one is at work."""

    connect: Callable[[], Connection]
    cipher: Cipher
    state: Any
    now: float
    token: str | None = None

    @property
    def connection(self) -> Connection:
        """Most decisions need only the state row, so the rest of a reading is opened when it is first
        used."""
        return self.connect()

    @property
    def view(self) -> Hashable:
        """This changes whenever the people who are seen do."""
        return self.state.revision, self.state.last_expiry

    @property
    def with_expired(self) -> "Rows":
        """The same transaction, seeing also those who have expired and are not erased yet."""
        return replace(self, now=-math.inf)

    @property
    def block_numbers(self) -> range:
        return range(math.ceil(self.state.next_id / index.BLOCK_PEOPLE))

    def expired_ids(self) -> list[int]:
        query = sql.select(people.c.id).where(people.c.expires <= self.now)
        return [] if self.state.last_expiry is None else sorted(self.connection.scalars(query))

    def namesakes(self, name: str) -> list[Record]:
        """Find those who have this name, however it is spaced. Only format 1 could enrol several."""
        key = name_key(name)
        found = self.connection.execute(_BY_BUCKET, {"bucket": self.cipher.bucket(key)}).all()
        return [person for person in self._records(found) if name_key(person.about.subject) == key]

    def named(self, name: str) -> Record | None:
        name = checked_name(name)
        found = self.with_expired.namesakes(name)
        found = [person for person in found if person.about.subject == name] or found
        if len(found) > 1:
            spellings = " and ".join(repr(person.about.subject) for person in found)
            raise ConflictError(f"{spellings} differ only in their spaces; give one of them exactly")
        return next((p for p in found if not p.about.expires or p.about.expires.timestamp() > self.now), None)

    def known(self, name: str) -> Record:
        if person := self.named(name):
            return person
        ended = " any more: their consent has ended" if self.with_expired.named(name) else ""
        raise UnknownSubjectError(f"nobody is enrolled as {name!r}{ended}")

    def with_ids(self, ids: Sequence[int]) -> list[Record]:
        pages = (ids[start : start + _PAGE] for start in range(0, len(ids), _PAGE))
        return self._records(
            row for page in pages for row in self.connection.execute(_BY_ID, {"ids": page}).all()
        )

    def ids(self, *conditions: sql.ColumnElement[bool]) -> list[int]:
        current = people.c.expires.is_(None) | (people.c.expires > self.now)
        return list(
            self.connection.scalars(sql.select(people.c.id).where(current, *conditions).order_by(people.c.id))
        )

    def everyone(self, last: int = -1) -> Iterator[Record]:
        """Read everyone after the id `last` in order of enrolment, a page at a time."""
        while page := self.connection.execute(
            _PEOPLE.where(people.c.id > last).order_by(people.c.id).limit(_PAGE)
        ).all():
            last = page[-1].id
            yield from self._records(page)

    def shapes(self, person: int) -> list[bytes]:
        stored = self.connection.scalars(_SHAPES, {"person": person}).all()
        return [self.cipher.open(shape, f"shape {person}") for shape in stored]

    def scans(self, person: Record, with_shapes: bool = True) -> list[StoredScan]:
        """A shape is empty if it is not asked for, or if it has been lost, which `check` reports."""
        stored = self.shapes(person.id) if with_shapes else []
        stored += [b""] * (person.about.scans - len(stored))
        parts = zip(person.history.scans, person.templates, stored, strict=False)
        return [StoredScan(id_, added, template, shape) for (id_, added), template, shape in parts]

    def new_ids(self, count: int) -> range:
        self.connection.execute(state.update().values(next_id=state.c.next_id + count))
        end = self.connection.execute(sql.select(state.c.next_id)).scalar_one()
        return range(end - count, end)

    def save(self, persons: Sequence[Record], new_shapes: Iterable[tuple[int, bytes]] = ()) -> None:
        """Write people, given in order of id, over any earlier versions of them, and add shapes by id."""
        self.connection.execute(
            people.delete().where(people.c.id == sql.bindparam("gone")), [{"gone": p.id} for p in persons]
        )
        self.connection.execute(people.insert(), [self._row(person) for person in persons])
        if added := [
            {"person": id_, "shape": self.cipher.seal(shape, f"shape {id_}")}
            for id_, shape in new_shapes
            if shape
        ]:
            self.connection.execute(shapes.insert(), added)
        self._index({person.id: combine(person.templates) for person in persons})

    def rewrite(self, person: Record, scans: Sequence[StoredScan]) -> Record:
        """Write a person with these scans and no others."""
        self.connection.execute(shapes.delete().where(shapes.c.person == person.id))
        self.save([person := person.with_scans(scans)], [(person.id, scan.shape) for scan in scans])
        return person

    def delete(self, ids: Sequence[int]) -> None:
        if not ids:
            return
        for column in (people.c.id, shapes.c.person):
            self.connection.execute(
                column.table.delete().where(column == sql.bindparam("gone")), [{"gone": id_} for id_ in ids]
            )
        self._index(dict.fromkeys(ids))

    def stage(self, person: int, made_from: list[bytes], templates: Sequence[Template]) -> None:
        """Keep templates from another model, unless the person's shapes have changed since they were made."""
        if self.shapes(person) == made_from:
            staged = {"staged": self._sealed(person, templates), "staged_for": templates[0].fingerprint}
            self.connection.execute(people.update().where(people.c.id == person).values(staged))

    def staged(self, person: int, fingerprint: str) -> list[Template] | None:
        data = self.connection.scalar(
            sql.select(people.c.staged).where(people.c.id == person, people.c.staged_for == fingerprint)
        )
        return None if data is None else split_templates(self.cipher.open(data, f"templates {person}"))

    def block_revisions(self) -> dict[int, int]:
        return dict(self.connection.execute(sql.select(blocks.c.id, blocks.c.revision)).all())

    def blocks(self, numbers: Iterable[int]) -> Iterator[tuple[int, int, bytes]]:
        """Read blocks with their revisions, highest first, so that an index in memory grows only once."""
        query = sql.select(blocks.c.id, blocks.c.revision, blocks.c.entries).order_by(blocks.c.id.desc())
        for batch in batches(iter(sorted(numbers, reverse=True))):
            for number, revision, entries in self.connection.execute(
                query.where(blocks.c.id.in_(batch))
            ).all():
                yield number, revision, self.cipher.open(entries, f"block {number}")

    def block(self, number: int) -> bytes:
        return b"".join(entries for *_, entries in self.blocks([number]))

    def marks(self) -> set[str]:
        """Read the digests of all that has been removed."""
        stored = self.connection.scalars(sql.select(marks.c.digests))
        return {mark for row in stored for mark in self.cipher.open(row, "marks").decode("latin-1").split()}

    def add_marks(self, digests: Collection[str]) -> None:
        if digests:
            sealed = self.cipher.seal(" ".join(sorted(digests)).encode("latin-1"), "marks")
            self.connection.execute(marks.insert(), {"digests": sealed})

    def changed(self) -> None:
        self.connection.execute(state.update().values(revision=new_revision()))

    def erased(self) -> None:
        """Tell every process that there are bytes to overwrite, in case this one does not get to it."""
        self.connection.execute(state.update().values(erasure=new_revision()))

    def note(self, action: str, person: int | None = None, detail: str | None = None) -> None:
        """Log a change in the transaction that makes it."""
        log.insert_entry(self.connection, log.new_entry(action, "done", person, self.token, detail))

    def _index(self, templates: Mapping[int, Template | None]) -> None:
        """Rewrite the blocks of these ids, which are in order. None wipes an entry."""
        for number, ids in groupby(templates, lambda id_: id_ // index.BLOCK_PEOPLE):
            block = bytearray(self.block(number))
            for id_ in ids:
                template = templates[id_]
                entry = bytes(len(block) // index.BLOCK_PEOPLE) if template is None else index.entry(template)
                if len(block) != len(entry) * index.BLOCK_PEOPLE:  # New, or being refilled by another model.
                    block = bytearray(len(entry) * index.BLOCK_PEOPLE)
                start = id_ % index.BLOCK_PEOPLE * len(entry)
                block[start : start + len(entry)] = entry
            self.connection.execute(blocks.delete().where(blocks.c.id == number))
            if block:
                entries = self.cipher.seal(bytes(block), f"block {number}")
                self.connection.execute(
                    blocks.insert(), {"id": number, "revision": new_revision(), "entries": entries}
                )
        self.changed()

    def _sealed(self, person: int, templates: Sequence[Template]) -> bytes:
        return self.cipher.seal(
            b"".join(template.to_bytes() for template in templates), f"templates {person}"
        )

    def _row(self, person: Record) -> dict[str, Any]:
        about = person.about
        record = json.dumps(
            {
                "name": about.subject,
                "consent": about.consent,
                "enrolled": about.enrolled.timestamp(),
                "history": vars(person.history),
            }
        )
        return {
            "id": person.id,
            "bucket": self.cipher.bucket(name_key(about.subject)),
            "expires": about.expires and about.expires.timestamp(),
            "record": self.cipher.seal(record.encode(), f"record {person.id}"),
            "templates": self._sealed(person.id, person.templates),
        }

    def _records(self, found: Iterable[Any]) -> list[Record]:
        return [self._record(row) for row in found if row.expires is None or row.expires > self.now]

    def _record(self, row: Any) -> Record:
        id_, expires, sealed_record, sealed_templates = row
        try:
            record = json.loads(self.cipher.open(sealed_record, f"record {id_}"))
            templates = split_templates(self.cipher.open(sealed_templates, f"templates {id_}"))
            expiry, past = None if expires is None else moment_of(expires), record.get("history", {})
            about = Subject(
                record["name"], len(templates), moment_of(record["enrolled"]), record["consent"], expiry
            )
            history = History(**past | {"scans": [tuple(scan) for scan in past.get("scans", ())]})
            return Record(id_, about, templates, history)
        except (ValueError, LookupError, TypeError, AttributeError, ModelError) as error:
            raise GalleryError(
                f"the gallery's record {id_} is damaged; import an earlier export into a new gallery"
            ) from error


def new_revision() -> int:
    return secrets.randbits(63)


def in_block(ids: sql.Column[Any], number: int) -> sql.BinaryExpression[bool]:
    return ids.between(number * index.BLOCK_PEOPLE, (number + 1) * index.BLOCK_PEOPLE - 1)


def batches(items: Iterator[Item], size: int = 64) -> Iterator[list[Item]]:
    while batch := list(islice(items, size)):
        yield batch
