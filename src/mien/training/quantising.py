"""Giving a model's networks 8-bit copies: python -m mien.training.quantising FACEKIT MODEL

This is static post-training quantisation. The copies run about three times as fast.
"""

import logging
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnxruntime import quantization
from onnxscript import optimizer

from mien.arrays import Floats
from mien.errors import NoFaceError
from mien.face.inspector import LIMITS
from mien.geometry.heights import Grid
from mien.model.model import Model, load_model
from mien.model.network_encoder import NetworkEncoder
from mien.runtime.network import Network
from mien.scan import Scan
from mien.synthesis.morphable import load_morphable
from mien.synthesis.people import Population
from mien.synthesis.seeds import Purpose, stream
from mien.training.distortions import distort, stretch
from mien.training.finder.examples import scenes

_CHUNKS, _COPIES = 3, 3
# A layer with fewer outputs gives a pose or log odds, which 256 levels are too coarse for.
_FEWEST_OUTPUTS = 16
_ANY_SIZE = 1 << 30  # So that weights in 16 bits are folded back into 32.


class _Recorded(Network):
    """A network that keeps its inputs, and then hands them to the quantiser to set each layer's range."""

    def __init__(self, network: Network) -> None:
        super().__init__(network.graph, network.heavy)
        self._inputs: list[dict[str, Any]] = []

    def __call__(self, *inputs: Any) -> Floats:
        self._inputs.append(dict(zip(self._names, inputs, strict=True)))
        return super().__call__(*inputs)

    def get_next(self) -> dict[str, Any] | None:
        return self._inputs.pop() if self._inputs else None

    def in_8_bits(self) -> Network:
        graph = optimizer.optimize(
            onnx.load_from_string(self.graph), input_size_limit=_ANY_SIZE, output_size_limit=_ANY_SIZE
        )
        constants = {value.name: value.dims for value in graph.graph.initializer}
        # Adding a constant is part of drawing the input, in which NaN marks a hole.
        kept = [
            node.name for node in graph.graph.node if node.op_type == "Add" and node.input[1] in constants
        ]
        layers = (node for node in graph.graph.node if node.op_type in ("Conv", "Gemm"))
        kept += [node.name for node in layers if constants[node.input[1]][0] < _FEWEST_OUTPUTS]
        with tempfile.TemporaryDirectory() as folder:
            quantization.quantize_static(
                graph,
                file := Path(folder, "int8.onnx"),
                self,
                op_types_to_quantize=["Conv", "Gemm", "Relu", "Add", "Resize"],
                nodes_to_exclude=kept,
                per_channel=True,
                reduce_range=True,  # Processors without VNNI overflow on weights of all 8 bits.
                activation_type=quantization.QuantType.QUInt8,
            )
            return Network(_halved(self.graph), self.heavy, file.read_bytes())


def quantised(model: Model, scans: Iterable[Scan]) -> Model:
    """The model with 8-bit networks, whose ranges are those that they reach on the `scans`."""
    finder, encoder = model.finder, model.encoder
    assert isinstance(encoder, NetworkEncoder) and finder.inspector is not None
    inspector = finder.inspector

    def with_networks(voter: Network, refiner: Network, inspecting: Network, encoding: Network) -> Model:
        parts = replace(finder.refiner, network=refiner), finder.shape, replace(inspector, network=inspecting)
        return replace(model, finder=type(finder)(voter, *parts), encoder=replace(encoder, network=encoding))

    recorded = [
        _Recorded(n) for n in (finder.voter, finder.refiner.network, inspector.network, encoder.network)
    ]
    recording, images = with_networks(*recorded), []
    for scan in scans:
        with suppress(NoFaceError):
            images.append(recording.locate(scan).heights)
    # What lies beyond a layer's range is clipped, so the checks would overlook the worst flaws.
    for image in _flawed(np.array(images), finder.shape.grid):
        recorded[2](image[None])
        recorded[3](image[None])
    return with_networks(*(network.in_8_bits() for network in recorded))


def _flawed(images: Floats, grid: Grid) -> Floats:
    """The range images, and copies that are as distorted as those that the surface check learned from."""
    copies, rng = images.repeat(_COPIES, axis=0), np.random.default_rng(0)
    labels = np.zeros((len(copies), len(LIMITS)))
    stretch(copies, np.zeros_like(copies), labels, grid, rng, share=0.5)
    distort(copies, labels, grid, rng, share=0.5, most=2.0)
    return np.concatenate([images, copies])


def _halved(graph: bytes) -> bytes:
    """The graph with its large weights stored in 16 bits, which is enough to train further from."""
    model = onnx.load_from_string(graph)
    for weight in model.graph.initializer:
        values = onnx.numpy_helper.to_array(weight)
        if values.ndim > 1 and values.dtype == np.float32 and (name := weight.name).endswith(".weight"):
            weight.CopyFrom(onnx.numpy_helper.from_array(values.astype(np.float16), name))
            for node in model.graph.node:
                node.input[:] = [f"{name}.32" if given == name else given for given in node.input]
            model.graph.node.insert(
                0, onnx.helper.make_node("Cast", [name], [f"{name}.32"], to=onnx.TensorProto.FLOAT)
            )
    del model.graph.value_info[:]
    return model.SerializeToString()


def _scans(population: Population) -> Iterator[Scan]:
    for chunk in range(_CHUNKS):
        for scene in scenes(population, stream(Purpose.ENCODER, 0, 2, chunk), faceless_share=0.2):
            yield scene.surface.scan


if __name__ == "__main__":
    logging.disable(logging.WARNING)  # The quantiser asks for what `optimize` has done.
    facekit, path = map(Path, sys.argv[1:])
    quantised(load_model(path), _scans(Population(load_morphable(facekit)))).save(path)
