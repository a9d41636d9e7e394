"""Commands on datasets and models: evaluate, calibrate, train and synth."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from mien.cli.options import Json, ModelPath, Seed, Split, reads_scans
from mien.cli.output import complain, count, show
from mien.errors import MienError, missing_extra

if TYPE_CHECKING:
    from mien.formats.source import ReadOptions

Cache = Annotated[
    Path | None,
    Option(envvar="MIEN_CACHE", help="Where templates are kept between runs. ~/.cache/mien by default."),
]
NoCache = Annotated[bool, Option("--no-cache", help="Keep no templates.")]
OutModel = Annotated[Path, Option("--out", metavar="MODEL", help="The .mien file to write.")]


@reads_scans
def evaluate(
    dataset: Path,
    reading: "ReadOptions",
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the report, metrics, plots and scores.")],
    protocol: Annotated[
        str,
        Option(
            help="all-vs-all, first-vs-rest, open-set, bu3dfe, bosphorus, frgc, or another in the manual."
        ),
    ] = "all-vs-all",
    models: Annotated[
        list[Path] | None,
        Option("--model", envvar="MIEN_MODEL", help="A .mien file, or 'default'. Repeat to compare."),
    ] = None,
    split: Split = "all",
    seed: Seed = 0,
    faces: Annotated[bool, Option(help="Show the worst pairs' faces in the report.")] = True,
    scores: Annotated[
        bool | None, Option(help="Write scores.csv. By default it is written up to 10 million pairs.")
    ] = None,
    pyeer: Annotated[bool, Option("--pyeer", help="Also write genuine.txt and impostor.txt.")] = False,
    cache: Cache = None,
    no_cache: NoCache = False,
    as_json: Json = False,
) -> None:
    """Measure a model on a dataset, and write a report.

    Example: mien evaluate scans/ --protocol first-vs-rest --out results/
    """
    with missing_extra("report"):
        from mien.evaluation.bench import Outputs, run_bench
        from mien.evaluation.report import percent
    from mien.evaluation.cache import default_folder

    kept = None if no_cache else cache or default_folder()
    for metrics in run_bench(
        dataset, protocol, split, seed, models or [], reading, kept, Outputs(out, faces, scores, pyeer)
    ):
        for use in ("trained", "calibrated"):
            if met := metrics[f"people_{use}_on"]:
                complain(
                    f"{metrics['model']} was {use} on {met} of the people under test, so its figures "
                    "flatter it"
                )
        point, default = metrics["at_fmr"]["0.001"], metrics["at_default"]
        text = (
            f"{metrics['model']}, {protocol}: {metrics['references']:,} references, {metrics['probes']:,} "
            f"probes, {metrics['refused']:,} refused\n"
            f"  rank-1 {percent(metrics['rank1'])}, EER {percent(metrics['eer'])}, AUC "
            f"{metrics['auc']:.5f}, TAR at 0.1% FMR {percent(point and point['tar'])}\n"
            f"  at the default threshold: {default['false_matches']:,} false matches in "
            f"{metrics['impostor_pairs']:,} pairs, FRR {percent(default['frr'])}\n"
            f"  see {out / 'report.html'}"
        )
        show(as_json, metrics, text)


@reads_scans
def calibrate(
    dataset: Path,
    reading: "ReadOptions",
    out: OutModel,
    model: ModelPath = None,
    split: Split = "all",
    seed: Seed = 0,
    cache: Cache = None,
    no_cache: NoCache = False,
    as_json: Json = False,
) -> None:
    """Fit the score scale to your own people and sensor.

    Example: mien calibrate scans/ --out site.mien
    """
    from mien.datasets import open_dataset, splits
    from mien.evaluation.cache import default_folder
    from mien.evaluation.site import calibrate_to_site
    from mien.model.model import load_model

    opened = splits.split(open_dataset(dataset), split, seed)
    calibrated, line = calibrate_to_site(
        load_model(model), opened, reading, None if no_cache else cache or default_folder()
    )
    calibrated.save(out)
    change = line["shift_at_default"]
    effect = (
        "unchanged"
        if abs(change) < 0.005
        else f"{abs(change):.2f} points {'stricter' if change < 0 else 'looser'}"
    )
    evidence = (
        "enough to replace the model's scale"
        if line["replaced"]
        else "too few to loosen the model's scale, so it can only tighten"
    )
    text = (
        f"{line['people']:,} people ({count(line['scans'], 'scan')}, {line['refused']:,} refused) measure "
        "false match rates "
        f"down to {line['supported_fmr']:.2g}: {evidence}.\nThe default threshold is {effect}. Wrote {out}"
    )
    show(as_json, {**line, "model": str(out)}, text)


@reads_scans
def train(
    recipe: Annotated[str, Argument(help="range-net")],
    dataset: Annotated[Path, Argument(help="A dataset, or the ICT-FaceKit model to generate people from.")],
    reading: "ReadOptions",
    out: OutModel,
    start: Annotated[
        str | None, Option("--from", metavar="MODEL", help="Fine-tune this .mien file, or 'default'.")
    ] = None,
    max_minutes: Annotated[
        float | None, Option(min=0, help="Fit the run into about this time. 0 writes the untrained network.")
    ] = None,
    finder: Annotated[
        bool, Option("--finder", help="Train the face finder too. Needs the ICT-FaceKit model.")
    ] = False,
    config: Annotated[Path | None, Option(help="Settings, as TOML.")] = None,
    overrides: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="One setting, such as encoder.steps=500."),
    ] = None,
    split: Split = "all",
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Train a model. Stopped, the same command carries on from its checkpoint.

    Example: mien train range-net scans/ --from default --out site.mien --max-minutes 10
    """
    if recipe != "range-net":
        raise MienError(f"unknown recipe {recipe!r}; the recipes are: range-net")
    with missing_extra("train"):
        from mien.training.config import read_config
        from mien.training.run import Run, train_model

    settings = read_config(config, [*([f"seed={seed}"] if seed else []), *(overrides or [])])
    model = train_model(Run(dataset, split, reading, settings, start, finder), out, max_minutes)
    line = {
        "model": str(out),
        "fingerprint": model.fingerprint,
        **{k: model.history[k] for k in ("trained_on", "calibrated_on", "steps")},
    }
    show(
        as_json,
        line,
        f"wrote {out}: {line['steps']:,} steps on {line['trained_on']}; calibrated on "
        f"{line['calibrated_on']}",
    )


