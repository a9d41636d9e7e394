"""The example of an outside method, really installed, in processes of its own."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import run
from tests.service.server import Server

EXAMPLE = Path(__file__).parents[2] / "examples" / "profiles"


@pytest.fixture
def installed(tmp_path, monkeypatch):
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-build-isolation",
        "--no-deps",
        "--no-index",
        "--quiet",
    ]
    subprocess.run([*pip, "--target", tmp_path / "site", EXAMPLE], check=True, capture_output=True)
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path / 'site'}{os.pathsep}{os.environ.get('PYTHONPATH', '')}")


def mien(*arguments):
    result = subprocess.run(
        [sys.executable, "-m", "mien", *map(str, arguments), "--json"], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout.splitlines()[-1])


def test_it_trains_evaluates_and_serves_a_gallery(installed, known, unseen, tmp_path):
    model, gallery = tmp_path / "profiles.mien", tmp_path / "people.db"
    assert mien("train", "profiles", known, "--out", model, "--set", "encoder.steps=100")["steps"] == 100
    assert (
        mien("evaluate", unseen, "--model", model, "--out", tmp_path / "report", "--no-faces")["auc"] > 0.95
    )
    for name in ("p0", "p1", "p2"):
        mien("enroll", name, unseen / name / "0.ply", "--gallery", gallery, "--model", model)
    with Server(gallery) as server:
        answer = server.admin.post(
            "/v1/identify", files={"scan": ("1.ply", (unseen / "p1/1.ply").read_bytes())}
        )
    assert answer.json()["candidates"][0]["subject"] == "p1"
    # This process has not got the package.
    assert "install the package" in run("inspect", unseen / "p1/1.ply", "--model", model).stderr


@pytest.mark.parametrize(
    ("recipe", "more"),
    [
        ("pointnet", ["input.points=128", "encoder.head_steps=2"]),
        ("resnet-photo", ["encoder.weights=none", "input.pixels=32", "encoder.head_steps=2"]),
    ],
)
def test_a_published_recipe_trains_from_the_generator(recipe, more, facekit, tmp_path):
    more = [*more, *["pretraining.steps=0"] * (recipe != "resnet-photo")]
    options = [
        word for setting in ("encoder.people=12", "encoder.steps=2", *more) for word in ("--set", setting)
    ]
    (line,) = run("train", recipe, facekit, "--out", tmp_path / "new.mien", *options, "--json").lines
    assert line["trained_on"].endswith("of 7 people, generated from ICT-FaceKit")
    assert (line["calibrated_on"], line["steps"]) == ("5 other generated people", 2)
