"""What every recipe has: its settings, and the job that it is given."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from mien.datasets.sample import Dataset
from mien.errors import ModelError
from mien.face.finder import Finder
from mien.formats.source import ReadOptions
from mien.model.model import Model, load_model
from mien.model.network_encoder import NetworkEncoder
from mien.model.specimens import Needs
from mien.settings import Settings
from mien.synthesis.people import Population
from mien.training.workspace import Workspace


class Learning(Settings):
    """`patience` stops a run after that many validations in a row that are clearly worse than the
    best. 0 never does."""

    steps: NonNegativeInt
    learning_rate: PositiveFloat
    weight_decay: NonNegativeFloat = 0.0
    patience: NonNegativeInt = 0


class HeldOut(Settings):
    held_out: float = Field(default=0.25, gt=0, lt=1)  # The share of people that validates and calibrates.


@dataclass(frozen=True)
class Job:
    """What a recipe trains from: `datasets` that are read with `options`, or else a generated `population`.

    `method` is the recipe's name in the registry. `start` is the model to fine-tune, if there is one, and
    `new_finder` asks for the face finder to be trained too.
    """

    method: str
    datasets: Sequence[Dataset]
    options: ReadOptions
    population: Population | None
    start: Model | None
    new_finder: bool
    workspace: Workspace

    @property
    def finder(self) -> Finder:
        return (self.start or load_model()).finder

    @property
    def parent(self) -> NetworkEncoder | None:
        """The encoder to fine-tune."""
        if self.start is None:
            return None
        if not isinstance(self.start.encoder, NetworkEncoder):
            raise ModelError("the model to start from has another network than this recipe")
        return self.start.encoder


class Recipe(Settings):
    """The settings of one method's training, and how it is done."""

    seed: NonNegativeInt = 0
    calibration: HeldOut = HeldOut()
    trains_finder: ClassVar[bool] = False

    @property
    @abstractmethod
    def needs(self) -> Needs:
        """What the method's input needs."""

    @abstractmethod
    def train(self, job: Job) -> Model:
        """A trained and calibrated model."""
