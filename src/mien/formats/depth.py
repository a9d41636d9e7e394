"""A frame of depths to a scan, whichever file it came in."""

import re
from dataclasses import replace

import numpy as np

from mien.errors import ScanError, ScanFault
from mien.formats import photos
from mien.formats.intrinsics import read_intrinsics
from mien.formats.source import Source
from mien.scan import Photo, Scan, check_depth_frame, reserve_points

_TEXAS_MM = 0.32  # Per pixel, and per grey level.


def is_texas(stem: str) -> bool:
    return re.fullmatch(r"clean_.*_range", stem, re.IGNORECASE) is not None


def depth_scan(source: Source, frame: np.ndarray) -> Scan:
    options = source.options
    depth_scale = options.counts_per_metre

    def photo() -> Photo | None:
        stems = [re.sub(r"(?i)depth|range", word, source.stem) for word in ("color", "rgb", "Portrait")]
        stems += [f"{source.stem}_color", f"{source.stem}_rgb"]
        names = [f"{stem}.{kind}" for stem in stems if stem != source.stem for kind in ("png", "jpg")]
        return photos.from_picture(source.beside(*names, f"{source.stem}.jpg"), photos.grid_uv(frame > 0))

    pixel_mm = options.pixel_mm or (_TEXAS_MM if is_texas(source.stem) else None)
    if pixel_mm is not None:
        reserve_points(frame.size, 65)
        rows, columns = np.nonzero(frame > 0)
        step_mm = 1000 / depth_scale if depth_scale else pixel_mm
        points = np.stack([columns * pixel_mm, rows * -pixel_mm, frame[rows, columns] * step_mm], axis=1)
        return Scan(points, units="mm", photo=photo)

    check_depth_frame(frame)
    camera = options.intrinsics
    if camera is None:
        sidecar = source.beside(f"{source.stem}.json", "intrinsics.json")
        if sidecar is None:
            raise ScanError(
                f"a depth image needs its camera's intrinsics: give --intrinsics, or put {source.stem}.json "
                "or intrinsics.json beside it",
                ScanFault.NEEDS_INTRINSICS,
            )
        camera = read_intrinsics(sidecar)
    return Scan.from_depth(frame, replace(camera, depth_scale=depth_scale or camera.depth_scale), photo=photo)
