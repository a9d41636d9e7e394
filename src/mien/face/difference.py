"""A heat map of how far apart two faces are, where an expression does not move them."""

import numpy as np
from PIL import Image

from mien.arrays import Floats, Mask
from mien.face.face import Face
from mien.face.picture import TILE_PX, shaded
from mien.geometry.heights import Grid

FAR_APART_MM = 3.0
_HEAT = ((110, 250, 235), (170, 235, 70), (245, 170, 60))  # Red, green and blue, each from near to far.
_GREY = (205, 205, 205)
_FITS = 8


def distances_mm(a: Face, b: Face) -> Floats:
    """(size, size): how far `b`'s surface lies from `a`'s over forehead, eyes and nose, and NaN elsewhere.

    The mouth and cheeks are left out, since a laugh moves them further than a stranger's differ. Each face
    was aligned as a whole, so the remaining shift and tilt between them are fitted and taken out here.
    """
    x, y = a.grid.centres()
    down, across = np.gradient(a.heights, a.grid.pitch_mm)
    apart, stretch = a.heights - b.heights, np.sqrt(1 + down**2 + across**2)
    seen = _rigid(a.grid) & np.isfinite(apart + stretch)
    # Point-to-plane distances, which a small shift or tilt changes by a sum of these terms.
    terms = np.stack([np.ones_like(x), x, y, across, down], axis=-1)[seen] / stretch[seen, None]
    left = gaps = (apart / stretch)[seen]
    for _ in range(_FITS):  # Least absolute deviations, by reweighting, so that glasses do not tilt the fit.
        weights = 1 / np.sqrt(np.maximum(abs(left), 0.3))
        left = gaps - terms @ np.linalg.lstsq(terms * weights[:, None], gaps * weights)[0]
    distances = np.full_like(apart, np.nan)
    distances[seen] = abs(left)
    return distances


def difference_picture(a: Face, b: Face) -> Image.Image:
    """The first face, tinted by `distances_mm`: blue at 0, red from `FAR_APART_MM`, and else grey."""
    share = distances_mm(a, b) / FAR_APART_MM
    colours = np.stack([np.interp(np.nan_to_num(share), (0, 0.5, 1), channel) for channel in _HEAT], axis=-1)
    return shaded(a.heights, a.grid.pitch_mm, np.where(np.isnan(share)[..., None], _GREY, colours), TILE_PX)


def _rigid(grid: Grid) -> Mask:
    """An oval over the brow and the eyes, and one down the nose, in millimetres from its tip."""
    x, y = grid.centres()
    return (np.hypot(x / 52, (y - 46) / 22) < 1) | (np.hypot(x / 17, (y - 20) / 28) < 1)
