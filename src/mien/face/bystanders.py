"""Whom a depth frame is about: the nearest person, whether or not their face can be found."""

from collections.abc import Callable

import numpy as np

from mien.errors import NoFaceError, Refusal
from mien.face.finder import Sighting
from mien.face.surface import Surface
from mien.geometry.domes import nearest_dome
from mien.geometry.pose import Pose

# Someone who is this much further from the sensor is queuing behind, and not standing beside.
BEHIND_MM = 250.0
# Another head that is this much nearer than a face comes first. Noise and a turned head explain less.
_NEARER_MM = 40.0
# A person's own head with its hair or hat, and their body, in the canonical frame.
_HEAD_CENTRE, _HEAD_MM = np.array([0.0, 20.0, -90.0]), 185.0
_BODY_TOP_MM, _BODY_HALF_WIDTH_MM, _BODY_FRONT_MM = -70.0, 330.0, 230.0
_HEAD_DEPTH_MM = 100.0  # As a sensor sees it.
_MOST_SEARCHES = 3


def nearest_people(
    surface: Surface, sightings: list[Sighting], search: Callable[[Surface], list[Sighting]]
) -> list[Sighting]:
    """The nearest of the faces that a sensor saw, and then any beside it.

    Where a head is nearer than all of them, `search` looks for faces again with everyone behind it cut away.
    Raises `NoFaceError` if the nearest head shows none.
    """
    eye = surface.viewpoint_mm
    assert eye is not None
    for _ in range(_MOST_SEARCHES):
        ranges = [float(np.linalg.norm(sighting.pose.origin - eye)) for sighting in sightings]
        order = np.argsort(ranges)
        head_mm = head_before(surface, sightings[order[0]].pose)
        if head_mm is None:
            return [sightings[i] for i in order if ranges[i] < ranges[order[0]] + BEHIND_MM]
        scan, limit_mm = surface.scan, min(head_mm + BEHIND_MM, ranges[order[0]] - _NEARER_MM)
        near = np.linalg.norm(scan.points * surface.mm_per_unit - eye, axis=1) < limit_mm
        sightings = search(Surface(scan.with_points(scan.points[near]), surface.mm_per_unit))
        if not sightings:
            break
    raise NoFaceError(
        Refusal.NO_FACE,
        "the nearest person is turned away or covered, and the one behind does not count; look at the "
        "sensor one at a time, with nothing in between",
    )


def head_before(surface: Surface, face: Pose) -> float | None:
    """The range of the nearest head that is not this face's, if it is nearer than the face."""
    eye = surface.viewpoint_mm
    assert eye is not None
    within_mm = float(np.linalg.norm(face.origin - eye)) - _NEARER_MM
    if not len(surface.within(within_mm)):
        return None
    points = surface.within(within_mm + _HEAD_DEPTH_MM)
    local = face.to_local(points + eye)
    (x, y, z), off_head = local.T, local - _HEAD_CENTRE
    own = (y < _BODY_TOP_MM) & (abs(x) < _BODY_HALF_WIDTH_MM) & (z < _BODY_FRONT_MM)
    own |= np.einsum("pk,pk->p", off_head, off_head) < _HEAD_MM**2
    dome = nearest_dome(points[~own])
    return None if dome is None or (range_mm := float(np.linalg.norm(dome))) > within_mm else range_mm
