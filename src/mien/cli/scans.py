"""Commands on scans alone: inspect and compare."""

import math
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from mien.cli.options import Fmr, Json, ModelPath, reads_scans
from mien.cli.output import DONE, NO_MATCH, complain, finish, frames_used, show, status_of
from mien.errors import MienError, NoFaceError, about

if TYPE_CHECKING:
    from mien.face.face import Face
    from mien.face.picture import Tile
    from mien.formats.source import ReadOptions
    from mien.model.model import Decision

_MOST_PICTURED = 40


@reads_scans
def inspect(
    scans: Annotated[list[Path], Argument(metavar="SCAN", help="Scans, or folders of them.")],
    reading: "ReadOptions",
    picture: Annotated[
        Path | None, Option(metavar="PNG", help="Draw each scan, its face marked, and the aligned face.")
    ] = None,
    landmarks: Annotated[
        bool, Option("--landmarks", help="List the landmarks. The JSON always has them.")
    ] = False,
    aligned: Annotated[
        Path | None, Option(metavar="PLY", help="Write the aligned face, in mm. For several, give a folder.")
    ] = None,
    model: ModelPath = None,
    as_json: Json = False,
) -> None:
    """Say whether each scan holds a usable face, and if not, why.

    Example: mien inspect ada.ply --picture ada.png
    """
    from mien import results
    from mien.files import replacing
    from mien.formats import ply
    from mien.model.batch import embed_file
    from mien.model.model import load_model
    from mien.parallel import in_threads

    files = [each for given in scans for each in _files(given, reading)]
    if picture and len(files) > _MOST_PICTURED:
        raise MienError(f"a picture shows at most {_MOST_PICTURED} scans")
    targets = _aligned_paths([path for path, _ in files], aligned) if aligned else {}
    _spare([path for path, _ in files], picture, *targets.values())
    statuses, rows, loaded = [], [], load_model(model)
    for outcome in in_threads(lambda file: embed_file(loaded, *file), files):
        face = outcome.face
        line = results.fields(results.Inspection.of_face(str(outcome.path), face, outcome.error))
        line |= _landmark_fields(face if as_json or landmarks else None)
        show(as_json, line, about(outcome.path, outcome.error) if outcome.error else _summary(line, face))
        statuses.append(status_of(outcome.error))
        if targets and face:
            with replacing(targets[outcome.path]) as file:
                file.write(ply.write(face.size * face.points, None))
        if picture and outcome.scan:
            from mien.face.picture import inspection_tiles

            rows.append(inspection_tiles(outcome.path.name, outcome.scan, face, line["refusal"]))
    if picture and rows:
        _draw(picture, rows)
    finish(statuses)


def _files(given: Path, reading: "ReadOptions") -> list[tuple[Path, "ReadOptions"]]:
    """A file, or a folder's scans, each with the options that a manifest there gives it."""
    if not given.is_dir():
        return [(given, reading)]
    from mien.datasets import manifest, open_dataset

    own = open_dataset(given).reading(reading) if (given / manifest.NAME).is_file() else {}
    return list((own or dict.fromkeys(_scans_in(given), reading)).items())


def scan_files(given: Sequence[Path]) -> list[Path]:
    """The files that were given, with each folder replaced by the scans in and below it."""
    return [file for path in given for file in (_scans_in(path) if path.is_dir() else [path])]


def _scans_in(folder: Path) -> list[Path]:
    from mien.datasets import scans_below

    if not (found := scans_below(folder)):
        raise MienError(f"{folder} holds no scan of a kind that mien reads")
    return found


def _aligned_paths(scans: list[Path], aligned: Path) -> dict[Path, Path]:
    """In a folder, each face is named after its scan's path below the folder that the scans share."""
    if aligned.suffix.lower() == ".ply":
        if len(scans) > 1:
            raise MienError(f"{aligned} can hold one face; for several scans, give a folder")
        return {scans[0]: aligned}
    shared = os.path.commonpath([scan.resolve().parent for scan in scans])
    return {scan: aligned / f"{scan.resolve().relative_to(shared)}.aligned.ply" for scan in scans}


