"""Small things that several test modules use."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
from scipy.spatial.transform import Rotation
from typer.testing import CliRunner

import mien
from mien.cli import app
from mien.data import EXAMPLES
from mien.runtime.network import Network

MM_PER_UNIT = {"mm": 1.0, "cm": 10.0, "m": 1000.0, "in": 25.4}
PROBES = {
    "person1": "person1_laughing.ply",
    "person2": "person2_camera.png",
    "person3": "person3_surprised.ply",
    "person4": "person4_glasses.png",
}


def tumbled(points, seed):
    """The points in a random pose, and a function that moves any other point the same way."""
    rng = np.random.default_rng(seed)
    turn, shift = Rotation.random(random_state=seed), rng.normal(0, 500, 3)

    def move(these):
        return turn.apply(np.array(these, float)) + shift

    return move(points), move


def run(*arguments, env=None):
    """A command, in this process. The result also has its JSON `lines`, if it was asked for them."""
    result = CliRunner().invoke(
        app, [str(argument) for argument in arguments], env=env, catch_exceptions=False
    )
    assert "Traceback" not in result.stderr, result.stderr
    result.lines = (
        [json.loads(line) for line in result.stdout.splitlines()] if "--json" in arguments else None
    )
    return result


def example_dataset(folder):
    """A folder per person: four people with two scans each, and one with a single scan."""
    for name, probe in {**PROBES, "stranger": None}.items():
        (folder / name).mkdir(parents=True)
        for file in (f"{name}.ply", probe, probe and probe.replace(".png", ".json")):
            if file:
                shutil.copy(EXAMPLES / file, folder / name)
    return folder


def other_model(release=0):
    """The packaged model with its vectors negated: just as good, and wrong against the original's
    templates."""
    model = mien.load_model()
    graph = onnx.load_from_string(model.encoder.network.graph)
    for tensor in graph.graph.initializer:
        if tensor.name in ("vector.1.weight", "vector.1.bias"):
            tensor.CopyFrom(onnx.numpy_helper.from_array(-onnx.numpy_helper.to_array(tensor), tensor.name))
    return replace(
        model, encoder=replace(model.encoder, network=Network(graph.SerializeToString())), release=release
    )


def coloured(scan):
    colours = (127 + 100 * np.sin(scan.points / 15)).astype("u1")
    return mien.Scan(scan.points, photo=lambda: mien.Photo(None, colours))


def without(modules, *arguments):
    """A command in a new process in which these modules cannot be imported."""
    code = f"import sys; sys.modules.update(dict.fromkeys({modules!r})); from mien.cli import main; main()"
    return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)


def settings(**values):
    """--set options, with __ for each dot."""
    return [
        part for name, value in values.items() for part in ("--set", f"{name.replace('__', '.')}={value}")
    ]


def evaluated(dataset, model, split="all"):
    """The metrics of a model file. One named "default" is the packaged model."""
    chosen, out = model.name if model.name == "default" else model, model.with_name(f"{model.stem}-report")
    result = run(
        "evaluate", dataset, "--split", split, "--model", chosen, "--out", out, "--no-faces", "--json"
    )
    assert result.exit_code == 0, result.stderr
    return result.lines[0]
