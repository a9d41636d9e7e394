"""A folder of depth images, in order of name and 1/30 s apart."""

import re
from collections.abc import Iterator
from pathlib import Path

from mien.datasets.sample import natural_order
from mien.errors import EmptyScanError, ScanError
from mien.formats import read_file
from mien.formats.plain_photo import is_photo
from mien.formats.source import ReadOptions
from mien.scan import FRAME_S, Scan

_SUFFIXES = (".png", ".tif", ".tiff", ".npy", ".exr", ".raw")


def frames(folder: Path, options: ReadOptions) -> Iterator[Scan]:
    """The depth images are in the folder itself, or else in its folder named "depth". Colour pictures and
    other files beside them are passed over."""
    if files := _depth_images(folder, options):
        return (_frame(file, number * FRAME_S, options) for number, file in enumerate(files))
    inner = [f for f in folder.iterdir() if f.is_dir() and not f.name.startswith(".")]
    if depth := next((f for f in inner if f.name.lower() == "depth"), None):
        return frames(depth, options)
    problem = f"{folder}: it holds no 16-bit depth images ({', '.join(_SUFFIXES)})"
    if inner:
        first = min(inner, key=lambda f: natural_order(f.name))
        problem += f"; give the folder that has one recording's frames directly in it, perhaps {first}"
    raise ScanError(problem)


def _depth_images(folder: Path, options: ReadOptions) -> list[Path]:
    files = [f for f in folder.iterdir() if f.suffix.lower() in _SUFFIXES and not f.name.startswith(".")]
    files = sorted(
        (f for f in files if not is_photo(f, options) or _is_damaged(f)), key=lambda f: natural_order(f.name)
    )
    # The RealSense Viewer saves the colour stream's raw frames beside the depth's.
    return [f for f in files if f.suffix.lower() != ".raw" or not re.search("(?i)_(color|infrared)", f.stem)]


def _is_damaged(file: Path) -> bool:
    from PIL import Image

    try:
        Image.open(file).close()
    except (OSError, ValueError, Image.DecompressionBombError):
        return True
    return False


def _frame(file: Path, time: float, options: ReadOptions) -> Scan:
    try:
        scan = read_file(file, options)
    except EmptyScanError:
        return Scan.empty_frame(time)
    scan.time = time
    return scan
