"""The main landmarks of a face, by cascaded linear regression on its range image (supervised descent).

A first stage places all of them from the whole face. Each later stage moves each one by what lies around it.
`mien.training.landmarks` learns the weights.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np

from mien.arrays import Floats
from mien.data import DEFAULT_MODEL
from mien.face.face import Face
from mien.geometry.heights import Grid

# Left and right are the person's own.
NAMES = (
    "right_eye_outer",
    "right_eye_inner",
    "left_eye_inner",
    "left_eye_outer",
    "nasion",
    "nose_tip",
    "right_nose_wing",
    "left_nose_wing",
    "right_mouth_corner",
    "left_mouth_corner",
    "chin",
)
WEIGHTS = DEFAULT_MODEL.with_name("landmarks.npz")
GRID = Grid(size=90, pitch_mm=2.0, centre_y_mm=0.0, reach_mm=5.0)
PATCH_STEPS_MM = (4.0, 2.5, 2.0)  # Between a patch's samples, in each later stage.
_PATCH = np.mgrid[-4:5, -4:5].reshape(2, -1)
_WHOLE = np.meshgrid(np.arange(-54.0, 55, 6), np.arange(-88.0, 61, 6))
# Heights are clipped this far from what is usual, so that hair or a hand cannot pull a landmark far.
_WHOLE_CLIP_MM, _PATCH_CLIP_MM = 20.0, 12.0
_SEEN_MM = 6.0


@dataclass(frozen=True)
class Landmarks:
    """`points` are by name, in the scan's own coordinates and units. Those named in `unseen` have no scanned
    skin near them, and are inferred from the rest of the face."""

    points: dict[str, Floats]
    unseen: list[str]


@dataclass(frozen=True)
class Cascade:
    """`mean` is the usual range image on `GRID`. `whole` (F, 3 L) are the first stage's weights for L
    landmarks, and `local` (stages, L, P, 3) those of the later ones."""

    mean: Floats
    whole: Floats
    local: Floats

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as arrays:
            return cls(**{name: arrays[name].astype(np.float32) for name in arrays})

    def place(self, heights: Floats) -> Floats:
        """The (L, 3) canonical landmarks of a range image on `GRID`."""
        image = filled(heights, self.mean)
        places = (whole_features(image, self.mean) @ self.whole).reshape(-1, 3)
        for step_mm, weights in zip(PATCH_STEPS_MM, self.local, strict=True):
            places = places + np.einsum("lp,lpk->lk", local_features(image, places, step_mm), weights)
        return places


def landmarks(face: Face) -> Landmarks:
    """The eye corners, nasion, nose tip and wings, mouth corners and chin of a face from `Model.locate`."""
    heights = face.range_image(GRID)
    places = _packaged().place(heights)
    skin = GRID.points(heights)
    gaps_mm = np.linalg.norm(skin - places[:, None], axis=2).min(axis=1, initial=np.inf)
    unseen = [name for name, gap in zip(NAMES, gaps_mm, strict=True) if gap > _SEEN_MM]
    return Landmarks(dict(zip(NAMES, face.in_scan(places), strict=True)), unseen)


def filled(heights: Floats, mean: Floats) -> Floats:
    """A range image with its holes filled from the face's other side, or else from the mean."""
    mirrored = np.where(np.isfinite(heights), heights, heights[:, ::-1])
    return np.where(np.isfinite(mirrored), mirrored, mean)


def whole_features(image: Floats, mean: Floats) -> Floats:
    """(F,): how the face departs from the mean, coarsely, and then 1."""
    blur = GRID.gaussian(2.5)
    departure = blur @ (image - mean).clip(-_WHOLE_CLIP_MM, _WHOLE_CLIP_MM) @ blur.T
    return np.append(GRID.sample(departure, *_WHOLE), 1)


def local_features(image: Floats, places: Floats, step_mm: float) -> Floats:
    """(L, P): for each of the (L, 3) places, the heights around it, where all the places are, and 1."""
    x, y, z = places.T[..., None]
    patches = GRID.sample(image, x + step_mm * _PATCH[0], y + step_mm * _PATCH[1]) - z
    shared = np.tile(np.append(places, 1), (len(places), 1))
    return np.hstack([patches.clip(-_PATCH_CLIP_MM, _PATCH_CLIP_MM), shared])


@cache
def _packaged() -> Cascade:
    return Cascade.load(WEIGHTS)
