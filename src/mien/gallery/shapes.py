"""The shape that is kept of each enrolled scan, so that a later model can embed it again."""

import struct
import zlib

import numpy as np
from PIL import Image

from mien.arrays import Floats
from mien.errors import GalleryError
from mien.face.face import Face
from mien.face.picture import TILE_PX, shaded
from mien.geometry.heights import Grid
from mien.scan import Scan

# Part of the gallery's format: the face and its margin, at 1 mm.
_GRID = Grid(size=180, pitch_mm=1.0, centre_y_mm=0.0, reach_mm=5.0)
_FLOOR_MM = -110.0
_HEADER = struct.Struct("<f")
MOST_BYTES = 40_000
_CLAY = np.array((226, 214, 200))


def pack_shape(face: Face) -> bytes:
    """The face at its true size: the step in mm, then zlib of the heights' differences down columns,
    low bytes first. 0 is unseen."""
    heights, step_mm = _GRID.render(face.points * np.float32(face.size)), 0.05
    while True:
        levels = np.nan_to_num(np.rint((heights.clip(_FLOOR_MM + 5, 40) - _FLOOR_MM) / step_mm)).astype("<i2")
        planes = np.diff(levels, axis=0, prepend=np.int16(0)).astype("<i2").reshape(-1, 1).view(np.uint8).T
        packed = _HEADER.pack(step_mm) + zlib.compress(planes.tobytes(), 4)
        if len(packed) <= MOST_BYTES:
            return packed
        step_mm *= 2


def unpack_shape(data: bytes) -> Scan:
    """The face in millimetres, in the canonical pose of the model that enrolled it."""
    return Scan(_GRID.points(_heights(data)), units="mm")


def shape_picture(data: bytes) -> Image.Image:
    """Draw the face from the front."""
    return shaded(_heights(data), _GRID.pitch_mm, _CLAY, TILE_PX)


def _heights(data: bytes) -> Floats:
    try:
        planes = np.frombuffer(zlib.decompress(data[_HEADER.size :]), np.uint8).reshape(2, _GRID.size**2)
    except (zlib.error, ValueError) as error:
        raise GalleryError("a stored shape is damaged") from error
    levels = planes.T.copy().view("<i2").reshape(_GRID.size, _GRID.size).cumsum(axis=0)
    return np.where(levels > 0, _FLOOR_MM + levels * _HEADER.unpack_from(data)[0], np.nan)
