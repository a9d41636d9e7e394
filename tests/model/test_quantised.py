"""The packaged networks run in 8 bits, and must agree with the weights that they were made from."""

from dataclasses import replace

import numpy as np

import mien
from mien.runtime.network import Network
from mien.training.quantising import quantised


def in_32_bits(model):
    return replace(model, encoder=replace(model.encoder, network=Network(model.encoder.network.graph)))


def test_the_packaged_encoder_agrees_with_its_32_bit_self(model, faces):
    exact = in_32_bits(model)
    assert exact.fingerprint != model.fingerprint
    for face in faces.values():
        rounded, plain = model.embed(face), exact.embed(face)
        assert 0.997 < rounded.vector @ plain.vector < 1 - 1e-6
        assert abs(rounded.quality - plain.quality) < 0.01


def test_a_model_can_be_quantised_and_saved(model, scans, faces, tmp_path):
    quantised(in_32_bits(model), scans.values()).save(tmp_path / "small.mien")
    small = mien.load_model(tmp_path / "small.mien")
    assert len(small.encoder.network.quantised) < 0.6 * len(small.encoder.network.graph)
    cosines = [small.embed(scans[name]).vector @ model.embed(face).vector for name, face in faces.items()]
    assert np.min(cosines) > 0.95
