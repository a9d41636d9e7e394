"""Pretraining a published network on the generator's stream, with virtual people.

A relief is nearly linear in a face's shape. So turning a person's flawless relief part of the way toward
another's, and moving two of their scans with it, gives two scans of someone new for the price of a sum.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from mien.arrays import Arrays, Floats, Ints
from mien.geometry.registration import DeformableSurface
from mien.model import provenance
from mien.model.inputs.relief import ReliefInput
from mien.model.inputs.restoring import GRID, restored_mm
from mien.synthesis.people import Population
from mien.training.config import Job
from mien.training.corpus import Corpus, LabelledScans
from mien.training.distortions import spoiled
from mien.training.distributed import device
from mien.training.faces import PEOPLE_PER_CHUNK, CohortFaces, ScannedFaces
from mien.training.layers import cosface_loss
from mien.training.loop import Task, fit
from mien.training.published.method import EmbeddingNet, ReliefRecipe
from mien.training.published.students import Student, discriminants
from mien.training.workspace import Workspace

_COHORT_PEOPLE = 100
_MOST_ANALYSED = 30_000  # Scans that LDA is fitted to.
_MOST_TURN = 1.0  # Radians, from a person toward another.
_COSFACE = {"scale": 24.0, "margin": 0.25}
_MOST_SHARED = 0.7  # A batch shares up to this much of one more person's shape, as a site's people would.
# The weights of strangers' mean squared cosine, which keeps every dimension in use, and of its part beyond
# a limit, which keeps look-alikes rare.
_SPREADING_WEIGHT, _TAIL_WEIGHT, _TAIL_COSINE = 30.0, 1000.0, 0.25
# The loss for giving back a person's place along so many of LDA's directions has this weight.
_CODE_LENGTH, _DECODING_WEIGHT = 128, 2.0


class _Stock(NamedTuple):
    """`values` (2, N, V) are the reliefs of N scans as the input takes them, as they are and mirrored. Each
    of the sorted `people` has their flawless one first."""

    values: Floats
    people: Ints


def pretrain(config: ReliefRecipe, network: EmbeddingNet, job: Job, population: Population) -> Corpus:
    """Returns the first of the same people to train further on, and cohorts of others to calibrate on."""
    finder, settings, workspace = job.finder, config.pretraining, job.workspace
    rng, kept, parts = np.random.default_rng(config.seed), list[Arrays](), list[_Stock]()
    make, chunks = ScannedFaces(population, finder, config.seed), -(-settings.people // PEOPLE_PER_CHUNK)
    for faces in workspace.share(0.4).examples("face", make, chunks):
        parts.append(_stock(config, finder.shape, faces, rng))
        if faces["people"][0] < config.encoder.people:
            kept.append(faces)
    stock = _Stock(
        np.concatenate([p.values for p in parts], axis=1), np.concatenate([p.people for p in parts])
    )
    del parts
    make_cohort = CohortFaces(population, finder, config.seed, _COHORT_PEOPLE)
    cohorts = list(workspace.share(0.15).examples("cohort", make_cohort, settings.cohorts))
    trained, held_out = (_labelled(config.input, finder.shape, own) for own in (kept, cohorts))
    sample = stock.values[0, :_MOST_ANALYSED].astype("f4"), stock.people[:_MOST_ANALYSED]
    student = config.student(network, trained.scans[0], *sample)
    _teach(student, network, stock, config, workspace.share(0.75))
    scans, people = len(stock.people), stock.people[-1] + 1
    history = {
        **provenance.inherited({}),
        "trained_on": f"{scans} scans of {people} people, generated from ICT-FaceKit",
        "people": int(people),
        "calibrated_on": f"{len(cohorts)} generated cohorts of {_COHORT_PEOPLE} people",
    }
    return Corpus(trained, held_out, history)


def _extracted(source: ReliefInput, shape: DeformableSurface, images: Floats, fitted: Floats) -> list[Any]:
    reliefs = restored_mm(shape.grid, images.astype("f4"), fitted.astype("f4"))
    return [source.from_relief(relief, GRID) for relief in reliefs]


def _stock(config: ReliefRecipe, shape: DeformableSurface, faces: Arrays, rng: np.random.Generator) -> _Stock:
    people, sides = faces["people"], []
    flawless = np.diff(people, prepend=-1)[:, None, None] > 0
    for step in (1, -1):
        images, fitted = faces["images"][..., ::step], faces["fitted"][..., ::step]
        images = np.where(flawless, images, spoiled(images, None, shape.grid, rng))
        sides.append([config.values(scan) for scan in _extracted(config.input, shape, images, fitted)])
    return _Stock(np.array(sides, "f2"), people)


def _labelled(source: ReliefInput, shape: DeformableSurface, chunks: Iterable[Arrays]) -> LabelledScans:
    """Each chunk is a source of its own."""
    scans, people, sources = list[Any](), list[int](), list[int]()
    for number, faces in enumerate(chunks):
        scans += _extracted(source, shape, faces["images"], faces["fitted"])
        people += (np.unique(faces["people"], return_inverse=True)[1] + (people or [-1])[-1] + 1).tolist()
        sources += [number] * len(faces["people"])
    return LabelledScans(scans, np.array(people), np.array(sources))


def _teach(
    student: Student,
    network: EmbeddingNet,
    stock: _Stock,
    config: ReliefRecipe,
    workspace: Workspace,
) -> None:
    """Tell each virtual person's two scans from everyone else's, and give back their place along LDA's
    directions."""
    blocks = np.array_split(stock.values, len(stock.people) // 4096 + 1, axis=1)
    views = np.concatenate([student.view(block.astype("f4")) for block in blocks], axis=1)
    _, firsts, counts = np.unique(stock.people, return_index=True, return_counts=True)
    firsts, counts, mean = firsts[counts > 1], counts[counts > 1], views[:, firsts].mean(axis=(0, 1))
    size = min(config.pretraining.people_per_batch, len(firsts))
    analysed = discriminants(views[0, :_MOST_ANALYSED], stock.people[:_MOST_ANALYSED])
    directions, shares = (part[..., :_CODE_LENGTH] for part in analysed)
    coding = torch.from_numpy(directions * np.sqrt(shares)).to(device())
    decoder = nn.Linear(network.length, coding.shape[1])

    def draw(rng: np.random.Generator) -> tuple[Floats, Floats]:
        people: Ints = rng.choice(len(firsts), size, replace=False)
        sides = rng.integers(2, size=(2, size))
        takes = rng.integers(counts[people]) + rng.integers(1, counts[people]) * np.arange(2)[:, None]
        own, other = views[sides, firsts[np.stack([people, rng.integers(len(firsts), size=size)])]] - mean
        turns = rng.uniform(-_MOST_TURN, _MOST_TURN, (size, 1)).astype("f4")
        virtual = np.cos(turns) * own + np.sin(turns) * other
        shared = rng.uniform(0, _MOST_SHARED) * (views[0, rng.choice(firsts)] - mean)
        rows = (firsts[people] + takes % counts[people]).astype(int)
        scans = views[sides[0], rows] + (virtual - own + shared)
        return scans.reshape(2 * size, -1), virtual

    def loss(batch: tuple[Floats, Floats]) -> Tensor:
        scans, virtual = (torch.from_numpy(part).to(device()) for part in batch)
        features, people = student(scans).float(), torch.arange(size, device=device())
        with torch.autocast(device().type, enabled=False):
            vectors = network.train().normalised(features)
            cosines = vectors[:size] @ vectors[size:].T
            telling = sum(cosface_loss(table, people, **_COSFACE) for table in (cosines, cosines.T)) / 2
            strangers = cosines - cosines.diag().diag()
            alike = (
                _SPREADING_WEIGHT * strangers.square() + _TAIL_WEIGHT * (strangers - _TAIL_COSINE).relu() ** 2
            )
            decoded = decoder(features - features.mean(dim=0))
            wrong = functional.mse_loss(decoded, ((virtual - virtual.mean(dim=0)) @ coding).repeat(2, 1))
        return telling + alike.mean() + _DECODING_WEIGHT * wrong

    learner = nn.ModuleList([student, decoder])
    task = Task("pretraining", learner, draw, loss)
    fit(task, config.pretraining, config.seed, workspace)
    student.finish()
