"""Enrolling a whole dataset."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from itertools import islice
from pathlib import Path

from mien.datasets.sample import Dataset, by_subject
from mien.errors import DuplicateError, MienError, MismatchError
from mien.formats.source import ReadOptions
from mien.gallery.enrolment import cover_refusal, strays
from mien.gallery.gallery import Gallery
from mien.gallery.records import checked_name
from mien.model.batch import Outcome, embed_files
from mien.progress import track


@dataclass(frozen=True)
class Enrolment:
    """How one person fared. `already` means that they were enrolled before, and were left as they are."""

    subject: str
    scans: int
    refused: list[tuple[Path, MienError]]
    already: bool = False


def refusal_to_enrol(outcome: Outcome) -> MienError | None:
    return outcome.error or (cover_refusal(outcome.face) if outcome.face else None)


def enroll_dataset(
    gallery: Gallery,
    dataset: Dataset,
    options: ReadOptions,
    allow_duplicate: bool,
    force: bool,
    consent: str | None,
    expires: date | None,
) -> Iterator[Enrolment]:
    """Each person's good scans go in together, so running it again carries on where it stopped."""
    model, known, waiting = gallery.model, {about.subject: about for about in gallery.subjects()}, {}
    for name, samples in by_subject(dataset.samples).items():
        try:
            about = known.get(checked_name(name))
        except MienError as error:
            yield Enrolment(name, 0, [(sample.path, error) for sample in samples])
            continue
        if about is None:
            waiting[name] = samples
        else:
            yield Enrolment(name, about.scans, [], already=True)
    outcomes = embed_files(
        model, [sample.path for samples in waiting.values() for sample in samples], options
    )
    for name, samples in track(waiting.items(), "enrolling", len(waiting)):
        refused, good = list[tuple[Path, MienError]](), []
        for outcome in islice(outcomes, len(samples)):
            if refusal := refusal_to_enrol(outcome):
                refused.append((outcome.path, refusal))
            elif outcome.encoded:
                good.append((outcome.path, outcome.encoded))
        for place in reversed(
            [] if force or not good else strays(model, [], [face.template for _, face in good])
        ):
            refused.append(
                (good.pop(place)[0], MismatchError(f"it does not match the other scans of {name!r}"))
            )
        scans = 0
        try:
            if good:
                faces = [face for _, face in good]
                scans = gallery.enroll(
                    name,
                    faces,
                    allow_duplicate=allow_duplicate,
                    force=force,
                    consent=consent,
                    expires=expires,
                ).scans
        except (DuplicateError, MismatchError) as error:
            refused += [(path, error) for path, _ in good]
        yield Enrolment(name, scans, refused)
