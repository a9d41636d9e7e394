"""Things that are not faces: rooms, prints, balls and clothes."""

import numpy as np

from mien.geometry.pose import random_axes, turned
from mien.synthesis.dressing import body, hand
from mien.synthesis.meshes import Mesh, blob, crumpled, join, sheet


def room(rng: np.random.Generator) -> Mesh:
    """A wall and some furniture behind the origin, for a sensor that looks from +z."""
    behind_mm = rng.uniform(300, 1400)
    span = np.linspace(-2500, 2500, 11)
    parts = [sheet(span, span[:, None], 0).placed(turned(*rng.normal(0, 8, 2)), (0, 0, -behind_mm))]
    for _ in range(rng.integers(0, 5)):
        thing = blob((0, 0, 0), rng.uniform(40, 220, 3), 10, rng.choice([1, 6]))
        place = (rng.choice([-1, 1]) * rng.uniform(300, 800), rng.uniform(-500, 200), 80 - behind_mm)
        parts.append(thing.placed(random_axes(rng), place))
    return join(parts)


def paper(rng: np.random.Generator, bent: bool) -> Mesh:
    """A print or a screen that faces +z: flat, or rolled, domed and creased to pass for a face."""
    x = np.linspace(-1, 1, 50) * rng.uniform(75, 150)
    y = np.linspace(-1, 1, 50)[:, None] * rng.uniform(100, 170)
    if not bent:
        return sheet(x, y, 0)
    radius_mm = rng.uniform(55, 220)
    z = radius_mm * (np.cos(x / radius_mm) - 1) - y * y * rng.choice([0, rng.uniform(0, 1 / 250)])
    z = z - rng.choice([0, rng.uniform(0, 0.8)]) * np.hypot(x, 3)
    if rng.random() < 0.4:  # A nose pushed out from behind.
        z = z + rng.uniform(5, 28) * np.exp(-((x / rng.uniform(9, 25)) ** 2) - (y / rng.uniform(14, 40)) ** 2)
    return crumpled(sheet(radius_mm * np.sin(x / radius_mm), y, z), rng, 45, rng.uniform(0, 1.6) ** 2)


def non_face(rng: np.random.Generator) -> Mesh:
    """Something of about a head's size at the origin, that a face finder might take for one."""
    kind = rng.random()
    if kind < 0.3:
        return paper(rng, bent=kind > 0.04)
    if kind < 0.6:
        radii = rng.uniform(55, 125) * rng.uniform(0.8, 1.25, 3)
        ball = blob((0, 0, -radii[2]), radii, 40, rng.choice([1, 1, 2, 5]))
        return crumpled(ball, rng, rng.uniform(15, 55), rng.uniform(0, 2.8) ** 2)
    if kind < 0.8:
        span = np.linspace(-160, 160, 60)
        cloth = crumpled(sheet(span, span[:, None], 0), rng, rng.uniform(50, 110), rng.uniform(5, 28))
        return crumpled(cloth, rng, rng.uniform(15, 35), rng.uniform(1, 6))
    if kind < 0.9:
        return body(rng).placed(turned(rng.uniform(-180, 180), rng.uniform(-40, 40)), (0, 170, 0))
    heap = [blob(rng.normal(0, 40, 3), rng.uniform(10, 70, 3)) for _ in range(6)]
    return join([*heap, hand(rng).placed(random_axes(rng), rng.normal(0, 50, 3))])
