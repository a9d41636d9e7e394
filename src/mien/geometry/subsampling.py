"""Three ways to keep a share of a cloud's points (Srivastava, IIT Indore, 2022, chapter 3)."""

from collections.abc import Callable
from itertools import permutations

import numpy as np
from numpy.typing import ArrayLike

from mien.arrays import Floats, Ints
from mien.errors import MienError

Seed = int | np.random.Generator | None
CUBE_MM = 5.0
_AXIS_ORDERS = tuple(permutations(range(3)))
_MOST_CUBES = 1 << 20  # Along one axis, so that three indices fit in one integer.


def random_sample(points: ArrayLike, share: float = 1 / 3, *, seed: Seed = None) -> Floats:
    """A `share` of the (N, 3) points, drawn uniformly without replacement."""
    cloud = _checked(points, share)
    count = max(1, round(share * len(cloud)))
    return cloud.take(np.random.default_rng(seed).choice(len(cloud), count, replace=False), axis=0)


def systematic_sample(points: ArrayLike, share: float = 1 / 3, *, seed: Seed = None) -> Floats:
    """Every third point, or whatever `share` gives, after sorting by one of the six orders of the axes."""
    cloud, rng = _checked(points, share), np.random.default_rng(seed)
    first, second, third = (_ordinals(cloud[:, axis]) for axis in _AXIS_ORDERS[rng.integers(6)])
    keys = first.astype(np.uint64) << np.uint64(32) | second
    order = _argsort(keys)
    ranked = keys[order]
    steps = ranked[1:] != ranked[:-1]
    if not steps.all():
        runs = np.concatenate([np.zeros(1, np.uint64), steps.cumsum(dtype=np.uint64)])
        order = order[_argsort(runs << np.uint64(32) | third[order])]
    return cloud.take(_evenly(order, share, rng), axis=0)


def stratified_sample(
    points: ArrayLike, share: float = 1 / 3, *, seed: Seed = None, cube: float = CUBE_MM
) -> Floats:
    """A random `share` of the points in each `cube`, to within one point. `cube` is in the points' units."""
    cloud, rng = _checked(points, share), np.random.default_rng(seed)
    if not cube > 0:
        raise MienError(f"a cube's side must be positive, not {cube}")
    keys, cubes = np.zeros(len(cloud), np.int64), 1
    for values in np.ascontiguousarray(cloud.T):
        indices = np.floor((values - values.min()) / cube)
        along = int(min(indices.max(), _MOST_CUBES)) + 1
        if along > _MOST_CUBES:
            raise MienError(f"the points span over {_MOST_CUBES:,} cubes of side {cube:g}; check the units")
        keys, cubes = keys * along + indices.astype(np.int64), cubes * along
    # The bits that the cubes leave over shuffle the points within each.
    spare = (1 << 62) // cubes
    return cloud.take(
        _evenly((keys * spare + rng.integers(spare, size=len(keys))).argsort(), share, rng), axis=0
    )


SAMPLERS: dict[str, Callable[..., Floats]] = {
    "random": random_sample,
    "systematic": systematic_sample,
    "stratified": stratified_sample,
}


def _evenly(order: Ints, share: float, rng: np.random.Generator) -> Ints:
    """Pick every (1 / share)th item, from a random start."""
    step = min(1 / share, len(order))
    return order[np.arange(rng.uniform(0, step), len(order), step).astype(np.intp)]


def _ordinals(values: Floats) -> Ints:
    """Unsigned integers that sort as the values do in single precision."""
    bits = (values.astype(np.float32) + np.float32(0)).view(np.int32)
    return (bits ^ (bits >> 31 | np.int32(-(1 << 31)))).view(np.uint32)


def _argsort(keys: Ints) -> Ints:
    """A range grid comes in long sorted runs, which merging sorts faster than partitioning does."""
    rising = keys[1:] >= keys[:-1]
    return keys.argsort(stable=bool(np.count_nonzero(rising[1:] != rising[:-1]) < len(keys) // 16))


def _checked(points: ArrayLike, share: float) -> Floats:
    cloud = np.asarray(points)
    if cloud.ndim != 2 or cloud.shape[1] != 3 or not cloud.size or cloud.dtype.kind not in "fiu":
        raise MienError(f"give points as numbers of shape (N, 3), such as scan.points, not {cloud.shape}")
    if not np.isfinite(cloud).all():
        raise MienError("some points are not finite; mien.Scan(points).points leaves them out")
    if not 0 < share <= 1:
        raise MienError(f"the share of points to keep lies above 0 and up to 1, not {share}")
    return cloud
