"""Evaluating one model on one trial."""

import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from mien.datasets.sample import Dataset, Sample
from mien.evaluation.cache import embed_all
from mien.evaluation.intervals import intervals
from mien.evaluation.metrics import breakdowns, summarise
from mien.evaluation.overlap import people_met
from mien.evaluation.pairs import Pairs
from mien.evaluation.protocols import Trial
from mien.evaluation.tally import Tally, tally
from mien.formats.source import ReadOptions
from mien.model.model import Model
from mien.model.scale import DEFAULT_FMR, threshold_for
from mien.model.template import Template


@dataclass(frozen=True)
class Result:
    """`metrics` is what metrics.json holds, and `refused` gives the reason for each refused scan."""

    name: str
    model: Model
    tally: Tally
    metrics: dict[str, Any]
    refused: list[tuple[Sample, str]]


def evaluate(
    name: str,
    model: Model,
    trial: Trial,
    dataset: Dataset,
    options: ReadOptions,
    cache: Path | None,
    seed: int,
) -> Result:
    embedded = embed_all(model, [sample.path for sample in trial.samples], options, cache)
    refused = [(s, reason) for s in trial.samples if isinstance(reason := embedded.results[s.path], str)]

    def labelled(samples: list[Sample]) -> list[tuple[str, Template | None]]:
        return [
            (s.subject, r if isinstance(r := embedded.results[s.path], Template) else None) for s in samples
        ]

    threshold, started = threshold_for(DEFAULT_FMR), time.perf_counter()
    probes = trial.probes or trial.references
    counted = tally(
        Pairs.of(model, labelled(trial.references), labelled(probes) if trial.probes else None), threshold
    )
    summary = summarise(counted, threshold)
    scoring_s = time.perf_counter() - started
    refused_probes = np.array([template is None for _, template in labelled(probes)])
    tested = {sample.subject for sample in trial.samples}
    theirs = [sample for sample in dataset.samples if sample.subject in tested]
    metrics = {
        "model": name,
        "fingerprint": model.fingerprint,
        "people": counted.pairs.people,
        "references": len(trial.references),
        "probes": len(probes),
        "refused": len(refused),
        "fta": len(refused) / len(trial.samples),
        **summary,
        "intervals": intervals(counted, summary, seed),
        "breakdowns": breakdowns(counted, [sample.labels for sample in probes], refused_probes, threshold),
        **{
            f"people_{use}_on": len(people_met(model.history, use, theirs))
            for use in ("trained", "calibrated")
        },
        "embedded": len(embedded.seconds.get("read", ())),
        "ms_per_scan": {stage: 1000 * median(times) for stage, times in embedded.seconds.items()},
        "scoring_s": scoring_s,
    }
    return Result(name, model, counted, metrics, refused)
