"""Things that cover the skin: masks, blindfolds, patches, veils, visors and hands.

Everything is in the canonical frame, where the eyes are at about (±32, 31, -37).
"""

import numpy as np

from mien.arrays import Floats
from mien.geometry.heights import Grid
from mien.geometry.pose import turned
from mien.jit import kernel
from mien.synthesis.dressing import hand
from mien.synthesis.meshes import Mesh, crumpled, sheet

# How often each kind is drawn. Masks are what a door sees most.
COVERS = {"mask": 0.4, "blindfold": 0.14, "patch": 0.16, "veil": 0.06, "visor": 0.1, "hand": 0.14}
_HEAD_GRID = Grid(size=64, pitch_mm=3.5, centre_y_mm=0.0, reach_mm=10.0)
_BEHIND_MM = -105.0  # Cloth that passes the edge of the head falls back to here.
_KNOTS = 40  # Along each side of a cloth.


def draw_cover(rng: np.random.Generator) -> str:
    return str(rng.choice(list(COVERS), p=list(COVERS.values())))


def cover(kind: str, skin: Floats, rng: np.random.Generator) -> Mesh:
    """One of `COVERS`, fitted to a head whose skin has these (V, 3) vertices."""
    if kind == "hand":
        place = (rng.normal(0, 12), rng.choice([-28, -28, 30]) + rng.normal(0, 10), rng.uniform(-12, 14))
        axes = turned(roll_deg=rng.choice([-1, 1]) * rng.uniform(30, 110)).T
        return hand(rng).placed(axes, place + rng.uniform(35, 75) * axes[1])
    if kind == "visor":
        bottom_mm, radius_mm = rng.choice([8, 8, -20, -90]) + rng.normal(0, 5), rng.uniform(80, 130)
        angles, y = np.linspace(-1.1, 1.1, 24), np.linspace(bottom_mm, rng.uniform(50, 100), 12)[:, None]
        front_mm = rng.uniform(-10, 6) if bottom_mm > 0 else rng.uniform(4, 18)
        z = front_mm + radius_mm * (np.cos(angles) - 1) - rng.uniform(0, 1 / 400) * y * y
        return sheet(radius_mm * np.sin(angles), y, z)
    return _draped(*_outline(kind, rng), skin, rng)


def _outline(kind: str, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The x and y of a cloth's knots, seen from the front."""
    across, down = np.meshgrid(np.linspace(-1, 1, _KNOTS), np.linspace(0, 1, _KNOTS))
    if kind == "patch":
        flat = np.stack([across * rng.uniform(14, 50), (2 * down - 1) * rng.uniform(12, 35)], axis=-1)
        x, y = (flat @ turned(roll_deg=rng.uniform(0, 180))[:2, :2]).transpose(2, 0, 1)
        return x + rng.normal(0, 25), y + rng.normal(10, 28)
    x = across * rng.uniform(55, 80)
    if kind == "mask":  # One in seven is worn under the nose.
        top = rng.uniform(6, 30) if rng.random() < 6 / 7 else rng.uniform(-16, -9)
        tops, bottoms = top - rng.uniform(0.05, 0.35) * np.hypot(x, 5), rng.uniform(-100, -75) + x * x / 250
    elif kind == "blindfold":
        tops, bottoms = (
            rng.uniform(44, 70) + 0 * x,
            rng.uniform(0, 20) + rng.uniform(0, 14) * np.exp(-x * x / 250),
        )
    else:
        tops, bottoms = 95 + 0 * x, rng.choice([-95, -95, -10, 15]) + 0 * x
    y = tops + down * (bottoms - tops)
    return x + rng.normal(0, 2), y + rng.normal(0, 0.04) * x


def _draped(x: Floats, y: Floats, skin: Floats, rng: np.random.Generator) -> Mesh:
    """Cloth over the skin: clinging or taut, smooth or pleated, and now and then moulded into a cup."""
    heights = np.nan_to_num(_HEAD_GRID.render(skin[skin[:, 2] > _BEHIND_MM]), nan=_BEHIND_MM)
    z = _tautened(_HEAD_GRID.sample(heights, x, y), int(np.exp(rng.uniform(np.log(4), np.log(400)))))
    down = np.linspace(0, 1, _KNOTS)[:, None]
    bulge_mm, pleats_mm = rng.choice([0, rng.uniform(0, 14)]), rng.choice([0, 0, rng.uniform(0, 3)])
    z = z + rng.uniform(1.2, 4) + bulge_mm * np.sin(np.pi * down) * np.sin(np.pi * down.T)
    z = z + pleats_mm * (down * rng.uniform(3, 6) % 1)
    return crumpled(sheet(x, y, z), rng, rng.uniform(10, 30), rng.uniform(0, 1.1) ** 2)


@kernel
def _tautened(z: Floats, rounds: int) -> Floats:
    """Lifts the (rows, columns) heights toward their convex hull, as pulling on a cloth does."""
    for _ in range(rounds):
        for row in range(len(z)):
            for column in range(z.shape[1]):
                if 0 < row < len(z) - 1:
                    z[row, column] = max(z[row, column], (z[row - 1, column] + z[row + 1, column]) / 2)
                if 0 < column < z.shape[1] - 1:
                    z[row, column] = max(z[row, column], (z[row, column - 1] + z[row, column + 1]) / 2)
    return z
