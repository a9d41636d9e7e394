"""From a scan to the one face that a decision is about: its scale, whose it is, and whether it is usable."""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

import numpy as np

from mien.errors import NoFaceError, Refusal
from mien.face.bystanders import BEHIND_MM, nearest_people
from mien.face.face import Face
from mien.face.finder import Finder, Sighting
from mien.face.surface import Surface
from mien.face.units import likely_scales, too_sparse, trial_scales
from mien.geometry.strays import without_strays
from mien.scan import Scan

# Adults' faces lie well within these multiples of the mean's size. Units are at least 2.54 times apart.
_LIFE_SIZES = (0.79, 1.25)
_POINTS_AT_A_TRIAL_SCALE = 7000  # A trial scale makes the scan no larger than a bust.
# With fewer points than this, a cloud of a head is too sparse for patches to form.
_FEWEST_POINTS = 1200
# The foreground is this deep. All the patches of a face lie within this much behind its nose.
_FOREGROUND_MM, _FACE_DEPTH_MM = 500.0, 100.0
_HAZE_CAUSES = {Refusal.NO_FACE, Refusal.DISTORTED, Refusal.HIDDEN}
# A clean face has fewer than this share of its points this far before it, within this radius of its middle.
_MOST_FLOATING, _FLOATING_MM, _CENTRAL_MM = 0.002, 4.0, 55.0


def locate(finder: Finder, scan: Scan) -> Face:
    """The one usable face in `scan`. Raises `NoFaceError` otherwise.

    A cloud that is refused, or has points floating before its face, is tried again without its haze of stray
    points. That comes second because a clean cloud of uneven density can look hazy too.
    """
    if scan.triangles is not None or scan.viewpoint is not None:
        return _locate(finder, scan)
    try:
        face = _locate(finder, scan)
    except NoFaceError as refusal:
        if refusal.kind in _HAZE_CAUSES and (cleared := _without_haze(finder, scan)):
            return cleared
        raise
    cleared = _without_haze(finder, scan) if _floating(face) > _MOST_FLOATING else None
    return cleared if cleared and cleared.quality.visible > face.quality.visible - 0.03 else face


def _floating(face: Face) -> float:
    """The share of the face's points that lie well before its range image, which left them out as specks."""
    x, y, z = face.points[:: len(face.points) // 600 + 1].T
    central = np.hypot(x, y - face.grid.centre_y_mm) < _CENTRAL_MM
    return np.count_nonzero(central & (z > face.grid.sample(face.heights, x, y) + _FLOATING_MM)) / len(z)


def _without_haze(finder: Finder, scan: Scan) -> Face | None:
    cleaned = scan.with_points(without_strays(scan.points, *scan.extent))
    with suppress(NoFaceError):
        if cleaned.count < scan.count:
            return _locate(finder, cleaned)
    return None


def _locate(finder: Finder, scan: Scan) -> Face:
    if not scan.count:
        raise NoFaceError(Refusal.NO_FACE, "the frame is empty; look at the sensor from 0.3 to 1 m")
    scales, stated = likely_scales(scan), scan.mm_per_unit
    fitting = []
    for scale in scales:
        if scale != scales[0] and too_sparse(scan, scale):
            continue
        surface = Surface(scan, scale)
        found = _sightings(finder, surface)
        if sightings := faces_in(finder, surface, found):
            return _the_face(finder, surface, sightings, unit_known=True)
        fitting += [scale / sighting.size for sighting in found]
    for scale in chain(fitting, _fitting_scales(finder, scan, scales)):
        if stated is not None and not is_life_size(stated / scale):
            raise NoFaceError(
                Refusal.SCALE,
                f"as read, the face is about {float(f'{stated / scale:.2g}'):g} times life size; check "
                "--units, --scale, --depth-scale or the focal length",
            )
        surface = Surface(scan, scale)
        if stated is None and (sightings := faces_in(finder, surface)):
            return _the_face(finder, surface, sightings, unit_known=False)
    if scales and scan.triangles is None and scan.count < _FEWEST_POINTS:
        raise NoFaceError(Refusal.COARSE, f"{scan.count} points are too few to show a face")
    raise NoFaceError(
        Refusal.NO_FACE, "nothing in the scan has the shape of a face; look at the sensor from 0.3 to 1 m"
    )


def is_life_size(size: float) -> bool:
    return _LIFE_SIZES[0] < size < _LIFE_SIZES[1]


def faces_in(finder: Finder, surface: Surface, found: list[Sighting] | None = None) -> list[Sighting]:
    """The life-size faces that count. Before a sensor, those are the nearest person's and any beside it, and
    it is a `NoFaceError` if the nearest person shows none while someone behind does.

    `found` are the surface's sightings, if they are known already.
    """

    def search(part: Surface) -> list[Sighting]:
        return [sighting for sighting in _sightings(finder, part) if is_life_size(sighting.size)]

    found = (
        search(surface) if found is None else [sighting for sighting in found if is_life_size(sighting.size)]
    )
    return nearest_people(surface, found, search) if found and surface.viewpoint_mm is not None else found


def _sightings(finder: Finder, surface: Surface) -> list[Sighting]:
    """Before a sensor, nobody far behind a face counts. So the rest of a room is searched only if its
    foreground does not settle it."""
    eye = surface.viewpoint_mm
    if eye is not None and (front := surface.foreground(_FOREGROUND_MM)).range_mm < surface.range_mm:
        found = list(finder.sightings(surface, part=front))
        settled_mm = front.range_mm - BEHIND_MM - _FACE_DEPTH_MM
        if any(is_life_size(s.size) and math.dist(s.pose.origin, eye) < settled_mm for s in found):
            return found
    return list(finder.sightings(surface))


def _fitting_scales(finder: Finder, scan: Scan, tried: list[float]) -> Iterator[float]:
    """Scales in millimetres per unit at which something in the scan would be a face of the mean size."""
    sparse = scan if scan.viewpoint is not None else scan.thinned(_POINTS_AT_A_TRIAL_SCALE)
    for scale in trial_scales(scan, tried):
        for sighting in finder.sightings(Surface(sparse, scale), thorough=False):
            yield scale / sighting.size


def _the_face(finder: Finder, surface: Surface, sightings: list[Sighting], unit_known: bool) -> Face:
    faces = [finder.face(surface, sighting.registration, unit_known) for sighting in sightings]
    usable = [face for face in faces if face.quality.refusal() is None]
    if len(usable) > 1:
        raise NoFaceError(Refusal.SEVERAL, f"the scan shows {len(usable)} faces; scan one person at a time")
    # Before a sensor, the first face is the nearest, and no other may stand in for it.
    face = usable[0] if usable and surface.viewpoint_mm is None else faces[0]
    if refusal := face.quality.refusal():
        raise refusal
    return face
