from functools import cache

import pytest

from tests.helpers import run, settings
from tests.methods.people import write_people

_SMALL_RESNET = {
    "encoder__weights": "none",
    "input__pixels": 32,
    "encoder__patience": 0,
    "augment__copies": 1,
    "encoder__learning_rate": 5e-5,
    "encoder__people_per_batch": 18,
}
# Each model's recipe, and the settings that make it small enough to train in seconds.
MODELS = {
    "mesh": ("mesh-gcn", {"input__vertices": 256, "encoder__steps": 120}),
    "raw-mesh": (
        "mesh-gcn",
        {
            "input__source": "raw",
            "input__reduction": "resample",
            "input__vertices": 256,
            "input__pooling": "true",
            "encoder__norm": "graph",
            "encoder__matcher": "difference",
            "encoder__dropout": 0.1,
            "encoder__weight_decay": 0.01,
            "encoder__steps": 10,
            "encoder__head_steps": 20,
        },
    ),
    "pointnet": (
        "pointnet",
        {"input__points": 256, "encoder__steps": 60, "encoder__dropout": 0.2, "encoder__head_steps": 30},
    ),
    "photo": ("resnet-photo", {**_SMALL_RESNET, "encoder__steps": 12, "encoder__head_steps": 30}),
    "depth": (
        "resnet-depth",
        {**_SMALL_RESNET, "encoder__learning_rate": 2e-4, "encoder__steps": 24, "encoder__head_steps": 30},
    ),
}


@pytest.fixture(scope="package")
def known(tmp_path_factory):
    return write_people(tmp_path_factory.mktemp("known"), 24, seed=0)


@pytest.fixture(scope="package")
def unseen(tmp_path_factory):
    return write_people(tmp_path_factory.mktemp("unseen"), 12, seed=1)


@pytest.fixture(scope="package")
def trained(known, tmp_path_factory):
    """Gives the file of one of `MODELS`, trained when first asked for. Depth starts from the photo model."""
    folder = tmp_path_factory.mktemp("models")

    @cache
    def file(name):
        recipe, values = MODELS[name]
        start = ("--from", file("photo")) if name == "depth" else ()
        result = run("train", recipe, known, "--out", folder / f"{name}.mien", *settings(**values), *start)
        assert result.exit_code == 0, result.stderr
        return folder / f"{name}.mien"

    return file
