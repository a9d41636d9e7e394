from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mien

SAMPLERS = [mien.random_sample, mien.systematic_sample, mien.stratified_sample]


def rows(points):
    return set(map(tuple, points.tolist()))


@pytest.mark.parametrize("sample", SAMPLERS)
@given(count=st.integers(1, 500), share=st.floats(0.01, 1), seed=st.integers(0, 99))
def test_a_sample_is_that_share_of_the_points_with_none_twice(sample, count, share, seed):
    points = np.random.default_rng(seed).normal(0, 20, (count, 3))
    kept = sample(points, share, seed=seed)
    assert abs(len(kept) - max(1, share * count)) <= 1
    assert len(rows(kept)) == len(kept) and rows(kept) <= rows(points)
    np.testing.assert_array_equal(kept, sample(points, share, seed=seed))


@pytest.mark.parametrize("sample", SAMPLERS)
def test_every_point_is_as_likely_as_any_other(sample):
    points = np.random.default_rng(0).uniform(0, 12, (60, 3))
    kept = np.concatenate([sample(points, seed=seed) for seed in range(900)])
    counts = np.unique(kept, axis=0, return_counts=True)[1]
    assert len(counts) == 60 and abs(counts - 300).max() < 60


def test_systematic_is_every_third_in_one_of_the_six_orders():
    points = np.random.default_rng(0).integers(-4, 4, (300, 3)) * np.float32(0.5) * (1, -1, 1)
    possible = [
        points[np.lexsort(points.T[list(order)])][start::3]
        for order in permutations(range(3))
        for start in range(3)
    ]
    met = {
        next(
            n
            for n, expected in enumerate(possible)
            if np.array_equal(expected, mien.systematic_sample(points, seed=seed))
        )
        for seed in range(200)
    }
    assert len(met) == 18


def test_stratified_takes_a_third_of_each_cube():
    points = np.random.default_rng(0).exponential(8, (9000, 3))

    def counts(these):
        cubes = ((these - points.min(axis=0)) // 5).astype(int)
        return np.bincount(np.ravel_multi_index(cubes.T, (30, 30, 30)), minlength=27_000)

    assert abs(counts(mien.stratified_sample(points, seed=1)) - counts(points) / 3).max() < 1
    assert abs(counts(mien.random_sample(points, seed=1)) - counts(points) / 3).max() > 3


@pytest.mark.parametrize("sample", SAMPLERS)
@pytest.mark.parametrize(
    ("points", "share"),
    [(np.ones((5, 2)), 0.5), (np.ones((0, 3)), 0.5), (np.full((5, 3), np.nan), 0.5), (np.ones((5, 3)), 0)],
)
def test_bad_calls(sample, points, share):
    with pytest.raises(mien.MienError):
        sample(points, share)
