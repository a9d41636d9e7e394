"""Reading each format beside trimesh, at 100,000 and 1,000,000 points.

python benchmarks/formats.py
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import trimesh
from common import median_s

import mien
from mien.geometry.raster import grid_triangles

sys.path.append(str(Path(__file__).parents[1]))
from tests.formats.writers import ALL

FOR_TRIMESH = (".ply", ".obj", ".off", ".stl", ".glb", ".gltf", ".xyz")


def surface(side):
    y, x = np.mgrid[-100 : 100 : side * 1j, -100 : 100 : side * 1j]
    points = np.stack([x, y, 20 * np.sin(x / 17) * np.cos(y / 23)], axis=-1).reshape(-1, 3)
    return points, grid_triangles(np.ones((side, side), bool))


def times(name, mesh, folder):
    """Ours, and trimesh's with its merging of vertices turned off, where it reads the file."""
    path = folder / name
    path.write_bytes(ALL[name](*mesh))
    repeats = (
        7 if path.stat().st_size < 5e7 and "text" not in name and path.suffix not in (".obj", ".off") else 1
    )
    ours, theirs = median_s(lambda: mien.read_scan(path), max(repeats, 3)), None
    if path.suffix in FOR_TRIMESH and name != "big.ply":
        theirs = median_s(lambda: trimesh.load(path, process=False), repeats)
    path.unlink()
    return ours, theirs


if __name__ == "__main__":
    meshes = surface(316), surface(1000)
    print(
        "| file | 100,000 points | trimesh takes | 1,000,000 points | trimesh takes | growth "
        "|\n|---|---|---|---|---|---|"
    )
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or ALL:
            small, large = (times(name, mesh, Path(scratch)) for mesh in meshes)
            cells = [
                f"{1000 * ours:.1f} ms | {f'{theirs / ours:.1f}x' if theirs else ''}"
                for ours, theirs in (small, large)
            ]
            print(f"| {name} | {' | '.join(cells)} | {large[0] / small[0]:.0f}x |", flush=True)
