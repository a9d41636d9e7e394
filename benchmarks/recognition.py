"""Recognition's speed beside the published mesh pipeline, in one run. Use an idle machine.

python benchmarks/recognition.py FACEKIT
"""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
from common import MIEN, People, command_s, median_s, report, side_by_side

import mien
from mien.data import EXAMPLES
from mien.formats import ply
from mien.formats.source import ReadOptions
from mien.geometry.pose import random_axes
from mien.model.batch import embed_file, embed_files
from mien.synthesis.scenery import non_face
from mien.synthesis.sensors import DepthCamera, sample_surface
from mien.synthesis.sittings import ROOM_WINDOW_MM

PROBES = 150


def in_python(people, folder):
    from baseline import Baseline

    baseline, rng = Baseline(), np.random.default_rng(0)
    clouds = [people.cloud(number, 50_000) for number in range(PROBES)]
    frames = [
        people.capture(number, 2, DepthCamera.draw, ROOM_WINDOW_MM).frame for number in range(PROBES // 2)
    ]
    frames = [(depth.round().astype(np.uint16), camera) for depth, camera in frames]
    things = [sample_surface(non_face(rng), 50_000, rng) @ random_axes(rng) for _ in range(PROBES // 2)]
    with mien.Gallery(folder / "people.db") as gallery:
        people.enroll(gallery, 466)

        def identify(scan):
            with contextlib.suppress(mien.NoFaceError):
                return gallery.identify(scan)

        found = [identify(mien.Scan(cloud)) for cloud in clouds]
        right = sum(
            each is not None and each.candidates[0].subject == f"person{n}" for n, each in enumerate(found)
        )
        print(f"{right} of the {PROBES} timed clouds are ranked first")
        side_by_side(
            "50,000 points to an identity", lambda cloud: identify(mien.Scan(cloud)), clouds, baseline, clouds
        )
        side_by_side(
            "640x480 frame to an identity",
            lambda f: identify(mien.Scan.from_depth(*f)),
            frames,
            baseline,
            clouds,
        )
        side_by_side(
            "refusing 50,000 points", lambda cloud: identify(mien.Scan(cloud)), things, baseline, clouds
        )

        costs = []
        for count in (250_000, 2_500_000):
            cloud = people.cloud(0, count)
            tracemalloc.start()
            gallery.identify(mien.Scan(cloud))
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            costs.append((median_s(lambda cloud=cloud: gallery.identify(mien.Scan(cloud))), peak))
        print(
            "from 250,000 to 2,500,000 points, time grows {:.1f}x and memory {:.1f}x".format(
                *np.divide(costs[1], costs[0])
            )
        )

        files, options = [folder / f"{number}.ply" for number in range(PROBES)], ReadOptions()
        for file, cloud in zip(files, clouds, strict=True):
            file.write_bytes(ply.write(cloud, None))
        model = gallery.model
        jobs = (
            lambda: [outcome.template for outcome in embed_files(model, files, options)],
            lambda: [embed_file(model, file, options).template for file in files],
        )
        report(
            "a batch on all cores",
            *np.median([[median_s(job, 1) for job in jobs] for _ in range(5)], axis=0),
            "one core",
        )


def peak_mb(command, **options):
    """The command's wall time, and its peak memory, measured from a small process of its own."""
    wrapper = (
        "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, "
        "capture_output=True); print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    )
    started = time.perf_counter()
    kilobytes = int(subprocess.check_output([sys.executable, "-c", wrapper, *command], **options))
    return time.perf_counter() - started, kilobytes / 1000


def on_the_command_line(folder):
    compare = [MIEN, "compare", EXAMPLES / "person2.ply", EXAMPLES / "person2_camera.png"]
    later = command_s(*compare)
    report(
        "mien compare",
        later,
        command_s(sys.executable, "-c", "import torch, torch_geometric", repeats=3),
        "importing torch and PyG",
    )
    report(
        "mien --help",
        command_s(MIEN, "--help"),
        command_s(sys.executable, "-c", "import typer"),
        "importing typer",
    )
    first, first_mb = peak_mb(compare, env={**os.environ, "NUMBA_CACHE_DIR": str(folder / "kernels")})
    print(f"the first mien compare: {first:.1f} s, {first / later:.1f}x a later one, {first_mb:.0f} MB")
    took, mb = peak_mb(
        [MIEN, "identify", folder / "0.ply", "--gallery", folder / "people.db", "--fpir", "0.5"]
    )
    print(f"mien identify among 466: {took:.2f} s, {mb:.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        in_python(People.load(sys.argv[1]), Path(scratch))
        on_the_command_line(Path(scratch))
