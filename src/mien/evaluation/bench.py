"""`mien evaluate`: a dataset, a protocol and some models to a folder of results."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from mien.datasets import GENERATED_MARK, open_dataset, splits
from mien.errors import MienError
from mien.evaluation import score_files
from mien.evaluation.cache import embed_all
from mien.evaluation.headline import compared
from mien.evaluation.metrics import mated
from mien.evaluation.protocols import Trial, arrange
from mien.evaluation.rates import REFUSED
from mien.evaluation.report import Findings, write_report
from mien.evaluation.run import Result, evaluate
from mien.evaluation.score_files import scan_name, write_bob, write_pyeer
from mien.evaluation.vectors import read_vectors
from mien.evaluation.wording import verdicts
from mien.files import replacing
from mien.formats.source import ReadOptions
from mien.model.model import load_model
from mien.model.specimens import only_pictures

_MOST_PAIRS_WRITTEN = 10_000_000  # One or two gigabytes of CSV.
_METRICS = "metrics.json"


@dataclass(frozen=True)
class Outputs:
    """What an evaluation writes. With `scores` None, scores.csv is written unless it would be huge."""

    folder: Path
    faces: bool = True
    scores: bool | None = None
    pyeer: bool = False


def run_bench(
    path: Path,
    protocol: str,
    split: str,
    seed: int,
    models: list[Path],
    vectors: list[Path],
    options: ReadOptions,
    cache: Path | None,
    outputs: Outputs,
) -> Findings:
    """Evaluate each model, and write the results. With several models, each one's scores get a folder.

    Files of `vectors` take the place of models.
    """
    files = vectors or models or [Path("default")]
    loaded = [(file.stem, None if vectors else load_model(file)) for file in files]
    photos = all(model is None or only_pictures(model.encoder.needs) for _, model in loaded)
    dataset = splits.split(open_dataset(path, photos), split, seed)
    trial, out = arrange(dataset, protocol, seed), outputs.folder
    if not vectors and not any(os.path.exists(file) for file in trial.paths):  # noqa: PTH110 - never raises.
        raise MienError(
            f"none of the {len(trial.paths):,} scans that {path} lists exists, such as {trial.paths[0]}; a "
            "manifest's paths start from its own folder"
        )
    if len({name for name, _ in loaded}) < len(loaded):
        loaded = [(f"{number}-{name}", model) for number, (name, model) in enumerate(loaded, 1)]
    out.mkdir(parents=True, exist_ok=True)
    setting = {
        "dataset": path.resolve().name,
        "layout": dataset.layout,
        "generated": (dataset.root / GENERATED_MARK).exists(),
        "protocol": protocol,
        "split": split,
        "seed": seed,
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "version": version("mien"),
    }
    results, reading = [], dataset.reading(options)
    for source, (name, model) in zip(files, loaded, strict=True):
        embedded = (
            embed_all(model, trial.paths, reading, cache)
            if model
            else read_vectors(source, trial.paths, dataset.root)
        )
        results.append(evaluate(name, model, embedded, trial, dataset, seed))
    lines = [{**setting, **result.metrics} for result in results]
    names = [result.name for result in results]
    comparison = compared(names, [result.tally for result in results], seed)
    skipped = {scan_name(omission.path, dataset.root): omission.reason for omission in dataset.omitted}
    _clear(out, names)
    for result in results:
        _write_scores(out / result.name if len(results) > 1 else out, result, trial, dataset.root, outputs)
    with replacing(out / _METRICS, mode=0o644) as file:
        whole = lines[0] if len(lines) == 1 else {**setting, "models": lines, "comparison": comparison}
        file.write(json.dumps(whole, indent=1, allow_nan=False).encode())
    findings = Findings(setting, results, verdicts(comparison, lines), skipped)
    write_report(out, findings, trial, dataset.root, reading, outputs.faces)
    return findings


def _write_scores(folder: Path, result: Result, trial: Trial, root: Path, outputs: Outputs) -> None:
    """bob takes a probe with NaN for a hit, and cannot rank a stranger. Where there are any, it gets a file
    without them for its ranks."""
    pairs, is_mated = result.tally.pairs, mated(result.tally)
    if pairs.count <= _MOST_PAIRS_WRITTEN if outputs.scores is None else outputs.scores:
        write_bob(folder / score_files.SCORES, pairs, trial, root)
        if result.refused or not is_mated.all():
            write_bob(folder / score_files.RANK_SCORES, pairs, trial, root, f"{REFUSED:g}", is_mated)
    if outputs.pyeer:
        write_pyeer(folder, pairs)


def _clear(out: Path, names: list[str]) -> None:
    """Delete the scores of the run that was here before, so that they are not taken for this one's."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        names = names + [line["model"] for line in json.loads((out / _METRICS).read_bytes())["models"]]
    # A folder with metrics of its own is another run's.
    folders = [f for f in out.iterdir() if f.name in names and f.is_dir() and not (f / _METRICS).exists()]
    for folder in (out, *folders):
        for name in score_files.NAMES:
            (folder / name).unlink(missing_ok=True)
    for folder in folders:
        if not any(folder.iterdir()) and not folder.is_symlink():
            folder.rmdir()
