"""The `mien study` commands."""

import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from mien.cli.options import Json, Overrides, Seed, reads_scans
from mien.cli.output import show
from mien.errors import MienError, missing_extra

if TYPE_CHECKING:
    from mien.experiments.comparison import TableSpec
    from mien.formats.source import ReadOptions

Out = Annotated[
    Path, Option(metavar="DIR", help="The folder for the results. A stopped study carries on in it.")
]
Minutes = Annotated[float | None, Option(min=0, help="Fit each model's training into about this time.")]
Tables = Annotated[
    list[str] | None, Option("--table", metavar="NAME", help="Only this one of the tables. May be repeated.")
]
# Each command's tables. The plans themselves need torch, which is too slow to load for --help.
TABLES = {
    "methods": "methods, untrained, inputs, matchers, mesh-augmentations, cloud-augmentations, spikes, leak, "
    "photo-and-depth",
    "bu3dfe": "mesh, augmentations",
    "bosphorus": "mesh, pointnet",
    "frgc": "mesh",
    "und": "pointnet, resnet",
    "across": "across",
}


@reads_scans
def sampling(
    dataset: Path,
    reading: "ReadOptions",
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the tables and the plots.")],
    people: Annotated[int, Option(min=2, help="Study at most this many.")] = 20,
    source: Annotated[
        str, Option("--input", help="aligned (the face's points) or raw (the whole scan).")
    ] = "aligned",
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Compare three ways of sub-sampling a scan. They are random, systematic and stratified, and are
    judged by ICP and by statistics.

    Example: mien study sampling scans/ --out study/
    """
    from mien.datasets import open_dataset
    from mien.files import replacing

    with missing_extra("methods,report"):
        from mien.experiments.sampling import sampling_figure, sampling_tables, study_sampling
    if source not in ("aligned", "raw"):
        raise MienError("the input is aligned or raw")
    opened = open_dataset(dataset)
    out.mkdir(parents=True, exist_ok=True)
    findings = study_sampling(opened, reading, people, source == "aligned", seed)
    tables = sampling_tables(findings)
    for table in tables:
        table.write(out)
    with replacing(out / "sampling.json", mode=0o644) as file:
        file.write(json.dumps(findings, indent=1).encode())
    figure = sampling_figure(findings)
    for suffix in ("png", "pdf"):
        figure.savefig(out / f"sampling.{suffix}")
    show(
        as_json, findings, "\n".join([*(table.markdown() for table in tables), f"see {out / 'sampling.png'}"])
    )


def methods(
    facekit: Annotated[Path, Argument(help="ICT-FaceKit's FaceXModel folder, or an .npz file of it.")],
    out: Out,
    max_minutes: Minutes = 2,
    tables: Tables = None,
    overrides: Overrides = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Generate people, and compare every method and option on them. It trains 27 models.

    Example: mien study methods ICT-FaceKit/FaceXModel --out methods/ --table inputs
    """
    from mien.formats.source import ReadOptions

    with missing_extra("train"):
        from mien.experiments.comparison import Comparison
        from mien.experiments.methods import DERIVED, PLANS

        comparison = Comparison(
            out, {"facekit": facekit}, DERIVED, max_minutes, overrides or [], ReadOptions(), seed
        )
        _run(comparison, PLANS, tables, as_json)


methods.__doc__ = f"{methods.__doc__}\n    Tables: {TABLES['methods']}."


def _published(name: str, summary: str, layouts: Mapping[str, str]) -> Callable[..., None]:
    """A command on the databases that `layouts` names."""
    folders = " ".join(database.upper() for database in layouts)

    def command(
        datasets: list[Path],
        reading: "ReadOptions",
        out: Out,
        max_minutes: Minutes = None,
        tables: Tables = None,
        overrides: Overrides = None,
        seed: Seed = 0,
        as_json: Json = False,
    ) -> None:
        from mien.datasets import open_dataset

        if [open_dataset(dataset).layout for dataset in datasets] != list(layouts.values()):
            raise MienError(f"give {folders}, with the files named as they are in that database")
        with missing_extra("train"):
            from mien.experiments.comparison import Comparison
            from mien.experiments.databases import DERIVED, PLANS

            given = dict(zip(layouts, datasets, strict=True))
            _run(
                Comparison(out, given, DERIVED, max_minutes, overrides or [], reading, seed),
                PLANS[name],
                tables,
                as_json,
            )

    command.__doc__ = (
        f"{summary}\n\nExample: mien study {name} {folders} --out results/ --max-minutes 60\n\n"
        f"Tables: {TABLES[name]}."
    )
    return reads_scans(command)


def _run(comparison: Any, plans: Sequence["TableSpec"], names: list[str] | None, as_json: bool) -> None:
    known = {plan.name: plan for plan in plans}
    if not known.keys() >= set(names or ()):
        raise MienError(f"the tables are: {', '.join(known)}")
    for name in names or known:
        table, lines = comparison.table(known[name])
        table.write(comparison.out)
        for line in lines if as_json else [{}]:
            show(as_json, line, table.markdown(without="command"))


COMMANDS: dict[str, Callable[..., None]] = {
    "sampling": sampling,
    "methods": methods,
    "bu3dfe": _published("bu3dfe", "Rerun the mesh method's tables on BU-3DFE.", {"bu3dfe": "bu3dfe"}),
    "bosphorus": _published(
        "bosphorus", "Rerun the mesh and PointNet tables on Bosphorus.", {"bosphorus": "bosphorus"}
    ),
    "frgc": _published("frgc", "Rerun the mesh method's tables on FRGC v2.", {"frgc": "frgc"}),
    "und": _published("und", "Rerun the PointNet and ResNet tables on UND collection D.", {"und": "frgc"}),
    "across": _published(
        "across",
        "Rerun the mesh method's table across three databases.",
        {"bu3dfe": "bu3dfe", "bosphorus": "bosphorus", "frgc": "frgc"},
    ),
}
