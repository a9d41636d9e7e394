"""A mesh's edges as a table of neighbours, and a coarser graph to pool into."""

import numpy as np

from mien.arrays import Ints
from mien.jit import kernel

# Only the hub of a fan has more, and the table is as tall as the largest count.
_MOST_NEIGHBOURS = 16


def neighbour_table(triangles: Ints, vertices: int) -> Ints:
    """(K, vertices): each vertex itself, then those that share an edge with it, then `vertices` as filler."""
    table, tallest = _neighbours(np.ascontiguousarray(triangles, np.int64), vertices)
    return table[:tallest]


@kernel
def _neighbours(triangles: Ints, vertices: int) -> tuple[Ints, int]:
    table, counts = np.full((_MOST_NEIGHBOURS + 1, vertices), vertices, np.int64), np.ones(vertices, np.int64)
    table[0] = np.arange(vertices)
    for t in range(len(triangles)):
        for corner in range(3):
            for step in range(1, 3):
                a, b, known = triangles[t, corner], triangles[t, (corner + step) % 3], False
                for k in range(counts[a]):
                    known |= table[k, a] == b
                if not known and counts[a] <= _MOST_NEIGHBOURS:
                    table[counts[a], a] = b
                    counts[a] += 1
    return table, counts.max()


def coarsened(table: Ints, triangles: Ints) -> tuple[Ints, Ints]:
    """Vertices gathered around hubs, no two of which are neighbours: the (K, hubs) vertices around each
    hub, and the table of the hubs' own neighbours."""
    groups, hubs = _groups(table)
    members = table[:, hubs]
    return np.where(members < len(groups), members, hubs), neighbour_table(groups[triangles], len(hubs))


@kernel
def _groups(table: Ints) -> tuple[Ints, Ints]:
    """Each vertex's group, and each group's hub."""
    vertices, count = table.shape[1], 0
    groups, hubs = np.full(vertices + 1, -1, np.int64), np.empty(vertices, np.int64)
    for vertex in range(vertices):
        if groups[vertex] < 0:
            for k in range(len(table)):
                if groups[table[k, vertex]] < 0:
                    groups[table[k, vertex]] = count
            hubs[count] = vertex
            count += 1
    return groups[:vertices], hubs[:count]
