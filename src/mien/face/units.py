"""Which units a scan could be in, going by its size. Finding a face of the right size settles it."""

import math

import numpy as np

from mien.coordinates import even_sample
from mien.scan import MM_PER_UNIT, Scan

UNKNOWN = "unknown"  # The name of a unit that is neither stated nor one of the usual ones.
# Radii in mm: the smallest crop of a face, a typical head, head and shoulders, and a large room.
_SMALLEST, _TYPICAL, _BUST, _LARGEST = 35.0, 160.0, 450.0, 8000.0
# Rooms come in metres or millimetres. To be read as one in another unit, which takes time, a scan
# needs (radius / this)² points.
_SPARSEST_MM = 16.0
# The finder sees faces from 0.75 to 1.35 times life size, so these steps leave no gap.
_TRIAL_RADII_MM = (130.0, 200.0, 300.0, 85.0, 450.0)
_TRIAL_DISTANCES_MM = (450.0, 290.0, 700.0)
_SENSOR_DISTANCES_MM = (120.0, 1500.0)
# A face whose points are this far apart is too coarse to use. It still fills a cube of this side.
_FACE_SPACING_MM, _CUBE_MM = 6.0, 80.0
# Cubes are counted in a sample of this many points, if that leaves enough in each.
_POINTS_COUNTED, _FEWEST_COUNTED = 10_000, 10
_MIXING = np.array([1.0, 1e5, 1e10])  # Gives each cube a number of its own.


def likely_scales(scan: Scan) -> list[float]:
    """Millimetres per unit: the stated scale, or those of the units that fit, likeliest first."""
    if scan.mm_per_unit is not None:
        return [scan.mm_per_unit]
    radius = scan.extent[1]
    filled = min(_LARGEST, max(_BUST, _SPARSEST_MM * math.sqrt(scan.count)))
    fitting = [
        scale
        for unit, scale in MM_PER_UNIT.items()
        if _SMALLEST < radius * scale < (_LARGEST if unit in ("mm", "m") else filled)
    ]
    return sorted(fitting, key=lambda scale: abs(math.log(radius * scale / _TYPICAL)))


def too_sparse(scan: Scan, scale: float) -> bool:
    """Whether a cloud, at a scale that makes it a room, is nowhere dense enough to show a usable face."""
    if scan.triangles is not None or scan.extent[1] * scale < _BUST:
        return False
    counted = even_sample(scan.points, _POINTS_COUNTED)
    cubes = np.floor(counted * np.float32(scale / _CUBE_MM)) @ _MIXING
    needed = round((_CUBE_MM / _FACE_SPACING_MM) ** 2 * len(counted) / scan.count)
    cubes.sort()
    return needed >= _FEWEST_COUNTED and not (cubes[needed:] == cubes[:-needed]).any()


def likeliest_scale(scan: Scan) -> float:
    """The best guess where no face settles it."""
    return next(iter(likely_scales(scan)), 1.0)


def trial_scales(scan: Scan, tried: list[float]) -> list[float]:
    """Arbitrary scales at which to look for a face that was not found at those `tried`."""
    if scan.viewpoint is not None and scan.mm_per_unit is not None:
        nearest = float(np.quantile(np.linalg.norm(scan.sample() - scan.viewpoint, axis=1), 0.05))
        if not nearest or _SENSOR_DISTANCES_MM[0] < nearest * scan.mm_per_unit < _SENSOR_DISTANCES_MM[1]:
            return []
        return [distance / nearest for distance in _TRIAL_DISTANCES_MM]
    radius = scan.extent[1]
    scales = [trial / radius for trial in _TRIAL_RADII_MM] if radius else []
    return [scale for scale in scales if all(abs(math.log(scale / other)) > 0.1 for other in tried)]


def unit_name(mm_per_unit: float) -> str:
    return next((name for name, mm in MM_PER_UNIT.items() if mm == mm_per_unit), f"{mm_per_unit:g} mm")
