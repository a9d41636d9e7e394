"""Point-to-point ICP, as the sampling study measures it."""

import numpy as np
from scipy.spatial import KDTree

from mien.arrays import Floats
from mien.geometry.pose import IDENTITY, Pose, best_fit

_MOST_STEPS = 50
_SETTLED = 1e-3  # The share by which a step must still lower the error.


def register(source: Floats, target: KDTree, start: Pose = IDENTITY) -> tuple[float, Pose]:
    """The root mean square distance from the (N, 3) `source` points to the nearest of `target`, at the
    pose that ICP settles in; and that pose."""
    pose, error = start, np.inf
    for _ in range(_MOST_STEPS):
        distances, nearest = target.query(pose.to_world(source))
        before, error = error, float(np.sqrt(np.mean(distances**2)))
        if error >= (1 - _SETTLED) * before or not error:
            break
        pose = best_fit(source.astype(float), target.data[nearest])
    return error, pose
