"""Training any published method: its network, then its head on frozen features, then its scale."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mien.arrays import Ints
from mien.datasets.sample import Dataset
from mien.errors import ModelError
from mien.formats.source import ReadOptions
from mien.model.batch import read_specimen
from mien.model.calibration import calibrate
from mien.model.encoder import Stack
from mien.model.inputs.base import Tensors
from mien.model.model import Model, load_model
from mien.model.published import PublishedEncoder
from mien.parallel import in_threads
from mien.scan import Photo
from mien.training import team
from mien.training.config import Learning
from mien.training.corpus import Corpus, gather, validation_error, validation_rows
from mien.training.export import export, load_weights
from mien.training.loop import Task, fit
from mien.training.published import losses
from mien.training.published.heads import Head, head_for
from mien.training.published.method import Describer, MethodConfig
from mien.training.published.variants import Variants
from mien.training.workshop import Workshop

# What a time limit keeps for all that follows the network's training: this share, up to these seconds.
_KEPT_SHARE, _KEPT_S = 0.22, 240.0
_AT_ONCE = 16  # Examples in one pass without gradients.
_MOST_FROZEN = 4096  # Examples that a head is fitted to.
_HEAD_PEOPLE, _HEAD_RATE = 12, 1e-3


def train_method(
    config: MethodConfig,
    datasets: Sequence[Dataset],
    options: ReadOptions,
    workshop: Workshop,
    start: Model | None,
) -> Model:
    torch.manual_seed(config.seed)
    network = config.network(fresh=start is None)
    head = head_for(config.encoder.matcher, network.length)
    if start is not None:
        if not isinstance(start.encoder, PublishedEncoder):
            raise ModelError("the model to start from has another network than this recipe")
        load_weights(network, start.encoder.network)
        if (
            head
            and start.encoder.head
            and start.history["config"]["encoder"]["matcher"] == config.encoder.matcher
        ):
            load_weights(head, start.encoder.head)
            head.trained = True
    finder = (start or load_model()).finder

    def prepare(path: Path) -> Any:
        given = read_specimen(path, options, config.input.photographic)
        if not isinstance(given, Photo) and config.input.needs_face(given):
            return config.input.extract(replace(finder.locate(given), scan=given))
        return config.input.extract(given)

    corpus = gather(datasets, prepare, config, start)
    history = _Trainer(config, corpus, network, head).train(workshop)
    held_out = corpus.held_out.scans
    graph = export(network, *map(torch.from_numpy, config.input.tensors(held_out[0])), varying=config.varying)
    head_graph = export(head, torch.zeros(2, network.length), torch.ones(2, network.length)) if head else None
    encoder = PublishedEncoder(config.recipe, config.input, graph, head_graph)
    stack = Stack(np.array(list(in_threads(encoder.vector, held_out))), np.ones(len(held_out), np.float32))
    calibration = calibrate(corpus.held_out.groups(stack), encoder.similarities)
    return Model(finder, encoder, calibration, {**corpus.history(start), **history})


class _Trainer:
    def __init__(self, config: MethodConfig, corpus: Corpus, network: Describer, head: Head | None) -> None:
        self.config, self.network, self.head = config, network, head
        self.variants, self.people = Variants(corpus.trained, config), corpus.trained.count
        rows = validation_rows(corpus.held_out.people)
        self.validation = [config.input.tensors(corpus.held_out.scans[row]) for row in rows]
        self.validation_people = corpus.held_out.people[rows]

    def train(self, workshop: Workshop) -> dict[str, Any]:
        """Returns what there is to add to the model's history. With no time at all, nothing is fitted."""
        config, network, head = self.config, self.network, self.head
        if workshop.expired():
            return {}
        if head and not head.trained:
            head.prime()
        loss = self._loss()

        def network_loss(batch: tuple[list[Tensors], Ints]) -> Tensor:
            features = network.batch_features(batch[0])
            return loss(features, network.described(features), network.tensor(batch[1])) + network.penalty()

        def validate() -> tuple[float, float]:
            network.standardise(self._frozen(workshop, 1)[0])
            return self._error(
                network.described(self._features(self.validation)), isinstance(loss, losses.Pairs)
            )

        task = Task(
            "encoder",
            nn.ModuleList([network, loss]),
            self.variants.batch,
            network_loss,
            validate if self.validation else None,
        )
        fit(task, config.encoder, config.seed, workshop.less(_KEPT_SHARE, _KEPT_S))
        features, people = self._frozen(
            workshop.share(0.3), min(_MOST_FROZEN, len(self.variants.scans) * (4 if head else 1))
        )
        vectors = network.standardise(features)
        if head:
            self._fit_head(head, vectors, people, workshop)
        if not isinstance(loss, losses.Softmax):
            return {}
        return {
            "softmax_accuracy": float(np.mean(loss.classify(features).argmax(dim=1).cpu().numpy() == people))
        }

    def _loss(self) -> nn.Module:
        learning, length = self.config.encoder, self.network.length
        if self.head and self.config.head_trains_network:
            return losses.Pairs(self.head)
        if learning.matcher == "triplet":
            return losses.Triplet()
        if learning.matcher == "arcface":
            return losses.ArcFace(length, self.people)
        return losses.Softmax(length, self.people, learning.dropout)

    def _frozen(self, workshop: Workshop, wanted: int) -> tuple[Tensor, Ints]:
        """The features and the people of training examples: one batch, and up to `wanted` while
        there is time."""
        rng, features, people = np.random.default_rng(self.config.seed), list[Tensor](), list[int]()
        while not features or (len(people) < wanted and not workshop.expired()):
            labels, *variants = self.variants.choose(rng, _AT_ONCE, 2)
            features.append(self._features(map(self.variants.example, *variants)))
            people += labels.tolist()
        return torch.cat(features), np.array(people)

    def _fit_head(self, head: Head, vectors: Tensor, people: Ints, workshop: Workshop) -> None:
        own, loss = [np.flatnonzero(people == person) for person in np.unique(people)], losses.Pairs(head)
        validation = self.network.described(self._features(self.validation)) if self.validation else None

        def draw(rng: np.random.Generator) -> Ints:
            return np.concatenate(
                [rng.choice(own[i], 2, replace=False) for i in rng.permutation(len(own))[:_HEAD_PEOPLE]]
            )

        def head_loss(rows: Ints) -> Tensor:
            chosen = vectors[self.network.tensor(rows)]
            return loss(chosen, chosen, self.network.tensor(people[rows]))

        # Even a run that is out of time fits its head, for a moment.
        task = Task(
            "head",
            head,
            draw,
            head_loss,
            None if validation is None else lambda: self._error(validation, True),
        )
        learning = Learning(steps=self.config.encoder.head_steps, learning_rate=_HEAD_RATE)
        fit(task, learning, self.config.seed, workshop.share(0.25, least_s=2))
        head.measure(vectors[:512], vectors[:512].roll(2, 0))

    def _features(self, examples: Iterable[Tensors]) -> Tensor:
        self.network.to(team.device()).eval()
        remaining, features = iter(examples), []
        with torch.no_grad():
            while batch := list(islice(remaining, _AT_ONCE)):
                features.append(self.network.batch_features(batch))
        return torch.cat(features)

    def _error(self, vectors: Tensor, by_head: bool) -> tuple[float, float]:
        if self.head and by_head:
            self.head.measure(vectors, vectors.roll(len(vectors) // 2, 0))
            alike = torch.stack([self.head(vector.expand_as(vectors), vectors) for vector in vectors])
        else:
            alike = vectors @ vectors.T
        return validation_error(alike.cpu().numpy(), self.validation_people)
