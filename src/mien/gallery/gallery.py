"""The gallery's public face: enrol, verify, identify, mend, remove."""

import copy
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date
from itertools import islice
from pathlib import Path
from types import EllipsisType
from typing import Any, Self

from PIL import Image

from mien.cipher import read_key
from mien.errors import GalleryError, MienError, MismatchError, NoFaceError, NoGalleryError
from mien.face.face import Face
from mien.gallery import check, disclosure, erasure, mending, upgrade
from mien.gallery.enrolment import enrollable, refuse_duplicates, strays, without_stray_frames
from mien.gallery.errors import ConflictError
from mien.gallery.events import Events
from mien.gallery.export import export
from mien.gallery.housekeeping import Housekeeper
from mien.gallery.names import checked_name, searchable, tidy_name
from mien.gallery.records import (
    EnrolledScan,
    Event,
    Record,
    StoredScan,
    Subject,
    checked_expiry,
    checked_note,
    now,
)
from mien.gallery.restore import Imported, restore
from mien.gallery.roster import Roster
from mien.gallery.rows import Rows
from mien.gallery.search import Candidate, Identification, ranked, scored
from mien.gallery.shapes import pack_shape, shape_picture
from mien.gallery.store import Store, open_database
from mien.gallery.tokens import Tokens
from mien.model.model import Decision, Model, Probe, load_model
from mien.model.scale import DEFAULT_FMR, search_threshold, threshold_for
from mien.model.template import EncodedFace, Template
from mien.progress import say
from mien.scan import Photo, Scan

AnyPath = str | os.PathLike[str]


