"""What released models depend on. The files in released/ are never rewritten."""

import json
from pathlib import Path

import numpy as np
import pytest
from mien.model.published import INPUTS

import mien
from mien.data import EXAMPLES
from mien.runtime import archive

RELEASED = Path(__file__).with_name("released")


def coloured_face(model):
    points = mien.read_scan(EXAMPLES / "person1.ply").points
    colours = (127 + 100 * np.sin(points / 15)).astype("u1")
    scan = mien.Scan(points, photo=lambda: mien.Photo(None, colours))
    return mien.Face(**{**vars(model.locate(scan)), "scan": scan})


def test_a_model_with_a_head_still_opens_and_scores_as_it_did(model, faces, tmp_path):
    """The file is kept without its finder, which is the packaged one."""
    manifest, members = archive.unpack((RELEASED / "mesh-gcn.zip").read_bytes())
    (tmp_path / "old.mien").write_bytes(archive.pack(manifest, {**model.finder.members(), **members}))
    old, expected = (
        mien.load_model(tmp_path / "old.mien"),
        json.loads((RELEASED / "mesh-gcn.json").read_text()),
    )
    assert old.fingerprint == expected["fingerprint"]
    for name, score in expected["scores"].items():
        assert old.compare(faces["person1"], faces[name]).score == pytest.approx(score, rel=0.1, abs=0.02)


def test_each_input_is_still_drawn_as_it_was(model):
    face = coloured_face(model)
    with np.load(RELEASED / "inputs.npz") as stored:
        for name, expected in stored.items():
            recipe, values = json.loads(name)
            source = INPUTS[recipe](**values)
            found = source.tensors(source.extract(face))[0]
            assert abs(found - expected).mean() < 0.03 * expected.std(), name
