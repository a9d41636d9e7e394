"""Training any published method: its network, then its head on frozen features, then its scale."""

from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mien.arrays import Ints
from mien.errors import ModelError
from mien.model.calibration import calibrate, recalibrate
from mien.model.inputs.base import Tensors
from mien.model.model import Model
from mien.model.network_encoder import NetworkEncoder, stack_of, typical_length_of
from mien.model.scale import Calibration
from mien.parallel import in_threads
from mien.training import distributed
from mien.training.cohorts import site_free_calibration
from mien.training.config import Job, Learning
from mien.training.corpus import Corpus, LabelledScans, gather, validation_error, validation_rows
from mien.training.export import export, load_weights
from mien.training.generated import generate
from mien.training.loop import Task, fit
from mien.training.published import losses
from mien.training.published.heads import Head, head_for
from mien.training.published.method import EmbeddingNet, MethodRecipe, ReliefRecipe
from mien.training.published.pretraining import pretrain
from mien.training.published.variants import Variants
from mien.training.workspace import Workspace

# What a time limit keeps for all that follows the network's training: this share, up to these seconds.
_KEPT_SHARE, _KEPT_S = 0.22, 240.0
_AT_ONCE = 16  # Examples in one pass without gradients.
_MOST_FROZEN = 4096  # Examples that a head is fitted to.
_HEAD_PEOPLE, _HEAD_RATE = 12, 1e-3
# With no quality to go by, a long vector is mostly a noisy one. So only the very longest are inflated.
_UNINFLATED_SHARE = 0.98
_ADAPTED_TO, _ADAPTED_TO_EACH = 1000, 4  # Examples, at most: in all, and for each scan.
# More than this undoes what pretraining taught.
_GENTLE_RATE, _GENTLE_HEAD_RATE, _MOST_GENTLE_STEPS, _MOST_GENTLE_PASSES = 5e-6, 1e-4, 300, 5


def train_method(config: MethodRecipe, job: Job) -> Model:
    torch.manual_seed(config.seed)
    config = _with_its_input(config, job)
    pretrains = _pretrains(config, job)
    network = config.network(fresh=job.start is None and not pretrains)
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
    elif pretrains:
        corpus = pretrain(pretrains, network, job, job.population)
    else:
        corpus = generate(job, job.population, config.input, config, config.encoder.people)
    # The history tells whoever fine-tunes the model that it was pretrained, and is to be trained gently.
    pretrained = bool(pretrains) or _inherits(job, "pretrained")
    gentle = bool(pretrains) or _inherits(job, "gentle")
    if job.start is None and config.adapts(corpus.trained.count) and not job.workspace.expired():
        variants, rng = Variants(corpus.trained, config), np.random.default_rng(config.seed)
        each = min(_ADAPTED_TO, _ADAPTED_TO_EACH * len(corpus.trained.scans)) // corpus.trained.count
        people, *chosen = variants.choose(rng, corpus.trained.count, each)
        config.adapt(network.to(distributed.device()), map(variants.example, *chosen), people)
        gentle = True
    if pretrained:
        network.requires_grad_(False).last_layers().requires_grad_(True)
    history = _MethodTrainer(config, corpus, network, head, gentle).train(job.workspace)
    history |= {"pretrained": pretrained, "gentle": gentle}
    first = config.input.tensors(corpus.held_out.scans[0])
    graph = export(network, *map(torch.from_numpy, first), varying=config.varying)
    head_graph = export(head, torch.zeros(2, network.length), torch.ones(2, network.length)) if head else None
    encoder = NetworkEncoder(job.method, config.input.model_dump(mode="json"), graph, head_graph)
    calibrated = _calibrated(encoder, corpus.held_out, job, pretrains)
    return Model(job.finder, *calibrated, {**corpus.history, **history})


def _calibrated(
    encoder: NetworkEncoder, held_out: LabelledScans, job: Job, pretrains: ReliefRecipe | None
) -> tuple[NetworkEncoder, Calibration]:
    """The encoder with its typical length, and its scale. After pretraining, each source of `held_out` is a
    cohort of look-alikes."""
    output = np.concatenate(
        list(in_threads(lambda scan: encoder.network(*encoder.input.tensors(scan)), held_out.scans))
    )
    compare = encoder.similarities
    if pretrains:
        typical = typical_length_of(output, False, _UNINFLATED_SHARE)
        for source in np.unique(held_out.sources):
            output[held_out.sources == source] -= output[held_out.sources == source].mean(axis=0)
        groups, widening = held_out.groups(stack_of(output, False)), pretrains.pretraining.widening
        return replace(encoder, typical_length=typical), site_free_calibration(groups, compare, widening)
    inherits = _inherits(job, "pretrained")
    if inherits and job.parent:
        encoder = replace(encoder, typical_length=job.parent.typical_length)
    groups = held_out.groups(stack_of(output, False, encoder.typical_length))
    if inherits and job.start:  # A few people cannot replace what thousands showed.
        return encoder, recalibrate(job.start.calibration, groups, compare)
    return encoder, calibrate(groups, compare)


def _pretrains(config: MethodRecipe, job: Job) -> ReliefRecipe | None:
    """The recipe, if this job begins with pretraining."""
    afresh = job.start is None and job.population is not None
    return config if afresh and isinstance(config, ReliefRecipe) and config.pretrains else None


def _inherits(job: Job, mark: str) -> bool:
    """Whether the job fine-tunes a model of its own method whose history has this mark."""
    return bool(job.start and job.start.history.get(mark) and job.parent and job.parent.method == job.method)


