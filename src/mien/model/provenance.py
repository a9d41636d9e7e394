"""Whether a model has met the people that it is tested on. Its history keeps a short hash of each file
that it was trained or calibrated on, and no names."""

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

Use = Literal["trained", "calibrated"]
# Where the history keeps the hashes for each use.
_ENTRIES: dict[Use, str] = {"trained": "trained_marks", "calibrated": "calibrated_marks"}
USES = tuple(_ENTRIES)


def with_files(history: Mapping[str, Any], use: Use, files: Iterable[Path]) -> dict[str, Any]:
    """The history of a model that has also been used on these files."""
    return {**history, _ENTRIES[use]: sorted({*history.get(_ENTRIES[use], ()), *map(_file_hash, files)})}


def files_met(history: Mapping[str, Any], use: Use, files: Iterable[Path]) -> set[Path]:
    """Those of the files that the model was used on."""
    known = set(history.get(_ENTRIES[use], ()))
    return {file for file in files if _file_hash(file) in known} if known else set()


def inherited(*histories: Mapping[str, Any]) -> dict[str, Any]:
    """The entries that a model takes over from those that it is made from."""
    return {
        name: sorted({h for history in histories for h in history.get(name, ())})
        for name in _ENTRIES.values()
    }


def checked(history: Mapping[str, Any]) -> dict[str, Any]:
    """A history from a model file. Raises `TypeError` if its hashes are not lists of text."""
    if not all(isinstance(value, str) for values in inherited(history).values() for value in values):
        raise TypeError("the history's file hashes are not text")
    return dict(history)


def _file_hash(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:12]
    except OSError:
        return ""
