"""A photo with no scan."""

import os
from pathlib import Path

from mien.formats.depth import is_texas
from mien.formats.folders import Companion, read_limited
from mien.formats.photos import read_picture
from mien.formats.source import ReadOptions
from mien.scan import Photo

PHOTO_SUFFIXES = (".jpg", ".jpeg", ".bmp", ".pgm", ".ppm", ".png", ".tif", ".tiff")


def read_photo(path: str | os.PathLike[str]) -> Photo:
    """A plain photo, for a model that recognises photos. Raises `ScanError`."""
    return Photo(read_picture(Companion(str(path), lambda: read_limited(Path(path)))))


def is_photo(path: Path, options: ReadOptions) -> bool:
    """Whether a file is a picture of 8 bits a colour that is not to be read as a range image."""
    from PIL import Image

    if path.suffix.lower() not in PHOTO_SUFFIXES or options.pixel_mm or is_texas(path.stem):
        return False
    try:
        with Image.open(path) as image:
            return not image.mode.startswith(("I", "F"))
    except (OSError, ValueError, Image.DecompressionBombError):
        # Reading it says what is wrong. A TIFF that Pillow does not know may hold wide floats.
        return not path.suffix.lower().startswith(".tif")
