"""The settings of the face finder's training."""

from pydantic import NonNegativeInt, PositiveInt

from mien.geometry.heights import Grid
from mien.settings import Settings


class FinderConfig(Settings):
    """The `judge_` settings are the pose refiner's, which also judges whether a face is there."""

    # From above the brows to below the lips, and from cheek to cheek.
    grid: Grid = Grid(size=80, pitch_mm=1.75, centre_y_mm=8.0, reach_mm=5.0)
    refiner_grid: Grid = Grid(size=32, pitch_mm=5.0, centre_y_mm=5.0, reach_mm=10.0)
    shape_people: PositiveInt = 1000
    voter_scenes: PositiveInt = 14_000
    voter_steps: NonNegativeInt = 30_000
    judge_scenes: PositiveInt = 10_000  # In each of two rounds.
    judge_steps: NonNegativeInt = 9_000
    inspector_steps: NonNegativeInt = 6_000
