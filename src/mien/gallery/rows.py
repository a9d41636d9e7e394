"""Reading and writing people, their shapes, the index's blocks and the log, within one transaction."""

import json
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import groupby
from typing import Any

import sqlalchemy as sql
from sqlalchemy import Connection

from mien.errors import GalleryError, ModelError
from mien.gallery import index
from mien.gallery.cipher import Cipher
from mien.gallery.records import Event, Record, Subject
from mien.gallery.schema import blocks, log, people, shapes, state
from mien.model.template import Template, combine, split_templates

_PEOPLE = sql.select(people.c.id, people.c.expires, people.c.record, people.c.templates)
# Decisions run these, and a statement that is built once costs a third as much.
_BY_ID = _PEOPLE.where(people.c.id.in_(sql.bindparam("ids", expanding=True)))
_BY_BUCKET = _PEOPLE.where(people.c.bucket == sql.bindparam("bucket"))
_LOG = log.insert()
_PAGE = 500


@dataclass(frozen=True)
class Rows:
    """`state` is the gallery's state row as the transaction began, at the time `now`. Anyone who had
    expired by then is not seen."""

    connection: Connection
    cipher: Cipher
    state: Any
    now: float

    @property
    def any_expired(self) -> bool:
        return self.state.soonest_expiry is not None and self.state.soonest_expiry <= self.now

    def expired_ids(self) -> list[int]:
        query = sql.select(people.c.id).where(people.c.expires <= self.now).order_by(people.c.id)
        return list(self.connection.scalars(query)) if self.any_expired else []

    def named(self, name: str) -> Record | None:
        found = self.connection.execute(_BY_BUCKET, {"bucket": self.cipher.bucket(name)}).all()
        return next((person for person in self._records(found) if person.about.subject == name), None)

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
        stored = self.connection.scalars(
            sql.select(shapes.c.shape).where(shapes.c.person == person).order_by(shapes.c.id)
        )
        return [self.cipher.open(shape, f"shape {person}") for shape in stored]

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
            {"person": id_, "shape": self.cipher.seal(shape, f"shape {id_}")} for id_, shape in new_shapes
        ]:
            self.connection.execute(shapes.insert(), added)
        self._index({person.id: combine(person.templates) for person in persons})

    def delete(self, ids: Sequence[int]) -> None:
        for column in (people.c.id, shapes.c.person):
            self.connection.execute(
                column.table.delete().where(column == sql.bindparam("gone")), [{"gone": id_} for id_ in ids]
            )
        self._index(dict.fromkeys(ids))

    def stage(self, person: int, templates: Sequence[Template]) -> None:
        """Keep templates from another model, unless the person has gained a scan since they were made."""
        if len(self.shapes(person)) == len(templates):
            staged = {"staged": self._sealed(person, templates), "staged_for": templates[0].fingerprint}
            self.connection.execute(people.update().where(people.c.id == person).values(staged))

    def staged(self, person: int, fingerprint: str) -> list[Template] | None:
        data = self.connection.scalar(
            sql.select(people.c.staged).where(people.c.id == person, people.c.staged_for == fingerprint)
        )
        return None if data is None else split_templates(self.cipher.open(data, f"templates {person}"))

    def blocks(self, *conditions: sql.ColumnElement[bool]) -> Iterator[tuple[int, bytes]]:
        """Read the index's blocks, highest first, so that an index in memory grows only once."""
        numbers = sorted(self.connection.scalars(sql.select(blocks.c.id).where(*conditions)), reverse=True)
        for start in range(0, len(numbers), 64):
            query = sql.select(blocks.c.id, blocks.c.entries).where(
                blocks.c.id.in_(numbers[start : start + 64])
            )
            for number, entries in self.connection.execute(query.order_by(blocks.c.id.desc())).all():
                yield number, self.cipher.open(entries, f"block {number}")

    def changed(self) -> None:
        self.connection.execute(state.update().values(revision=self.state.revision + 1))

    def note(self, action: str, outcome: str = "done", person: int | None = None) -> None:
        self.connection.execute(
            _LOG, {"at": time.time(), "action": action, "outcome": outcome, "person": person}
        )

    def events(self, last: int | None) -> list[Event]:
        entries = self.connection.execute(sql.select(log).order_by(log.c.id.desc()).limit(last)).all()
        names = {
            p.id: p.about.subject for p in self.with_ids(list({entry.person for entry in entries} - {None}))
        }
        return [Event(_moment(e.at), e.action, e.outcome, names.get(e.person)) for e in reversed(entries)]

    def _index(self, templates: Mapping[int, Template | None]) -> None:
        """Rewrite the blocks of these ids, which are in order. None wipes an entry."""
        for number, ids in groupby(templates, lambda id_: id_ // index.BLOCK_PEOPLE):
            block = bytearray(dict(self.blocks(blocks.c.id == number)).get(number, b""))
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
                    blocks.insert(), {"id": number, "revision": self.state.revision + 1, "entries": entries}
                )
        self.changed()

    def _sealed(self, person: int, templates: Sequence[Template]) -> bytes:
        return self.cipher.seal(
            b"".join(template.to_bytes() for template in templates), f"templates {person}"
        )

    def _row(self, person: Record) -> dict[str, Any]:
        about = person.about
        record = json.dumps(
            {"name": about.subject, "consent": about.consent, "enrolled": about.enrolled.timestamp()}
        )
        return {
            "id": person.id,
            "bucket": self.cipher.bucket(about.subject),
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
            expiry = None if expires is None else _moment(expires)
            return Record(
                id_,
                Subject(
                    record["name"], len(templates), _moment(record["enrolled"]), record["consent"], expiry
                ),
                templates,
            )
        except (ValueError, LookupError, TypeError, ModelError) as error:
            raise GalleryError(f"the gallery's record {id_} is damaged; restore it from an export") from error


def _moment(timestamp: float) -> datetime:
    return datetime.fromtimestamp(timestamp, UTC)
