"""Mutates files of every format. A parser must give a scan or a ScanError, promptly.

python -m tests.formats.fuzz SECONDS_EACH [FILE ...]
"""

import random
import re
import sys
import time
import warnings

import numpy as np

from mien import ScanError
from mien.formats import parse
from mien.formats.source import Source
from tests.formats import writers

_POINTS = np.random.default_rng(0).normal(0, 50, (40, 3)).round(1).repeat(2, axis=0)
SEEDS = {name: write(_POINTS, np.arange(60).reshape(-1, 3)) for name, write in writers.ALL.items()}
_TOKENS = [
    b"-1",
    b"0",
    b"2000000000",
    b"9" * 25,
    b"1e999",
    b"nan",
    b"\n",
    b" ",
    b",",
    b'"',
    b"#",
    b"/",
    b"[",
    b"]",
    b"null",
    b"\xff" * 4,
    b"\0" * 4,
]


def mutated(data, chance):
    for _ in range(chance.choice([1, 1, 2, 5])):
        at = chance.randrange(min(len(data), chance.choice([60, 400, len(data)])) + 1)
        kind, number = chance.random(), re.compile(rb"\d+").search(data, at)
        if kind < 0.3:
            data = data[:at] + chance.randbytes(1) + data[at + 1 :]
        elif kind < 0.55 and number:
            data = data[: number.start()] + chance.choice(_TOKENS) + data[number.end() :]
        elif kind < 0.75:
            token = chance.choice(_TOKENS)
            data = data[:at] + token + data[at + chance.choice([0, len(token)]) :]
        elif kind < 0.9:
            data = data[:at] + data[max(0, at + chance.randint(-40, 40)) :]
        else:
            data = data[:at]
    return data


def check(name, data):
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        try:
            scan = parse(Source(name, data))
            _ = scan.photo
        except ScanError:
            return
    assert np.isfinite(scan.points).all()
    assert scan.triangles is None or 0 <= scan.triangles.min() <= scan.triangles.max() < len(scan.points)


if __name__ == "__main__":
    for name in sys.argv[2:] or SEEDS:
        check(name, SEEDS[name])
        chance, end, runs, slowest = random.Random(), time.monotonic() + float(sys.argv[1]), 0, 0.0
        while (started := time.monotonic()) < end:
            data = mutated(SEEDS[name], chance)
            try:
                check(name, data)
            except Exception:
                print(name, data)
                raise
            runs, slowest = runs + 1, max(slowest, time.monotonic() - started)
        print(f"{name}: {runs:,} files, the slowest in {slowest:.3f} s", flush=True)
