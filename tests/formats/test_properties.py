import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from mien.formats import parse
from mien.formats.source import Source
from tests.formats import fuzz, writers

coordinates = st.floats(-1000, 1000, width=32).map(lambda value: round(value, 3))


@pytest.mark.parametrize("name", writers.ALL)
@given(points=arrays(float, st.tuples(st.integers(3, 12), st.just(3)), elements=coordinates), data=st.data())
def test_round_trip(name, points, data):
    triangles = data.draw(
        arrays(int, st.tuples(st.integers(1, 6), st.just(3)), elements=st.integers(0, len(points) - 1))
    )
    points[0] = (0.5, 1.5, -2.5)  # A first row of 0, 1, 2 is how pandas heads a table.
    scan = parse(Source(name, writers.ALL[name](points, triangles)))
    found, wanted = (
        (scan.points[scan.triangles], points[triangles]) if name in writers.MESHES else (scan.points, points)
    )
    np.testing.assert_allclose(found, wanted, atol=1e-4)


@given(
    st.lists(st.floats(-1e30, 1e30), min_size=3, max_size=3),
    st.sampled_from(["{!r}", "{:.20e}", "{:+.25f}", "{:E}"]),
)
def test_numbers_are_read_as_python_reads_them(values, pattern):
    words = [pattern.format(value) for value in values]
    scan = parse(Source("a.obj", f"v {' '.join(words)}\n".encode()))
    np.testing.assert_allclose(scan.points[0], [float(word) for word in words], rtol=2e-7, atol=1e-37)


@pytest.mark.parametrize("name", fuzz.SEEDS)
@given(st.randoms(use_true_random=True))
def test_mutations_give_a_scan_or_a_scan_error(name, chance):
    for _ in range(5):
        fuzz.check(name, fuzz.mutated(fuzz.SEEDS[name], chance))
