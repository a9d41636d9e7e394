"""Depth and range images as PNG or TIFF."""

import io
import warnings

import numpy as np
from PIL import Image

from mien.arrays import Floats
from mien.errors import ScanError, ScanFault
from mien.formats.depth import depth_scan, is_texas
from mien.formats.source import Source
from mien.scan import Scan, reserve_points


def read(source: Source) -> Scan:
    try:
        with warnings.catch_warnings(action="ignore"):
            image = Image.open(io.BytesIO(source.data), formats=["PNG", "TIFF"])
            reserve_points(image.width * image.height, 7 if image.mode.startswith("I;16") else 18)
            image.verify()  # Checks a PNG's checksums and its end, which decoding does not.
            image = Image.open(io.BytesIO(source.data), formats=["PNG", "TIFF"])
            frame = np.asarray(image.convert("RGB") if image.mode in ("P", "LA", "RGBA") else image)
    except Image.DecompressionBombError as error:
        raise ScanError("its header claims more pixels than the limit", ScanFault.TOO_LARGE) from error
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise ScanError(
            "it is not a whole PNG or TIFF image: it is cut short, damaged or mislabelled"
        ) from error
    if frame.ndim == 3:
        orthographic = source.options.pixel_mm or is_texas(source.stem)
        if not orthographic or (frame != frame[..., :1]).any():
            raise ScanError(
                "it is an 8-bit coloured picture, not depth; save the raw 16-bit depth frame",
                ScanFault.NOT_DEPTH,
            )
        frame = frame[..., 0]
    return depth_scan(source, frame)


def write(counts: Floats) -> bytes:
    """A 16-bit PNG. Counts that do not fit become 0, no reading."""
    buffer = io.BytesIO()
    Image.fromarray(np.where((counts > 0) & (counts < 65535), np.rint(counts), 0).astype(np.uint16)).save(
        buffer, "PNG"
    )
    return buffer.getvalue()
