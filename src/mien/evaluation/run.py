"""Evaluating one model on one trial."""

import math
import time
from dataclasses import dataclass
from statistics import median
from typing import Any

import numpy as np

from mien.datasets.sample import Dataset, Sample
from mien.errors import NoFaceError
from mien.evaluation.cache import Embedded
from mien.evaluation.headline import chosen_threshold, headline
from mien.evaluation.intervals import intervals
from mien.evaluation.metrics import breakdowns, summarise
from mien.evaluation.overlap import people_met
from mien.evaluation.pairs import Pairs
from mien.evaluation.protocols import Trial
from mien.evaluation.tally import Tally, tally
from mien.model.model import Model
from mien.model.provenance import USES
from mien.model.scale import DEFAULT_FMR, threshold_for
from mien.model.template import Template, combine


@dataclass(frozen=True)
class Result:
    """`metrics` is what metrics.json holds, and `refused` gives the reason for each refused scan. There is
    no `model` where someone else's vectors were given, and then the `tally` is at a chosen threshold."""

    name: str
    model: Model | None
    tally: Tally
    metrics: dict[str, Any]
    refused: list[tuple[Sample, str]]


def evaluate(
    name: str, model: Model | None, embedded: Embedded, trial: Trial, dataset: Dataset, seed: int
) -> Result:
    """Score a trial's templates as a gallery on `model` would, or with no model by their cosine."""
    outcomes = {sample.path: _combined(model, embedded, sample) for sample in trial.samples}
    refused = [(s, reason) for s in trial.samples if isinstance(reason := outcomes[s.path], str)]

    def labelled(samples: list[Sample]) -> list[tuple[str, Template | None]]:
        return [(s.subject, r if isinstance(r := outcomes[s.path], Template) else None) for s in samples]

    threshold, started = threshold_for(DEFAULT_FMR) if model else None, time.perf_counter()
    probes = trial.probes or trial.references
    pairs = Pairs.of(model, labelled(trial.references), labelled(probes) if trial.probes else None)
    counted = tally(pairs, threshold or math.inf)
    if threshold is None:
        counted = tally(pairs, chosen_threshold(counted))
    summary = summarise(counted, threshold)
    scoring_s = time.perf_counter() - started
    refused_probes = np.array([template is None for _, template in labelled(probes)])
    tested = {sample.subject for sample in trial.samples}
    theirs = [sample for sample in dataset.samples if sample.subject in tested]
    metrics = {
        "model": name,
        "fingerprint": model and model.fingerprint,
        "people": counted.pairs.people,
        "references": len(trial.references),
        "probes": len(probes),
        "refused": len(refused),
        "fta": len(refused) / len(trial.samples),
        "headline": headline(counted, threshold is None, seed),
        **summary,
        "intervals": intervals(counted, summary, seed),
        "breakdowns": breakdowns(counted, [sample.labels for sample in probes], refused_probes, threshold),
        **{f"people_{use}_on": len(people_met(model.history if model else {}, use, theirs)) for use in USES},
        "embedded": len(embedded.seconds.get("read", ())),
        "ms_per_scan": {stage: 1000 * median(times) for stage, times in embedded.seconds.items()},
        "scoring_s": scoring_s,
    }
    return Result(name, model, counted, metrics, refused)


def _combined(model: Model | None, embedded: Embedded, sample: Sample) -> Template | str:
    """The template of a sample's scans, less the unusable ones as in a burst, or why there is none."""
    results = [embedded.results[path] for path in (sample.path, *sample.more)]
    usable = [result for result in results if isinstance(result, Template)]
    if len(usable) < 2:
        return (usable or results)[0]
    try:
        return model.embed(usable) if model else combine(usable)
    except NoFaceError as error:
        return str(error)
