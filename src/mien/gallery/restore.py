"""Importing a backup, or any other gallery: all of it or none, with nothing lost on either side."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

import sqlalchemy as sql

from mien.errors import DuplicateError, UnknownSubjectError
from mien.gallery import log, schema
from mien.gallery.database import Entry
from mien.gallery.enrolment import refuse_duplicates
from mien.gallery.erasure import expiry_mark, marks_of
from mien.gallery.errors import ConflictError
from mien.gallery.names import digest, name_key
from mien.gallery.records import SCAN_ID_DIGITS, Record, StoredScan, Subject
from mien.gallery.rows import Rows, batches
from mien.gallery.store import Store, keep_model, model_file
from mien.gallery.upgrade import NEEDS_A_SCAN, is_current, renewed, reusable
from mien.model.encoder import Stack
from mien.model.model import Model
from mien.model.template import Template, combine
from mien.progress import track

# No pair that is less alike than this comes near the threshold of a search, whatever its site.
_NEAR_DEVIATE = 2.5


class Imported(list[Subject]):
    """The people whom an import added.

    Attributes:
        updated: Those who were here already, and have gained newer scans or terms.
        notes: A sentence for each person who was left out, and for anything else that needs attention.
    """

    def __init__(self) -> None:
        super().__init__()
        self.updated: list[Subject] = []
        self.notes: list[str] = []


def restore(store: Store, source: Store, allow_duplicate: bool, readmit: Collection[str]) -> Imported:
    """The slow checks come before the writer's lock is taken, and after that only what has changed in
    between is checked again."""
    with source.snapshot() as theirs:
        job = _Import(store, source, theirs.with_expired, allow_duplicate, readmit)
        with store.reading() as ours:
            plan = job.plan(ours)
        with store.writing() as ours:
            imported = job.apply(ours, plan if plan.revision == ours.state.revision else job.plan(ours, plan))
    store.scrub(erased=bool(imported.updated))
    return imported


@dataclass
class _Plan:
    """What an import will do to the gallery at one `revision`. People are listed by their ids there."""

    revision: int
    model: Model
    takes_settings: bool
    marks: set[str]  # Those of both galleries.
    new_marks: set[str]
    ids: dict[int, int] = field(default_factory=dict)  # From their ids to ours, for those who are in both.
    new: list[int] = field(default_factory=list)
    changed: list[int] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    faces: set[int] = field(default_factory=set)  # A hash of each template here.


class _Import:
    def __init__(
        self, store: Store, source: Store, theirs: Rows, allow_duplicate: bool, readmit: Collection[str]
    ) -> None:
        self.store, self.source, self.theirs, self.allow_duplicate = store, source, theirs, allow_duplicate
        self.their_marks = theirs.marks()
        self.renewed: dict[tuple[int, str], list[Template]] = {}
        self.readmitted = set[int]()
        for name in readmit:
            if (person := theirs.named(name)) is None:
                raise UnknownSubjectError(f"the backup has nobody called {name!r}")
            self.readmitted.add(person.id)

    def plan(self, rows: Rows, earlier: _Plan | None = None) -> _Plan:
        """Decide on each person, and raise if the two galleries clash. This writes nothing."""
        ours, theirs, marks = rows.with_expired, self.theirs, rows.marks()
        here, names, withdrawn = dict[str, int](), set[str](), dict[int, str]()
        faces, unseen = set[int](), list[Template]()
        for person in ours.everyone():
            faces.update(map(hash, person.templates))
            if earlier and not earlier.faces.issuperset(map(hash, person.templates)):
                unseen.append(combine(person.templates))
            here |= dict.fromkeys(person.history.origins, person.id)
            names.add(name_key(person.about.subject))
            if self.their_marks.intersection(person.history.origins):
                withdrawn[person.id] = person.about.subject
        plan = self._empty_plan(ours, marks, is_empty=not here)
        plan.faces, cleared = faces, {*earlier.new, *earlier.changed} if earlier else set()
        newcomers = plan.model.stack(unseen) if unseen else None
        removed = (marks | self._removed_unmarked(ours)) - here.keys()
        claimed, freed, duplicates = list[str](), set[str](), list[DuplicateError]()
        for person in track(theirs.everyone(), "checking the backup", len(theirs.ids())):
            name, known = person.about.subject, _same_person(ours, here, person)
            if known is not None:
                plan.ids[person.id] = known.id
                withdrawn.pop(known.id, None)
            # The name of someone who is here has been given a new consent, whoever had it before.
            telling = person.history.origins if known or name_key(name) in names else marks_of(person)
            barred, expires = person.id not in self.readmitted, person.about.expires
            if barred and removed.intersection(telling):
                plan.notes.append(
                    f"left out {name!r}, who was removed from this gallery; readmit them by name"
                )
            elif not known and expires and expires.timestamp() <= rows.now:
                plan.notes.append(f"left out {name!r}, whose consent ended on {expires:%Y-%m-%d}")
                plan.new_marks |= {expiry_mark(name), *_endings(person), *_endings(person, expires)} - marks
            elif barred and not known and _ended_otherwise(person, marks):
                plan.notes.append(
                    f"left out {name!r}, whose consent had ended in another backup; if it was renewed, "
                    "readmit them by name"
                )
            elif outcome := self._outcome(ours, plan, person, known, trial=True):
                merged, former = outcome[0], known and name_key(known.about.subject)
                if name_key(merged.about.subject) != former:
                    claimed.append(merged.about.subject)
                    freed.update([former] if former else [])
                if here and (person.id not in cleared or _is_near(plan.model, merged, newcomers)):
                    duplicates += self._duplicates(rows, plan, merged, known)
                if not merged.usable:
                    plan.notes.append(f"{merged.about.subject!r} {NEEDS_A_SCAN}")
                (plan.changed if known else plan.new).append(person.id)
        taken = names - freed
        _refuse_clashes([name for name in claimed if name_key(name) in taken], duplicates)
        plan.notes += [
            f"{name!r} was removed from the backup's gallery, but is still here; remove them if that holds"
            for name in withdrawn.values()
        ]
        return plan

    def apply(self, rows: Rows, plan: _Plan) -> Imported:
        ours, imported = rows.with_expired, Imported()
        if plan.takes_settings:
            self._take_settings(ours, plan.model)
        for ids in batches(track(plan.new, "importing", len(plan.new))):
            plan.ids |= zip(ids, ours.new_ids(len(ids)), strict=True)
            outcomes = [self._outcome(ours, plan, person, None) for person in self.theirs.with_ids(ids)]
            added = [(replace(p, id=plan.ids[p.id]), scans) for p, scans in filter(None, outcomes)]
            ours.save([p for p, _ in added], [(p.id, scan.shape) for p, scans in added for scan in scans])
            imported += [person.about for person, _ in added]
        for id_ in plan.changed:
            (person,), (known,) = self.theirs.with_ids([id_]), ours.with_ids([plan.ids[id_]])
            if outcome := self._outcome(ours, plan, person, known):
                imported.updated.append(ours.rewrite(*outcome).about)
                ours.erased()
        ours.add_marks(plan.new_marks)
        log.insert_missing(ours.connection, self._entries(plan))
        for id_ in (*plan.new, *plan.changed):
            ours.note("import", person=plan.ids[id_])
        imported.notes = plan.notes
        return imported

    def _empty_plan(self, ours: Rows, marks: set[str], is_empty: bool) -> _Plan:
        """A gallery with nobody in it takes the backup's model, unless it was given one of its own."""
        model, notes = self.store.model(ours), []
        if self.theirs.state.model_digest is not None:
            their_model = self.source.model(self.theirs)
            if is_empty and ours.state.model_digest is None:
                model = their_model
            elif not their_model.decides_as(model):
                notes.append("this gallery keeps its own model and calibration, which are not the backup's")
        if self.source.key and not self.store.key:
            notes.append("the backup is encrypted and this gallery is not; see: mien gallery rekey")
        both, new = marks | self.their_marks, self.their_marks - marks
        return _Plan(ours.state.revision, model, is_empty, both, new, notes=notes)

    def _take_settings(self, ours: Rows, model: Model) -> None:
        settings = keep_model(ours.connection, model, model_file(model))
        days = ours.state.log_days or self.theirs.state.log_days
        ours.connection.execute(schema.state.update().values(log_days=days, **settings))
        ours.connection.execute(schema.blocks.delete())
        ours.changed()

    def _removed_unmarked(self, ours: Rows) -> set[str]:
        """Give the origins of those whom 0.2.0 removed. It kept no marks, but its log has their numbers, and
        a backup with the same salt numbers people in the same way."""
        if ours.state.salt != self.theirs.state.salt:
            return set()
        columns = schema.log.c
        query = sql.select(columns.person, columns.at).where(columns.action.in_(("remove", "expire")))
        times = {person: at for person, at in ours.connection.execute(query) if person is not None}
        return {
            origin
            for person in self.theirs.with_ids(list(times))
            if _is_format_1(person) and person.about.enrolled.timestamp() < times[person.id]
            for origin in person.history.origins
        }

    def _outcome(
        self, ours: Rows, plan: _Plan, person: Record, known: Record | None, trial: bool = False
    ) -> tuple[Record, list[StoredScan]] | None:
        """Give the record and the scans that the person is to have here, or None if nothing changes.

        A `trial` leaves out the shapes, which are slow to read, unless the outcome depends on them.
        """
        with_shapes = (
            not trial or not is_current(self.theirs, plan.model) or bool(known and _is_format_1(known))
        )
        held, offered = (
            ours.scans(known, with_shapes) if known else [],
            self.theirs.scans(person, with_shapes),
        )
        wanted = {n: id_ for n, id_ in _missing(offered, held).items() if id_ not in plan.marks}
        templates = self._templates(plan.model, person, offered) if wanted else []
        scans = [scan for scan in held if scan.id not in plan.marks]
        scans += [offered[n]._replace(id=id_, template=templates[n]) for n, id_ in wanted.items()]
        if not (scans := scans or held):
            return None
        merged = (_newest_terms(known, person) if known else person).with_scans(scans)
        return None if merged == known else (merged, scans)

    def _templates(self, model: Model, person: Record, scans: Sequence[StoredScan]) -> list[Template]:
        if is_current(self.theirs, model):
            return person.templates
        if (key := (person.id, model.fingerprint)) not in self.renewed:
            kept = person.templates if reusable(self.source, self.theirs, model) else None
            self.renewed[key] = renewed(model, [scan.shape for scan in scans], kept)
        return self.renewed[key]

    def _duplicates(
        self, rows: Rows, plan: _Plan, person: Record, known: Record | None
    ) -> list[DuplicateError]:
        """Give the error that enrolling the person's new scans would raise, if there is one."""
        new = [template for template in person.templates if not known or template not in known.templates]
        try:
            if not self.allow_duplicate:
                name = (known or person).about.subject
                refuse_duplicates(rows, self.store.index(rows), plan.model, name, new)
        except DuplicateError as error:
            return [error.with_traceback(None)]
        return []

    def _entries(self, plan: _Plan) -> Iterator[Entry]:
        for entry in log.all_entries(self.theirs.connection):
            yield {**entry, "person": plan.ids.get(entry["person"])}


