"""ROS 1 and ROS 2 recordings of a depth topic and its camera_info."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from mien.cameras.frame import frame_scan
from mien.errors import ScanError, ScanFault
from mien.formats.intrinsics import distortion_of
from mien.formats.source import ReadOptions
from mien.scan import Intrinsics, Scan, check_point_count

_IMAGE, _COMPRESSED, _INFO = (
    f"sensor_msgs/msg/{name}" for name in ("Image", "CompressedImage", "CameraInfo")
)
# By REP 118, integer depth is in millimetres and floating-point depth in metres.
_ENCODINGS = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4"}
_REALSENSE_TOPIC = b"/device_0/"
_COMPRESSED_HEADER_BYTES = 12  # Ahead of the PNG: a format number, and two constants of the quantisation.


def is_realsense(path: Path) -> bool:
    """Whether RealSense's own library wrote it. Its files are ROS recordings, with topics of their own that
    are declared near the start, or in the index at the end."""
    if path.is_dir():
        return False
    with path.open("rb") as file:
        start = file.read(1 << 20)
        file.seek(max(path.stat().st_size - (1 << 20), 0))
        return _REALSENSE_TOPIC in start + file.read()


def frames(path: Path, options: ReadOptions, topic: str | None) -> Iterator[Scan]:
    with _reading(path) as reader:
        depth = _depth_topic(reader, topic)
        camera = options.intrinsics or _camera(reader, depth)
        for message in _messages(reader, depth):
            stamp = message.header.stamp
            yield frame_scan(_pixels(message), camera, stamp.sec + stamp.nanosec / 1e9, options)


@contextmanager
def _reading(path: Path) -> Iterator[AnyReader]:
    try:
        with AnyReader([path], default_typestore=get_typestore(Stores.LATEST)) as reader:
            yield reader
    except ScanError as error:
        raise error.within(path) from error
    except Exception as error:  # Each storage format and compression has errors of its own.
        raise ScanError(f"{path}: it is not a whole ROS recording ({error})") from error


def _messages(reader: AnyReader, topic: str) -> Iterator[Any]:
    connections = [connection for connection in reader.connections if connection.topic == topic]
    return (reader.deserialize(data, own.msgtype) for own, _, data in reader.messages(connections))


def _depth_topic(reader: AnyReader, wanted: str | None) -> str:
    images = sorted({c.topic for c in reader.connections if c.msgtype in (_IMAGE, _COMPRESSED)})
    depths = [topic for topic in images if _is_depth(next(_messages(reader, topic), None))]
    # Infrared pictures have 16 bits too, and a depth image that is aligned to colour has been resampled.
    for preferred in () if wanted else (r"(?i).*depth", r"(?!.*aligned)", r"(?!.*compressed)"):
        depths = [topic for topic in depths if re.match(preferred, topic)] or depths
    chosen = [topic for topic in depths if wanted is None or topic.strip("/") == wanted.strip("/")]
    if not depths:
        raise ScanError(f"it has no depth topic; its images are: {', '.join(images) or 'none'}")
    if len(chosen) != 1:
        raise ScanError(f"choose one of its depth topics with --topic: {', '.join(depths)}")
    return chosen[0]


def _is_depth(message: Any) -> bool:
    return getattr(message, "encoding", "") in _ENCODINGS or "compressedDepth" in getattr(
        message, "format", ""
    )


def _camera(reader: AnyReader, depth: str) -> Intrinsics:
    """From the camera_info topic in the image's own namespace, because another's is another camera's."""
    infos = {c.topic for c in reader.connections if c.msgtype == _INFO}
    own = [topic for topic in infos if len(infos) == 1 or depth.startswith(topic.rpartition("/")[0] + "/")]
    own = [topic for topic in own if "color" not in topic or "color" in depth]
    nearest = max(own, key=len, default=None)
    info = next(_messages(reader, nearest), None) if nearest else None
    if info is None:
        raise ScanError(f"it has no camera_info for {depth}; give --intrinsics", ScanFault.NEEDS_INTRINSICS)
    k, d, p = (getattr(info, name if hasattr(info, "k") else name.upper()).tolist() for name in "kdp")
    # K and D describe the raw image. A rectified one is a pinhole's, and the projection matrix describes it.
    if "rect" in depth and p[0]:
        return Intrinsics(info.width, info.height, p[0], p[5], p[2], p[6])
    distortion = distortion_of(info.distortion_model, d)
    return Intrinsics(info.width, info.height, k[0], k[4], k[2], k[5], distortion=distortion)


def _pixels(message: Any) -> np.ndarray:
    if hasattr(message, "format"):
        header, png = np.split(message.data, [_COMPRESSED_HEADER_BYTES])
        image = Image.open(io.BytesIO(png.tobytes()), formats=["PNG"])
        check_point_count(image.width * image.height)
        counts = np.asarray(image)
        if not message.format.startswith("32FC1"):
            return counts
        _, a, b = np.frombuffer(header.tobytes(), "<f4")
        return np.where(counts > 0, a / np.maximum(counts - b, 1e-6), 0).astype(np.float32)
    kind = np.dtype((">" if message.is_bigendian else "<") + _ENCODINGS[message.encoding])
    rows = message.data.reshape(message.height, message.step)[:, : message.width * kind.itemsize]
    return np.ascontiguousarray(rows).view(kind)
