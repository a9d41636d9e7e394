"""An encoder from what its `stored` gave."""

from collections.abc import Mapping
from typing import Any

from mien.model.encoder import Encoder
from mien.model.fusion import FusedEncoder, Part
from mien.model.methods import input_of
from mien.model.network_encoder import NetworkEncoder
from mien.model.scale import Calibration
from mien.runtime.network import Network


def load_encoder(entries: Mapping[str, Any], members: Mapping[str, bytes], folder: str = "") -> Encoder:
    """`folder` is where in the model file its members are."""
    if entries["recipe"] == "fusion":
        first, second = (
            Part(
                load_encoder(part, members, f"{folder}part{number}/"),
                Calibration.model_validate(part["calibration"]),
            )
            for number, part in enumerate(entries["parts"])
        )
        return FusedEncoder(entries["rule"], (first, second))
    heavy = input_of(entries["recipe"]).model_validate(entries["input"]).heavy
    head = Network.load(members, f"{folder}head") if entries["head"] else None
    network, typical = Network.load(members, f"{folder}encoder", heavy), entries.get("typical_length")
    return NetworkEncoder(entries["recipe"], entries["input"], network, head, typical and float(typical))
