"""The range-net recipe: the default encoder, from generated people or from datasets."""

import warnings
from dataclasses import replace
from typing import ClassVar

import numpy as np
from pydantic import NonNegativeInt

from mien.arrays import Arrays, Floats
from mien.face.finder import Finder
from mien.model import provenance
from mien.model.calibration import Group, calibrate, recalibrate
from mien.model.encoder import Stack
from mien.model.inputs.ranges import RangeInput
from mien.model.model import Model
from mien.model.network_encoder import NetworkEncoder, stack_of, typical_length_of
from mien.model.specimens import Needs
from mien.runtime.network import Network
from mien.synthesis.people import Population
from mien.training.cohorts import site_free_calibration
from mien.training.config import Job, Recipe
from mien.training.corpus import LabelledScans, gather
from mien.training.faces import PEOPLE_PER_CHUNK, CohortFaces, TrainingFaces
from mien.training.finder.config import FinderConfig
from mien.training.finder.inspecting import train_inspector
from mien.training.finder.learning import train_finder
from mien.training.range_net.config import CalibrationConfig, EncoderConfig
from mien.training.range_net.learning import train_encoder
from mien.training.workspace import joined

_TYPICAL_SCANS = 3000  # Scans from which the typical length of a vector is taken.


class RangeNetRecipe(Recipe):
    """The settings and the training of range-net. The defaults are those of the packaged model."""

    release: NonNegativeInt = 0  # Set only for a model that ships in the package: galleries follow it.
    finder: FinderConfig = FinderConfig()
    encoder: EncoderConfig = EncoderConfig(
        steps=17_000, people_per_batch=64, learning_rate=3e-3, weight_decay=0.08
    )
    calibration: CalibrationConfig = CalibrationConfig()
    trains_finder: ClassVar[bool] = True

    @property
    def needs(self) -> Needs:
        return Needs.FACE

    def train(self, job: Job) -> Model:
        return (
            self._from_datasets(job) if job.population is None else self._from_generated(job, job.population)
        )

    def _from_generated(self, job: Job, population: Population) -> Model:
        """Train on people drawn from the morphable model, and calibrate on cohorts of others."""
        seed, workspace = self.seed, job.workspace
        finder = (
            train_finder(population, self.finder, seed, workspace.share(0.25))
            if job.new_finder
            else job.finder
        )
        chunks = -(-self.encoder.people // PEOPLE_PER_CHUNK)
        faces = joined(workspace.share(0.3).examples("face", TrainingFaces(population, finder, seed), chunks))
        if job.new_finder:
            steps, share = self.finder.inspector_steps, workspace.share(0.1)
            finder = replace(finder, inspector=train_inspector(faces, finder.shape, steps, seed, share))
        make_cohort = CohortFaces(population, finder, seed, self.calibration.people)
        cohorts = list(workspace.share(0.12).examples("cohort", make_cohort, self.calibration.cohorts))
        encoder = self._encoder(job, finder, faces, cohorts[0])
        scans, people = len(faces["images"]), len(faces["references"])
        history = {
            **provenance.inherited(job.start.history if job.start else {}),
            "trained_on": f"{scans} scans of {people} people, generated from ICT-FaceKit",
            "people": people,
            "calibrated_on": f"{len(cohorts)} generated cohorts of {self.calibration.people} people",
        }
        groups = [Group(_centred(_stack(encoder, cohort["images"])), cohort["people"]) for cohort in cohorts]
        return Model(finder, encoder, site_free_calibration(groups), history, self.release)

    def _from_datasets(self, job: Job) -> Model:
        """Train on most of the people, and calibrate on the rest."""
        corpus = gather(job, RangeInput(grid=job.finder.shape.grid), self)
        others = _arrays(corpus.held_out)
        encoder = self._encoder(job, job.finder, _arrays(corpus.trained), others)
        groups = corpus.held_out.groups(_stack(encoder, others["images"]))
        # A fine-tuned encoder keeps its parent's knowledge of quality, which a few people cannot replace.
        calibration = recalibrate(job.start.calibration, groups) if job.start else calibrate(groups)
        return Model(job.finder, encoder, calibration, corpus.history, self.release)

    def _encoder(self, job: Job, finder: Finder, faces: Arrays, others: Arrays) -> NetworkEncoder:
        start, workspace = job.parent.network if job.parent else None, job.workspace.share(0.95)
        network = train_encoder(faces, others, finder.shape, self.encoder, self.seed, workspace, start)
        settings, typical = (
            RangeInput(grid=finder.shape.grid).model_dump(),
            typical_length_of(_output(network, faces["images"][:_TYPICAL_SCANS]), rates_quality=True),
        )
        return NetworkEncoder(job.method, settings, network, typical_length=typical)


def _arrays(labelled: LabelledScans) -> Arrays:
    images = np.array(labelled.scans, "f2")
    own = np.split(images, np.flatnonzero(np.diff(labelled.people)) + 1)
    with warnings.catch_warnings(action="ignore"):  # Pixels that no scan of a person shows.
        references = np.array([np.nanmedian(scans.astype(np.float32), axis=0) for scans in own])
    return {"images": images, "people": labelled.people, "references": references}


def _stack(encoder: NetworkEncoder, images: Floats) -> Stack:
    return stack_of(_output(encoder.network, images), True, encoder.typical_length)


def _centred(stack: Stack) -> Stack:
    """Without what a cohort shares, which scores allow for by themselves, and with no inflation to count
    on."""
    vectors = stack.vectors - stack.vectors.mean(axis=0)
    return Stack(
        vectors / np.linalg.norm(vectors, axis=1, keepdims=True),
        stack.qualities,
        np.ones_like(stack.qualities),
    )


def _output(network: Network, images: Floats) -> Floats:
    return np.concatenate(
        [network(images[start : start + 16].astype("f4")) for start in range(0, len(images), 16)]
    )
