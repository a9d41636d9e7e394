"""The packaged visit, and ways to record frames with the makers' own libraries."""

import json
import time
import zipfile

import numpy as np
from PIL import Image

import mien
from mien.data import VISITS
from mien.formats.intrinsics import read_intrinsics


def arrays(name):
    """The 16-bit frames of "enrolment" or "visit", and their camera."""
    frames = [np.array(Image.open(file), "u2") for file in sorted((VISITS / name).glob("*.png"))]
    return frames, read_intrinsics(VISITS / name / "intrinsics.json")


def enrol_visitor(location):
    with mien.Gallery(location) as gallery:
        guide = mien.Guide(gallery.model)
        for frame in mien.frames(VISITS / "enrolment"):
            guide.see(frame)
        gallery.enroll("visitor", guide.faces())


def record_realsense(path, frames, camera, metres=0.001):
    """From RealSense's software device, at 30 frames a second."""
    import pyrealsense2 as rs

    lens, stream, device = rs.intrinsics(), rs.video_stream(), rs.software_device()
    lens.width, lens.height, lens.fx, lens.fy, lens.ppx, lens.ppy = list(vars(camera).values())[:6]
    if camera.distortion:
        lens.model = getattr(rs.distortion, camera.distortion.model)
        lens.coeffs = camera.distortion.coefficients[:5]
    stream.type, stream.fmt, stream.intrinsics = rs.stream.depth, rs.format.z16, lens
    stream.width, stream.height, stream.fps, stream.bpp, stream.uid = camera.width, camera.height, 30, 2, 0
    sensor = device.add_sensor("Depth")
    profile = sensor.add_video_stream(stream)
    sensor.add_read_only_option(rs.option.depth_units, metres)
    recorder = rs.recorder(str(path), device)
    sensor.open(profile)
    sensor.start(lambda _: None)
    for number, pixels in enumerate(frames):
        frame = rs.software_video_frame()
        frame.profile, frame.domain = profile.as_video_stream_profile(), rs.timestamp_domain.hardware_clock
        frame.pixels, frame.bpp, frame.stride, frame.depth_units = pixels, 2, 2 * camera.width, metres
        frame.frame_number, frame.timestamp = number, number * 1000 / 30
        sensor.on_video_frame(frame)
        time.sleep(0.03)
    time.sleep(0.2)
    sensor.stop()
    sensor.close()
    del recorder
    return path


def record_ros(path, version, topics, camera):
    """`topics` gives each image topic's encoding and frames. Each namespace gets a camera_info."""
    from rosbags import rosbag1, rosbag2
    from rosbags.typesys import Stores, get_typestore

    store = get_typestore(Stores.ROS1_NOETIC if version == 1 else Stores.ROS2_HUMBLE)
    serialise = store.serialize_ros1 if version == 1 else store.serialize_cdr

    def header(number):
        stamp = store.types["builtin_interfaces/msg/Time"](1_700_000_000, number * 50_000_000)
        return store.types["std_msgs/msg/Header"](*[number] * (version == 1), stamp, "depth")

    with rosbag1.Writer(path) if version == 1 else rosbag2.Writer(path, version=9) as writer:

        def write(topic, kind, messages):
            connection = writer.add_connection(topic, kind := f"sensor_msgs/msg/{kind}", typestore=store)
            for number, fields in enumerate(messages):
                writer.write(
                    connection, 10**9 + number, serialise(store.types[kind](header(number), *fields), kind)
                )

        k = np.array([camera.fx, 0, camera.cx, 0, camera.fy, camera.cy, 0, 0, 1], float)
        region = store.types["sensor_msgs/msg/RegionOfInterest"](0, 0, 0, 0, False)
        for topic, (encoding, frames) in topics.items():
            lens = k if "depth" in topic else 2 * k
            info = (
                camera.height,
                camera.width,
                "plumb_bob",
                np.array(camera.distortion.coefficients[:5] if camera.distortion else [0.0] * 5),
                lens,
                np.eye(3).ravel(),
                np.c_[lens.reshape(3, 3), np.zeros(3)].ravel(),
            )
            write(f"{topic.rpartition('/')[0]}/camera_info", "CameraInfo", [(*info, 0, 0, region)])
            images = [
                (*f.shape, encoding, f.dtype.str[0] == ">", f[0].nbytes, f.view("u1").ravel()) for f in frames
            ]
            write(topic, "Image", images)
    return path


def record_r3d(path, frames, camera):
    import lzfse

    picture = camera.rescaled(3 * camera.width, 3 * camera.height)
    k = [picture.fx, 0, 0, 0, picture.fy, 0, picture.cx, picture.cy, 1]
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("metadata", json.dumps({"w": picture.width, "h": picture.height, "K": k, "fps": 20}))
        for number, frame in enumerate(frames):
            metres = np.where(frame > 0, frame / 1000, np.nan).astype("<f4")
            archive.writestr(f"rgbd/{number}.depth", lzfse.compress(metres.tobytes()))
    return path
