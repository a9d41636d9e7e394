"""An encoder from what its `stored` gave."""

from collections.abc import Mapping
from typing import Any

from mien.errors import ModelError
from mien.geometry.heights import Grid
from mien.model.encoder import Encoder, RangeEncoder
from mien.model.fusion import FusedEncoder, Part
from mien.model.scale import Calibration
from mien.runtime.network import Network


def load_encoder(entries: Mapping[str, Any], members: Mapping[str, bytes], folder: str = "") -> Encoder:
    recipe = entries["recipe"]
    if recipe == "range-net":
        return RangeEncoder(Network(members[f"{folder}encoder.onnx"]), Grid(**entries["grid"]))
    if recipe == "fusion":
        first, second = (
            Part(
                load_encoder(part, members, f"{folder}part{number}/"),
                Calibration.model_validate(part["calibration"]),
            )
            for number, part in enumerate(entries["parts"])
        )
        return FusedEncoder(entries["rule"], (first, second))
    from mien.model.published import INPUTS, PublishedEncoder

    if recipe not in INPUTS:
        raise ModelError(f"its recipe {recipe!r} is unknown; upgrade mien")
    head = Network(members[f"{folder}head.onnx"]) if entries["head"] else None
    network = Network(members[f"{folder}encoder.onnx"], heavy=True)
    return PublishedEncoder(recipe, INPUTS[recipe].model_validate(entries["input"]), network, head)
