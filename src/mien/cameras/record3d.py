"""Record3D's .r3d: a zip of JSON `metadata`, and of rgbd/N.depth as LZFSE-compressed float32 metres."""

import json
import math
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

import lzfse
import numpy as np

from mien.cameras.frame import frame_scan
from mien.errors import ScanError
from mien.formats.source import ReadOptions
from mien.scan import FRAME_S, Intrinsics, Scan

_MOST_MEMBER_BYTES = 64_000_000  # Fifty times a TrueDepth frame before it is compressed.


def frames(path: Path, options: ReadOptions) -> Iterator[Scan]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield from _frames(archive, options)
    except ScanError as error:
        raise error.within(path) from error
    except Exception as error:  # The zip, the JSON and the compression each have errors of their own.
        raise ScanError(f"{path}: it is not a whole Record3D recording ({error!r})") from error


def _frames(archive: zipfile.ZipFile, options: ReadOptions) -> Iterator[Scan]:
    def read(name: str) -> bytes:
        if archive.getinfo(name).file_size > _MOST_MEMBER_BYTES:
            raise ScanError(f"its {name} is over the limit of {_MOST_MEMBER_BYTES:,} bytes")
        return archive.read(name)

    metadata = json.loads(read("metadata"))
    # K is by columns, and is the colour picture's. The depth has the same view at a lower resolution.
    fx, _, _, _, fy, _, cx, cy, _ = metadata["K"]
    camera = Intrinsics(metadata["w"], metadata["h"], fx, fy, cx, cy)
    times, step_s = metadata.get("frameTimestamps", []), 1 / metadata.get("fps", 1 / FRAME_S)
    numbers = [
        int(found[1]) for name in archive.namelist() if (found := re.fullmatch(r"rgbd/(\d+)\.depth", name))
    ]
    if not numbers:
        raise ScanError("it holds no depth frames")
    for number in sorted(numbers):
        depth = np.frombuffer(lzfse.decompress(read(f"rgbd/{number}.depth")), "<f4")
        width = metadata.get("dw") or round(math.sqrt(len(depth) * camera.width / camera.height))
        time = times[number] if number < len(times) else number * step_s
        yield frame_scan(depth.reshape(-1, width), camera, time, options)
