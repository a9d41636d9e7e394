"""The first guess: every curved patch of the scan votes for where the face is and how it is turned."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mien.arrays import Floats
from mien.face.surface import Surface
from mien.geometry.patches import VOXEL_MM, Patches, curved_patches
from mien.geometry.pose import Pose, axes_from
from mien.geometry.sampling import box
from mien.runtime.network import Network

# Patches vote for this canonical point, in the middle of the face, where errors of angle move it least.
FACE_CENTRE = np.array([0.0, 12.0, -28.0])
VOTE_UNIT_MM = 30.0
# Votes this close in place and in direction count as agreeing.
_AGREE_MM, _AGREE_RAD = 22.0, 0.45
_MOST_VOTES = 256
# How far from a sensor a face is still worth looking for, and how far from the middle of any other scan.
_SENSOR_RANGE = box((-2000, -2000, -2000), (2000, 2000, 2000))
_SCAN_RANGE = _SENSOR_RANGE * 10


class Guess(NamedTuple):
    """`support` is about the number of patches that vote for `pose` with confidence."""

    pose: Pose
    support: float


def patches_of(surface: Surface) -> Iterator[Patches]:
    """The patches that may lie on a face. With a viewpoint, those are near it and bulge toward it."""
    viewpoint = surface.viewpoint_mm
    centre = surface.centre_mm if viewpoint is None else viewpoint
    bounds = _SCAN_RANGE if viewpoint is None else _SENSOR_RANGE
    points = surface.points(Pose(np.eye(3), centre), bounds, 0.8 * VOXEL_MM)
    for images, axes, origins in curved_patches(points) if len(points) else ():
        facing = slice(None) if viewpoint is None else np.einsum("pk,pk->p", axes[:, 2], origins) < 0
        yield Patches(images[facing], axes[facing], origins[facing] + centre)


def guesses(voter: Network, surface: Surface) -> Iterator[Guess]:
    """The places that votes agree on, best first.

    The voter gives each patch a confidence, and in the patch's own frame the face's centre, its up
    direction and its forward direction.
    """
    batches = [_votes(voter, patches) for patches in patches_of(surface) if len(patches.images)]
    if not batches:
        return
    votes = np.concatenate(batches)
    votes = votes[np.argsort(-votes[:, 0])[: min(_MOST_VOTES, np.count_nonzero(votes[:, 0] > 0.005))]]
    weights, places = votes[:, 0].copy(), votes[:, 1:]
    scaled = places / np.repeat([_AGREE_MM, _AGREE_RAD, _AGREE_RAD], 3)
    gaps = scaled[:, None] - scaled
    agreement = np.exp(-0.5 * np.einsum("abk,abk->ab", gaps, gaps))
    while weights.any():
        support = np.einsum("ab,b->a", agreement, weights) * (weights > 0)
        best = support.argmax()
        centre, up, forward = ((agreement[best] * weights) @ places / support[best]).reshape(3, 3)
        axes = axes_from(up, forward)
        yield Guess(Pose(axes, centre - FACE_CENTRE @ axes), float(support[best]))
        weights[agreement[best] > 0.1] = 0


def _votes(voter: Network, patches: Patches) -> Floats:
    """(P, 10): confidence, then centre, up and forward in the scan's frame."""
    output = voter(patches.images)
    vectors = (output[:, 1:].reshape(-1, 3, 3) @ patches.axes).astype(np.float64)
    vectors[:, 0] = patches.origins + VOTE_UNIT_MM * vectors[:, 0]
    vectors[:, 1:] /= np.linalg.norm(vectors[:, 1:], axis=2, keepdims=True) + 1e-9
    return np.column_stack([0.5 + 0.5 * np.tanh(output[:, 0] / 2), vectors.reshape(-1, 9)])
