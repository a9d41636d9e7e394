"""The settings of the face finder's training."""

from pydantic import NonNegativeInt, PositiveInt

from mien.settings import Settings


class FinderConfig(Settings):
    shape_people: PositiveInt = 1000
    voter_scenes: PositiveInt = 14_000
    voter_steps: NonNegativeInt = 30_000
    judge_scenes: PositiveInt = 10_000  # In each of two rounds.
    judge_steps: NonNegativeInt = 9_000
