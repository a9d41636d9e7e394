"""Removing the haze of stray points that some scanning apps leave around a surface."""

import math

import numpy as np

from mien.arrays import Floats, Ints
from mien.jit import kernel

_SIDE = 64  # Voxels along the counting grid. Points beyond it are left alone.
_POINTS_A_VOXEL = 70  # Sets the voxel's size so that one on the surface holds about a dozen points.
_MOST_VOXELS_A_RADIUS = 24
# A voxel is thin if it holds under this share of what a typical point's does. A clean surface grazes some
# voxels, and has a haze only where more than this share of the occupied ones are thin.
_THIN, _HAZY = 0.2, 0.33


def without_strays(points: Floats, middle: Floats, radius: float) -> Floats:
    """The (N, 3) float32 points without those in thin voxels, if there is a haze. Otherwise they are
    untouched. Nine points in ten lie within `radius` of `middle`."""
    if not radius > 0:
        return points
    per_unit = min(math.sqrt(len(points) / _POINTS_A_VOXEL), _MOST_VOXELS_A_RADIUS) / radius
    voxels, counts, least = _counted(points.reshape(-1), middle.astype(np.float32), per_unit)
    return points.compress(counts[voxels] >= least, axis=0) if least else points


@kernel
def _counted(flat: Floats, middle: Floats, per_unit: float) -> tuple[Ints, Ints, float]:
    """Each point's voxel, each voxel's count, and the least count that is not thin, or 0 with no haze."""
    voxels, counts = np.empty(len(flat) // 3, np.uint32), np.zeros(_SIDE**3 + 1, np.int32)
    gain, half, edge = np.float32(per_unit), np.float32(_SIDE / 2), np.float32(_SIDE)
    mx, my, mz = middle[0], middle[1], middle[2]
    for i in range(len(voxels)):
        x = np.floor((flat[3 * i] - mx) * gain + half)
        y = np.floor((flat[3 * i + 1] - my) * gain + half)
        z = np.floor((flat[3 * i + 2] - mz) * gain + half)
        inside = (x >= 0) & (x < edge) & (y >= 0) & (y < edge) & (z >= 0) & (z < edge)
        voxels[i] = np.int32((x * edge + y) * edge + z if inside else edge * edge * edge)
    for voxel in voxels:
        counts[voxel] += 1
    beyond, counts[-1] = counts[-1], 0
    # The geometric mean, over a sample of the points, so that one crowded voxel does not set it.
    logs = sampled = 0.0
    for i in range(0, len(voxels), len(voxels) // 500 + 1):
        logs, sampled = logs + np.log(max(counts[voxels[i]], 1)), sampled + (voxels[i] < _SIDE**3)
    least, occupied, thin = np.int32(_THIN * np.exp(logs / max(sampled, 1)) + 1), np.int32(0), np.int32(0)
    for i in range(len(counts)):
        occupied += np.int32(counts[i] > 0)
        thin += np.int32((counts[i] > 0) & (counts[i] < least))
    counts[-1] = beyond + least
    return voxels, counts, float(least) if thin > _HAZY * occupied else 0.0
