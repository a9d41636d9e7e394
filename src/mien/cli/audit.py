"""The command that audits a collection of scans."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from mien.cli.options import Json, ModelPath, reads_scans
from mien.cli.output import complain, count, show
from mien.errors import MienError

if TYPE_CHECKING:
    from mien.formats.source import ReadOptions

_PAGE = Path("audit.html")
_MOST_LISTED = 4


@reads_scans
def audit(
    dataset: Annotated[Path, Argument(help="A folder per person, a manifest, or a flat folder of scans.")],
    reading: "ReadOptions",
    out: Annotated[Path, Option(metavar="FILE.html", help="The page to write, or a folder for it.")] = _PAGE,
    name_pattern: Annotated[
        str | None, Option(metavar="REGEX", help="Take each person's name from the file's, as with '^[^_]+'.")
    ] = None,
    model: ModelPath = None,
    as_json: Json = False,
) -> None:
    """Check that each scan is filed under the right person.

    It also finds people with two names, copies and bad files.

    Example: mien audit scans/ --out audit.html
    """
    from mien.audit import page, run
    from mien.files import replacing
    from mien.model.model import load_model

    if out.is_dir() or not out.suffix:
        out /= _PAGE
    if out.suffix.lower() not in (".html", ".htm"):
        raise MienError(f"{out} would hold a web page, so its name has to end in .html")
    loaded = load_model(model)
    result = run.audit(dataset, loaded, reading, name_pattern)
    for note in result.notes:
        complain(note)
    for finding in result.findings:
        scans = [str(entry.path) for entry in finding.scans]
        line = {
            "kind": finding.kind,
            "scans": scans,
            "subjects": finding.subjects,
            "owner": finding.owner,
            "score": finding.score,
            "reason": finding.reason,
        }
        more = f" and {len(scans) - _MOST_LISTED:,} more" * (len(scans) > _MOST_LISTED)
        show(as_json, line, f"{finding.kind}: {', '.join(scans[:_MOST_LISTED])}{more}: {finding.reason}")
    with replacing(out) as file:
        file.write(page.render(result, loaded).encode(errors="replace"))
    if not as_json:
        show(
            False,
            {},
            f"{count(len(result.findings), 'finding')} in {count(len(result.entries), 'scan')}; see {out}",
        )
