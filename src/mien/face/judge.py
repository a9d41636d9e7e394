"""The second look: a network that corrects a guessed pose and says whether a face is there."""

import math
from typing import NamedTuple

import numpy as np

from mien.arrays import Floats
from mien.geometry.heights import Grid
from mien.geometry.pose import Pose, rotation
from mien.geometry.sampling import box, crop
from mien.runtime.network import Network

VIEW_GRID = Grid(size=32, pitch_mm=5.0, centre_y_mm=5.0, reach_mm=10.0)
_VIEW_BOX = box((-80, -75, -100), (80, 85, 45))
# What one unit of the network's outputs stands for: a turn in radians, a shift in mm, and log size.
OUTPUT_UNITS = np.array([0.15, 0.15, 0.15, 7.0, 7.0, 7.0, 0.1])
_MOST_STEPS = 4
# Registration takes over once a step is this small.
_SETTLED_DEG, _SETTLED_MM = 7.0, 6.0
# Log odds. A guess is given up only when the judge is very sure, because a later view is a better one.
_HOPELESS = -4.0


class Opinion(NamedTuple):
    """`step` leads to the face. `size` is 1 for a mean adult. `near` and `aligned` are log odds: that
    a face is within reach, and that one lies in the canonical pose."""

    step: Pose
    size: float
    near: float
    aligned: float


def view(points: Floats, pose: Pose) -> Floats:
    """What the judge sees of (N, 3) points from `pose`: a coarse range image."""
    return VIEW_GRID.render(crop(points, pose, _VIEW_BOX))


def opinion(judge: Network, points: Floats, pose: Pose) -> Opinion:
    output = judge(view(points, pose)[None])[0]
    motion = output[:7] * OUTPUT_UNITS
    return Opinion(Pose(rotation(motion[:3]), motion[3:6]), math.exp(motion[6]), *output[7:].tolist())


def approach(judge: Network, points: Floats, pose: Pose) -> tuple[Pose, Opinion] | None:
    """Follow the judge's steps from `pose` until they are small. None if it sees no face."""
    for _ in range(_MOST_STEPS):
        seen = opinion(judge, points, pose)
        if seen.near < _HOPELESS:
            return None
        pose = pose.then(seen.step)
        if seen.step.turn_deg() < _SETTLED_DEG and seen.step.origin @ seen.step.origin < _SETTLED_MM**2:
            break
    return pose, seen
