"""A small mesh, for graph convolutions."""

import threading
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from mien.arrays import Floats, Ints
from mien.errors import NoFaceError, Refusal, missing_extra
from mien.geometry.graphs import coarsened, neighbour_table
from mien.geometry.heights import Grid
from mien.geometry.subsampling import SAMPLERS
from mien.model.inputs.base import Tensors, raw_points, scan_of
from mien.model.inputs.points import at_most, standardised
from mien.model.inputs.relief import ReliefInput, lattice
from mien.model.specimens import Specimen

Mesh = tuple[Floats, Ints | None]
_POOL = 4096  # The vertices that resampling draws from.
# Triangulating more of a cloud than this, only to decimate it, takes seconds and changes little.
_MOST_TRIANGULATED = 12_000
_SLACK = 64  # How far decimation may miss the number of vertices.
# The library works on one global mesh, so two threads in it would swap faces.
_SIMPLIFYING = threading.Lock()


class MeshInput(ReliefInput):
    """`quadric` decimates the mesh, or a cloud's Delaunay triangulation. `resample` triangulates a
    sample of the vertices. `lattice` is for an aligned face, where it needs no triangulating at all.
    `auto` is that where it can be, and otherwise `quadric`."""

    reduction: Literal["auto", "lattice", "quadric", "resample"] = "auto"
    vertices: int = Field(default=2048, ge=64, le=_POOL)
    scale: bool = True
    pooling: bool = False

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if self.reduction == "lattice" and self.source == "raw":
            raise ValueError("a raw scan is reduced by quadric or resample")
        return self

    @property
    def on_lattice(self) -> bool:
        return self.source == "aligned" and self.reduction in ("auto", "lattice")

    def from_relief(self, relief_mm: Floats, grid: Grid) -> Mesh:
        """Vertices in millimetres, and triangles unless they are yet to be resampled."""
        pixels, places, triangles = lattice(grid, self.vertices if self.on_lattice else None)
        mesh = np.column_stack([places, relief_mm.take(pixels)]), triangles
        return mesh if self.on_lattice else self._reduced(mesh)

    def from_scan(self, specimen: Specimen) -> Mesh:
        scan = scan_of(specimen)
        return self._reduced((raw_points(scan), scan.triangles))

    def _reduced(self, mesh: Mesh) -> Mesh:
        if self.reduction == "resample":
            return at_most(mesh[0] if mesh[1] is None else _decimated(mesh, _POOL)[0], _POOL), None
        return _decimated(mesh, self.vertices)

    def tensors(self, extracted: Mesh, sampling: str = "random", seed: Any = 0) -> Tensors:
        """(N, 3) vertices and their neighbour table; with pooling, also what `coarsened` gives."""
        points, triangles = extracted
        if triangles is None:
            points = SAMPLERS[sampling](points, min(1, self.vertices / len(points)), seed=seed)
            triangles = _delaunay(points)
        table = neighbour_table(triangles, len(points))
        coarse = coarsened(table, triangles) if self.pooling else ()
        return standardised(points, self.source, self.scale), table, *coarse


def _delaunay(points: Floats) -> Ints:
    with missing_extra("methods"):
        from scipy.spatial import Delaunay, QhullError

    try:
        return Delaunay(points[:, :2] - points[:, :2].mean(axis=0)).simplices
    except QhullError as error:
        raise NoFaceError(Refusal.NO_FACE, "seen along z, the points lie on a line") from error


def _decimated(mesh: Mesh, vertices: int) -> Mesh:
    with missing_extra("methods"):
        from fast_simplification import simplify

    points, triangles = mesh
    if triangles is None:
        points = at_most(points, _MOST_TRIANGULATED)
        triangles = _delaunay(points)
    centre = points.mean(axis=0)
    points = points - centre
    # The library aims at a number of triangles, and a mesh with long borders is left with more vertices.
    for _ in range(3):
        if len(points) > vertices + _SLACK:
            wanted = len(triangles) * vertices // len(points)
            with _SIMPLIFYING:
                points, triangles = simplify(points, triangles, target_count=wanted)
    if len(points) > vertices + _SLACK or not len(triangles):  # A soup of triangles that share no edges.
        points = at_most(points if len(triangles) else mesh[0] - centre, vertices)
        triangles = _delaunay(points)
    return (points + centre).astype(np.float32), triangles
