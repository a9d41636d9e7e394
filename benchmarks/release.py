"""This tree's speed beside an earlier release's, and beside the baseline, in one run. Use an idle machine.

    mkdir earlier && git archive c7cf289 src | tar -x -C earlier
    python benchmarks/release.py FACEKIT earlier/src

Each tree enrols the same 466 people and is timed in processes of its own, in alternating rounds.
"""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import astuple
from pathlib import Path

import numpy as np

import mien

PEOPLE, PROBES, ROUNDS = 466, 60, 2
LABELS = {
    "cloud": "50,000 points to an identity",
    "frame": "a 640x480 frame to an identity",
    "thing": "refusing 50,000 points",
}


def write_inputs(facekit, folder):
    from common import People

    from mien.formats import ply
    from mien.geometry.pose import random_axes
    from mien.synthesis.scenery import non_face
    from mien.synthesis.sensors import DepthCamera, Scanner, sample_surface
    from mien.synthesis.sittings import FACE_WINDOW_MM, ROOM_WINDOW_MM

    people, rng, arrays = People.load(facekit), np.random.default_rng(0), {}
    for n in range(PEOPLE):
        scan = people.capture(n, 0, Scanner.draw, FACE_WINDOW_MM).scan
        (folder / f"{n}.ply").write_bytes(ply.write(scan.points, scan.triangles))
    for n in range(PROBES):
        depth, camera = people.capture(n, 2, DepthCamera.draw, ROOM_WINDOW_MM).frame
        arrays[f"frame{n}"], arrays[f"camera{n}"] = depth.round().astype("u2"), astuple(camera)[2:6]
        arrays[f"cloud{n}"] = people.cloud(n, 50_000)
        arrays[f"thing{n}"] = sample_surface(non_face(rng), 50_000, rng) @ random_axes(rng)
    np.savez(folder / "probes.npz", **arrays)
    return [arrays[f"cloud{n}"] for n in range(PROBES)]


def time_this_tree(folder, name):
    """Runs under either tree, so it uses only the public interface."""
    probes, times = dict(np.load(folder / "probes.npz")), {kind: [] for kind in LABELS}
    with mien.Gallery(folder / f"{name}.db") as gallery:
        for n in range(len(gallery), PEOPLE):
            gallery.enroll(str(n), mien.read_scan(folder / f"{n}.ply"), allow_duplicate=True)
        for kind in LABELS:
            for n in [*range(PROBES)] * 2:
                started, given = time.perf_counter(), probes[f"{kind}{n}"]
                camera = mien.Intrinsics(640, 480, *probes[f"camera{n}"].tolist())
                with contextlib.suppress(mien.NoFaceError):
                    gallery.identify(
                        mien.Scan.from_depth(given, camera) if kind == "frame" else mien.Scan(given)
                    )
                times[kind].append(time.perf_counter() - started)
    print(json.dumps({kind: own[PROBES:] for kind, own in times.items()}))


def main(facekit, earlier, folder):
    from baseline import Baseline
    from common import report, seconds
    from recognition import peak_mb

    clouds, baseline, theirs = write_inputs(facekit, folder), Baseline(), []
    trees = {"this": dict(os.environ), "earlier": {**os.environ, "PYTHONPATH": earlier}}
    rounds = {name: [] for name in trees}
    for _ in range(ROUNDS):
        for name, environment in trees.items():
            command = [sys.executable, __file__, "--time", folder, name]
            rounds[name].append(json.loads(subprocess.check_output(command, env=environment)))
        theirs.append(seconds(baseline.identify, clouds))
    for kind, label in LABELS.items():
        for name, quantile in (("median", 0.5), ("99th percentile", 0.99)):
            ours, before = (np.quantile([times[kind] for times in own], quantile) for own in rounds.values())
            report(f"{label}, {name}", ours, before, "the earlier release")
            report("  the same", ours, np.quantile(theirs, quantile), "baseline")
    for label, repeats in (("mien identify", 5), ("the first mien identify", 1)):
        found = []
        for name, environment in trees.items():
            fresh = {"NUMBA_CACHE_DIR": str(folder / f"{name}-kernels")} if repeats == 1 else {}
            command = [
                sys.executable,
                "-m",
                "mien",
                "identify",
                folder / "0.ply",
                "--gallery",
                folder / f"{name}.db",
            ]
            found.append(
                np.median([peak_mb(command, env=environment | fresh) for _ in range(repeats)], axis=0)
            )
        report(
            f"{label}, {found[0][1]:.0f} MB",
            found[0][0],
            found[1][0],
            f"the earlier release, {found[1][1]:.0f} MB",
        )


if __name__ == "__main__":
    if sys.argv[1] == "--time":
        time_this_tree(Path(sys.argv[2]), sys.argv[3])
    else:
        with tempfile.TemporaryDirectory() as scratch:
            main(*sys.argv[1:3], Path(scratch))
