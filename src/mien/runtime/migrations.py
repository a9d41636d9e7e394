"""Bringing a model file of an earlier format up to date, in memory. The file itself is never rewritten."""

from collections.abc import Callable
from typing import Any

Manifest = dict[str, Any]
Members = dict[str, bytes]


def _state_geometry(manifest: Manifest, members: Members) -> None:
    """Format 1 left its grids unsaid, and its templates keep a face's size."""
    grid = {"size": 80, "pitch_mm": 1.75, "centre_y_mm": 8.0, "reach_mm": 5.0}
    refiner_grid = {"size": 32, "pitch_mm": 5.0, "centre_y_mm": 5.0, "reach_mm": 10.0}
    manifest["finder"] = {"grid": grid, "refiner_grid": refiner_grid, "resizable": False}
    members["finder/refiner.onnx"] = members.pop("finder/judge.onnx")
    encoders = [manifest]
    for encoder in encoders:
        encoders += encoder.get("parts", [])
        if encoder["recipe"] == "range-net":
            encoder["grid"] = grid


# The first takes format 1 to format 2, and so on. Add to the end, and never change one that was released.
MIGRATIONS: list[Callable[[Manifest, Members], None]] = [_state_geometry]
FORMAT = len(MIGRATIONS) + 1
