import subprocess
import sys

import numpy as np
import pytest
import torch

import mien
from mien.model.methods import recipe_of
from mien.training.export import load_weights
from mien.training.published.heads import head_for
from tests.helpers import evaluated, run, settings
from tests.methods.conftest import MODELS


@pytest.mark.parametrize("name", ["mesh", "pointnet", "photo", "depth"])
def test_each_recipe_learns(name, trained, unseen):
    losses = [loss for _, loss in mien.load_model(trained(name)).history["stages"]["encoder"]["loss"]]
    assert np.mean(losses[-len(losses) // 3 :]) < np.mean(losses[: len(losses) // 3])
    found = evaluated(unseen, trained(name))
    assert (found["refused"], found["people_trained_on"]) == (0, 0)
    assert found["auc"] > 0.85
    assert trained(name).with_suffix(".loss.png").read_bytes().startswith(b"\x89PNG")


def test_no_time_writes_the_untrained_network(trained, known, unseen, tmp_path):
    blank, (recipe, values) = tmp_path / "blank.mien", MODELS["pointnet"]
    (line,) = run(
        "train", recipe, known, "--out", blank, "--max-minutes", 0, *settings(**values), "--json"
    ).lines
    assert (line["steps"], line["curves"]) == (0, None)
    assert evaluated(unseen, blank)["auc"] < evaluated(unseen, trained("pointnet"))["auc"]
    assert [path.name for path in tmp_path.glob("blank.*")] == ["blank.mien"]


@pytest.mark.parametrize("name", MODELS)
def test_the_exported_model_agrees_with_torch(name, trained, unseen):
    model = mien.load_model(trained(name))
    config = recipe_of(MODELS[name][0]).model_validate(model.history["config"])
    network = config.network(fresh=False).eval()
    load_weights(network, model.encoder.network)
    faces = [model.locate(mien.read_scan(unseen / path)) for path in ("p0/0.ply", "p0/1.ply", "p1/0.ply")]
    with torch.no_grad():
        vectors = network.normalised(
            network.batch_features([config.input.tensors(config.input.extract(f)) for f in faces])
        )
        stack = model.stack([model.embed(face) for face in faces])
        np.testing.assert_allclose(stack.vectors, vectors, atol=1e-4)
        if head := head_for(config.encoder.matcher, network.length):
            load_weights(head, model.encoder.head)
            expected = head(vectors[:1].expand_as(vectors), vectors)
            np.testing.assert_allclose(model.encoder.similarities(stack, stack)[0], expected, atol=1e-4)


def test_depth_starts_from_the_photo_model(trained, known, tmp_path):
    assert (
        mien.load_model(trained("depth")).history["started_from"]
        == mien.load_model(trained("photo")).fingerprint
    )
    for recipe, start in (
        ("pointnet", trained("mesh")),
        ("mesh-gcn", "default"),
        ("range-net", trained("mesh")),
    ):
        assert (
            "another network"
            in run("train", recipe, known, "--from", start, "--out", tmp_path / "a.mien").stderr
        )
    assert not list(tmp_path.iterdir())


def test_a_seeded_run_on_two_datasets_repeats(known, unseen, tmp_path):
    small = settings(input__vertices=64, encoder__steps=5, encoder__matcher="arcface")
    first, second = (
        run("train", "mesh-gcn", known, unseen, "--out", tmp_path / n, *small, "--json").lines[0]
        for n in "ab"
    )
    assert first["fingerprint"] == second["fingerprint"]
    history = mien.load_model(tmp_path / "a").history
    assert len(history["trained_marks"]) + len(history["calibrated_marks"]) == 3 * (24 + 12)
    assert not set(history["trained_marks"]) & set(history["calibrated_marks"])


def test_two_torchrun_processes_train_one_model(known, unseen, tmp_path):
    small = settings(
        input__vertices=256, encoder__steps=60, encoder__matcher="difference", encoder__head_steps=10
    )
    launcher = [
        "--nproc-per-node",
        "2",
        "--rdzv-backend",
        "c10d",
        "--rdzv-endpoint",
        "127.0.0.1:0",
        "--local-addr",
        "127.0.0.1",
    ]
    command = ["-m", "mien", "train", "mesh-gcn", known, "--out", tmp_path / "two.mien", *small, "--json"]
    result = subprocess.run(
        [sys.executable, "-m", "torch.distributed.run", *launcher, *command],
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0, result.stderr
    assert len(result.stdout.splitlines()) == 1
    history = mien.load_model(tmp_path / "two.mien").history
    assert (history["processes"], history["steps"]) == (2, 60)
    assert evaluated(unseen, tmp_path / "two.mien")["auc"] > 0.8
    assert not list(tmp_path.glob("*.work"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["mesh"], "unknown recipe"),
        (["range-net", "--input", "raw"], "only the aligned face"),
        (["pointnet", "--input", "cooked"], "input.source"),
        (["mesh-gcn", "--input", "raw", "--set", "input.reduction=lattice"], "quadric or resample"),
        (["pointnet", "--set", "encoder.matcher=nearest"], "encoder.matcher"),
        (["resnet-depth", "--set", "encoder.weights=absent.safetensors"], "cannot be loaded"),
    ],
)
def test_bad_calls(arguments, cause, known, tmp_path):
    result = run("train", arguments[0], known, *arguments[1:], "--out", tmp_path / "a.mien")
    assert (result.exit_code, cause in result.stderr) == (2, True), result.stderr
