"""Bringing a model file of an earlier format up to date, in memory. The file itself is never rewritten."""

import hashlib
import json
from collections.abc import Callable
from typing import Any

from mien.runtime.fingerprints import contents, fingerprint_of

Manifest = dict[str, Any]
Members = dict[str, bytes]


def _state_geometry(manifest: Manifest, members: Members) -> None:
    """Format 1 left its grids unsaid, kept a face's size in its templates, and had its own fingerprint."""
    names = [name for name in ("recipe", "input", "head", "rule", "parts") if name in manifest]
    graphs = ["finder/voter.onnx", "finder/judge.onnx", *(n for n in members if not n.startswith("finder/"))]
    digest = hashlib.sha256(b"".join(members[name] for name in graphs))
    if names != ["recipe"]:
        digest.update(json.dumps({name: manifest[name] for name in names}, sort_keys=True).encode())
    for name in ("finder/shape.npy", "finder/spread.npy"):
        digest.update(contents(name, members[name]))

    grid = {"size": 80, "pitch_mm": 1.75, "centre_y_mm": 8.0, "reach_mm": 5.0}
    refiner_grid = {"size": 32, "pitch_mm": 5.0, "centre_y_mm": 5.0, "reach_mm": 10.0}
    manifest["finder"] = {"grid": grid, "refiner_grid": refiner_grid, "resizable": False}
    members["finder/refiner.onnx"] = members.pop("finder/judge.onnx")
    encoders = [manifest]
    for encoder in encoders:
        encoders += encoder.get("parts", [])
        if encoder["recipe"] == "range-net":
            encoder |= {"input": {"source": "aligned", "grid": grid}, "head": False}
    entries = {name: manifest[name] for name in ("finder", "input", "head", *names) if name in manifest}
    manifest["known_as"] = {fingerprint_of(entries, members): digest.hexdigest()[:16]}


# The first takes format 1 to format 2, and so on. Add to the end, and never change one that was released.
MIGRATIONS: list[Callable[[Manifest, Members], None]] = [_state_geometry]
FORMAT = len(MIGRATIONS) + 1
