"""Enrolling a whole dataset."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from itertools import islice
from pathlib import Path
from typing import Any

from mien.datasets import consent as columns
from mien.datasets.sample import Dataset, Sample
from mien.errors import DuplicateError, MienError, MismatchError
from mien.formats.source import ReadOptions
from mien.gallery.enrolment import cover_refusal, strays
from mien.gallery.gallery import Gallery
from mien.gallery.mending import joined_notes
from mien.gallery.names import name_key, tidy_name
from mien.gallery.records import Record, as_moment, checked_expiry, checked_note
from mien.model.batch import Outcome, embed_file
from mien.parallel import in_threads
from mien.progress import track


@dataclass(frozen=True)
class Enrolment:
    """How one person fared.

    Attributes:
        already: They were enrolled before, and got no new scans.
        removed: They were removed or have expired, and were left out.
        note: What else the operator should know.
    """

    subject: str
    scans: int
    refused: list[tuple[Path, MienError]] = field(default_factory=list)
    already: bool = False
    removed: bool = False
    note: str | None = None


@dataclass(frozen=True)
class Rules:
    """What holds for everyone. A manifest's own `consent` and `expires` come before these, and `readmit`
    names removed people who are to be enrolled again."""

    allow_duplicate: bool = False
    force: bool = False
    consent: str | None = None
    expires: date | None = None
    readmit: Collection[str] = ()


def refusal_to_enrol(outcome: Outcome) -> MienError | None:
    return outcome.error or (cover_refusal(outcome.face) if outcome.face else None)


def enroll_dataset(
    gallery: Gallery, dataset: Dataset, options: ReadOptions, rules: Rules
) -> Iterator[Enrolment]:
    """Give a result for every person. Each one's good scans go in together, so running it again carries on
    where it stopped."""
    columns.check_columns(dataset.samples)
    defaults = {"consent": checked_note(rules.consent), "expires": checked_expiry(rules.expires)}
    people, readmitted = defaultdict[str, list[Sample]](list), set(map(name_key, rules.readmit))
    for sample in dataset.samples:
        people[name_key(sample.subject)].append(sample)
    if unknown := readmitted - people.keys():
        raise MienError(f"the dataset has nobody called {min(unknown)!r}")
    for omission in dataset.omitted:
        if omission.subject is not None:
            yield Enrolment(omission.subject, 0, [(omission.path, MienError(omission.reason))])
    model, roster, waiting = gallery.model, gallery.roster(), []
    for key, samples in people.items():
        name = samples[0].subject
        try:
            tidy_name(name)
            if known := roster.named(name):
                yield _with_missing_terms(gallery, known, samples)
            elif key not in readmitted and (renamed := roster.formerly(name)):
                note = f"they are now called {renamed.subject!r}"
                yield Enrolment(name, renamed.scans, already=True, note=note)
            elif key not in readmitted and roster.was_removed(name):
                note = "they were removed or have expired; to enrol them again, readmit them by name"
                yield Enrolment(name, 0, removed=True, note=note)
            else:
                waiting.append((name, samples, defaults | _terms(samples)))
        except MienError as error:
            yield Enrolment(name, 0, [(sample.path, error) for sample in samples])
    outcomes = in_threads(
        lambda sample: embed_file(model, sample.path, sample.reading(options)),
        [sample for _, samples, _ in waiting for sample in samples],
    )
    for name, samples, terms in track(waiting, "enrolling", len(waiting)):
        yield _enrolled(gallery, name, islice(outcomes, len(samples)), rules, terms)


def _terms(samples: Sequence[Sample]) -> dict[str, Any]:
    """Give what a person's rows state: all of their notes, and the earliest of their expiries."""
    expiries: list[datetime] = [as_moment(day) for day in map(columns.expiry_in, samples) if day]
    stated = {
        "consent": joined_notes(map(columns.note_in, samples)),
        "expires": checked_expiry(min(expiries, default=None)),
    }
    return {name: value for name, value in stated.items() if value}


def _with_missing_terms(gallery: Gallery, person: Record, samples: Sequence[Sample]) -> Enrolment:
    """A manifest fills in a term that was never set. It undoes no edit, but a difference is reported."""
    about = person.about
    try:
        stated = _terms(samples)
    except MienError as error:
        problem = MienError(f"{error}, but {about.subject!r} is still enrolled; edit or remove them")
        return Enrolment(about.subject, about.scans, [(samples[0].path, problem)], already=True)
    differing = [name for name, value in stated.items() if value != getattr(about, name)]
    missing = [name for name in differing if name not in person.history.changed and not getattr(about, name)]
    if missing:
        gallery.edit(about.subject, **{name: stated[name] for name in missing})
    notes = [
        f"{name!r} was taken from the manifest"
        if name in missing
        else f"the manifest's {name!r} differs and was not taken"
        for name in differing
    ]
    return Enrolment(about.subject, about.scans, already=True, note="; ".join(notes) or None)


def _enrolled(
    gallery: Gallery, name: str, outcomes: Iterator[Outcome], rules: Rules, terms: dict[str, Any]
) -> Enrolment:
    refused, good = list[tuple[Path, MienError]](), []
    for outcome in outcomes:
        if refusal := refusal_to_enrol(outcome):
            refused.append((outcome.path, refusal))
        elif outcome.encoded:
            good.append((outcome.path, outcome.encoded))
    if not good:
        return Enrolment(name, 0, refused)
    odd = [] if rules.force else strays(gallery.model, [], [face.template for _, face in good])
    if 2 * len(odd) >= len(good):
        unclear = MismatchError(
            f"the scans of {name!r} do not show one person, and it is not clear which are theirs"
        )
        return Enrolment(name, 0, refused + [(path, unclear) for path, _ in good])
    for place in reversed(odd):
        refused.append((good.pop(place)[0], MismatchError(f"it does not match the other scans of {name!r}")))
    try:
        faces = [face for _, face in good]
        about = gallery.enroll(name, faces, allow_duplicate=rules.allow_duplicate, force=rules.force, **terms)
    except (DuplicateError, MismatchError) as error:
        return Enrolment(name, 0, refused + [(path, error) for path, _ in good])
    return Enrolment(about.subject, about.scans, refused)
