"""A hash of all that a model file stores about how its templates are made."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from mien.runtime.arrays import bytes_array

# These decide how templates are scored or whether a scan is refused, and leave the templates as they are.
_SCORING_ENTRIES = {"calibration", "rule"}
_CHECKING_MEMBERS = {"finder/inspector.onnx", "finder/inspector.int8.onnx"}


def fingerprint_of(entries: Mapping[str, Any], members: Mapping[str, bytes]) -> str:
    """Hash the finder's and the encoder's manifest entries and members."""
    digest = hashlib.sha256(json.dumps(_without_scoring(entries), sort_keys=True).encode())
    for name in sorted(members.keys() - _CHECKING_MEMBERS):
        digest.update(contents(name, members[name]))
    return digest.hexdigest()[:16]


def contents(name: str, data: bytes) -> bytes:
    """An array's values and not its file, whose header differs between versions of NumPy."""
    return bytes_array(data).astype("<f4").tobytes() if name.endswith(".npy") else data


def _without_scoring(entries: Mapping[str, Any]) -> dict[str, Any]:
    kept = {name: value for name, value in entries.items() if name not in _SCORING_ENTRIES}
    return {**kept, "parts": [_without_scoring(part) for part in kept["parts"]]} if "parts" in kept else kept
