"""The first guess: every curved patch of the scan votes for where the face is and how it is turned."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from mien.arrays import Floats
from mien.face.surface import Surface
from mien.geometry.cropping import box
from mien.geometry.patches import VOXEL_MM, Patches, curved_patches
from mien.geometry.pose import IDENTITY, Pose, axes_from
from mien.jit import kernel
from mien.runtime.network import Network

# Patches vote for this canonical point, in the middle of the face, where errors of angle move it least.
FACE_CENTRE = np.array([0.0, 12.0, -28.0])
VOTE_UNIT_MM = 30.0
# Votes this close in place (mm) and in direction (radians) count as agreeing.
_AGREE = np.repeat([22.0, 0.45, 0.45], 3)
_MOST_VOTES = 64
_LEAST_CONFIDENCE = 0.01  # A vote with less may support another, but is no candidate itself.
_DECISIVE = 2.0  # Things that are not faces hardly ever get this much support from half of their patches.
# How far from the middle of a scan a face is still worth looking for.
_SCAN_RANGE = box((-20_000,) * 3, (20_000,) * 3)


class Guess(NamedTuple):
    """`support` is about the number of patches that vote for `pose` with confidence."""

    pose: Pose
    support: float


def patches_of(surface: Surface, stride: int = 1) -> list[Iterator[Patches]]:
    """The patches that may lie on a face, in two halves. With a viewpoint, those are near it and
    bulge toward it."""
    centre = viewpoint = surface.viewpoint_mm
    if centre is not None and surface.scan.triangles is None:
        points = surface.within(surface.range_mm)
    else:
        centre = surface.scan.extent[0] * surface.mm_per_unit if centre is None else centre
        points = surface.sampled().points(Pose(IDENTITY.axes, centre), _SCAN_RANGE, 0.8 * VOXEL_MM)

    def placed(half: Iterator[Patches]) -> Iterator[Patches]:
        for images, axes, origins in half:
            if viewpoint is not None:
                facing = np.vecdot(axes[:, 2], origins) < 0
                images, axes, origins = (part.compress(facing, axis=0) for part in (images, axes, origins))
            yield Patches(images, axes, origins + centre)

    return [placed(half) for half in curved_patches(points, stride)] if len(points) else []


def guesses(
    voter: Network, surface: Surface, thorough: bool = True, least_support: float = 0.0
) -> Iterator[Guess]:
    """The places that votes agree on with more than `least_support`, best first.

    The voter gives each patch a confidence, and in the patch's own frame the face's centre, its up
    direction and its forward direction. Half of the patches usually settle it; if they do not, a
    `thorough` search hears the rest. Any other hears only a quarter.
    """
    votes = np.empty((0, 10))
    for half in patches_of(surface, 1 if thorough else 2):
        cast = (_votes(voter(images), axes, origins) for images, axes, origins in half if len(images))
        ranked = _agreed(votes := np.concatenate([votes, *cast]), least_support)
        best = next(ranked, None)
        if not thorough or (best is not None and best.support > _DECISIVE):
            return chain([best] if best else [], ranked)
    return _agreed(votes, least_support)


def _agreed(votes: Floats, least_support: float) -> Iterator[Guess]:
    votes = votes.take((-votes[:, 0]).argsort()[:_MOST_VOTES], axis=0)
    while (found := _strongest(votes))[0] > least_support:
        support, place = found
        axes = axes_from(place[3:6], place[6:])
        yield Guess(Pose(axes, place[:3] - FACE_CENTRE @ axes), support)


@kernel
def _strongest(votes: Floats) -> tuple[float, Floats]:
    """The most support that any of the (V, 10) votes has, and the mean of those who give it, who are
    then struck out."""
    most, place = 0.0, np.zeros(9)
    agreement, best = np.empty(len(votes)), np.zeros(len(votes))
    for a in range(len(votes)):
        support = 0.0
        for b in range(len(votes) if votes[a, 0] > _LEAST_CONFIDENCE else 0):
            apart = 0.0
            for k in range(9):
                apart += ((votes[a, 1 + k] - votes[b, 1 + k]) / _AGREE[k]) ** 2
            agreement[b] = np.exp(-apart / 2) if apart < 30 else 0.0
            support += agreement[b] * votes[b, 0]
        if support > most:
            most, best, agreement = support, agreement, best
    for b in range(len(votes) if most else 0):
        for k in range(9):
            place[k] += best[b] * votes[b, 0] * votes[b, 1 + k] / most
        if best[b] > 0.1:
            votes[b, 0] = 0
    return most, place


@kernel
def _votes(output: Floats, axes: Floats, origins: Floats) -> Floats:
    """The voter's (P, 10) output in the scan's frame: confidence, then centre, up and forward."""
    votes = np.zeros((len(output), 10))
    for p in range(len(output)):
        votes[p, 0] = 0.5 + 0.5 * np.tanh(output[p, 0] / 2)
        for first in range(1, 10, 3):
            x, y, z = output[p, first], output[p, first + 1], output[p, first + 2]
            scale = VOTE_UNIT_MM if first == 1 else 1 / (np.sqrt(x * x + y * y + z * z) + 1e-9)
            for k in range(3):
                along = x * axes[p, 0, k] + y * axes[p, 1, k] + z * axes[p, 2, k]
                votes[p, first + k] = scale * along + (origins[p, k] if first == 1 else 0.0)
    return votes