def _is_format_1(person: Record) -> bool:
    return any(added is None for _, added in person.history.scans)


def _endings(person: Record, *when: datetime | None) -> set[str]:
    """Give the marks which say that the person's consent has ended, or that it did so at the given time."""
    return {digest("ended", origin, *map(str, when)) for origin in person.history.origins}


def _ended_otherwise(person: Record, marks: set[str]) -> bool:
    """Whether another backup had another expiry for the person, which had passed. If it had this one, which
    has not passed, then the clock was wrong."""
    return not marks.isdisjoint(_endings(person)) and marks.isdisjoint(_endings(person, person.about.expires))


def _is_near(model: Model, person: Record, others: Stack | None) -> bool:
    return others is not None and bool(
        model.deviates(model.stack(person.templates), others).max() >= _NEAR_DEVIATE
    )


def _same_person(ours: Rows, here: dict[str, int], person: Record) -> Record | None:
    found = ours.with_ids(list({here[origin] for origin in person.history.origins if origin in here}))
    if len(found) > 1:
        names = " and ".join(sorted(repr(known.about.subject) for known in found))
        raise ConflictError(f"{names} are one person in the backup; merge them here first")
    return found[0] if found else None


def _refuse_clashes(names: Sequence[str], duplicates: Sequence[DuplicateError]) -> None:
    """Name every clash at once. Allowing duplicates lets all of them in, so none may go unseen."""
    if names:
        raise ConflictError(
            "\n".join(
                f"{name!r} is in both galleries, enrolled separately; rename or remove them in one first"
                for name in names
            )
        )
    if duplicates:
        raise DuplicateError("\n".join(map(str, duplicates)), duplicates[0].subject)


