"""The first guess: every curved patch of the scan votes for where the face is and how it is turned."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from mien.arrays import Floats
from mien.face.surface import Surface, sparser
from mien.geometry.patches import VOXEL_MM, Patches, curved_patches
from mien.geometry.pose import Pose, axes_from
from mien.geometry.sampling import box
from mien.runtime.network import Network

# Patches vote for this canonical point, in the middle of the face, where errors of angle move it least.
FACE_CENTRE = np.array([0.0, 12.0, -28.0])
VOTE_UNIT_MM = 30.0
# Votes this close in place (mm) and in direction (radians) count as agreeing.
_AGREE = np.repeat([22.0, 0.45, 0.45], 3)
_MOST_VOTES = 64
_DECISIVE = 2.0  # Things that are not faces hardly ever get this much support from half of their patches.
# How far from a sensor a face is still worth looking for, and how far from the middle of any other scan.
_SENSOR_RANGE = box((-2000, -2000, -2000), (2000, 2000, 2000))
_SCAN_RANGE = _SENSOR_RANGE * 10
# Spread over a camera's view, this many points still fill the voxels of a face near enough to use.
_POINTS_OF_A_FRAME = 60_000


class Guess(NamedTuple):
    """`support` is about the number of patches that vote for `pose` with confidence."""

    pose: Pose
    support: float


def patches_of(surface: Surface) -> list[Iterator[Patches]]:
    """The patches that may lie on a face, in two halves. With a viewpoint, those are near it and
    bulge toward it."""
    viewpoint = surface.viewpoint_mm
    if viewpoint is None:
        centre, bounds = surface.centre_mm, _SCAN_RANGE
    else:
        centre, bounds = viewpoint, _SENSOR_RANGE
        surface = Surface(sparser(surface.scan, _POINTS_OF_A_FRAME), surface.mm_per_unit)
    points = surface.points(Pose(np.eye(3), centre), bounds, 0.8 * VOXEL_MM)

    def placed(half: Iterator[Patches]) -> Iterator[Patches]:
        for images, axes, origins in half:
            facing = slice(None) if viewpoint is None else np.einsum("pk,pk->p", axes[:, 2], origins) < 0
            yield Patches(images[facing], axes[facing], origins[facing] + centre)

    return [placed(half) for half in curved_patches(points)] if len(points) else []


def guesses(voter: Network, surface: Surface, thorough: bool = True) -> Iterator[Guess]:
    """The places that votes agree on, best first.

    The voter gives each patch a confidence, and in the patch's own frame the face's centre, its up
    direction and its forward direction. Half of the patches usually settle it; if they do not, a
    `thorough` search hears the rest.
    """
    votes = np.empty((0, 10))
    for half in patches_of(surface):
        votes = np.concatenate([votes, *(_votes(voter, patches) for patches in half if len(patches.images))])
        ranked = _agreed(votes)
        best = next(ranked, None)
        if best is not None and (best.support > _DECISIVE or not thorough):
            return chain([best], ranked)
    return _agreed(votes)


def _agreed(votes: Floats) -> Iterator[Guess]:
    votes = votes[np.argsort(-votes[:, 0])[:_MOST_VOTES]]
    weights, places = votes[:, 0].copy(), votes[:, 1:]
    scaled = (places - places[:1]) / _AGREE
    lengths = np.einsum("ak,ak->a", scaled, scaled)
    agreement = np.exp(np.maximum(scaled @ scaled.T - (lengths[:, None] + lengths) / 2, -30))
    while weights.any():
        support = agreement @ weights * (weights > 0)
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
