"""`mien calibrate`: a model's score scale, fitted to one site's people and sensor."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mien.datasets.sample import Dataset
from mien.errors import MienError
from mien.evaluation.cache import embed_all
from mien.evaluation.overlap import people_met
from mien.formats.source import ReadOptions
from mien.model.calibration import Group, recalibrate, supported_fmr
from mien.model.model import Model
from mien.model.provenance import with_files
from mien.model.scale import DEFAULT_FMR, threshold_for
from mien.model.sites import calibrated_scores
from mien.model.template import Template


def calibrate_to_site(
    model: Model, dataset: Dataset, options: ReadOptions, cache: Path | None
) -> tuple[Model, dict[str, Any]]:
    """The calibrated model, and what the data could show."""
    if met := people_met(model.history, "trained", dataset.samples):
        raise MienError(
            f"the model was trained on {len(met)} of these people, who would make it look safer than it "
            "is; calibrate on others"
        )
    results = embed_all(
        model, [sample.path for sample in dataset.samples], dataset.reading(options), cache
    ).results
    usable = [
        (sample, result) for sample in dataset.samples if isinstance(result := results[sample.path], Template)
    ]
    names, people = np.unique([sample.subject for sample, _ in usable], return_inverse=True)
    groups = [Group(model.stack([template for _, template in usable]), people)]
    calibration = recalibrate(model.calibration, groups, model.encoder.similarities)
    history = with_files(model.history, "calibrated", [sample.path for sample, _ in usable])
    history["calibrated_on"] = f"{len(names)} people of a dataset ({dataset.layout})"

    cosines, typical = np.linspace(-1, 1, 2001)[None], np.full(2001, np.median(groups[0].stack.qualities))
    before, after = (
        calibrated_scores(scale, scale.deviates(cosines, typical[:1], typical))
        for scale in (model.calibration, calibration)
    )
    threshold = threshold_for(DEFAULT_FMR)
    findings = {
        "people": len(names),
        "scans": len(usable),
        "refused": len(dataset.samples) - len(usable),
        "supported_fmr": supported_fmr(groups),
        "replaced": supported_fmr(groups) <= DEFAULT_FMR,
        "shift_at_default": float(np.interp(threshold, before[0], after[0]) - threshold),
    }
    return replace(model, calibration=calibration, history=history, release=0), findings