def _spare(scans: Sequence[Path], *outputs: Path | None) -> None:
    inputs = {scan.resolve() for scan in scans}
    for output in filter(None, outputs):
        if output.resolve() in inputs:
            raise MienError(f"that would overwrite the scan {output}")


def _landmark_fields(face: "Face | None") -> dict[str, Any]:
    from mien.face.landmarks import landmarks

    found = face and landmarks(face)
    return {
        "landmarks": found and {name: point.tolist() for name, point in found.points.items()},
        "unseen_landmarks": found and found.unseen,
    }


def _summary(line: dict[str, Any], face: "Face | None") -> str:
    def place(point: list[float]) -> str:
        """To a tenth of a millimetre, whatever the unit."""
        decimals = max(round(math.log10(face.mm_per_unit)) + 1, 0) if face else 1
        return ", ".join(f"{value:.{decimals}f}" for value in point)

    lines = [
        f"{line['scan']}: usable, quality {line['quality']:.2f}, units {line['units']}, nose tip at "
        + place(line["nose_tip"])
    ]
    for name, point in (line["landmarks"] or {}).items():
        lines.append(
            f"{name.replace('_', ' ')}: {place(point)}" + " (not seen)" * (name in line["unseen_landmarks"])
        )
    return "\n  ".join(lines)


def _draw(picture: Path, rows: "Sequence[Sequence[Tile]]") -> None:
    from mien.face.picture import contact_sheet, png_bytes
    from mien.files import replacing

    with replacing(picture) as file:
        file.write(png_bytes(contact_sheet(rows)))


@reads_scans
def compare(
    a: Path,
    b: Path,
    reading: "ReadOptions",
    fmr: Fmr = 1e-4,
    picture: Annotated[
        Path | None, Option(metavar="PNG", help="Draw both faces, and a map of the distance between them.")
    ] = None,
    model: ModelPath = None,
    as_json: Json = False,
) -> None:
    """Say whether two scans show the same person.

    Example: mien compare ada.ply frame.png
    """
    from mien.model.batch import embed_files
    from mien.model.model import load_model

    _spare((a, b), picture)
    loaded = load_model(model)
    outcomes = list(embed_files(loaded, (a, b), reading, need_face=picture is not None))
    failed = sorted((o for o in outcomes if o.error), key=lambda outcome: status_of(outcome.error))
    if picture and (first := outcomes[0].face) and (second := outcomes[1].face):
        from mien.face.difference import FAR_APART_MM, difference_picture
        from mien.face.picture import Tile, face_picture

        legend = f"blue is 0, red {FAR_APART_MM:g} mm or more apart\ngrey is not compared"
        faces = [Tile(face_picture(first), a.name), Tile(face_picture(second), b.name)]
        _draw(picture, [[*faces, Tile(difference_picture(first, second), legend)]])

    def decide() -> "Decision":
        if failed and failed[0].error:
            raise failed[0].error
        return loaded.compare(*(outcome.template for outcome in outcomes if outcome.template), fmr=fmr)

    verdict(decide, failed[0].path if failed else a, fmr, as_json)


def verdict(decide: Callable[[], "Decision"], scan: Path, fmr: float, as_json: bool) -> None:
    """Print a decision, or that `scan` was refused, and exit."""
    from mien import results
    from mien.model.scale import threshold_for

    threshold = threshold_for(fmr)
    try:
        decision = decide()
    except NoFaceError as error:
        complain(about(scan, error))
        if as_json:
            show(
                True,
                {
                    "match": False,
                    "score": None,
                    "threshold": threshold,
                    "scan": str(scan),
                    **results.why(error),
                },
                "",
            )
        finish([status_of(error)])
    text = (
        f"{'match' if decision.match else 'no match'}: score {decision.score:.2f}, threshold {threshold:.2f}"
    ) + frames_used(decision.frames)
    show(as_json, results.fields(decision), text)
    finish([DONE if decision.match else NO_MATCH])
