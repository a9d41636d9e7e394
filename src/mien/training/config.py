"""The settings of a training run. The defaults are those of the packaged model."""

import tomllib
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt, ValidationError

from mien.errors import MienError


class _Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class FinderConfig(_Settings):
    shape_people: PositiveInt = 1000
    voter_scenes: PositiveInt = 14_000
    voter_steps: NonNegativeInt = 30_000
    judge_scenes: PositiveInt = 10_000  # In each of two rounds.
    judge_steps: NonNegativeInt = 9_000


class EncoderConfig(_Settings):
    people: PositiveInt = 22_000  # How many to generate, when the dataset is the morphable model.
    steps: NonNegativeInt = 10_000
    people_per_batch: PositiveInt = 64
    learning_rate: float = 3e-3
    weight_decay: float = 0.08
    dimensions: PositiveInt = 128


class CalibrationConfig(_Settings):
    cohorts: PositiveInt = 40  # Generated, when the dataset is the morphable model.
    people: PositiveInt = 100  # In each cohort.
    held_out: float = Field(
        default=0.25, gt=0, lt=1
    )  # The share of a dataset's people that is kept for calibrating.


class Config(_Settings):
    seed: NonNegativeInt = 0
    release: NonNegativeInt = 0  # Set only for a model that ships in the package: galleries follow it.
    finder: FinderConfig = FinderConfig()
    encoder: EncoderConfig = EncoderConfig()
    calibration: CalibrationConfig = CalibrationConfig()


def read_config(file: Path | None, overrides: list[str]) -> Config:
    """From a TOML file, then from overrides such as "encoder.steps=500"."""
    try:
        values = tomllib.loads(file.read_text(encoding="utf-8-sig")) if file else {}
        for override in overrides:
            for name, value in tomllib.loads(override).items():
                values[name] = {**values.get(name, {}), **value} if isinstance(value, dict) else value
        return Config.model_validate(values)
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
        raise MienError(f"the settings are not valid: {'; '.join(problems)}") from error
    except (ValueError, TypeError) as error:
        raise MienError(f"the settings are not TOML, such as encoder.steps=500: {error}") from error
