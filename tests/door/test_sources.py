import logging
from itertools import islice

import numpy as np
import pytest
from PIL import Image

import mien
from mien.data import VISITS
from mien.formats import intrinsics
from tests.door.recordings import arrays, enrol_visitor, record_r3d, record_realsense, record_ros
from tests.helpers import run, without

FRAMES, CAMERA = arrays("visit")
FRAMES = [*FRAMES[:11], 0 * FRAMES[0]]


def recorded(kind, folder):
    """A source, and the seconds between its frames."""
    if kind == "realsense":
        return record_realsense(
            folder / "a.db3", [4 * frame for frame in FRAMES], CAMERA, metres=0.00025
        ), 1 / 30
    if kind == "record3d":
        return record_r3d(folder / "a.R3D", FRAMES, CAMERA), 0.05
    if kind == "folder":
        (folder / "intrinsics.json").write_bytes(intrinsics.write(CAMERA))
        for number, frame in enumerate(FRAMES):
            Image.fromarray(frame).save(folder / f"depth_aligned_to_color_{number}.png")
            Image.new("RGB", (8, 8)).save(folder / f"picture_{number}.png")
        return folder, 1 / 30
    infrared = {"/camera/ir/image_raw": ("mono16", [frame // 2 for frame in FRAMES])}
    if kind == "ros1":
        depth = "16UC1", [frame.astype(">u2") for frame in FRAMES]
        return record_ros(folder / "a.bag", 1, {**infrared, "/camera/depth/image_raw": depth}, CAMERA), 0.05
    depth = "32FC1", [(frame / 1000).astype("f4") for frame in FRAMES]
    bag = record_ros(folder / "a", 2, {**infrared, "/camera/depth/image_raw": depth}, CAMERA)
    return bag if kind == "ros2" else bag / "a.db3", 0.05


@pytest.mark.parametrize("kind", ["realsense", "ros1", "ros2", "ros2 file", "record3d", "folder"])
def test_each_source_gives_every_frame_with_its_time_and_camera(kind, tmp_path):
    source, step_s = recorded(kind, tmp_path)
    found = list(mien.frames(source))
    np.testing.assert_allclose(np.diff([frame.time for frame in found]), [step_s] * 11, atol=1e-3)
    assert found[0].intrinsics.fx == pytest.approx(CAMERA.fx)
    for frame, depth in zip(found, FRAMES, strict=True):
        rows, columns = np.nonzero(depth)
        rays = np.column_stack(
            [(columns - CAMERA.cx) / CAMERA.fx, (rows - CAMERA.cy) / CAMERA.fy, 1 + 0 * rows]
        )
        np.testing.assert_allclose(frame.points, rays * depth[rows, columns, None], atol=0.01)


def test_two_depth_topics_need_a_choice(tmp_path):
    topics = {
        f"/{side}/depth/image": ("16UC1", FRAMES[:count]) for side, count in (("left", 2), ("right", 3))
    }
    bag = record_ros(tmp_path / "a.bag", 1, topics, CAMERA)
    with pytest.raises(mien.ScanError, match="--topic: /left/depth/image, /right/depth/image"):
        list(mien.frames(bag))
    assert len(list(mien.frames(bag, topic="right/depth/image"))) == 3


@pytest.mark.parametrize("kind", ["realsense", "ros1", "record3d"])
def test_a_recording_that_is_cut_short_is_an_error_that_names_it(kind, tmp_path):
    source = recorded(kind, tmp_path)[0]
    source.write_bytes(source.read_bytes()[: source.stat().st_size // 2])
    with pytest.raises(mien.ScanError, match=source.name):
        list(mien.frames(source))


def test_what_is_no_source(tmp_path):
    for source, cause in (
        (tmp_path, "no 16-bit depth"),
        (tmp_path / "gone", "no such"),
        (__file__, "not a recording"),
    ):
        with pytest.raises(mien.ScanError, match=cause):
            mien.frames(source)


def test_a_camera_that_is_unplugged_is_reported_once_and_tried_again(tmp_path, monkeypatch, caplog):
    """The library's own playback stands in for the camera, from the third try until it runs out."""
    import pyrealsense2 as rs

    file, config, tries = record_realsense(tmp_path / "a.db3", FRAMES[:6], CAMERA), rs.config, iter(range(99))

    def plugged_in_late():
        made = config()
        if next(tries) == 2:
            made.enable_device_from_file(str(file), repeat_playback=False)
        else:
            made.enable_device("none-of-ours")
        return made

    monkeypatch.setattr(rs, "config", plugged_in_late)
    monkeypatch.setattr("mien.cameras.realsense._RETRY_S", 0)
    monkeypatch.setattr("mien.cameras.realsense._SILENCE_MS", 1000)
    with caplog.at_level(logging.WARNING, "mien"):
        seen = "".join("x" if len(frame.points) else "." for frame in islice(mien.frames("realsense"), 10))
    assert seen.startswith("..x") and seen.endswith("..")
    assert ["back" in record.message for record in caplog.records] == [False, True, False]


def test_the_command_plays_a_realsense_recording(tmp_path):
    enrol_visitor(gallery := tmp_path / "people.db")
    frames, camera = arrays("visit")
    file = record_realsense(tmp_path / "a.db3", [*frames, *[0 * frames[0]] * 15, *frames[:15]], camera)
    result = run("door", file, "--gallery", gallery, "--json")
    assert result.lines == [{"state": "match", "subject": "visitor"}, {"state": "not live", "subject": None}]
    assert result.exit_code == 1 and "open your mouth" in result.stderr
    assert (
        run("door", VISITS / "visit", "--claim", "visitor", "--gallery", gallery).stdout == "match: visitor\n"
    )
    assert run("door", VISITS / "visit", "--claim", "nobody", "--gallery", gallery).exit_code == 2
    assert "[cameras]" in without(["rosbags"], "door", file, "--gallery", gallery).stderr
