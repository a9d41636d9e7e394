"""What released models depend on. The files in released/ are never rewritten."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

import mien
from mien.data import EXAMPLES
from mien.face.surface import Surface
from mien.model.inputs.mesh import MeshInput
from mien.model.methods import input_of
from mien.model.sites import calibrated_scores
from tests.helpers import coloured

RELEASED = Path(__file__).with_name("released")


@pytest.fixture(scope="module")
def first():
    """The model that was packaged with 0.2.0, in model file format 1."""
    return mien.load_model(RELEASED / "range-net.mien")


def mesh_gcn():
    """The file is kept without its finder, which is the one in range-net.mien."""
    buffer = io.BytesIO((RELEASED / "mesh-gcn.zip").read_bytes())
    with zipfile.ZipFile(buffer, "a") as whole, zipfile.ZipFile(RELEASED / "range-net.mien") as other:
        for name in other.namelist():
            if name.startswith("finder/"):
                whole.writestr(name, other.read(name))
    return mien.Model.from_bytes(buffer.getvalue())


def test_a_template_that_was_stored_as_bytes_is_still_what_its_model_makes(first, scans, tmp_path):
    stored = mien.Template.from_bytes((RELEASED / "person1.template").read_bytes())
    first.save(tmp_path / "again.mien")
    for model in (first, mien.load_model(tmp_path / "again.mien")):
        assert model.fingerprint == stored.fingerprint
        assert model.embed(scans["person1"]).vector @ stored.vector > 0.99  # As near as two alignments are.


def test_a_model_with_a_head_still_opens_and_compares_as_it_did(scans):
    old, expected = mesh_gcn(), json.loads((RELEASED / "mesh-gcn.json").read_text())
    assert old.fingerprint == expected["fingerprint"]
    for name, score in expected["scores"].items():
        deviates = old.deviates(*(old.stack([old.embed(scans[own])]) for own in ("person1", name)))
        assert calibrated_scores(old.calibration, deviates)[0, 0] == pytest.approx(score, rel=0.1, abs=0.02)


def test_a_new_setting_with_a_default_changes_no_fingerprint(monkeypatch, tmp_path):
    class Later(MeshInput):
        smoothing: int = 0

    before = mesh_gcn()
    before.save(tmp_path / "saved.mien")
    monkeypatch.setattr("mien.model.inputs.mesh.MeshInput", Later)
    after = mien.load_model(tmp_path / "saved.mien")
    assert (after.encoder.input.smoothing, after.contents_hash) == (0, before.contents_hash)


def test_a_released_model_fuses_with_the_packaged_one_and_the_rule_is_not_in_the_templates(
    first, model, faces
):
    both, either = (first.fused_with(model, rule) for rule in ("and", "or"))
    assert both.embed(faces["person1"]) == either.embed(faces["person1"])
    assert not both.decides_as(either)
    assert (
        both.compare(faces["person1"], faces["person1_laughing"]).score
        > both.compare(faces["person1"], faces["stranger"]).score + 3
    )


def test_each_input_is_still_drawn_as_it_was(first):
    scan = coloured(mien.read_scan(EXAMPLES / "person1.ply"))
    # Refined once more, so that where the vote left the face makes no difference.
    sighting = first.finder.follow(surface := Surface(scan, 1.0), first.locate(scan).pose)
    face = mien.Face(**{**vars(first.finder.face(surface, sighting.registration)), "scan": scan})
    with np.load(RELEASED / "inputs.npz") as stored:
        for name, expected in stored.items():
            recipe, values = json.loads(name)
            source = input_of(recipe)(**values)
            found = source.tensors(source.extract(face))[0]
            assert abs(found - expected).mean() < 0.03 * expected.std(), name
