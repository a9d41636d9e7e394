"""A small dataset that needs no outside data: one example's face, reshaped and recoloured for each person."""

import numpy as np

import mien
from mien.data import EXAMPLES
from mien.formats import ply
from mien.formats.photos import placed


def bumps(points, rng, count, width_mm):
    """A smooth field of about unit size over the points."""
    centres = rng.uniform(-70, 70, (count, 2))
    near = np.exp(-np.square(points[:, None, :2] - centres).sum(axis=2) / width_mm**2)
    return near @ rng.normal(size=count) * 75 / width_mm / count**0.5


def write_people(folder, people, seed, scans=3):
    """A folder per person, of frontal coloured clouds in millimetres."""
    face = mien.load_model().locate(mien.read_scan(EXAMPLES / "person1.ply")).points.astype(float)
    rng = np.random.default_rng(seed)
    for person in range(people):
        (folder / f"p{person}").mkdir(parents=True)
        shape = 1.5 * bumps(face, rng, 60, 14)
        skin = rng.uniform(80, 180, 3) + 25 * bumps(face, rng, 60, 14)[:, None]
        for scan in range(scans):
            points = face + np.outer(shape + 0.5 * bumps(face, rng, 12, 25), (0, 0, 1))
            points += rng.normal(0, 0.1, points.shape) + rng.normal(0, 20, 3)
            colours = (skin + rng.normal(0, 8)).clip(0, 255).astype("u1")
            photo = placed(
                colours[None], np.column_stack([(np.arange(len(face)) + 0.5) / len(face), 0 * shape])
            )
            (folder / f"p{person}" / f"{scan}.ply").write_bytes(ply.write(points, None, photo, "absent.png"))
    return folder
