"""Commands that enrol and recognise people."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

from typer import Argument, Option

from mien.cli.door import guided_views
from mien.cli.gallery import Readmit
from mien.cli.options import AllowDuplicate, Burst, Fmr, Fpir, Json, Opener, Topic, reads_scans, uses_gallery
from mien.cli.output import DONE, NO_MATCH, complain, count, finish, frames_used, show, status_of
from mien.cli.scans import scan_files, verdict
from mien.errors import MienError, NoFaceError, ScanError, about

if TYPE_CHECKING:
    from mien.formats.source import ReadOptions
    from mien.gallery.bulk import Rules
    from mien.gallery.search import Identification
    from mien.model.model import Model
    from mien.model.template import EncodedFace


@reads_scans
@uses_gallery
def enroll(
    reading: "ReadOptions",
    open_gallery: Opener,
    name: Annotated[str | None, Argument(metavar="NAME", help="The person, new or enrolled already.")] = None,
    scans: Annotated[
        list[Path] | None, Argument(metavar="SCAN", help="Scans of that one person, or a folder of them.")
    ] = None,
    dataset: Annotated[
        Path | None, Option(help="Enrol everyone in a dataset who is not enrolled yet.")
    ] = None,
    camera: Annotated[
        str | None, Option(metavar="SOURCE", help="Guide the person before a camera, or a recording of that.")
    ] = None,
    topic: Topic = None,
    consent: Annotated[str | None, Option(help="A note of how consent was given.")] = None,
    expires: Annotated[
        datetime | None,
        Option(formats=["%Y-%m-%d"], help="The day (UTC) from which the person matches nothing."),
    ] = None,
    allow_duplicate: AllowDuplicate = False,
    force: Annotated[
        bool, Option("--force", help="Accept a scan that does not match the person's others.")
    ] = False,
    readmit: Readmit = None,
    as_json: Json = False,
) -> None:
    """Enrol a person from scans or a camera, or a whole dataset.

    Example: mien enroll ada ada1.ply ada2.ply --gallery people.db
    """
    from mien import results
    from mien.cameras import check_source
    from mien.gallery.bulk import Rules
    from mien.gallery.names import checked_name
    from mien.gallery.records import checked_expiry, checked_note

    if dataset and name is None and not camera:
        rules = Rules(allow_duplicate, force, consent, expires, readmit or ())
        _enroll_dataset(open_gallery, dataset, reading, rules, as_json)
    if readmit:
        raise MienError("--readmit goes with --dataset; enrolling someone by name needs nothing more")
    if dataset or name is None or bool(scans) == bool(camera):
        raise MienError("give a NAME with at least one SCAN or with --camera, or else --dataset")
    checked_name(name), checked_note(consent), checked_expiry(expires)
    files = scan_files(scans or [])
    if camera:
        check_source(camera, reading, topic)
    with open_gallery(create=True) as gallery:
        faces = (
            guided_views(gallery.model, camera, reading, topic)
            if camera
            else _faces_of(gallery.model, files, reading)
        )
        subject = gallery.enroll(
            name, faces, allow_duplicate=allow_duplicate, force=force, consent=consent, expires=expires
        )
    show(as_json, results.fields(subject), f"{subject.subject}: enrolled, {count(subject.scans, 'scan')}")


def _enroll_dataset(
    open_gallery: Opener, path: Path, reading: "ReadOptions", rules: "Rules", as_json: bool
) -> NoReturn:
    from mien import results
    from mien.datasets import open_dataset
    from mien.gallery.bulk import enroll_dataset

    dataset, statuses = open_dataset(path, most_said=None), []
    with open_gallery(create=True) as gallery:
        for person in enroll_dataset(gallery, dataset, reading, rules):
            for scan, error in person.refused:
                complain(about(scan, error))
                statuses.append(status_of(error))
            refused = [{"scan": str(scan), **results.why(error)} for scan, error in person.refused]
            state = "already enrolled" if person.already else "enrolled" if person.scans else "not enrolled"
            text = f"{person.subject}: {state}, {count(person.scans, 'scan')}"
            show(
                as_json,
                {**vars(person), "refused": refused},
                f"{text}; {person.note}" if person.note else text,
            )
    finish(statuses)


def _faces_of(model: "Model", scans: list[Path], reading: "ReadOptions") -> list["EncodedFace"]:
    """Says what is wrong with each scan, and exits unless the rest can do without them."""
    from mien.gallery.bulk import refusal_to_enrol
    from mien.gallery.enrolment import can_pass_over
    from mien.model.batch import embed_files

    outcomes = [(outcome, refusal_to_enrol(outcome)) for outcome in embed_files(model, scans, reading)]
    faces = [outcome.encoded for outcome, refusal in outcomes if outcome.encoded and not refusal]
    failed = [(outcome, refusal) for outcome, refusal in outcomes if refusal]
    given = [outcome.scan for outcome, _ in outcomes]
    fatal = [error for _, error in failed if not can_pass_over(given, error, len(faces))]
    for outcome, error in failed:
        complain(about(outcome.path, error) if fatal else f"passed over {about(outcome.path, error)}")
    if fatal:
        complain("nothing was enrolled")
        finish(map(status_of, fatal))
    return faces


@reads_scans
@uses_gallery
def verify(
    name: str,
    scans: Annotated[
        list[Path], Argument(metavar="SCAN", help="One scan, or with --burst several or a folder.")
    ],
    reading: "ReadOptions",
    open_gallery: Opener,
    burst: Burst = False,
    fmr: Fmr = 1e-4,
    as_json: Json = False,
) -> None:
    """Say whether a scan shows the named person.

    Example: mien verify ada frame.png --gallery people.db
    """
    from mien.formats import read_file

    scans = scan_files(scans)
    if len(scans) > 1 and not burst:
        raise MienError("give one SCAN, or several with --burst")
    with open_gallery() as gallery:
        gallery.subject(name)
        frames = [read_file(path, reading) for path in scans]
        verdict(lambda: gallery.verify(name, frames, fmr=fmr), scans[0], fmr, as_json)


@reads_scans
@uses_gallery
def identify(
    scans: Annotated[list[Path], Argument(metavar="SCAN", help="Scans, or folders of them.")],
    reading: "ReadOptions",
    open_gallery: Opener,
    burst: Burst = False,
    fpir: Fpir = None,
    candidates: Annotated[int, Option(min=1, help="How many of the best candidates to list.")] = 5,
    as_json: Json = False,
) -> None:
    """Say who each scan shows, or that it is a stranger.

    Example: mien identify frame.png --gallery people.db
    """
    from mien import results
    from mien.formats import read_file
    from mien.parallel import in_threads

    scans = scan_files(scans)
    probes, statuses = [scans] if burst else [[path] for path in scans], []
    with open_gallery() as gallery:

        def search(paths: list[Path]) -> "Identification | MienError":
            try:
                return gallery.identify(
                    [read_file(path, reading) for path in paths], fpir=fpir, candidates=candidates
                )
            except (ScanError, NoFaceError) as error:
                return error

        for (path, *_), found in zip(probes, in_threads(search, probes), strict=True):
            if isinstance(found, MienError):
                show(
                    as_json,
                    {"scan": str(path), "subject": None, "candidates": [], **results.why(found)},
                    about(path, found),
                )
                statuses.append(status_of(found))
                continue
            score = (
                f" (best score {found.candidates[0].score:.2f}, threshold {found.threshold:.2f})"
                if found.candidates
                else ""
            )
            show(
                as_json,
                {"scan": str(path), **results.fields(found)},
                f"{path}: {found.subject or 'a stranger'}{score}{frames_used(found.frames)}",
            )
            statuses.append(DONE if found else NO_MATCH)
    finish(statuses)
