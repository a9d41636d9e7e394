"""A frame of depths to a scan, whichever file or camera it came from."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mien.errors import ScanError, ScanFault
from mien.formats import photos
from mien.formats.intrinsics import parse_intrinsics
from mien.formats.source import DepthKind, ReadOptions, Source
from mien.intrinsics import Intrinsics
from mien.memory import reserve
from mien.scan import Photo, Scan, check_depth_frame, reserve_points

_TEXAS_MM = 0.32  # Per pixel, and per grey level.
_MOST_PER_METRE = 10.0  # Disparity in 1/m that is mostly above this would be a scene within 10 cm.
_ENDINGS = (".json", ".yaml", ".yml")
# The names of a camera's file that serves a whole folder of frames, in the order in which they are tried.
_SHARED_NAMES = (
    *(f"{stem}{ending}" for stem in ("intrinsics", "camera_info") for ending in _ENDINGS),
    *(f"{stem}.json" for stem in ("intrinsic", "camera_intrinsic", "calibration", "metadata")),
)


def is_texas(stem: str) -> bool:
    return re.fullmatch(r"clean_.*_range", stem, re.IGNORECASE) is not None


def depth_scan(source: Source, frame: np.ndarray, camera: Intrinsics | None = None) -> Scan:
    """`camera` is for a reader that has already needed `camera_of` the source."""
    options = source.options

    def photo() -> Photo | None:
        stems = [re.sub(r"(?i)depth|range", word, source.stem) for word in ("color", "rgb", "Portrait")]
        stems += [f"{source.stem}_color", f"{source.stem}_rgb"]
        names = [f"{stem}.{kind}" for stem in stems if stem != source.stem for kind in ("png", "jpg")]
        picture = source.beside(*names, f"{source.stem}.jpg")
        return picture and photos.from_picture(picture, photos.grid_uv(frame > 0))

    pixel_mm = options.pixel_mm or (_TEXAS_MM if is_texas(source.stem) else None)
    if pixel_mm is not None:
        reserve_points(frame.size, 65)
        rows, columns = np.nonzero(frame > 0)
        step_mm = 1000 / options.counts_per_metre if options.counts_per_metre else pixel_mm
        points = np.stack([columns * pixel_mm, rows * -pixel_mm, frame[rows, columns] * step_mm], axis=1)
        return Scan(points, units="mm", photo=photo)
    check_depth_frame(frame)
    return seen_through(camera or camera_of(source), frame, options, photo)


def camera_of(source: Source) -> Intrinsics:
    """The intrinsics that the user gave, or else the file's own, or else its folder's."""
    if source.options.intrinsics is not None:
        return source.options.intrinsics
    own = [f"{source.stem}{ending}" for ending in (*_ENDINGS, "_metadata.csv")]
    # Open3D and Record3D keep their frames in a folder named depth, beside the camera's file.
    sidecar = source.beside(*own, *_SHARED_NAMES) or source.above("depth", *_SHARED_NAMES)
    if sidecar is None:
        raise ScanError(
            f"a depth image needs its camera's intrinsics: give --intrinsics, or put {source.stem}.json "
            "or intrinsics.json beside it",
            ScanFault.NEEDS_INTRINSICS,
        )
    return parse_intrinsics(sidecar.read(), sidecar.name)


def seen_through(
    camera: Intrinsics,
    frame: np.ndarray,
    options: ReadOptions,
    photo: Callable[[], Photo | None] | None = None,
) -> Scan:
    """A frame of whichever kind of depth the `options` say, as a scan."""
    if options.counts_per_metre:
        camera = replace(camera, depth_scale=options.counts_per_metre)
    if options.depth_kind == DepthKind.Z:
        return Scan.from_depth(frame, camera, photo=photo)
    check_depth_frame(frame)
    reserve(24 * frame.size)
    fitted = camera.rescaled(frame.shape[1], frame.shape[0])
    with np.errstate(all="ignore"):
        values: np.ndarray = np.where(frame > 0, frame, np.nan).astype(np.float32)
        if options.depth_kind == DepthKind.RAY:
            across, down = fitted.rays()
            # A pixel with no ray keeps its reading, so that the points stay in step with the photo.
            values /= np.sqrt(1 + np.nan_to_num(across**2 + down**2))
        else:
            values /= options.depth_scale or 1
            if options.baseline_mm:
                values *= 1000 / (fitted.fx * options.baseline_mm)
            elif np.count_nonzero(values > _MOST_PER_METRE) > np.count_nonzero(values <= _MOST_PER_METRE):
                raise ScanError(
                    "its disparities are too large for 1/metres; if they are in pixels, give --baseline-mm",
                    ScanFault.WRONG_SCALE,
                )
            values, camera = 1000 / values, replace(camera, depth_scale=1000)
    return Scan.from_depth(values, camera, photo=photo)
