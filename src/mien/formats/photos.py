"""The photo that belongs to a scan. Readers wrap these in a function, so that they run only on request."""

import io

import numpy as np

from mien.arrays import Floats, Ints
from mien.errors import ScanError
from mien.formats.folders import MAX_BYTES, Companion
from mien.formats.packed import GZIP, gunzip
from mien.memory import reserve
from mien.scan import Photo


def from_colours(colours: Floats | Ints) -> Photo:
    """(N, 3) colours that run to 1, to 255 or to 65,535."""
    reserve(24 * colours.size)
    values = np.nan_to_num(colours.astype(np.float32), posinf=0, neginf=0)
    brightest = values.max(initial=0)
    full = 65535 if brightest > 255 else 255 if brightest > 1 or colours.dtype.kind != "f" else 1
    return Photo(None, np.rint(values * (255 / full)).clip(0, 255).astype(np.uint8))


def from_picture(picture: Companion | None, uv: Floats | None = None) -> Photo | None:
    """`uv` (N, 2) places each point on the picture: from 0 to 1, rightward and downward."""
    if picture is None:
        return None
    # Places refer to the pixels as they are stored.
    return Photo(read_picture(picture)) if uv is None else placed(read_picture(picture, upright=False), uv)


def read_picture(picture: Companion, upright: bool = True) -> Ints:
    """Decode a picture as (rows, columns, 3). If `upright`, it is turned the way that it was taken."""
    from PIL import Image, ImageOps

    data = picture.read()
    try:
        if data.startswith(GZIP):
            data = gunzip(data, MAX_BYTES // 4)
        opened = Image.open(io.BytesIO(data), formats=["PNG", "JPEG", "BMP", "PPM", "TIFF"])
        reserve(24 * opened.width * opened.height)
        image = ImageOps.exif_transpose(opened) if upright else opened
        if image.mode.startswith(("I", "F")):  # Pillow would clip these at 255.
            return _eight_bits(np.asarray(image))[..., None].repeat(3, axis=2)
        return np.asarray(image.convert("RGB"))
    except (OSError, ValueError, EOFError, SyntaxError, Image.DecompressionBombError) as error:
        raise ScanError(f"{picture.name} is not a readable picture") from error


def _eight_bits(grey: np.ndarray) -> Ints:
    """Sensors of 10, 12 or 14 bits leave the top bits of 16 unused, and floats may run to 1."""
    values = np.nan_to_num(grey.astype(np.float32), copy=False, posinf=0, neginf=0)
    brightest = values.max(initial=0)
    ranges = [1] * (grey.dtype.kind == "f") + [2**bits - 1 for bits in (8, 10, 12, 14, 16)]
    values *= 255 / next((full for full in ranges if brightest <= full), brightest)
    return np.rint(values, out=values).clip(0, 255).astype(np.uint8)


def placed(image: Ints, uv: Floats) -> Photo:
    reserve(100 * len(uv))
    places = np.nan_to_num(uv).clip(0, 1 - 1e-6)
    column, row = (places * image.shape[1::-1]).astype(int).T
    return Photo(image, image[row, column], places)


def grid_uv(valid: np.ndarray) -> Floats:
    """Where the valid pixels of a range grid lie on a photo taken from the same place."""
    rows, columns = np.nonzero(valid)
    return np.stack([(columns + 0.5) / valid.shape[1], (rows + 0.5) / valid.shape[0]], axis=1)


def vertex_uv(count: int, corners: Ints, corner_uv: Floats) -> Floats:
    """One place on a texture per vertex, from one per corner with v upward."""
    uv = np.zeros((count, 2))
    uv[corners] = flipped_v(corner_uv)
    return uv


def flipped_v(uv: Floats) -> Floats:
    """Between places with v downward, as mien has them, and with v upward, as mesh formats do."""
    return uv * (1, -1) + (0, 1)
