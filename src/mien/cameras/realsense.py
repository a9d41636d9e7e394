"""RealSense cameras and their recordings, through the maker's library."""

import logging
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyrealsense2 as rs

from mien.cameras.frame import frame_scan
from mien.errors import ScanError
from mien.formats.intrinsics import distortion_of
from mien.formats.source import ReadOptions
from mien.scan import Intrinsics, Scan

_SILENCE_MS = 3000  # A camera that sends nothing for this long is taken to be unplugged.
_RETRY_S = 1.0
_POLL_MS = 200  # How often a playback is asked whether it has ended.
_log = logging.getLogger("mien")


def live(serial: str | None, options: ReadOptions) -> Iterator[Scan]:
    """Frames without end. While the camera is away there is an empty one each second, so that visits end."""
    away = False
    while True:
        config, pipeline = rs.config(), None
        if serial:
            config.enable_device(serial)
        config.enable_stream(rs.stream.depth)
        try:
            pipeline = rs.pipeline()
            if not config.can_resolve(pipeline):
                raise RuntimeError("none is connected")
            pipeline.start(config)
            while True:
                frame = pipeline.wait_for_frames(_SILENCE_MS).get_depth_frame()
                if away:
                    _log.warning("The RealSense camera is back.")
                    away = False
                yield _scan(frame, time.monotonic(), options)
        except RuntimeError as error:
            if not away:
                _log.warning("The RealSense camera cannot be read (%s). Trying again every second.", error)
            away = True
        finally:
            _stop(pipeline)
        yield Scan.empty_frame(time.monotonic())
        time.sleep(_RETRY_S)


def recording(path: Path, options: ReadOptions) -> Iterator[Scan]:
    """Play every frame of a recording, as fast as the caller takes them."""
    config, pipeline = rs.config(), rs.pipeline()
    try:
        config.enable_device_from_file(str(path), repeat_playback=False)
        config.enable_stream(rs.stream.depth)
        playback = pipeline.start(config).get_device().as_playback()
        playback.set_real_time(False)
        while True:
            arrived, both = pipeline.try_wait_for_frames(_POLL_MS)
            if arrived:
                frame = both.get_depth_frame()
                yield _scan(frame, frame.get_timestamp() / 1000, options)
            elif playback.current_status() == rs.playback_status.stopped:
                return
    except RuntimeError as error:
        raise ScanError(f"{path}: the RealSense library cannot play its depth ({error})") from error
    finally:
        _stop(pipeline)


def _stop(pipeline: Any) -> None:
    if pipeline is not None:
        with suppress(RuntimeError):  # It never started.
            pipeline.stop()


def _scan(frame: Any, time_s: float, options: ReadOptions) -> Scan:
    lens = frame.profile.as_video_stream_profile().intrinsics
    distortion = None if options.intrinsics else distortion_of(lens.model.name, lens.coeffs)
    camera = Intrinsics(
        lens.width, lens.height, lens.fx, lens.fy, lens.ppx, lens.ppy, 1 / frame.get_units(), distortion
    )
    return frame_scan(np.asarray(frame.get_data()), camera, time_s, options)
