"""The settings that every recipe has."""

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from mien.settings import Settings


class Learning(Settings):
    """`patience` stops a run after that many validations in a row that are clearly worse than the
    best. 0 never does."""

    steps: NonNegativeInt
    learning_rate: PositiveFloat
    weight_decay: NonNegativeFloat = 0.0
    patience: NonNegativeInt = 0


class HeldOut(Settings):
    held_out: float = Field(default=0.25, gt=0, lt=1)  # The share of people that validates and calibrates.


class Config(Settings):
    seed: NonNegativeInt = 0
    calibration: HeldOut = HeldOut()
