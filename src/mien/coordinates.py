"""What a file's coordinates need before they are a surface in 32 bits: no placeholders, and a near origin."""

import math

import numpy as np

from mien.arrays import Floats
from mien.errors import ScanError, ScanFault
from mien.jit import kernel
from mien.memory import reserve

_FEWEST_POINTS = 100  # Fewer are no surface, and are kept as they are.
# Where the sample is taken. Steps of the golden ratio never line up with a grid's columns.
_PLACES = np.sort(np.arange(256) * (5**0.5 - 1) / 2 % 1)
# A surface's mesh repeats a vertex a few times. A point that makes up more than this share is a placeholder.
_PLACEHOLDER_SHARE, _MOST_REPEATS = 0.01, 30
_MIXING = np.array([1.0, np.pi, np.e])  # Gives different points different sums.
_FAR_RADII = 256  # Within this many of its own radii from the origin, 32 bits hold a face to 0.005 mm.
_COARSEST_STEP = 1 / 30  # Of the radius: about 3 mm on a face.


@np.errstate(all="ignore")
def tidied(points: np.ndarray) -> tuple[np.ndarray, Floats]:
    """(N, 3) points with any placeholder as NaN, and the (3,) origin that was subtracted from them.

    Cameras keep (0, 0, 0) or the like for a missing pixel, and surveyors' coordinates are too far from their
    origin for 32 bits. Points that have neither are returned untouched.
    """
    origin = np.zeros(3)
    if len(points) < _FEWEST_POINTS:
        return points, origin
    sample = _sample(points)
    keys = sample @ _MIXING
    if len(set(keys.tolist())) < len(keys) - 1:
        order = np.argsort(keys)
        repeated = (sample[order[1:]] == sample[order[:-1]]).all(axis=1)
        values, counts = np.unique(sample[order[1:][repeated]], axis=0, return_counts=True)
        points = _without(points, values[counts.argmax()]) if counts.max(initial=0) > 1 else points
        sample = _sample(points)
    if len(sample) < _FEWEST_POINTS // 10:
        return points, origin
    middle, radius = extent_of(sample)
    if not 0 < _FAR_RADII * radius < abs(middle).max():
        return points, origin
    if points.dtype.str[1:] == "f4" and np.spacing(np.float32(abs(middle).max())) > _COARSEST_STEP * radius:
        raise ScanError(
            "it is so far from its origin that its 32-bit coordinates have lost the surface; export it again "
            "near the origin, or with 64-bit coordinates",
            ScanFault.UNSUPPORTED,
        )
    reserve(12 * len(points))
    return np.subtract(points, middle, out=np.empty(points.shape, np.float32), casting="unsafe"), middle


def extent_of(points: Floats) -> tuple[Floats, float]:
    """The median of (N, 3) points, and the distance from it within which nine in ten lie."""
    columns = np.array(points.T, np.float64, order="C")
    middle = np.sort(columns)[:, len(points) // 2]
    columns -= middle[:, None]
    return middle, math.sqrt(np.sort(np.square(columns).sum(axis=0))[len(points) * 9 // 10])


def even_sample(points: Floats, count: int) -> Floats:
    """At most `count` of the (N, 3) float32 points, and always the same ones."""
    return points if len(points) <= count else _stratified(np.ascontiguousarray(points), count)


@kernel
def _stratified(points: Floats, count: int) -> Floats:
    """One point at random from each of `count` runs. A fixed stride could line up with a grid's columns."""
    sample, run, state = np.empty((count, 3), np.float32), len(points) / count, 1
    for i in range(count):
        state = (state * 1103515245 + 12345) & 0x7FFFFFFF
        chosen = min(int((i + state / 0x80000000) * run), len(points) - 1)
        sample[i, 0], sample[i, 1], sample[i, 2] = points[chosen, 0], points[chosen, 1], points[chosen, 2]
    return sample


def _sample(points: np.ndarray) -> Floats:
    """Up to 256 finite points, in 64 bits."""
    sample = points[(_PLACES * len(points)).astype(int)] if len(points) > 2 * len(_PLACES) else points
    if not (finite := np.isfinite(sample)).all():
        sample = sample[finite.all(axis=1)]
    if len(sample) < _FEWEST_POINTS // 4:
        reserve(12 * len(points))
        rows = np.flatnonzero(np.isfinite(points[:, 0]))
        sample = points[rows[:: len(rows) // len(_PLACES) + 1]]
        sample = sample[np.isfinite(sample).all(axis=1)]
    return sample.astype(np.float64)


def _without(points: np.ndarray, placeholder: Floats) -> np.ndarray:
    reserve(3 * len(points))
    x, y, z = placeholder.astype(points.dtype)
    missing = (points[:, 0] == x) & (points[:, 1] == y) & (points[:, 2] == z)
    if not max(_MOST_REPEATS, _PLACEHOLDER_SHARE * len(points)) < np.count_nonzero(missing) < len(points):
        return points
    reserve(24 * len(points))
    return np.where(missing[:, None], np.nan, points)
