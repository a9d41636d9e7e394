"""The gallery's public face: enrol, verify, identify, remove."""

import os
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, date, datetime
from itertools import islice
from pathlib import Path
from typing import Self

from mien.errors import (
    GalleryError,
    MienError,
    MismatchError,
    NoFaceError,
    NoGalleryError,
    UnknownSubjectError,
)
from mien.face.face import Face
from mien.gallery import backup, check, upgrade
from mien.gallery.cipher import read_key
from mien.gallery.enrolment import enrollable, refuse_duplicates, strays, without_stray_frames
from mien.gallery.records import Event, Record, Subject, checked_expiry, checked_name, checked_note
from mien.gallery.rows import Rows
from mien.gallery.search import Candidate, Identification, ranked, scored
from mien.gallery.shapes import pack_shape
from mien.gallery.store import Store
from mien.gallery.tokens import Tokens
from mien.model.model import Decision, Model, Probe, load_model
from mien.model.scale import DEFAULT_FMR, search_threshold, threshold_for
from mien.model.template import EncodedFace, Template
from mien.scan import Photo, Scan

AnyPath = str | os.PathLike[str]


class Gallery:
    """Enrolled people, in a SQLite file or at a postgresql:// URL. Safe across threads and processes.

    A gallery remembers its `model`: leave it out, or give the same one. With `key_file`, or
    MIEN_KEY_FILE in the environment, it is encrypted. It is created unless `create` is false.
    """

    def __init__(
        self,
        location: AnyPath,
        model: Model | AnyPath | None = None,
        *,
        key_file: AnyPath | None = None,
        create: bool = True,
    ) -> None:
        key_file = key_file or os.environ.get("MIEN_KEY_FILE")
        named = model if model is None or isinstance(model, Model) else load_model(model)
        self._last_model: Model | None = None
        self._store = store = Store(os.fspath(location), read_key(key_file) if key_file else None)
        try:
            if not store.open():
                if not create:
                    raise NoGalleryError(
                        f"there is no gallery at {store.database.name}; enrol someone to create one"
                    )
                store.create(named or load_model())
            with self._reading() as rows:
                own, state = store.model(rows), rows.state
            if named is not None and not named.decides_as(own):
                if not named.fingerprint == state.fingerprint != own.fingerprint:
                    raise GalleryError(
                        f"{store.database.name} uses another model or calibration; leave the model out, or "
                        "move the gallery to it with: mien gallery upgrade --model MODEL"
                    )
                self.upgrade(named)  # It is a copy of what was packaged then, and the gallery stays with it.
        except BaseException:
            self.close()
            raise

    @property
    def model(self) -> Model:
        """The model that decides. Reading this changes nothing: if a newer packaged model is installed, the
        gallery moves to it at the next enrolment or decision, or on `upgrade`."""
        with self._store.reading() as rows:
            model, state = self._store.model(rows), rows.state
        if model.fingerprint != state.fingerprint and model.release <= state.release:
            raise GalleryError(
                f"{self._store.database.name} was made with a newer model than this mien has; upgrade mien"
            )
        return model

    def current_model(self) -> Model:
        """The model in use, once the gallery has moved to a newer packaged one and checked its scans."""
        model = self.model
        with self._store.reading() as rows:
            current = upgrade.is_current(rows, model)
        if not current:
            upgrade.change_model(self._store, model)
        self._last_model = model
        return model

    @property
    def own_model(self) -> Model | None:
        """The model of which the gallery keeps a copy, or None if it follows the packaged one."""
        with self._reading() as rows:
            return self._store.model(rows) if rows.state.model_digest else None

    def enroll(
        self,
        name: str,
        scans: Scan | Face | Sequence[Scan | Face | EncodedFace],
        *,
        allow_duplicate: bool = False,
        force: bool = False,
        consent: str | None = None,
        expires: date | None = None,
    ) -> Subject:
        """Add one scan or several to a person, new or known: all of them, or none. Of depth frames, those
        with no usable face are passed over, as long as two are left.

        Raises `DuplicateError` for a face that is enrolled under another name, unless `allow_duplicate`,
        and `MismatchError` for one that does not match the person's other scans, unless `force`.
        From `expires` on, the person matches nothing and is erased.
        """
        name, consent, expiry, model = (
            checked_name(name),
            checked_note(consent),
            checked_expiry(expires),
            self.current_model(),
        )
        given = scans if isinstance(scans, Sequence) and not isinstance(scans, str | Photo) else [scans]
        faces = enrollable(model, given)
        faces = faces if force else without_stray_frames(model, faces)
        templates, shapes = [model.embed(f.template) for f in faces], [pack_shape(f.face) for f in faces]
        with self._store.writing() as rows:
            if not self._is_current(rows, model):
                raise GalleryError("the gallery has just moved to another model; try again")
            known = rows.named(name)
            earlier = known.templates if known else []
            if not allow_duplicate:
                refuse_duplicates(rows, self._store.index(rows), model, name, templates)
            if not force and (odd := strays(model, earlier, templates)):
                which = "the scan" if len(templates) == 1 else f"scan {odd[0] + 1} of {len(templates)}"
                raise MismatchError(
                    f"{which} does not match the other scans of {name!r}; if it is them, force it"
                )
            before = known.about if known else Subject(name, 0, datetime.now(UTC))
            about = Subject(
                name,
                before.scans + len(faces),
                before.enrolled,
                consent or before.consent,
                expiry or before.expires,
            )
            id_ = known.id if known else rows.new_ids(1)[0]
            rows.save([Record(id_, about, earlier + templates)], [(id_, shape) for shape in shapes])
            rows.note("enroll", person=id_)
        return about

    def verify(self, name: str, scan: Probe, *, fmr: float = DEFAULT_FMR) -> Decision:
        """Whether a scan, or a list of frames, shows the named person, at the false match rate `fmr`."""
        threshold = threshold_for(fmr)
        with self._deciding("verify", scan) as (rows, model, probe):
            person = self._known(rows, name)
            score = max(
                (s for _, s in scored(rows, self._store.index(rows), model, probe, [person.id])), default=0.0
            )
            decision = Decision(score >= threshold, score, threshold, probe.frames)
            rows.note("verify", "match" if decision.match else "no match", person.id)
        return decision

    def identify(self, scan: Probe, *, fpir: float | None = None, candidates: int = 5) -> Identification:
        """Who a scan, or a list of frames, shows. A share `fpir` of strangers, by default at most one
        in 1,000, gets a name."""
        if candidates < 1:
            raise MienError("ask for at least one candidate")
        with self._deciding("identify", scan) as (rows, model, probe):
            index = self._store.index(rows)
            threshold, best = (
                search_threshold(index.people, fpir),
                ranked(rows, index, model, probe, candidates),
            )
            found = best[0][0] if best and best[0][1] >= threshold else None
            rows.note("identify", "match" if found else "no match", found.id if found else None)
        listed = [Candidate(person.about.subject, score) for person, score in best]
        return Identification(found.about.subject if found else None, listed, threshold, probe.frames)

    def look(self, probe: Template, name: str | None = None) -> tuple[Candidate | None, int]:
        """The named or the best-scoring person, if there is one, and how many are enrolled.

        This decides nothing and is not logged. A `Door` looks many times in a visit, and then calls
        `log_visit`.
        """
        with self._deciding("look", probe) as (rows, model, probe):
            index = self._store.index(rows)
            if name is None:
                found = ranked(rows, index, model, probe, 1)
            elif person := rows.named(name):
                found = scored(rows, index, model, probe, [person.id])
            else:
                found = []
            return next(
                (Candidate(person.about.subject, score) for person, score in found), None
            ), index.people

    def log_visit(self, claim: str | None, outcome: str, subject: str | None) -> None:
        """Log how a visit ended, as a verification of `claim` or else as an identification."""
        with self._reading() as rows:
            person = rows.named(name) if (name := claim or subject) else None
            rows.note("verify" if claim else "identify", outcome, person.id if person else None)

    def remove(self, name: str) -> Subject:
        """Erase a person: their name, consent note, templates and shapes."""
        with self._store.writing() as rows:
            person = self._known(rows, name)
            rows.delete([person.id])
            rows.note("remove", person=person.id)
        self._store.database.scrub()
        return person.about

    def subject(self, name: str) -> Subject:
        with self._reading() as rows:
            return self._known(rows, name).about

    def subjects(self) -> list[Subject]:
        """Everyone, in order of name."""
        with self._reading() as rows:
            return sorted((person.about for person in rows.everyone()), key=lambda about: about.subject)

    def page(
        self, after: int = -1, limit: int = 100, containing: str = ""
    ) -> tuple[list[Subject], int | None]:
        """Up to `limit` people in order of enrolment, and the `after` of the next page if there is one."""
        wanted = unicodedata.normalize("NFC", containing).casefold()
        with self._reading() as rows:
            found = list(
                islice((p for p in rows.everyone(after) if wanted in p.about.subject.casefold()), limit + 1)
            )
        return [person.about for person in found[:limit]], found[limit - 1].id if len(found) > limit else None

    @property
    def tokens(self) -> Tokens:
        """The bearer tokens of the services that run on this gallery."""
        return Tokens(self._store.database)

    def log(self, last: int | None = None) -> list[Event]:
        """The audit log, or its `last` entries, oldest first."""
        with self._reading() as rows:
            return rows.events(last)

    def check(self) -> list[str]:
        """What is wrong with the gallery, and who has to be scanned again. Empty if all is well."""
        self._erase_expired()
        return check.problems(self._store)

    def upgrade(self, model: Model | None = None) -> None:
        """Move to `model` by embedding the stored shapes again, or else catch up with the packaged model."""
        if model is None:
            self.current_model()
        else:
            upgrade.change_model(self._store, model)
            self._last_model = None

    def rekey(self, key_file: AnyPath) -> None:
        """Encrypt the gallery with another key, or with its first."""
        upgrade.change_key(self._store, read_key(key_file))

    def export(self, path: AnyPath) -> None:
        """Write a backup to a new file."""
        self._erase_expired()
        backup.export(self._store, Path(path))

    def import_from(self, other: "Gallery", *, allow_duplicate: bool = False) -> list[Subject]:
        """Add the people of an export, or of any other gallery, and return those who were new."""
        self.current_model()
        return backup.merge(self._store, other._store, allow_duplicate)

    def close(self) -> None:
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        with self._reading() as rows:
            return self._store.index(rows).people - len(rows.expired_ids())

    def __contains__(self, name: str) -> bool:
        with self._reading() as rows:
            return rows.named(checked_name(name)) is not None

    @contextmanager
    def _reading(self) -> Iterator[Rows]:
        """Any use of a gallery erases those whose consent has run out. A backup only hides them."""
        with self._store.reading() as rows:
            if self._store.is_backup or not rows.any_expired:
                yield rows
                return
        self._store.erase_expired()
        with self._store.reading() as rows:
            yield rows

    def _erase_expired(self) -> None:
        with self._reading():
            pass

    @contextmanager
    def _deciding(self, action: str, scan: Probe) -> Iterator[tuple[Rows, Model, Template]]:
        """Embeds before the transaction begins, so that a decision rests on the gallery as it then is."""
        model = self._last_model or self.current_model()
        while True:
            try:
                probe = model.embed(scan)
            except NoFaceError as refusal:
                with self._reading() as rows:
                    rows.note(action, f"refused: {refusal.kind}")
                raise
            with self._store.reading() as rows:
                if self._is_current(rows, model) and not rows.any_expired:
                    yield rows, model, probe
                    return
            self._store.erase_expired()
            model = self.current_model()

    def _is_current(self, rows: Rows, model: Model) -> bool:
        return upgrade.is_current(rows, model) and self._store.model(rows) is model

    def _known(self, rows: Rows, name: str) -> Record:
        person = rows.named(checked_name(name))
        if person is None:
            raise UnknownSubjectError(f"nobody is enrolled as {name!r}")
        return person
