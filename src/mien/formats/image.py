"""Depth and range images as PNG or TIFF."""

import io
import logging
import math
import warnings
import zlib

import numpy as np
from PIL import Image, UnidentifiedImageError

from mien.arrays import Floats
from mien.errors import ScanError, ScanFault
from mien.formats.depth import depth_scan, is_texas
from mien.formats.folders import MAX_BYTES
from mien.formats.grids import array_scan
from mien.formats.source import Source
from mien.memory import reserve
from mien.scan import Scan, check_point_count, reserve_points

_TIFF_COMPRESSIONS = (1, 8, 32946)  # None, and the two numbers of deflate.
_NOT_WHOLE = "it is not a whole PNG or TIFF image: it is cut short, damaged or mislabelled"


def read(source: Source) -> Scan:
    reserve(2 * len(source.data))  # The libraries copy the compressed data.
    try:
        with warnings.catch_warnings(action="ignore"):
            image = Image.open(io.BytesIO(source.data), formats=["PNG", "TIFF"])
            reserve_points(image.width * image.height, 7 if image.mode.startswith("I;16") else 18)
            image.verify()  # Checks a PNG's checksums and its end, which decoding does not.
            image = Image.open(io.BytesIO(source.data), formats=["PNG", "TIFF"])
            frame = np.asarray(image.convert("RGB") if image.mode in ("P", "LA", "RGBA") else image)
    except UnidentifiedImageError as error:
        if source.data.startswith((b"II", b"MM")):
            return array_scan(source, _wide_tiff(source.data))
        raise ScanError(_NOT_WHOLE) from error
    except Image.DecompressionBombError as error:
        raise ScanError("its header claims more pixels than the limit", ScanFault.TOO_LARGE) from error
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise ScanError(_NOT_WHOLE) from error
    if frame.ndim == 3:
        orthographic = source.options.pixel_mm or is_texas(source.stem)
        if not orthographic or (frame != frame[..., :1]).any():
            raise ScanError(
                "it is an 8-bit coloured picture, not depth; save the raw 16-bit depth frame",
                ScanFault.NOT_DEPTH,
            )
        frame = frame[..., 0]
    return depth_scan(source, frame)


def _wide_tiff(data: bytes) -> np.ndarray:
    """The first image of a TIFF with samples that Pillow lacks: 64-bit floats, or floats of x, y and z."""
    import tifffile

    logging.getLogger("tifffile").disabled = True  # It logs what the error will say.
    try:
        with warnings.catch_warnings(action="ignore"), tifffile.TiffFile(io.BytesIO(data)) as file:
            page = file.pages.first
            check_point_count(page.imagewidth * page.imagelength)
            size_bytes = page.nbytes + math.prod(page.chunks) * page.bitspersample // 8
            if size_bytes > MAX_BYTES:
                raise ScanError(f"it unpacks to over the limit of {MAX_BYTES:,} bytes", ScanFault.TOO_LARGE)
            if page.compression not in _TIFF_COMPRESSIONS or page.predictor != 1:
                raise ScanError(
                    "mien does not read its compression; save it with deflate or none, or in 32 bits",
                    ScanFault.UNSUPPORTED,
                )
            places = list(zip(page.dataoffsets, page.databytecounts, strict=True))
            if len(places) != math.prod(page.chunked) or not all(0 < n <= len(data) - at for at, n in places):
                raise ScanError(_NOT_WHOLE)
            reserve(3 * size_bytes + len(data))
            if page.compression != 1:  # The library would inflate a strip to any size.
                for at, count in places:
                    strip = zlib.decompressobj()
                    strip.decompress(
                        data[at : at + count], math.prod(page.chunks) * page.bitspersample // 8 + 1
                    )
                    if not strip.eof:
                        raise ScanError(_NOT_WHOLE)
            return page.asarray(maxworkers=1)
    except (zlib.error, NotImplementedError, OSError, ValueError, AssertionError) as error:
        raise ScanError(_NOT_WHOLE) from error


def write(counts: Floats) -> bytes:
    """A 16-bit PNG. Counts that do not fit become 0, no reading."""
    buffer = io.BytesIO()
    Image.fromarray(np.where((counts > 0) & (counts < 65535), np.rint(counts), 0).astype(np.uint16)).save(
        buffer, "PNG"
    )
    return buffer.getvalue()
