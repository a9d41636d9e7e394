"""The range-net recipe: the default encoder, from generated people or from a dataset."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mien.datasets.sample import Dataset
from mien.errors import MienError
from mien.evaluation.overlap import with_marks
from mien.formats.source import ReadOptions
from mien.model.batch import embed_files
from mien.model.calibration import FEWEST_PEOPLE, Group, calibrate
from mien.model.encoder import RangeEncoder
from mien.model.model import Model, load_model
from mien.progress import say, track
from mien.synthesis.morphable import load_morphable
from mien.synthesis.people import Population
from mien.training.config import Config
from mien.training.encoder import train_encoder
from mien.training.faces import PEOPLE_PER_CHUNK, CohortFaces, TrainingFaces
from mien.training.finder import train_finder
from mien.training.workshop import Arrays, Workshop, joined


def from_generated(
    path: Path, config: Config, workshop: Workshop, start: Model | None, new_finder: bool
) -> Model:
    """Train on people drawn from the morphable model, and calibrate on cohorts of others."""
    population, seed = Population(load_morphable(path)), config.seed
    if new_finder:
        finder = train_finder(population, config.finder, seed, workshop.share(0.25))
    else:
        finder = (start or load_model()).finder
    make_cohort = CohortFaces(population, finder, seed, config.calibration.people)
    cohorts = list(workshop.share(0.12).examples("cohort", make_cohort, config.calibration.cohorts))
    chunks = -(-config.encoder.people // PEOPLE_PER_CHUNK)
    faces = joined(workshop.share(0.3).examples("face", TrainingFaces(population, finder, seed), chunks))
    network, steps = train_encoder(faces, finder.shape, config.encoder, seed, workshop.share(0.95), start)
    encoder = RangeEncoder(network)
    history = _history(config, start, faces, steps, "generated from ICT-FaceKit")
    history["calibrated_on"] = f"{len(cohorts)} generated cohorts of {config.calibration.people} people"
    return Model(finder, encoder, calibrate([_group(encoder, c) for c in cohorts]), history, config.release)


def from_dataset(
    dataset: Dataset, options: ReadOptions, config: Config, workshop: Workshop, start: Model | None
) -> Model:
    """Train on most of a dataset's people, and calibrate on the rest."""
    base = start or load_model()
    images: dict[str, list[np.ndarray]] = {}
    usable = []
    outcomes = embed_files(base, [sample.path for sample in dataset.samples], options)
    for sample, outcome in zip(
        dataset.samples, track(outcomes, "finding faces", len(dataset.samples)), strict=True
    ):
        if outcome.face is None:
            say(f"left out {sample.path}: {outcome.error}")
        else:
            images.setdefault(sample.subject, []).append(outcome.face.heights.astype(np.float16))
            usable.append(sample)
    names = np.random.default_rng(config.seed).permutation(sorted(images)).tolist()
    held_out = max(FEWEST_PEOPLE, round(config.calibration.held_out * len(names)))
    if len(names) < held_out + FEWEST_PEOPLE:
        raise MienError(
            f"training needs usable scans of at least {held_out + FEWEST_PEOPLE} people, and "
            f"{dataset.root} has {len(names)}"
        )
    faces, others = (
        _arrays([images[name] for name in part]) for part in (names[held_out:], names[:held_out])
    )
    network, steps = train_encoder(
        faces, base.finder.shape, config.encoder, config.seed, workshop.share(0.95), start
    )
    encoder = RangeEncoder(network)
    calibration = calibrate([_group(encoder, others)], start.calibration if start else None)
    history = _history(config, start, faces, steps, f"a dataset ({dataset.layout})")
    history["calibrated_on"] = f"{held_out} other people of that dataset"
    for use, part in (("trained", names[held_out:]), ("calibrated", names[:held_out])):
        history = with_marks(history, use, [sample for sample in usable if sample.subject in set(part)])
    return Model(base.finder, encoder, calibration, history, config.release)


def _arrays(people: Sequence[list[np.ndarray]]) -> Arrays:
    with warnings.catch_warnings(action="ignore"):  # Pixels that no scan of a person shows.
        references = np.array([np.nanmedian(np.array(own, np.float32), axis=0) for own in people])
    labels = np.repeat(np.arange(len(people)), [len(own) for own in people])
    return {"images": np.concatenate(people), "people": labels, "references": references}


def _group(encoder: RangeEncoder, faces: Arrays) -> Group:
    images = faces["images"]
    vectors, qualities = zip(
        *(encoder(images[start : start + 16]) for start in range(0, len(images), 16)), strict=True
    )
    return Group(np.concatenate(vectors), np.concatenate(qualities), faces["people"])


def _history(config: Config, start: Model | None, faces: Arrays, steps: int, source: str) -> dict[str, Any]:
    return {
        **(
            {name: value for name, value in start.history.items() if name.endswith("_marks")} if start else {}
        ),
        "trained_on": f"{len(faces['images'])} scans of {len(faces['references'])} people, {source}",
        "started_from": start and start.fingerprint,
        "steps": steps,
        "config": config.model_dump(),
    }
