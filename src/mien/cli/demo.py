"""`mien demo`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from mien.cli.options import Json, ModelPath
from mien.cli.output import INTERNAL_FAILURE, complain, show
from mien.data import EXAMPLES, VISITS
from mien.errors import NoFaceError

if TYPE_CHECKING:
    from mien.gallery.gallery import Gallery


def demo(
    picture: Annotated[Path, Option(metavar="PNG", help="Where to write the picture of the faces.")] = Path(
        "mien-demo.png"
    ),
    model: ModelPath = None,
    as_json: Json = False,
) -> None:
    """Show mien working, on generated people.

    It enrols four, identifies other scans of them, turns away a stranger and a print, and plays a visit to a
    door.

    Example: mien demo
    """
    import tempfile

    import typer

    from mien import Gallery, read_scan, results
    from mien.face.picture import Tile, contact_sheet, face_picture, png_bytes, scan_picture
    from mien.files import replacing

    enrolments, enrolled, probes, wrong = sorted(EXAMPLES.glob("person?.ply")), [], [], []
    with tempfile.TemporaryDirectory() as folder, Gallery(Path(folder) / "demo.db", model) as gallery:
        for path in enrolments:
            face = gallery.model.locate(read_scan(path))
            show(
                as_json,
                results.fields(gallery.enroll(path.stem, face)),
                f"enrolled {path.stem} from {path.name}",
            )
            enrolled.append(Tile(face_picture(face), f"{path.name}\nenrolled as {path.stem}"))
        for path in [
            *sorted(EXAMPLES.glob("person?_*.p??")),
            EXAMPLES / "stranger.ply",
            EXAMPLES / "print.png",
        ]:
            scan, subject = read_scan(path), None
            try:
                face = gallery.model.locate(scan)
                found = gallery.identify(face)
                subject, line, drawing = found.subject, results.fields(found), face_picture(face)
                outcome = (
                    f"{subject or 'a stranger'}, score {found.candidates[0].score:.1f} (needs "
                    f"{found.threshold:.0f})"
                )
            except NoFaceError as error:
                line, drawing, outcome = (
                    {"subject": None, **results.why(error)},
                    scan_picture(scan, None),
                    f"refused, {error.kind}",
                )
            show(as_json, {"scan": path.name, **line}, f"{path.name}: {outcome}")
            probes.append(Tile(drawing, f"{path.name}\n{outcome}"))
            if subject != (path.stem.partition("_")[0] if "_" in path.stem else None):
                wrong.append(path.name)
        if not _play_visit(gallery, as_json):
            wrong.append("the visit")
    with replacing(picture, mode=0o644) as file:
        file.write(png_bytes(contact_sheet([[*enrolled, probes[-2]], [*probes[:-2], probes[-1]]])))
    show(
        as_json,
        {"picture": str(picture), "examples": str(EXAMPLES)},
        f"\nThe faces are drawn in {picture}. The scans, all generated, are in {EXAMPLES}",
    )
    if wrong:
        complain(f"the model got these wrong: {', '.join(wrong)}")
        raise typer.Exit(INTERNAL_FAILURE)


def _play_visit(gallery: "Gallery", as_json: bool) -> bool:
    """Enrol a fifth person from one recording, and say whether a door lets them in on another."""
    from mien import Door, Guide, frames, results
    from mien.model.specimens import Needs

    if gallery.model.encoder.needs is not Needs.FACE:  # No door takes such a model.
        return True
    guide = Guide(gallery)
    for frame in frames(VISITS / "enrolment"):
        guide.see(frame)
    gallery.enroll("visitor", guide.faces())
    door, last = Door(gallery), None
    for frame in frames(VISITS / "visit"):
        status = door.see(frame)
        if status != last and (status.decided or not as_json):
            said = status.subject or status.hint
            text = f"at the door, {frame.time:.1f} s: {status.state}{f', {said}' if said else ''}"
            show(as_json, {"visit": "visit", **results.fields(status)}, text)
        if status.decided:
            return status.subject == "visitor"
        last = status
    return False
