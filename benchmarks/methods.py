"""The published methods' speed: training, identifying beside the baseline, and the samplers.

python benchmarks/methods.py FACEKIT [RESNET_DEPTH_MODEL]

Given a model, it times only identifying.
"""

import contextlib
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from baseline import Baseline
from common import MIEN, People, median_s, side_by_side

import mien
from mien.geometry.subsampling import SAMPLERS
from mien.parallel import in_processes

RECIPES = ("range-net", "mesh-gcn", "pointnet", "resnet-depth", "resnet-photo")
# The recipes as they come, and the settings under which the data is the most work.
RUNS = [(recipe,) for recipe in RECIPES] + [
    ("mesh-gcn", "--input", "raw", "--set", "input.reduction=resample")
]


def command(*words):
    return json.loads(
        subprocess.run([MIEN, *map(str, words), "--json"], check=True, capture_output=True).stdout
    )


def training(facekit, folder):
    command("synth", facekit, "--out", folder / "scans", "--people", 30, "--scans", 3, "--seed", 78)
    for recipe, *options in RUNS:
        name = "raw" if options else recipe
        steps = ("--set", "encoder.steps=15")
        line = command("train", recipe, folder / "scans", "--out", folder / f"{name}.mien", *steps, *options)
        print(
            f"training {' '.join([recipe, *options])}: the network takes {1 - line['data_share']:.0%} of "
            "a step",
            flush=True,
        )


def identifying(people, folder, resnet):
    baseline, clouds = Baseline(), [people.cloud(number, 50_000) for number in range(40)]
    faces = list(in_processes(people.enrolment, range(466)))
    for recipe, model in (("mesh-gcn", "mesh-gcn"), ("pointnet", "pointnet"), ("resnet-depth", resnet)):
        with mien.Gallery(folder / f"{recipe}.db", model) as gallery:
            for number, face in enumerate(faces):
                gallery.enroll(f"person{number}", face, allow_duplicate=True)

            def identify(cloud, gallery=gallery):
                with contextlib.suppress(mien.NoFaceError):
                    gallery.identify(mien.Scan(cloud))

            side_by_side(
                f"{recipe}: 50,000 points to an identity among 466",
                identify,
                clouds,
                baseline,
                clouds,
            )


def sampling(people):
    print("\n| points | numpy.lexsort | " + " | ".join(SAMPLERS) + " |\n|---|---|---|---|---|")
    for count in (5000, 50_000, 1_000_000):
        shuffled = people.cloud(1, count).astype("f4")
        y, x = np.mgrid[: round(count**0.5), : round(count**0.5)].reshape(2, -1) * 200 / count**0.5
        grid = np.column_stack([x, y, 20 * np.sin(x / 17) * np.cos(y / 23)]).astype("f4")
        for name, points in (("shuffled", shuffled), ("in a range grid", grid)):
            # Systematic sampling sorts by any order of the axes, so lexsort is timed on all six.
            def all_orders(points=points):
                return [np.lexsort(np.roll(points.T[::way], turn, 0)) for way in (1, -1) for turn in range(3)]

            theirs = median_s(all_orders, 3)
            ours = [
                median_s(lambda s=s, p=points: [s(p, seed=seed) for seed in range(6)], 3)
                for s in SAMPLERS.values()
            ]
            cells = " | ".join(f"{theirs / took:.1f}x as fast" for took in ours)
            print(f"| {count:,}, {name} | {1000 * theirs / 6:.2f} ms | {cells} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        people, folder = People.load(sys.argv[1]), Path(scratch)
        if sys.argv[2:]:
            identifying(people, folder, sys.argv[2])
        else:
            training(sys.argv[1], folder)
            identifying(people, folder, folder / "resnet-depth.mien")
            sampling(people)
