"""Mutates files of every format. A parser must give a scan or a ScanError, promptly.

python -m tests.formats.fuzz CPU_SECONDS_EACH [FILE ...]
"""

import json
import random
import re
import sys
import time
import warnings

import numpy as np

from mien import Intrinsics, Scan, ScanError
from mien.formats import parse
from mien.formats.intrinsics import parse_intrinsics
from mien.formats.source import ReadOptions, Source
from tests.formats import samples, writers

_POINTS = np.random.default_rng(0).normal(0, 50, (40, 3)).round(1).repeat(2, axis=0)
_FRAME = np.random.default_rng(0).integers(0, 9, (6, 64)).astype("u2") * 100
_OPTIONS = ReadOptions(intrinsics=Intrinsics(64, 6, 60, 60, 31.5, 2.5))
SEEDS = {name: write(_POINTS, np.arange(60).reshape(-1, 3)) for name, write in writers.ALL.items()} | {
    "scene.wrl": samples.VRML_SCENE.encode(),
    "morphed.gltf": samples.morphing_gltf({}).encode(),
    "skinned.gltf": samples.skinned_gltf().encode(),
    "meshopt.glb": (samples.ENCODED / "meshopt.glb").read_bytes(),
    "app.zip": writers.zipped(samples.APP_EXPORT),
    "frame.csv": b"Depth\n" + writers.matrix(_FRAME, "%d").replace(b",0,", b",,"),
    "frame.raw": _FRAME.tobytes(),
    "frame.tif": writers.tiff(_FRAME.repeat(4, axis=0) / 1000, compression="zlib"),
    "ros.intrinsics": samples.ROS_YAML.encode(),
    "viewer.intrinsics": samples.VIEWER.encode(),
    "kinect.intrinsics": json.dumps(samples.KINECT).encode(),
    "realsense.intrinsics": json.dumps(samples.FLAT | {"model": 2, "coeffs": samples.D}).encode(),
}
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
            if name.endswith(".intrinsics"):
                camera = parse_intrinsics(data, name)
                frame = np.full((9, min(max(round(9 * camera.width / camera.height), 1), 99)), 500, "u2")
                scan = Scan.from_depth(frame, camera)
            else:
                scan = parse(Source(name, data, _OPTIONS))
            _ = scan.photo
        except ScanError:
            return
    assert np.isfinite(scan.points).all()
    assert scan.triangles is None or 0 <= scan.triangles.min() <= scan.triangles.max() < len(scan.points)


if __name__ == "__main__":
    for name in sys.argv[2:] or SEEDS:
        check(name, SEEDS[name])
        chance, end, runs, slowest = random.Random(), time.process_time() + float(sys.argv[1]), 0, 0.0
        while (started := time.process_time()) < end:
            data = mutated(SEEDS[name], chance)
            try:
                check(name, data)
            except Exception:
                print(name, data)
                raise
            runs, slowest = runs + 1, max(slowest, time.process_time() - started)
        print(f"{name}: {runs:,} files, the slowest in {slowest:.3f} s", flush=True)
