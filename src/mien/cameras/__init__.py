"""Depth frames from a live camera or a recording. Each source's module gives `Scan`s with their times."""

import os
from collections.abc import Iterator
from pathlib import Path

from mien.errors import ScanError, missing_extra
from mien.formats import read_options
from mien.formats.source import ReadOptions
from mien.scan import Intrinsics, Scan

LIVE = "realsense"


def frames(
    source: str | os.PathLike[str],
    *,
    intrinsics: Intrinsics | str | os.PathLike[str] | None = None,
    depth_scale: float | None = None,
    mirrored: bool = False,
    depth_kind: str = "z",
    baseline_mm: float | None = None,
    topic: str | None = None,
) -> Iterator[Scan]:
    """The depth frames of a source, in order, each with its `time` and `intrinsics`.

    Args:
        source: "realsense" or "realsense:SERIAL" for a live camera; a RealSense or ROS recording; a Record3D
            .r3d file; or a folder of depth images.
        intrinsics: The camera, in place of what the source says.
        depth_scale: Counts per metre, in place of what the source says.
        mirrored: Whether to undo a left-to-right flip.
        depth_kind, baseline_mm: What a pixel holds, as for `read_scan`.
        topic: The depth topic of a ROS recording that has several.

    Raises:
        ScanError: If the source cannot be read. A live camera that is away is reported and tried again.
    """
    options = read_options(None, None, intrinsics, depth_scale, None, mirrored, depth_kind, baseline_mm)
    return read_frames(source, options, topic)


def is_live(source: str | os.PathLike[str]) -> bool:
    return isinstance(source, str) and source.lower().partition(":")[0] == LIVE


def check_source(source: str, options: ReadOptions, topic: str | None) -> None:
    """Raise now if a recording's first frame cannot be read, or if a live camera's library is missing."""
    opened = read_frames(source, options, topic)
    if not is_live(source):
        next(opened, None)


def read_frames(
    source: str | os.PathLike[str], options: ReadOptions, topic: str | None = None
) -> Iterator[Scan]:
    path = Path(source)
    with missing_extra("cameras"):
        if is_live(source):
            from mien.cameras import realsense

            return realsense.live(str(source).partition(":")[2] or None, options)
        if not path.exists():
            raise ScanError(f"{path}: there is no such recording or folder; for a live camera, give {LIVE}")
        if path.is_dir() and not (path / "metadata.yaml").exists():
            from mien.cameras import folder

            return folder.frames(path, options)
        if path.suffix.lower() == ".r3d":
            from mien.cameras import record3d

            return record3d.frames(path, options)
        if path.is_dir() or path.suffix.lower() in (".bag", ".db3", ".mcap"):
            from mien.cameras import ros

            if not ros.is_realsense(path):
                return ros.frames(path, options, topic)
            from mien.cameras import realsense

            return realsense.recording(path, options)
    raise ScanError(
        f"{path}: it is not a recording; give a .bag, .db3, .mcap or .r3d file, or a folder of frames"
    )