class Gallery:
    """Enrolled people, in a SQLite file or at a postgresql:// URL. Safe across threads and processes.

    A gallery remembers its `model`: leave it out, or give the same one. With `key_file`, or
    MIEN_KEY_FILE in the environment, it is encrypted. It is created unless `create` is false. With
    `read_only`, nothing is written to it, not even a decision's log entry.
    """

    def __init__(
        self,
        location: AnyPath,
        model: Model | AnyPath | None = None,
        *,
        key_file: AnyPath | None = None,
        create: bool = True,
        read_only: bool = False,
    ) -> None:
        key_file = key_file or os.environ.get("MIEN_KEY_FILE")
        named = model if model is None or isinstance(model, Model) else load_model(model)
        key = read_key(key_file) if key_file else None
        self._store = store = Store(open_database(os.fspath(location), read_only), key)
        self._housekeeper = Housekeeper(store)
        self._token: str | None = None
        self._is_barred: Callable[[str], bool] = lambda _: False
        try:
            if not store.open():
                if read_only or not create:
                    raise NoGalleryError(
                        f"there is no gallery at {store.database.name}; enrol someone to create one"
                    )
                store.create(named or load_model())
            with store.reading() as rows:
                own, state = store.model(rows), rows.state
            if named is not None and not named.decides_as(own):
                if not named.fingerprint == state.fingerprint != own.fingerprint:
                    raise GalleryError(
                        f"{store.database.name} uses another model or calibration; leave the model out, or "
                        "move the gallery to it with: mien gallery upgrade --model MODEL"
                    )
                # It is a copy of what was packaged then, and the gallery stays with it.
                upgrade.change_model(store.private(), named)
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
            upgrade.change_model(self._store.private(), model)
        self._store.last_model = model
        return model

    @property
    def own_model(self) -> Model | None:
        """The model of which the gallery keeps a copy, or None if it follows the packaged one."""
        with self._store.reading() as rows:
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
        skip_repeats: bool = False,
    ) -> Subject:
        """Add one scan or several to a person, new or known: all of them, or none. Of depth frames, those
        with no usable face are passed over, as long as two are left.

        Raises `DuplicateError` for a face that is enrolled under another name, unless `allow_duplicate`,
        and `MismatchError` for one that does not match the person's other scans, unless `force`.
        From `expires` on, the person matches nothing, and they are erased a week or two later. With
        `skip_repeats`, a scan that the person already has is not stored again, so the call is safe to repeat.
        """
        name, terms = (
            checked_name(name),
            {"consent": checked_note(consent), "expires": checked_expiry(expires)},
        )
        self.put_to_use()
        model = self.current_model()
        given = scans if isinstance(scans, Sequence) and not isinstance(scans, str | Photo) else [scans]
        faces = enrollable(model, given)
        faces = faces if force else without_stray_frames(model, faces)
        new = [StoredScan.new(model.embed(f.template), pack_shape(f.face)) for f in faces]
        with self._writing(model) as rows:
            known = rows.named(name)
            person = known or Record(rows.new_ids(1)[0], Subject(tidy_name(name), 0, now()), [])
            if skip_repeats:
                held = rows.shapes(person.id)
                new = [scan for scan in new if scan.shape not in held]
            name, templates = person.about.subject, [scan.template for scan in new]
            if not allow_duplicate:
                refuse_duplicates(rows, self._store.index(rows), model, name, templates)
            if new and not force and (odd := strays(model, person.templates, templates)):
                which = "the scan" if len(templates) == 1 else f"scan {odd[0] + 1} of {len(templates)}"
                raise MismatchError(
                    f"{which} does not match the other scans of {name!r}; if it is them, force it"
                )
            if expired := None if known else rows.with_expired.named(name):
                erasure.erase(rows, [expired], "expire")
            person = person.with_scans(new, added=True).with_terms(**{k: v for k, v in terms.items() if v})
            rows.save([person], [(person.id, scan.shape) for scan in new])
            rows.note("enroll", person.id)
        if expired:
            say(f"mien: {self._store.database.name}: erased an expired record, whose name was enrolled anew")
            self._store.scrub()
        return person.about

    def verify(self, name: str, scan: Probe, *, fmr: float = DEFAULT_FMR) -> Decision:
        """Whether a scan, or a list of frames, shows the named person, at the false match rate `fmr`."""
        threshold = threshold_for(fmr)
        with self._deciding("verify", scan) as (rows, model, probe):
            person = rows.known(name)
            score = max(
                (s for _, s in scored(rows, self._store.index(rows), model, probe, [person.id])), default=0.0
            )
        decision = Decision(score >= threshold, score, threshold, probe.frames)
        self._note("verify", "match" if decision.match else "no match", person)
        return decision

    def identify(self, scan: Probe, *, fpir: float | None = None, candidates: int = 5) -> Identification:
        """Who a scan, or a list of frames, shows. A share `fpir` of strangers, by default at most one
        in 1,000, gets a name."""
        if candidates < 1:
            raise MienError("ask for at least one candidate")
        with self._deciding("identify", scan) as (rows, model, probe):
            index = self._store.index(rows)
            threshold = search_threshold(index.people, fpir)
            best = ranked(rows, index, model, probe, candidates)
        found = best[0][0] if best and best[0][1] >= threshold else None
        barred = found is not None and self._is_barred(found.about.subject)
        self._note("identify", "throttled" if barred else "match" if found else "no match", found)
        listed = [Candidate(person.about.subject, score) for person, score in best]
        name = found.about.subject if found and not barred else None
        return Identification(name, listed, threshold, probe.frames)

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
        allowed = (Candidate(p.about.subject, s) for p, s in found if not self._is_barred(p.about.subject))
        return next(allowed, None), index.people

    def log_visit(self, claim: str | None, outcome: str, subject: str | None) -> None:
        """Log how a visit ended, as a verification of `claim` or else as an identification."""
        person = None
        with self._store.reading() as rows, suppress(ConflictError):
            person = rows.named(name) if (name := claim or subject) else None
        self._note("verify" if claim else "identify", outcome, person)

    def used_by(self, token: str, is_barred: Callable[[str], bool] = lambda _: False) -> Self:
        """Give the same open gallery as one of a service's tokens uses it. Its log entries name the token,
        and its searches give no name that `is_barred`."""
        view = copy.copy(self)
        view._token, view._is_barred = token, is_barred
        return view

    def edit(
        self,
        person: str,
        /,
        *,
        name: str | None = None,
        consent: str | EllipsisType | None = ...,
        expires: date | EllipsisType | None = ...,
    ) -> Subject:
        """Rename a person, or change their consent note or expiry. None clears a note or an expiry, and what
        is not given stays. A new expiry also renews someone who has expired and is not erased yet."""
        terms: dict[str, Any] = {} if name is None else {"subject": tidy_name(name)}
        if consent is not ...:
            terms["consent"] = checked_note(consent)
        if expires is not ...:
            terms["expires"] = checked_expiry(expires)
        with self._erasing() as rows:
            return mending.edit(rows, person, terms)

    def scans(self, name: str) -> list[EnrolledScan]:
        """List a person's scans, each with the id that `remove_scan` takes."""
        return [disclosure.summary(scan) for scan in self._held(name)[1]]

    def pictures(self, name: str) -> dict[str, Image.Image]:
        """Draw each of a person's stored faces, by the id of its scan."""
        return {scan.id: shape_picture(scan.shape) for scan in self._held(name)[1]}

    def remove_scan(self, name: str, scan_id: str) -> Subject:
        """Erase one of a person's scans, unless it is their only one. No import brings it back."""
        with self._erasing() as rows:
            return mending.remove_scan(rows, name, scan_id)

    def merge(self, name: str, into: str, *, force: bool = False) -> Subject:
        """Make two names one person, called `into`, with both consent notes and the earlier expiry.

        Raises `MismatchError` if their faces do not match, unless `force`.
        """
        self.put_to_use()
        model = self.current_model()
        with self._erasing(model) as rows:
            return mending.merge(rows, model, name, into, force)

    def remove(self, name: str) -> Subject:
        """Erase a person: their name, consent note, templates and shapes. Only digests stay, which keep a
        dataset or a backup from bringing them back."""
        with self._erasing() as rows:
            erasure.erase(rows, [person := rows.with_expired.known(name)], "remove")
        return person.about

    def purge(self) -> list[Subject]:
        """Erase now, by this machine's clock, everyone who has expired and the log entries that are past
        their retention. Returns the people."""
        return erasure.purge(self._store, self._token)

    def disclose(self, name: str) -> bytes:
        """Make a zip file of all that is held on a person: their record, faces and log entries."""
        person, scans = self._held(name)
        self._note("disclose", "done", person)
        return disclosure.archive(person.about, scans, self.events(subject=name))

    def subject(self, name: str) -> Subject:
        with self._reading() as rows:
            return rows.known(name).about

    def subjects(self, *, expired: bool = False) -> list[Subject]:
        """List everyone in order of name, or instead those who have `expired` and are not erased yet."""
        with self._store.reading() as rows:
            found = sorted((p.about for p in _listed(rows, -1, expired)), key=lambda about: about.subject)
        if not expired:  # A daily listing is all that an idle gallery needs to keep erasing.
            self._housekeeper.run()
        return found

    def page(
        self, after: int = -1, limit: int = 100, containing: str = "", expired: bool = False
    ) -> tuple[list[Subject], int | None]:
        """Up to `limit` people in order of enrolment, and the `after` of the next page if there is one.
        `containing` ignores case and accents."""
        wanted = searchable(containing)
        with self._reading() as rows:
            matching = (p for p in _listed(rows, after, expired) if wanted in searchable(p.about.subject))
            found = list(islice(matching, limit + 1))
        return [person.about for person in found[:limit]], found[limit - 1].id if len(found) > limit else None

    def roster(self) -> Roster:
        """Read who is and was enrolled, as enrolling a dataset needs to know."""
        with self._store.snapshot() as rows:
            return Roster(rows)

    @property
    def tokens(self) -> Tokens:
        """The bearer tokens of the services that run on this gallery."""
        return Tokens(self._store, self._token)

    def events(
        self,
        last: int | None = None,
        *,
        subject: str | None = None,
        since: date | None = None,
        until: date | None = None,
    ) -> Iterator[Event]:
        """Stream the audit log, oldest first: all of it, or the entries about a `subject`, from `since` until
        just before `until`, and of those only the `last` ones."""
        return Events(self._store, subject, since, until).oldest_first(last)

    def log(self, last: int | None = None, **filters: Any) -> list[Event]:
        """Give `events` as a list."""
        return list(self.events(last, **filters))

    def log_page(
        self, before: int | None, limit: int, subject: str | None, since: date | None, until: date | None
    ) -> tuple[list[Event], int | None]:
        """Give up to `limit` of `events`, newest first, and the `before` of the next page if there is one."""
        return Events(self._store, subject, since, until).newest_first(before, limit)

    @property
    def log_days(self) -> int | None:
        """For how many days log entries are kept, or None for ever. Setting this changes the gallery."""
        with self._store.reading() as rows:
            days: int | None = rows.state.log_days
        return days

    @log_days.setter
    def log_days(self, days: int | None) -> None:
        erasure.set_retention(self._store, days, self._token)

    def check(self) -> list[str]:
        """What is wrong with the gallery, and who has to be scanned again. Empty if all is well."""
        problems = check.problems(self._store)
        self._housekeeper.run(erasing=False)
        return problems

    def check_ready(self) -> None:
        """Raise if a decision would fail just now. This reads and writes as one does, and leaves nothing."""
        self.model  # noqa: B018
        with self._reading() as rows:
            self._store.index(rows)
        self._store.note("identify", "no match", -1, "0" * 12, trial=True)

    def put_to_use(self) -> None:
        """Make an export a gallery in daily use, as enrolling, merging, importing and serving do. Until then
        it logs no decisions and erases nobody who has expired."""
        self._store.put_to_use()

    def tidy(self) -> None:
        """Start the chores that any use starts, such as erasing who is due. An idle server calls this."""
        self._housekeeper.nudge()

    def upgrade(self, model: Model | None = None) -> None:
        """Move to `model` by embedding the stored shapes again, or else catch up with the packaged model."""
        if model is None and not self._store.is_backup:
            self.current_model()
        else:
            self._store.leave_copy()
            upgrade.change_model(self._store, model or self.model)
            self._store.last_model = None

    def rekey(self, key_file: AnyPath) -> None:
        """Encrypt the gallery with another key, or with its first."""
        upgrade.change_key(self._store, read_key(key_file))

    def export(self, path: AnyPath) -> None:
        """Write a backup to a new file."""
        export(self._store, Path(path))
        self._housekeeper.run(erasing=False)

    def import_from(
        self, other: "Gallery", *, allow_duplicate: bool = False, readmit: Collection[str] = ()
    ) -> Imported:
        """Add the people and the log of an export, or of any other gallery, and return those who were new.

        Someone who is in both gets the scans of both and the newer terms. Someone who was removed from this
        gallery is left out, unless `readmit` names them. The result's `updated` and `notes` say who.
        """
        self.put_to_use()
        self.current_model()
        names = [readmit] if isinstance(readmit, str) else readmit
        return restore(self._store, other._store, allow_duplicate, names)

    def close(self) -> None:
        self._housekeeper.finish()
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        with self._store.reading() as rows:
            return self._store.index(rows).people

    def __contains__(self, name: str) -> bool:
        with self._reading() as rows:
            return rows.named(name) is not None

    @contextmanager
    def _reading(self) -> Iterator[Rows]:
        with self._store.reading() as rows:
            yield rows
        self.tidy()

    @contextmanager
    def _writing(self, model: Model | None = None) -> Iterator[Rows]:
        """With a `model`, the change is one that only holds while the gallery is on that model."""
        with self._store.writing(self._token) as rows:
            if model is not None and not self._is_current(rows, model):
                raise GalleryError("the gallery has just moved to another model; try again")
            yield rows
        self.tidy()

    @contextmanager
    def _erasing(self, model: Model | None = None) -> Iterator[Rows]:
        with self._writing(model) as rows:
            yield rows
            rows.erased()
        self._store.scrub()

    @contextmanager
    def _deciding(self, action: str, scan: Probe) -> Iterator[tuple[Rows, Model, Template]]:
        """Embeds before the transaction begins, so that a decision rests on the gallery as it then is."""
        model = self._store.last_model or self.current_model()
        while True:
            try:
                probe = model.embed(scan)
            except NoFaceError as refusal:
                self._note(action, f"refused: {refusal.kind}", None)
                raise
            with self._store.reading() as rows:
                if self._is_current(rows, model):
                    yield rows, model, probe
                    return
            model = self.current_model()

    def _note(self, action: str, outcome: str, person: Record | None) -> None:
        self._store.note(action, outcome, person.id if person else None, self._token)
        self.tidy()

    def _held(self, name: str) -> tuple[Record, list[StoredScan]]:
        with self._store.snapshot() as rows:
            person = rows.with_expired.known(name)
            return person, rows.scans(person)

    def _is_current(self, rows: Rows, model: Model) -> bool:
        return upgrade.is_current(rows, model) and self._store.model(rows) is model


def _listed(rows: Rows, after: int, expired: bool) -> Iterator[Record]:
    if expired:
        return iter(rows.with_expired.with_ids([id_ for id_ in rows.expired_ids() if id_ > after]))
    return rows.everyone(after)
