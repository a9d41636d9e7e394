"""Readers announce their memory before they take it."""

import gzip
import io
import tracemalloc

import numpy as np
import pytest
from PIL import Image

import mien
from mien.formats import parse
from mien.formats.source import ReadOptions, Source
from mien.memory import metered
from tests.formats import fuzz, writers

SLACK_BYTES = 300_000  # Headers, samples and Python's own objects.
OPTIONS = ReadOptions(intrinsics=mien.Intrinsics(4000, 4000, 4000, 4000, 2000, 2000))


class Spent(Exception):
    pass


def read_within(budget_bytes, name, data, options=OPTIONS):
    """Give the bytes charged, the peak, and how far the peak ever ran ahead of the charges."""
    charged = ahead = 0

    def charge(size):
        nonlocal charged, ahead
        ahead = max(ahead, tracemalloc.get_traced_memory()[1] - charged)
        charged += size
        if charged > budget_bytes:
            raise Spent

    tracemalloc.start()
    try:
        with metered(charge):
            parse(Source(name, data, options))
        charge(0)
    except Spent:
        pass
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return charged, peak, ahead


@pytest.mark.parametrize("name", writers.ALL)
def test_the_charges_stay_ahead_of_the_memory_in_use(name):
    rng = np.random.default_rng(0)
    data = writers.ALL[name](rng.normal(0, 50, (30_000, 3)), rng.integers(0, 30_000, (30_000, 3)))
    parse(Source(name, fuzz.SEEDS[name]))  # Imports and kernels are not the file's cost.
    charged, peak, ahead = read_within(np.inf, name, data)
    assert ahead < SLACK_BYTES
    assert charged < 4 * peak + 30e6


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.png", writers.picture),
        ("a.raw", np.ndarray.tobytes),
        ("a.csv", lambda frame: writers.matrix(frame, "%d")),
        ("a.tif", lambda frame: writers.tiff(frame / 1000, compression="zlib")),
        ("a.exr", lambda frame: writers.exr(Z=frame.astype("f4"))),
    ],
)
def test_the_charges_stay_ahead_for_a_distorted_depth_frame(name, write):
    data = write(np.random.default_rng(0).integers(0, 2000, (500, 500)).astype("u2"))

    def options(k1):
        lens = mien.Distortion((k1, 0, 0, 0))
        return ReadOptions(
            intrinsics=mien.Intrinsics(500, 500, 400, 400, 250, 250, distortion=lens), depth_kind="ray"
        )

    parse(Source(name, data, options(0.1)))
    assert read_within(np.inf, name, data, options(len(data) / 1e7))[2] < SLACK_BYTES


def empty_png():
    Image.new("I;16", (4000, 4000)).save(buffer := io.BytesIO(), "PNG", compress_level=1)
    return buffer.getvalue()


def zeros_abs(side):
    header = f"{side} rows\n{side} columns\npixels (flag X Y Z):\n".encode()
    return gzip.compress(header) + gzip.compress(b"0 " * side * 40) * (side // 10)


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("a.png", empty_png),
        ("a.abs.gz", lambda: zeros_abs(4400)),
        ("a.abs.gz", lambda: zeros_abs(1000)),
        ("a.gltf", lambda: b"[" + b"{}," * 1_000_000 + b"0]"),
        ("a.xyz", lambda: b"0 0 0\n" * 1_000_000),
    ],
)
def test_a_file_that_decodes_to_more_than_the_budget_is_stopped_within_it(name, make):
    parse(Source("a.xyz", fuzz.SEEDS["cloud.xyz"]))
    charged, peak, _ = read_within(50e6, name, make())
    assert charged > 50e6 > peak
