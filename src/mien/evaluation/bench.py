"""`mien evaluate`: a dataset, a protocol and some models to a folder of results."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mien.datasets import GENERATED_MARK, open_dataset, splits
from mien.evaluation.cache import embed_all
from mien.evaluation.protocols import arrange
from mien.evaluation.report import write_report
from mien.evaluation.run import evaluate
from mien.evaluation.score_files import write_bob, write_pyeer
from mien.evaluation.vectors import read_vectors
from mien.files import replacing
from mien.formats.source import ReadOptions
from mien.model.model import load_model
from mien.model.specimens import only_pictures

_MOST_PAIRS_WRITTEN = 10_000_000  # About a gigabyte of CSV.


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
) -> list[dict[str, Any]]:
    """Each model's metrics. With several models, each one's files go in a folder of its own.

    Files of `vectors` take the place of models.
    """
    files = vectors or models or [Path("default")]
    loaded = [(file.stem, None if vectors else load_model(file)) for file in files]
    photos = all(model is None or only_pictures(model.encoder.needs) for _, model in loaded)
    dataset = splits.split(open_dataset(path, photos), split, seed)
    trial, out = arrange(dataset, protocol, seed), outputs.folder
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
    }
    results = []
    for source, (name, model) in zip(files, loaded, strict=True):
        embedded = (
            embed_all(model, trial.paths, options, cache)
            if model
            else read_vectors(source, trial.paths, dataset.root)
        )
        results.append(evaluate(name, model, embedded, trial, dataset, seed))
    lines = [{**setting, **result.metrics} for result in results]
    for result in results:
        folder, pairs = out / result.name if len(results) > 1 else out, result.tally.pairs
        # An earlier run's scores must not be taken for this one's.
        for name in ("scores.csv", "genuine.txt", "impostor.txt"):
            (folder / name).unlink(missing_ok=True)
        if pairs.count <= _MOST_PAIRS_WRITTEN if outputs.scores is None else outputs.scores:
            write_bob(folder / "scores.csv", pairs, trial, dataset.root)
        if outputs.pyeer:
            write_pyeer(folder, pairs)
    with replacing(out / "metrics.json", mode=0o644) as file:
        file.write(
            json.dumps(
                lines[0] if len(lines) == 1 else {**setting, "models": lines}, indent=1, allow_nan=False
            ).encode()
        )
    write_report(out, results, trial, dataset.root, setting, options, outputs.faces)
    return lines