def synth(
    facekit: Annotated[Path, Argument(help="ICT-FaceKit's FaceXModel folder, or an .npz file of it.")],
    out: Annotated[Path, Option(metavar="DIR", help="A new folder for the scans.")],
    people: Annotated[
        int | None, Option(min=1, help="20 by default, or as many as the database has.")
    ] = None,
    scans: Annotated[int, Option(min=1, help="Scans per person. The first is neutral and frontal.")] = 4,
    sensor: Annotated[str, Option(help="scanner (PLY), camera (depth PNG) or both, in turn.")] = "scanner",
    any_pose: Annotated[
        bool, Option("--any-pose", help="Turn and move each scanner scan at random.")
    ] = False,
    layout: Annotated[str, Option(help="folders, bu3dfe, bosphorus or frgc.")] = "folders",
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
    plan, people = Plan(layout, scans, sensor, any_pose), people or PEOPLE[layout]
    if layout != "folders" and plan != Plan(layout):
        raise MienError(
            f"the {layout} layout fixes its own scans, so it takes no --scans, --sensor or --any-pose"
        )
    written = write_dataset(Population(load_morphable(facekit)), out, people, plan, seed)
    show(
        as_json,
        {"out": str(out), "people": people, "scans": written},
        f"wrote {count(written, 'scan')} of {people:,} people to {out}",
    )