def _with_its_input(config: MethodRecipe, job: Job) -> MethodRecipe:
    """Pretraining takes the restored relief, and a pretrained network needs its input drawn as it was
    then."""
    if _pretrains(config, job):
        return config.model_copy(update={"input": config.input.model_copy(update={"relief": "restored"})})
    if not (_inherits(job, "pretrained") and (parent := job.parent)):
        return config
    if config.input not in (config.read(None, []).input, parent.input):
        raise ModelError("a pretrained model keeps its own input, so leave out --input and input's settings")
    return config.model_copy(update={"input": parent.input})


class _MethodTrainer:
    """Training is `gentle` on a network that is good already: at a low rate, in full precision, with the
    statistics that it has, and with neither dropout nor augmentation."""

    def __init__(
        self, config: MethodRecipe, corpus: Corpus, network: EmbeddingNet, head: Head | None, gentle: bool
    ) -> None:
        self.config, self.network, self.head, self.gentle = config, network, head, gentle
        self.variants, self.people = Variants(corpus.trained, config, not gentle), corpus.trained.count
        self.own_standard = gentle and bool(network.centre.any())
        rows = validation_rows(corpus.held_out.people)
        self.validation = [config.input.tensors(corpus.held_out.scans[row]) for row in rows]
        self.validation_people = corpus.held_out.people[rows]
        for tensor in (tensor for example in self.validation for tensor in example):
            if tensor.dtype == np.float64 or not np.isfinite(tensor).all():
                raise ModelError(
                    f"{type(config.input).__name__}.tensors has to give finite numbers, as float32 and not "
                    "float64; a face's heights are NaN where no skin was seen, so fill those pixels in"
                )

    def train(self, workspace: Workspace) -> dict[str, Any]:
        """Returns what there is to add to the model's history. With no time at all, nothing is fitted."""
        config, network, head = self.config, self.network, self.head
        if workspace.expired() and (self.own_standard or not self.gentle):
            return {}
        if head and not head.trained:
            head.prime()
        loss, learning = self._loss(), config.encoder
        if self.gentle:
            features, people = self._frozen(workspace.share(0.2, least_s=2), self._most_frozen)
            self._standardise(features)
            self.own_standard = True
            if isinstance(loss, losses.Softmax):
                loss.imprint(features, people)
            if isinstance(loss, losses.Siamese) and head and not head.trained:
                self._fit_head(head, network.normalised(features), people, workspace, "first head")
            passes = _MOST_GENTLE_PASSES * len(self.variants.scans) // (2 * learning.people_per_batch)
            steps = min(learning.steps, _MOST_GENTLE_STEPS, passes)
            learning = learning.model_copy(update={"learning_rate": _GENTLE_RATE, "steps": steps})

        def network_loss(batch: tuple[list[Tensors], Ints]) -> Tensor:
            with torch.autocast(distributed.device().type, enabled=False) if self.gentle else nullcontext():
                features = network.train(not self.gentle).batch_features(batch[0])
                people = network.tensor(batch[1])
                return loss(features, network.normalised(features), people) + network.penalty()

        def validate() -> tuple[float, float]:
            self._standardise(self._frozen(workspace, 1)[0])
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
        fit(task, learning, config.seed, workspace.less(_KEPT_SHARE, _KEPT_S))
        features, people = self._frozen(workspace.share(0.3), self._most_frozen)
        vectors = self._standardise(features)
        if head:
            self._fit_head(head, vectors, people, workspace, "head")
        if not isinstance(loss, losses.Softmax):
            return {}
        return {
            "softmax_accuracy": float(np.mean(loss.classify(features).argmax(dim=1).cpu().numpy() == people))
        }

    @property
    def _most_frozen(self) -> int:
        return min(_MOST_FROZEN, len(self.variants.scans) * (4 if self.head else 1))

    def _standardise(self, features: Tensor) -> Tensor:
        """Make these features the standard, unless the network has one from far more people."""
        return (self.network.normalised if self.own_standard else self.network.standardise)(features)

    def _loss(self) -> nn.Module:
        learning, length = self.config.encoder, self.network.length
        if self.head and self.config.head_trains_network:
            return losses.Siamese(self.head)
        if learning.matcher == "triplet":
            return losses.Triplet()
        if learning.matcher == "arcface":
            return losses.ArcFace(length, self.people)
        return losses.Softmax(length, self.people, 0.0 if self.gentle else learning.dropout)

    def _frozen(self, workspace: Workspace, wanted: int) -> tuple[Tensor, Ints]:
        """The features and the people of training examples: one batch, and up to `wanted` while
        there is time."""
        rng, features, people = np.random.default_rng(self.config.seed), list[Tensor](), list[int]()
        while not features or (len(people) < wanted and not workspace.expired()):
            labels, *variants = self.variants.choose(rng, _AT_ONCE, 2)
            features.append(self._features(map(self.variants.example, *variants)))
            people += labels.tolist()
        return torch.cat(features), np.array(people)

    def _fit_head(self, head: Head, vectors: Tensor, people: Ints, workspace: Workspace, stage: str) -> None:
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
            stage,
            head,
            draw,
            head_loss,
            None if validation is None else lambda: self._error(validation, True),
        )
        rate = _GENTLE_HEAD_RATE if self.gentle else _HEAD_RATE
        learning = Learning(steps=self.config.encoder.head_steps, learning_rate=rate)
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
