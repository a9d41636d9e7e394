"""What the commands say of a recording that is given wrongly."""

import re
import shutil
from types import SimpleNamespace

import pytest

import mien
from mien.data import VISITS
from tests.helpers import run


@pytest.fixture(scope="module")
def gallery(tmp_path_factory):
    location = tmp_path_factory.mktemp("door") / "door.db"
    assert run("enroll", "ada", "--camera", VISITS / "enrolment", "--gallery", location).exit_code == 0
    return "--gallery", location


def test_frames_are_found_in_a_folder_named_depth(gallery, tmp_path):
    shutil.copytree(VISITS / "visit", tmp_path / "Depth")
    (tmp_path / "color").mkdir()
    assert run("door", tmp_path, *gallery).stdout == "match: ada\n"


def test_a_folder_of_recordings_names_one_of_them(gallery):
    result = run("door", VISITS, *gallery)
    assert (result.exit_code, str(VISITS / "enrolment") in result.stderr) == (2, True)


@pytest.mark.parametrize("command", [("enroll", "ada"), ("serve", "--port", "0")])
def test_missing_intrinsics_stop_a_command_before_it_makes_a_gallery(command, tmp_path):
    shutil.copy(VISITS / "visit/frame0000.png", tmp_path)
    result = run(*command, "--camera", tmp_path, "--gallery", tmp_path / "new.db")
    assert (result.exit_code, "intrinsics" in result.stderr) == (2, True)
    assert not (tmp_path / "new.db").exists()


@pytest.mark.parametrize("command", [("door",), ("enroll", "ada", "--camera")])
@pytest.mark.parametrize("scale", [10_000, 100])
def test_a_wrong_depth_scale_is_named_when_no_face_is_seen(command, scale, gallery):
    """The visitor stands about 0.65 m away, and the frames are in millimetres."""
    result = run(*command, VISITS / "visit", "--depth-scale", scale, *gallery)
    assert (result.exit_code, "--depth-scale" in result.stderr) == (3, True)
    assert float(re.search(r"was (\S+) m away", result.stderr)[1]) == pytest.approx(650 / scale, rel=0.1)


def test_a_recording_that_lacks_a_view_is_not_blamed_on_its_depth_scale(gallery):
    result = run("enroll", "ada", "--camera", VISITS / "visit", *gallery)
    assert (result.exit_code, "--depth-scale" in result.stderr) == (3, False)


def test_an_enrolment_that_was_left_running_does_not_take_whoever_comes_later(monkeypatch, tmp_path):
    clock, someone = SimpleNamespace(now_s=0), list(mien.frames(VISITS / "enrolment"))

    def camera(*_):
        for clock.now_s in range(600):
            yield mien.Scan.empty_frame(clock.now_s)
        yield from someone

    monkeypatch.setattr("mien.cameras.read_frames", camera)
    monkeypatch.setattr("mien.cli.door.time", SimpleNamespace(monotonic=lambda: clock.now_s))
    result = run("enroll", "ada", "--camera", "realsense", "--gallery", tmp_path / "door.db")
    assert (result.exit_code, clock.now_s, "stopped waiting" in result.stderr) == (3, 61, True)


def test_a_door_says_that_its_gallery_is_empty(tmp_path):
    mien.Gallery(tmp_path / "empty.db").close()
    result = run("door", VISITS / "visit", "--gallery", tmp_path / "empty.db")
    assert (result.stdout, "nobody is enrolled" in result.stderr) == ("no match\n", True)
