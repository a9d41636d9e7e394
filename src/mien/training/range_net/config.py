"""The settings of range-net. The defaults are those of the packaged model."""

from pydantic import NonNegativeInt, PositiveInt

from mien.training.config import Config, HeldOut, Learning
from mien.training.finder.config import FinderConfig


class EncoderConfig(Learning):
    people_per_batch: PositiveInt
    people: PositiveInt = 30_000  # How many to generate, when the dataset is the morphable model.
    dimensions: PositiveInt = 128
    blocks: tuple[PositiveInt, PositiveInt, PositiveInt] = (1, 3, 2)  # Fine-tuning keeps the model's own.


class CalibrationConfig(HeldOut):
    cohorts: PositiveInt = 40  # Generated, when the dataset is the morphable model.
    people: PositiveInt = 100  # In each cohort.


class RangeNetConfig(Config):
    release: NonNegativeInt = 0  # Set only for a model that ships in the package: galleries follow it.
    finder: FinderConfig = FinderConfig()
    encoder: EncoderConfig = EncoderConfig(
        steps=21_000, people_per_batch=64, learning_rate=3e-3, weight_decay=0.08
    )
    calibration: CalibrationConfig = CalibrationConfig()
