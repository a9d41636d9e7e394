"""Commands that make models: train, fuse and calibrate."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from mien.cli.options import Json, ModelPath, Overrides, Seed, Split, caches_templates, reads_scans
from mien.cli.output import complain, count, show
from mien.errors import MienError, missing_extra

if TYPE_CHECKING:
    from mien.formats.source import ReadOptions
    from mien.model.model import Model

OutModel = Annotated[Path, Option("--out", metavar="MODEL", help="The .mien file to write.")]


@reads_scans
def train(
    recipe: Annotated[
        str,
        Argument(
            help="range-net, mesh-gcn, pointnet, resnet-depth, resnet-photo, or one that a package adds."
        ),
    ],
    datasets: Annotated[
        list[Path],
        Argument(
            metavar="DATASET",
            help="Datasets, or the ICT-FaceKit model to generate people from.",
        ),
    ],
    reading: "ReadOptions",
    out: OutModel,
    source: Annotated[
        str | None,
        Option("--input", help="aligned (from the face; the default) or raw (as published; needs no face)."),
    ] = None,
    start: Annotated[
        str | None,
        Option(
            "--from", metavar="MODEL", help="Fine-tune this .mien file, or default, mesh-gcn or pointnet."
        ),
    ] = None,
    max_minutes: Annotated[
        float | None, Option(min=0, help="Fit the run into about this time. 0 writes the untrained network.")
    ] = None,
    finder: Annotated[
        bool, Option("--finder", help="Train the face finder too. Needs the ICT-FaceKit model.")
    ] = False,
    config: Annotated[Path | None, Option(help="Settings, as TOML.")] = None,
    overrides: Overrides = None,
    split: Split = "all",
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Train a model. Stopped, the same command carries on from its checkpoint.

    Example: mien train mesh-gcn scans/ --split train --out mesh.mien --max-minutes 10
    """
    with missing_extra("train"):
        from mien.model.methods import recipe_of
        from mien.training.run import Run, train_model

        kind, given = recipe_of(recipe), [f"seed={seed}"] * bool(seed)
        if source and "input" in kind.model_fields:
            given.append(f"input.source={source}")
        elif source not in (None, "aligned"):
            raise MienError(f"{recipe} takes only the aligned face; the published recipes have a raw input")
        settings = kind.read(config, [*given, *(overrides or [])])
        trained = train_model(
            Run(recipe, settings, tuple(datasets), split, reading, start, finder), out, max_minutes
        )
    if trained is None:
        return
    history, record = trained.model.history, trained.records.get("encoder")
    if max_minutes and not record and history["config"]["encoder"]["steps"]:
        complain("the time ran out while the scans were read, so the network is untrained; allow more")
    line = {
        "model": str(out),
        "fingerprint": trained.model.fingerprint,
        **{name: history[name] for name in ("trained_on", "calibrated_on", "steps")},
        "validation_error": record and record.kept_error,
        "data_share": record and record.data_s / (record.data_s + record.network_s),
        "curves": trained.curves and str(trained.curves),
    }
    curves = f"\nloss curves: {trained.curves}" if trained.curves else ""
    text = (
        f"wrote {out}: {line['steps']:,} steps on {line['trained_on']}; calibrated on {line['calibrated_on']}"
    )
    show(as_json, line, text + curves)


@reads_scans
@caches_templates
def fuse(
    first: Annotated[Path, Argument(metavar="MODEL", help="A .mien file, or a packaged model's name.")],
    second: Annotated[Path, Argument(metavar="MODEL")],
    reading: "ReadOptions",
    kept: Path | None,
    out: OutModel,
    dataset: Annotated[
        Path | None, Argument(help="People to calibrate on, whom neither model was trained on.")
    ] = None,
    rule: Annotated[str, Option(help="and (both must match), or (either), or sum (of the scores).")] = "sum",
    split: Split = "all",
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Join two models into one.

    Example: mien fuse photo.mien depth.mien others/ --rule and --out both.mien
    """

    from mien.model.model import load_model

    fused = load_model(first).fused_with(load_model(second), rule.lower())
    if dataset is None:
        fused.save(out)
        text = f"wrote {out}, with a scale that is cautious however the two models' errors are related"
        show(as_json, {"model": str(out), "rule": rule.lower()}, text)
    else:
        line, text = _calibrated(fused, dataset, split, seed, reading, kept, out)
        show(as_json, {**line, "rule": rule.lower()}, text)


@reads_scans
@caches_templates
def calibrate(
    dataset: Path,
    reading: "ReadOptions",
    kept: Path | None,
    out: OutModel,
    model: ModelPath = None,
    split: Split = "all",
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Fit the score scale to your own people and sensor.

    Example: mien calibrate scans/ --out site.mien
    """
    from mien.model.model import load_model

    show(as_json, *_calibrated(load_model(model), dataset, split, seed, reading, kept, out))


def _calibrated(
    model: "Model",
    dataset: Path,
    split: str,
    seed: int,
    reading: "ReadOptions",
    kept: Path | None,
    out: Path,
) -> tuple[dict[str, Any], str]:
    """Write the calibrated model, and give what there is to say of it."""
    from mien.datasets import open_dataset, splits
    from mien.evaluation.site import calibrate_to_site
    from mien.model.specimens import only_pictures

    opened = splits.split(open_dataset(dataset, only_pictures(model.encoder.needs)), split, seed)
    calibrated, line = calibrate_to_site(model, opened, reading, kept)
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
        "false match "
        f"rates down to {line['supported_fmr']:.2g}: {evidence}.\nThe default threshold is {effect}. "
        f"Wrote {out}"
    )
    return {**line, "model": str(out)}, text
