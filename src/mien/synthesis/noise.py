"""Smooth random fields."""

import numpy as np

from mien.arrays import Floats
from mien.jit import kernel

_KNOTS = 128  # The field repeats after this many knots, which is more than a head spans.


def smooth_noise(rng: np.random.Generator, u: Floats, v: Floats, wavelength: float) -> Floats:
    """A random field of about unit variance at the (N,) places `u`, `v`, with bumps `wavelength` wide."""
    knots = min(_KNOTS, 1 << int(np.ceil(np.log2(400 / wavelength + 4))))
    shift_u, shift_v = rng.uniform(0, 1, 2) + 100_000
    values = rng.standard_normal((knots, knots), np.float32)
    return _spline(
        values, u.astype("f4", copy=False), v.astype("f4", copy=False), wavelength, shift_u, shift_v
    )


@kernel
def _spline(knots: Floats, u: Floats, v: Floats, wavelength: float, shift_u: float, shift_v: float) -> Floats:
    """A periodic quadratic B-spline over (K, K) knots, K a power of two."""
    wrap = len(knots) - 1
    field = np.empty(len(u), np.float32)
    for i in range(len(u)):
        x, y = u[i] / wavelength + shift_u, v[i] / wavelength + shift_v
        column, row = int(x), int(y)
        x, y = x - column, y - row
        across = (0.5 * (1 - x) ** 2, 0.5 + x * (1 - x), 0.5 * x * x)
        down = (0.5 * (1 - y) ** 2, 0.5 + y * (1 - y), 0.5 * y * y)
        total = 0.0
        for r in range(3):
            for c in range(3):
                total += down[r] * across[c] * knots[(row + r) & wrap, (column + c) & wrap]
        field[i] = total / 0.55
    return field


def ramp(values: Floats, zero_at: float, one_at: float) -> Floats:
    """A smooth step from 0 to 1."""
    t = np.clip((values - np.float32(zero_at)) / np.float32(one_at - zero_at), 0, 1)
    return t * t * (3 - 2 * t)
