"""Torch modules to ONNX graphs, and their weights back."""

import logging
import warnings
from collections.abc import Sequence
from typing import Any

import onnx
import torch
from onnxscript import optimizer
from torch import Tensor, nn

from mien.arrays import Floats
from mien.errors import ModelError
from mien.runtime.network import Network


def export(module: nn.Module, *inputs: Tensor, varying: Sequence[int] = (0,)) -> Network:
    """The module, for inputs like these whose `varying` axes have any size. Its weights keep their
    names, so that it can be trained further."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module.cpu().eval(),
            inputs,
            output_names=["output"],
            dynamic_shapes=_shapes(module, inputs, varying),
            opset_version=18,
            optimize=False,
            verbose=False,
        )
    assert program is not None
    # Without this, ONNX Runtime cannot fuse the layers. The exporter's own optimiser would rename them.
    weights = set(module.state_dict())
    optimizer.fold_constants(
        program.model,
        should_fold=lambda node: (
            False if any(given and given.name in weights for given in node.inputs) else None
        ),
    )
    optimizer.remove_unused_nodes(program.model)
    graph = program.model_proto
    # The exporter's notes hold source paths from the machine that trained.
    parts = graph.graph
    for part in (parts, *parts.node, *parts.input, *parts.output, *parts.value_info, *parts.initializer):
        del part.metadata_props[:]
    return Network(graph.SerializeToString())


def _shapes(module: nn.Module, inputs: Sequence[Tensor], varying: Sequence[int]) -> Any:
    shapes: Any = torch.export.ShapesCollection()  # type: ignore[no-untyped-call]
    for tensor in inputs:
        shapes[tensor] = dict.fromkeys(varying, torch.export.Dim.AUTO)
    return shapes.dynamic_shapes(module, inputs)


def stored_weights(network: Network) -> dict[str, Floats]:
    """A graph's weights, by their torch names."""
    tensors = onnx.load_from_string(network.graph).graph.initializer
    return {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in tensors}


def load_weights(module: nn.Module, network: Network) -> None:
    stored = stored_weights(network)
    state = module.state_dict()
    for name, value in state.items():
        if name.endswith("num_batches_tracked"):
            continue
        if name not in stored or stored[name].shape != value.shape:
            raise ModelError("the model to start from has another network than this recipe")
        state[name] = torch.tensor(stored[name])
    module.load_state_dict(state)
