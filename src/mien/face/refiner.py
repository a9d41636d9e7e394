"""The pose refiner: a network that corrects a guessed pose, and says whether a face is there."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mien.arrays import Floats
from mien.geometry.cropping import box, crop
from mien.geometry.heights import Grid
from mien.geometry.pose import Pose, rotation
from mien.runtime.network import Network

_VIEW_BOX = box((-80, -75, -100), (80, 85, 45))
# What one unit of the network's outputs stands for: a turn in radians, a shift in mm, and log size.
OUTPUT_UNITS = np.array([0.15, 0.15, 0.15, 7.0, 7.0, 7.0, 0.1])
_MOST_STEPS = 4
# Registration takes over once a step is this small.
_SETTLED_DEG, _SETTLED_MM = 7.0, 6.0
# Log odds. A guess is given up only when the network is very sure, because a later view is a better one.
_HOPELESS = -4.0
_SURE, _SAME_SIZE = 6.0, 0.05  # Nearly every well-registered face has higher log odds, and a nearer size.


class Estimate(NamedTuple):
    """`step` leads to the face. `size` is 1 for a mean adult. `near` and `aligned` are log odds: that
    a face is within reach, and that one lies in the canonical pose."""

    step: Pose
    size: float
    near: float
    aligned: float

    @property
    def settled(self) -> bool:
        """Whether the step is so small that registration can take over."""
        return self.step.turn_deg() < _SETTLED_DEG and math.hypot(*self.step.origin.tolist()) < _SETTLED_MM

    @property
    def confirms(self) -> bool:
        """Whether the network is sure of a face that lies where it looked, and has about that size."""
        return self.aligned > _SURE and self.settled and abs(self.size - 1) < _SAME_SIZE


def view(grid: Grid, points: Floats, pose: Pose, size: float = 1.0) -> Floats:
    """The coarse range image of (N, 3) points that are seen from `pose` and divided by `size`."""
    return grid.render(crop(points, pose.scaled(1 / size), _VIEW_BOX, 1 / size))


@dataclass(frozen=True)
class PoseRefiner:
    """The `network` looks at range images on `grid`."""

    network: Network
    grid: Grid

    def estimate(self, points: Floats, pose: Pose, size: float = 1.0) -> Estimate:
        """What the network makes of one `view`."""
        output = self.network(view(self.grid, points, pose, size)[None])[0]
        motion = output[:7] * OUTPUT_UNITS
        return Estimate(Pose(rotation(motion[:3]), motion[3:6]), math.exp(motion[6]), *output[7:].tolist())

    def approach(self, points: Floats, pose: Pose) -> tuple[Pose, Estimate] | None:
        """Follow the network's steps from `pose` until they are small. None if it sees no face."""
        for _ in range(_MOST_STEPS):
            seen = self.estimate(points, pose)
            if seen.near < _HOPELESS:
                return None
            pose = pose.then(seen.step)
            if seen.settled:
                break
        return pose, seen
