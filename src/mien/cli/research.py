"""Commands on datasets: evaluate, embed, synth and augment."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option

from mien.cli.options import Json, ModelPath, Seed, Split, caches_templates, reads_scans
from mien.cli.output import complain, count, show
from mien.errors import MienError, about, missing_extra

if TYPE_CHECKING:
    from mien.formats.source import ReadOptions


@reads_scans
@caches_templates
def evaluate(
    dataset: Path,
    reading: "ReadOptions",
    kept: Path | None,
    context: Context,
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the report, metrics, plots and scores.")],
    protocol: Annotated[
        str,
        Option(help="all-vs-all, first-vs-rest, open-set, bursts, bu3dfe, frgc, or another in the manual."),
    ] = "all-vs-all",
    models: Annotated[
        list[Path] | None,
        Option(
            "--model",
            envvar="MIEN_MODEL",
            help="A .mien file, or default, mesh-gcn or pointnet. Repeat to compare.",
        ),
    ] = None,
    vectors: Annotated[
        list[Path] | None,
        Option(
            metavar="FILE.npz", help="Score these vectors by cosine, in place of a model. Repeat to compare."
        ),
    ] = None,
    split: Split = "all",
    seed: Seed = 0,
    faces: Annotated[bool, Option(help="Show the worst pairs' faces in the report.")] = True,
    scores: Annotated[
        bool | None, Option(help="Write scores.csv. By default it is written up to 10 million pairs.")
    ] = None,
    pyeer: Annotated[bool, Option("--pyeer", help="Also write genuine.txt and impostor.txt.")] = False,
    as_json: Json = False,
) -> None:
    """Measure a model on a dataset, and write a report.

    Example: mien evaluate scans/ --protocol first-vs-rest --out results/
    """
    with missing_extra("report"):
        from mien.evaluation.bench import Outputs, run_bench
        from mien.evaluation.wording import answers, details

    source = context.get_parameter_source("models")
    if vectors and source and source.name == "COMMANDLINE":
        raise MienError("give --model or --vectors, not both; mien embed writes a model's vectors")
    outputs = Outputs(out, faces, scores, pyeer)
    findings = run_bench(dataset, protocol, split, seed, models or [], vectors or [], reading, kept, outputs)
    for warning in findings.warnings:
        complain(warning)
    for result in findings.results:
        metrics = result.metrics
        text = (
            f"{result.name}, {protocol}: {metrics['references']:,} references, {metrics['probes']:,} probes, "
            f"{metrics['refused']:,} refused"
        )
        show(
            as_json, {**findings.setting, **metrics}, "\n  ".join([text, *answers(metrics), details(metrics)])
        )
    if not as_json:
        show(False, {}, "\n".join([*findings.verdicts, f"see {out / 'report.html'}"]))
    if all(result.metrics["fta"] == 1 for result in findings.results):
        sample, reason = findings.results[0].refused[0]
        raise MienError(f"no scan could be used, so nothing was measured; {about(sample.path, reason)}")


@reads_scans
@caches_templates
def embed(
    dataset: Path,
    reading: "ReadOptions",
    kept: Path | None,
    out: Annotated[Path, Option(metavar="FILE.npz", help="The file for the arrays paths and vectors.")],
    model: ModelPath = None,
    split: Split = "all",
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Write the vector of each usable scan in a dataset.

    Example: mien embed scans/ --out vectors.npz
    """
    from mien.datasets import open_dataset, splits
    from mien.evaluation.cache import embed_all
    from mien.evaluation.vectors import write_vectors
    from mien.model.model import load_model
    from mien.model.specimens import only_pictures

    if out.suffix.lower() != ".npz":
        raise MienError(f"{out} would hold NumPy arrays, so its name has to end in .npz")
    loaded = load_model(model)
    opened = splits.split(open_dataset(dataset, only_pictures(loaded.encoder.needs)), split, seed)
    embedded = embed_all(loaded, [sample.path for sample in opened.samples], opened.reading(reading), kept)
    refused = {path: reason for path, reason in embedded.results.items() if isinstance(reason, str)}
    for path, reason in refused.items():
        complain(f"left out {about(path, reason)}")
    written = write_vectors(out, embedded, opened)
    line = {"out": str(out), "scans": written, "refused": len(refused), "fingerprint": loaded.fingerprint}
    show(as_json, line, f"wrote {count(written, 'vector')} to {out}; {len(refused):,} refused")


