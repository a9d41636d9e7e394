"""Thinning a cloud to one point per voxel, in cells that can be looked up by position."""

from typing import NamedTuple

import numpy as np

from mien.arrays import Floats, Ints
from mien.jit import kernel, subroutine

# A cell's key packs its three indices into 20 bits each.
_BITS = 20
_MIDDLE = 1 << (_BITS - 1)
_BLOCK = 256


class Cells(NamedTuple):
    """Thinned points, sorted into cubes of 4 by 4 by 4 voxels.

    Cell c holds `points[starts[c]:starts[c + 1]]`. `keys[c]` is its position, and `table` is a hash
    table of cell numbers, -1 where free. `centres[c]` is the mean of its points.
    """

    points: Floats
    starts: Ints
    keys: Ints
    table: Ints
    centres: Floats


def thin(points: Floats, voxel_mm: float) -> Cells:
    """Keep the first of the (N, 3) float32 points in each voxel. They must lie within 2 km of 0."""
    points, slots = np.ascontiguousarray(points), 1 << 13
    while True:
        cells = Cells(*_thin(points, voxel_mm, slots))
        if len(cells.keys) < slots // 2:
            return cells
        slots *= 8


@subroutine
def colour_of(key: int) -> int:
    """0 or 1 for a cell, such that cells that share a side differ."""
    return (key ^ (key >> _BITS) ^ (key >> (2 * _BITS))) & 1


@subroutine
def _slot(table: Ints, keys: Ints, key: int) -> int:
    """Where `key` is in the table, or else where it belongs."""
    slot = ((key * 0x2545F4914F6CDD1D) >> 36) & (len(table) - 1)
    while table[np.uint64(slot)] >= 0 and keys[np.uint32(table[np.uint64(slot)])] != key:
        slot = (slot + 1) & (len(table) - 1)
    return slot


@subroutine
def _place(flat: Floats, voxel_mm: float, keys: Ints, voxels: Ints) -> None:
    """Write each point's cell's key, and its voxel as a bit. On its own, this loop vectorises."""
    per_mm, middle = np.float32(1 / voxel_mm), 4 * _MIDDLE
    for i in range(len(flat) // 3):
        x = np.int32(np.floor(flat[3 * i] * per_mm)) + middle
        y = np.int32(np.floor(flat[3 * i + 1] * per_mm)) + middle
        z = np.int32(np.floor(flat[3 * i + 2] * per_mm)) + middle
        keys[i] = ((x >> 2) << (2 * _BITS)) | ((y >> 2) << _BITS) | (z >> 2)
        voxels[i] = 1 << (((x & 3) << 4) | ((y & 3) << 2) | (z & 3))


@kernel
def _thin(points: Floats, voxel_mm: float, slots: int) -> tuple[Floats, Ints, Ints, Ints, Floats]:
    """Sort the first point of each voxel into cells. This gives up once the hash table is half full."""
    limit, table = slots // 2, np.full(slots, -1, np.int32)
    keys, taken = np.empty(limit, np.int64), np.zeros(limit, np.int64)
    starts = np.zeros(limit + 2, np.int64)
    kept, cell_of = np.empty(len(points), np.int32), np.empty(len(points), np.int32)
    places, voxels = np.empty(_BLOCK, np.int64), np.empty(_BLOCK, np.int64)
    cells = count = 0
    for first in range(0, len(points), _BLOCK):
        size = min(_BLOCK, len(points) - first)
        _place(points[first : first + size].reshape(-1), voxel_mm, places, voxels)
        for i in range(size):
            slot = np.uint64(_slot(table, keys, places[i]))
            if table[slot] < 0:
                if cells == limit - 1:
                    return points, starts, keys, table, points
                table[slot], keys[cells] = cells, places[i]
                cells += 1
            cell = np.uint32(table[slot])
            kept[np.uint64(count)], cell_of[np.uint64(count)] = first + i, cell
            count += (taken[cell] & voxels[i]) == 0
            taken[cell] |= voxels[i]
    for i in range(count):
        starts[cell_of[i] + 2] += 1
    for c in range(cells):
        starts[c + 2] += starts[c + 1]
    ordered, centres = np.empty((count, 3), np.float32), np.zeros((cells, 3), np.float32)
    for i in range(count):
        cell = cell_of[i]
        for k in range(3):
            ordered[starts[cell + 1], k] = points[kept[i], k]
            centres[cell, k] += points[kept[i], k]
        starts[cell + 1] += 1
    for c in range(cells):
        for k in range(3):
            centres[c, k] /= starts[c + 1] - starts[c]
    return ordered, starts[: cells + 1], keys[:cells], table, centres


@subroutine
def neighbours(table: Ints, keys: Ints, cell: int, reach: np.int64, out: Ints) -> int:
    """Write the cells within `reach` steps of `cell`, itself included, to `out`; return how many.

    A plain integer as `reach` would be compiled in, once for each value.
    """
    count = 0
    for x in range(-reach, reach + 1):
        for y in range(-reach, reach + 1):
            for z in range(-reach, reach + 1):
                out[count] = table[_slot(table, keys, keys[cell] + (x << (2 * _BITS)) + (y << _BITS) + z)]
                count += out[count] >= 0
    return count
