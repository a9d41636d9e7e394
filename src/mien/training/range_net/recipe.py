"""The range-net recipe: the default encoder, from generated people or from datasets."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from mien.arrays import Arrays, Floats
from mien.datasets.sample import Dataset
from mien.errors import ModelError
from mien.face.locating import locate
from mien.formats import read_file
from mien.formats.source import ReadOptions
from mien.model.calibration import Group, calibrate, recalibrate
from mien.model.encoder import RangeEncoder, Stack
from mien.model.model import Model, load_model
from mien.runtime.network import Network
from mien.synthesis.morphable import load_morphable
from mien.synthesis.people import Population
from mien.training.corpus import Sitters, gather, marks_of
from mien.training.faces import PEOPLE_PER_CHUNK, CohortFaces, TrainingFaces
from mien.training.finder.inspecting import train_inspector
from mien.training.finder.learning import train_finder
from mien.training.range_net.config import RangeNetConfig
from mien.training.range_net.learning import train_encoder
from mien.training.workshop import Workshop, joined


def from_generated(
    path: Path, config: RangeNetConfig, workshop: Workshop, start: Model | None, new_finder: bool
) -> Model:
    """Train on people drawn from the morphable model, and calibrate on cohorts of others."""
    population, seed, weights = Population(load_morphable(path)), config.seed, _weights(start)
    if new_finder:
        finder = train_finder(population, config.finder, seed, workshop.share(0.25))
    else:
        finder = (start or load_model()).finder
    chunks = -(-config.encoder.people // PEOPLE_PER_CHUNK)
    faces = joined(workshop.share(0.3).examples("face", TrainingFaces(population, finder, seed), chunks))
    if new_finder:
        steps = config.finder.inspector_steps
        finder = replace(
            finder, inspector=train_inspector(faces, finder.shape, steps, seed, workshop.share(0.1))
        )
    make_cohort = CohortFaces(population, finder, seed, config.calibration.people)
    cohorts = list(workshop.share(0.12).examples("cohort", make_cohort, config.calibration.cohorts))
    encoder = train_encoder(
        faces, cohorts[0], finder.shape, config.encoder, seed, workshop.share(0.95), weights
    )
    scans, people = len(faces["images"]), len(faces["references"])
    history = {
        **marks_of(start),
        "trained_on": f"{scans} scans of {people} people, generated from ICT-FaceKit",
        "calibrated_on": f"{len(cohorts)} generated cohorts of {config.calibration.people} people",
    }
    groups = [Group(*_stack(encoder, cohort["images"]), cohort["people"]) for cohort in cohorts]
    return Model(finder, encoder, calibrate(groups), history, config.release)


def from_datasets(
    datasets: Sequence[Dataset],
    options: ReadOptions,
    config: RangeNetConfig,
    workshop: Workshop,
    start: Model | None,
) -> Model:
    """Train on most of the people, and calibrate on the rest."""
    finder, weights = (start or load_model()).finder, _weights(start)
    corpus = gather(
        datasets, lambda path: locate(finder, read_file(path, options)).heights.astype("f2"), config, start
    )
    faces, others = _arrays(corpus.trained), _arrays(corpus.held_out)
    encoder = train_encoder(
        faces, others, finder.shape, config.encoder, config.seed, workshop.share(0.95), weights
    )
    groups = corpus.held_out.groups(_stack(encoder, others["images"]))
    # A fine-tuned encoder keeps its parent's knowledge of quality, which a few people cannot replace.
    calibration = recalibrate(start.calibration, groups) if start else calibrate(groups)
    return Model(finder, encoder, calibration, corpus.history(start), config.release)


def _weights(start: Model | None) -> Network | None:
    if start is None:
        return None
    if not isinstance(start.encoder, RangeEncoder):
        raise ModelError("the model to start from has another network than this recipe")
    return start.encoder.network


def _arrays(sitters: Sitters) -> Arrays:
    images = np.array(sitters.scans)
    own = np.split(images, np.flatnonzero(np.diff(sitters.people)) + 1)
    with warnings.catch_warnings(action="ignore"):  # Pixels that no scan of a person shows.
        references = np.array([np.nanmedian(scans.astype(np.float32), axis=0) for scans in own])
    return {"images": images, "people": sitters.people, "references": references}


def _stack(encoder: RangeEncoder, images: Floats) -> Stack:
    batches = (encoder(images[start : start + 16]) for start in range(0, len(images), 16))
    return Stack(*map(np.concatenate, zip(*batches, strict=True)))