def synth(
    facekit: Annotated[Path, Argument(help="ICT-FaceKit's FaceXModel folder, or an .npz file of it.")],
    out: Annotated[Path, Option(metavar="DIR", help="A new folder for the scans.")],
    people: Annotated[
        int | None, Option(min=1, help="20 by default, or as many as the database has.")
    ] = None,
    scans: Annotated[
        int | None, Option(min=1, help="Per person: 4 scans, 2 sequences, or all that the database has.")
    ] = None,
    sensor: Annotated[str, Option(help="scanner (PLY), camera (depth PNG) or both, in turn.")] = "scanner",
    any_pose: Annotated[
        bool, Option("--any-pose", help="Turn and move each scanner scan at random.")
    ] = False,
    layout: Annotated[
        str, Option(help="folders, visits (sequences of frames), bu3dfe, bosphorus or frgc.")
    ] = "folders",
    photos: Annotated[bool, Option(help="Render a registered photo for each scan.")] = True,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Generate labelled scans of people who do not exist.

    Example: mien synth ICT-FaceKit/FaceXModel --out scans/ --people 50 --sensor both
    """
    from mien.synthesis.layouts import PEOPLE, SENSORS, Plan
    from mien.synthesis.morphable import load_morphable
    from mien.synthesis.people import Population
    from mien.synthesis.writing import write_dataset

    if layout not in PEOPLE or sensor not in SENSORS:
        raise MienError(f"the layouts are {', '.join(PEOPLE)}, and the sensors {', '.join(SENSORS)}")
    plan, people = Plan(layout, scans, sensor, any_pose, photos), people or PEOPLE[layout]
    if layout != "folders" and plan != Plan(layout, scans, photos=photos):
        raise MienError(f"the {layout} layout has its own scanner, so it takes no --sensor or --any-pose")
    written = write_dataset(Population(load_morphable(facekit)), out, people, plan, seed)
    show(
        as_json,
        {"out": str(out), "people": people, "scans": written},
        f"wrote {count(written, 'scan')} of {count(people, 'person')} to {out}",
    )


@reads_scans
def augment(
    sources: Annotated[list[Path], Argument(metavar="SOURCE", help="Scans, or one dataset.")],
    reading: "ReadOptions",
    out: Annotated[Path, Option(metavar="DIR", help="A new folder for the sub-samples.")],
    method: Annotated[str, Option(help="random, systematic or stratified.")] = "stratified",
    copies: Annotated[int, Option(min=1, max=10_000, help="How many sub-samples to make of each.")] = 3,
    per: Annotated[str, Option(help="scan, or person: from their scans in turn.")] = "scan",
    share: Annotated[float, Option(show_default="a third", help="The share of the points to keep.")] = 1 / 3,
    points: Annotated[int | None, Option(min=1, help="Keep this many points, in place of a share.")] = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Write sub-samples of scans, or of a dataset, as PLY files.

    Example: mien augment scans/ --out more/ --method systematic --copies 21 --per person
    """
    from mien.datasets import open_dataset
    from mien.datasets.augmenting import Subsampling, write_subsamples
    from mien.datasets.manifest import is_manifest
    from mien.datasets.sample import Dataset, Sample

    plan = Subsampling(method.lower(), copies, per, share, points, seed)
    if len(sources) == 1 and (sources[0].is_dir() or is_manifest(sources[0])):
        dataset = open_dataset(sources[0])
    else:
        dataset = Dataset(sources[0].parent, "scans", [Sample(path, "") for path in sources])
    written = write_subsamples(dataset, plan, reading, out)
    line = {"out": str(out), "method": plan.method, "scans": len(dataset.samples), "subsamples": written}
    show(
        as_json,
        line,
        f"wrote {count(written, 'sub-sample')} of {count(len(dataset.samples), 'scan')} to {out}",
    )
