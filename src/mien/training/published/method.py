"""What a published method has to say for itself: its settings, its network and its augmentation."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from pydantic import Field, NonNegativeInt, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from mien.arrays import Floats, Ints
from mien.model.inputs.base import Input, Tensors
from mien.model.inputs.relief import ReliefInput
from mien.model.model import Model
from mien.model.specimens import Needs
from mien.settings import Settings
from mien.training.config import Job, Learning, Recipe
from mien.training.published.students import Student

Matcher = Literal["triplet", "arcface", "softmax", "concat", "difference", "four-op"]
Sampling = Literal["random", "systematic", "stratified"]


class MethodLearning(Learning):
    """The first three matchers are losses, and score by distance. The others are Siamese heads.
    `scans_per_person` 0 takes all of a person's."""

    matcher: Matcher
    people_per_batch: int = Field(ge=2)
    scans_per_person: NonNegativeInt
    people: PositiveInt = 2000  # How many to generate, when the dataset is the morphable model.
    head_steps: NonNegativeInt = 300
    dropout: float = Field(default=0.0, ge=0, lt=1)


class Pretraining(Learning):
    """On so many generated `people`, with `cohorts` of others to calibrate on. 0 `steps` turns it off.

    The scale is widened by the factor `widening`. People unlike the generator's have more look-alikes under
    these networks than under range-net, and more again through a head.
    """

    people: PositiveInt = 16_000
    people_per_batch: int = Field(default=256, ge=2)
    cohorts: PositiveInt = 24
    widening: float = Field(default=1.13, ge=1)


class Augmentation(Settings):
    """Training sees `copies` fixed variants `per` scan, or per person, taken from their scans in turn.
    With 0, every variant is new."""

    copies: NonNegativeInt = 0
    per: Literal["scan", "person"] = "scan"


class EmbeddingNet(nn.Module):
    """A network whose `features` are standardised and brought to unit length, as a template is.

    `forward` is what is exported. It leaves the last step to the encoder, which also wants the length.
    """

    centre: Tensor
    spread: Tensor

    def __init__(self, length: int) -> None:
        super().__init__()
        self.length = length
        self.register_buffer("centre", torch.zeros(length))
        self.register_buffer("spread", torch.ones(length))

    def forward(self, *inputs: Tensor) -> Tensor:
        return (self.features(*inputs) - self.centre) / self.spread

    def normalised(self, features: Tensor) -> Tensor:
        """Standardise features and bring them to unit length. In training, a batch is its own standard."""
        centre, spread = _moments(features.float()) if self.training else (self.centre, self.spread)
        return functional.normalize((features - centre) / spread)

    def standardise(self, features: Tensor) -> Tensor:
        """Make these features the standard, and normalise them."""
        self.centre, self.spread = _moments(features)
        return self.normalised(features)

    @abstractmethod
    def features(self, *inputs: Tensor) -> Tensor:
        """(B, length) from what the input's `tensors` gives."""

    def batch_features(self, examples: Sequence[Tensors]) -> Tensor:
        return self.features(*(self.tensor(np.concatenate(parts)) for parts in zip(*examples, strict=True)))

    def last_layers(self) -> nn.Module:
        """What pretraining trains. The layers before are written down, and too finely balanced to be
        moved."""
        return self

    def penalty(self) -> Tensor | float:
        """What the last batch adds to the loss."""
        return 0.0

    def tensor(self, array: Any) -> Tensor:
        return torch.from_numpy(array).to(self.centre.device)


def _moments(features: Tensor) -> tuple[Tensor, Tensor]:
    """A feature that hardly varies is not magnified into noise."""
    variance, mean = torch.var_mean(features, dim=0)
    return mean, (variance + 0.1 * variance.mean() + 1e-12).sqrt()


class MethodRecipe(Recipe):
    """Trains its `network` on `variant`s of what its input extracts, under one of the matchers."""

    # The axes of the network's inputs that differ from scan to scan.
    varying: ClassVar[tuple[int, ...]] = ()
    # Whether a Siamese head trains the network, or is only fitted to what a softmax taught it.
    head_trains_network: ClassVar[bool] = True
    input: Input
    augment: Augmentation = Augmentation()
    encoder: MethodLearning

    @property
    def needs(self) -> Needs:
        return self.input.needs

    def train(self, job: Job) -> Model:
        from mien.training.published.trainer import train_method

        return train_method(self, job)

    @abstractmethod
    def network(self, fresh: bool) -> EmbeddingNet:
        """Build the network. Unless it is `fresh`, its weights are about to be replaced."""

    def adapts(self, people: int) -> bool:
        """Whether a fresh network is fitted to so many people by `adapt`, and then only trained gently."""
        return False

    def adapt(self, network: Any, examples: Iterable[Tensors], people: Ints) -> None:
        """Set the network's weights in closed form, from augmented examples of these people."""
        raise NotImplementedError

    def variant(self, extracted: Any, copy: int, rng: np.random.Generator) -> Tensors:
        """An augmented example of a scan. `copy` counts that scan's variants."""
        return self.input.tensors(extracted)


class ReliefRecipe(MethodRecipe):
    """A recipe whose network can be pretrained, when it starts afresh on the generator's stream."""

    input: ReliefInput
    pretraining: Pretraining

    @property
    def pretrains(self) -> bool:
        """Whether these settings ask for pretraining and allow it."""
        return self.pretraining.steps > 0 and self.input.source == "aligned"

    @abstractmethod
    def values(self, extracted: Any) -> Floats:
        """The (V,) numbers of an extracted input that vary with the relief, in proportion to it."""

    @abstractmethod
    def student(self, network: Any, extracted: Any, values: Floats, people: Ints) -> Student:
        """Ready the recipe's network for pretraining, given one `extracted` input, and the (N, V) `values` of
        scans of sorted `people`."""
