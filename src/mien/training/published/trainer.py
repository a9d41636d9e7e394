"""Training any published method: its network, then its head on frozen features, then its scale."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mien.arrays import Ints
from mien.model.calibration import calibrate
from mien.model.encoder import Stack
from mien.model.inputs.base import Tensors
from mien.model.model import Model
from mien.model.network_encoder import NetworkEncoder
from mien.parallel import in_threads
from mien.training import distributed
from mien.training.config import Job, Learning
from mien.training.corpus import Corpus, gather, validation_error, validation_rows
from mien.training.export import export, load_weights
from mien.training.generated import generate
from mien.training.loop import Task, fit
from mien.training.published import losses
from mien.training.published.heads import Head, head_for
from mien.training.published.method import EmbeddingNet, MethodRecipe
from mien.training.published.variants import Variants
from mien.training.workspace import Workspace

# What a time limit keeps for all that follows the network's training: this share, up to these seconds.
_KEPT_SHARE, _KEPT_S = 0.22, 240.0
_AT_ONCE = 16  # Examples in one pass without gradients.
_MOST_FROZEN = 4096  # Examples that a head is fitted to.
_HEAD_PEOPLE, _HEAD_RATE = 12, 1e-3


def train_method(config: MethodRecipe, job: Job) -> Model:
    torch.manual_seed(config.seed)
    network = config.network(fresh=job.start is None)
    head = head_for(config.encoder.matcher, network.length)
    if job.start and (parent := job.parent):
        load_weights(network, parent.network)
        if (
            head
            and parent.head
            and job.start.history["config"]["encoder"]["matcher"] == config.encoder.matcher
        ):
            load_weights(head, parent.head)
            head.trained = True
    if job.population is None:
        corpus = gather(job, config.input, config)
    else:
        corpus = generate(job, job.population, config.input, config, config.encoder.people)
    history = _MethodTrainer(config, corpus, network, head).train(job.workspace)
    held_out = corpus.held_out.scans
    graph = export(network, *map(torch.from_numpy, config.input.tensors(held_out[0])), varying=config.varying)
    head_graph = export(head, torch.zeros(2, network.length), torch.ones(2, network.length)) if head else None
    encoder = NetworkEncoder(job.method, config.input.model_dump(mode="json"), graph, head_graph)
    stack = Stack(*map(np.concatenate, zip(*in_threads(encoder.run, held_out), strict=True)))
    calibration = calibrate(corpus.held_out.groups(stack), encoder.similarities)
    return Model(job.finder, encoder, calibration, {**corpus.history, **history})


class _MethodTrainer:
    def __init__(
        self, config: MethodRecipe, corpus: Corpus, network: EmbeddingNet, head: Head | None
    ) -> None:
        self.config, self.network, self.head = config, network, head
        self.variants, self.people = Variants(corpus.trained, config), corpus.trained.count
        rows = validation_rows(corpus.held_out.people)
        self.validation = [config.input.tensors(corpus.held_out.scans[row]) for row in rows]
        self.validation_people = corpus.held_out.people[rows]

    def train(self, workspace: Workspace) -> dict[str, Any]:
        """Returns what there is to add to the model's history. With no time at all, nothing is fitted."""
        config, network, head = self.config, self.network, self.head
        if workspace.expired():
            return {}
        if head and not head.trained:
            head.prime()
        loss = self._loss()

        def network_loss(batch: tuple[list[Tensors], Ints]) -> Tensor:
            features = network.batch_features(batch[0])
            return loss(features, network.normalised(features), network.tensor(batch[1])) + network.penalty()

        def validate() -> tuple[float, float]:
            network.standardise(self._frozen(workspace, 1)[0])
            return self._error(
                network.normalised(self._features(self.validation)), isinstance(loss, losses.Siamese)
            )

        task = Task(
            "encoder",
            nn.ModuleList([network, loss]),
            self.variants.batch,
            network_loss,
            validate if self.validation else None,
        )
        fit(task, config.encoder, config.seed, workspace.less(_KEPT_SHARE, _KEPT_S))
        features, people = self._frozen(
            workspace.share(0.3), min(_MOST_FROZEN, len(self.variants.scans) * (4 if head else 1))
        )
        vectors = network.standardise(features)
        if head:
            self._fit_head(head, vectors, people, workspace)
        if not isinstance(loss, losses.Softmax):
            return {}
        return {
            "softmax_accuracy": float(np.mean(loss.classify(features).argmax(dim=1).cpu().numpy() == people))
        }

    def _loss(self) -> nn.Module:
        learning, length = self.config.encoder, self.network.length
        if self.head and self.config.head_trains_network:
            return losses.Siamese(self.head)
        if learning.matcher == "triplet":
            return losses.Triplet()
        if learning.matcher == "arcface":
            return losses.ArcFace(length, self.people)
        return losses.Softmax(length, self.people, learning.dropout)

    def _frozen(self, workspace: Workspace, wanted: int) -> tuple[Tensor, Ints]:
        """The features and the people of training examples: one batch, and up to `wanted` while
        there is time."""
        rng, features, people = np.random.default_rng(self.config.seed), list[Tensor](), list[int]()
        while not features or (len(people) < wanted and not workspace.expired()):
            labels, *variants = self.variants.choose(rng, _AT_ONCE, 2)
            features.append(self._features(map(self.variants.example, *variants)))
            people += labels.tolist()
        return torch.cat(features), np.array(people)

    def _fit_head(self, head: Head, vectors: Tensor, people: Ints, workspace: Workspace) -> None:
        own, loss = [np.flatnonzero(people == person) for person in np.unique(people)], losses.Siamese(head)
        validation = self.network.normalised(self._features(self.validation)) if self.validation else None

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
        fit(task, learning, self.config.seed, workspace.share(0.25, least_s=2))
        head.measure(vectors[:512], vectors[:512].roll(2, 0))

    def _features(self, examples: Iterable[Tensors]) -> Tensor:
        self.network.to(distributed.device()).eval()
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
