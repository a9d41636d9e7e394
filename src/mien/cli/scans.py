"""Commands on scans alone: inspect and compare."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from mien.cli.options import Fmr, Json, ModelPath, reads_scans
from mien.cli.output import DONE, NO_MATCH, complain, finish, frames_used, show, status_of
from mien.errors import MienError, NoFaceError, about

if TYPE_CHECKING:
    from mien.formats.source import ReadOptions
    from mien.model.model import Decision

_MOST_PICTURED = 40


@reads_scans
def inspect(
    scans: Annotated[list[Path], Argument(metavar="SCAN...")],
    reading: "ReadOptions",
    picture: Annotated[
        Path | None, Option(metavar="PNG", help="Draw each scan, its face marked, and the aligned face.")
    ] = None,
    model: ModelPath = None,
    as_json: Json = False,
) -> None:
    """Say whether each scan holds a usable face, and if not, why.

    Example: mien inspect ada.ply --picture ada.png
    """
    from mien import results
    from mien.files import replacing
    from mien.model.batch import embed_files
    from mien.model.model import load_model

    if picture and len(scans) > _MOST_PICTURED:
        raise MienError(f"a picture shows at most {_MOST_PICTURED} scans")
    if picture and picture.resolve() in {scan.resolve() for scan in scans}:
        raise MienError(f"the picture would overwrite the scan {picture}")
    statuses, rows = [], []
    for outcome in embed_files(load_model(model), scans, reading):
        line = results.fields(results.Inspection.of_face(str(outcome.path), outcome.face, outcome.error))
        if outcome.error:
            text = about(outcome.path, outcome.error)
        else:
            nose = ", ".join(f"{value:.4g}" for value in line["nose_tip"])
            text = (
                f"{outcome.path}: usable, quality {line['quality']:.2f}, units {line['units']}, nose tip "
                f"at {nose}"
            )
        show(as_json, line, text)
        statuses.append(status_of(outcome.error))
        if picture and outcome.scan:
            from mien.face.picture import inspection_tiles

            rows.append(inspection_tiles(outcome.path.name, outcome.scan, outcome.face, line["refusal"]))
    if picture and rows:
        from mien.face.picture import contact_sheet, png_bytes

        with replacing(picture) as file:
            file.write(png_bytes(contact_sheet(rows)))
    finish(statuses)


@reads_scans
def compare(
    a: Path, b: Path, reading: "ReadOptions", fmr: Fmr = 1e-4, model: ModelPath = None, as_json: Json = False
) -> None:
    """Say whether two scans show the same person.

    Example: mien compare ada.ply frame.png
    """
    from mien.model.batch import embed_files
    from mien.model.model import load_model

    loaded = load_model(model)
    outcomes = list(embed_files(loaded, (a, b), reading, need_face=False))
    failed = sorted((o for o in outcomes if o.error), key=lambda outcome: status_of(outcome.error))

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