def _missing(offered: Sequence[StoredScan], held: Sequence[StoredScan]) -> dict[int, str]:
    """Give the positions of the offered scans that are not held, each with the id that it is to have.

    A scan of format 1 has an id from its position, which two galleries may have filled differently.
    """
    shapes, missing = {scan.id: scan.shape for scan in held}, {}
    for position, scan in enumerate(offered):
        if scan.id not in shapes:
            missing[position] = scan.id
        elif scan.shape not in shapes.values():
            missing[position] = digest(scan.shape)[:SCAN_ID_DIGITS]
    return missing


def _newest_terms(ours: Record, theirs: Record) -> Record:
    """Take each of the name, the note and the expiry from whichever record set it last.

    Format 1 kept no such times. But it could only change a term while adding a scan, and never clear one.
    """
    ours_grew, theirs_grew = (sum(added is None for _, added in p.history.scans) for p in (ours, theirs))
    terms, times = {}, dict(ours.history.changed)
    for name in ("subject", "consent", "expires"):
        at, value = theirs.history.changed.get(name), getattr(theirs.about, name)
        if at is not None and at > times.get(name, 0):
            terms[name], times[name] = value, at
        elif name not in times and value and (theirs_grew > ours_grew or not getattr(ours.about, name)):
            terms[name] = value
    merged = ours.with_terms(**terms).absorbing(theirs)
    return replace(merged, history=replace(merged.history, changed=times))
