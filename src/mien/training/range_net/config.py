"""The settings of range-net's stages."""

from pydantic import PositiveInt

from mien.training.config import HeldOut, Learning


class EncoderConfig(Learning):
    people_per_batch: PositiveInt
    people: PositiveInt = 30_000  # How many to generate, when the dataset is the morphable model.
    dimensions: PositiveInt = 128
    blocks: tuple[PositiveInt, PositiveInt, PositiveInt] = (1, 3, 2)  # Fine-tuning keeps the model's own.


class CalibrationConfig(HeldOut):
    cohorts: PositiveInt = 40  # Generated, when the dataset is the morphable model.
    people: PositiveInt = 100  # In each cohort.
