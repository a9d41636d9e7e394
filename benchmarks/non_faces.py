"""Things that are not faces, and that do not come from the generator that trained the gate.

    python benchmarks/non_faces.py DATA [--model MODEL]

Each is tried with no stated unit, so the finder may take it at any scale.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation
from sites import AGES, embedded, makehuman_heads

import mien
from mien.synthesis.meshes import Mesh
from mien.synthesis.sensors import sample_surface

EACH = 100


def without_face(scan, rng):
    """A real or a MakeHuman head with its face cut out, whole or in part: hair, ears, neck, collar and
    room."""
    face, points = mien.load_model().locate(scan), scan.points
    if scan.triangles is not None:
        points = sample_surface(Mesh(points, scan.triangles), 40_000, rng)
    x, y, z = face.canonical(points).T
    rest = points[(z < rng.uniform(-85, -65)) | (y < -100) | (y > 110) | (abs(x) > 110)] * face.mm_per_unit
    apart = np.linalg.norm(rest - rest[rng.integers(len(rest))], axis=1)
    return rest[apart < max(rng.uniform(90, 300), np.sort(apart)[1500])]


def terrain(rng):
    """A dome with fractal relief, alike on both sides half of the time."""
    x, y = np.mgrid[-110:110:1.5, -110:110:1.5]
    relief = sum(
        ndimage.gaussian_filter(rng.normal(size=x.shape), s) * s**2 * rng.uniform(0, 0.4)
        for s in (2, 4, 8, 16)
    )
    relief = (relief + relief[::-1]) / 1.4 if rng.random() < 0.5 else relief
    return np.stack(
        [x, y, relief - x * x / rng.uniform(120, 400) - y * y / rng.uniform(200, 800)], -1
    ).reshape(-1, 3)


def pottery(rng):
    """A vase with a handle."""
    height, around, along, ring = rng.uniform(0, 2 * np.pi, (4, 20_000))
    radius = 70 + sum(
        rng.normal(0, 18 / k) * np.sin(k * height / 2 + rng.uniform(0, 7)) for k in (1, 2, 3, 5)
    )
    body = np.column_stack([radius * np.cos(around), 38 * (height - np.pi), radius * np.sin(around)])
    reach = rng.uniform(15, 45) + 9 * np.cos(ring)
    return np.vstack(
        [body, np.column_stack([9 * np.sin(ring), reach * np.sin(along), 70 + reach * np.cos(along)])[:3000]]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model")
    arguments = parser.parse_args()
    model, rng, real = (
        mien.load_model(arguments.model),
        np.random.default_rng(0),
        arguments.data / "real-scans",
    )
    files = ("head-with-hair/scan.obj", "bust/scan.obj", "truedepth-mannequin/frame055.png")
    heads = [mien.read_scan(real / file) for file in files]
    kinds = {
        "real, without the face": [without_face(heads[n % 3], rng) for n in range(3 * EACH)],
        "real, an ear and a cheek": [
            mien.read_scan(file).points for file in real.glob("kinect/template_*.pcd")
        ],
        "MakeHuman, without the face": [
            without_face(s, rng) for s in makehuman_heads(arguments.data, EACH, AGES["adults"])
        ],
        "fractal domes": [terrain(rng) for _ in range(2 * EACH)],
        "vases": [pottery(rng) for _ in range(EACH)],
    }
    for kind, things in kinds.items():
        results = [
            embedded(model, mien.Scan(Rotation.random(random_state=rng).apply(points))) for points in things
        ]
        refused = Counter(result for result in results if isinstance(result, str))
        print(
            f"{kind}: {len(results) - refused.total()} of {len(results)} accepted;", dict(refused), flush=True
        )


if __name__ == "__main__":
    main()
