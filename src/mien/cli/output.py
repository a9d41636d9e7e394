"""What commands print, and the status that they end with."""

import json
import sys
from collections.abc import Iterable, Mapping
from typing import Any, NoReturn

import typer

from mien.errors import DuplicateError, MismatchError, NoFaceError

DONE, NO_MATCH, BAD_INPUT, NO_FACE, INTERNAL_FAILURE = 0, 1, 2, 3, 70
# Text from files and file names must not drive the terminal.
_ESCAPES = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160)) if code != ord("\n")}
# The library says what can be done about these, and only the command line has a name for the option.
_REMEDIES: dict[type, str] = {DuplicateError: " (--allow-duplicate)", MismatchError: " (--force)"}


def show(as_json: bool, line: Mapping[str, Any], text: str) -> None:
    print(json.dumps(line, allow_nan=False) if as_json else text.translate(_ESCAPES), flush=True)


def complain(problem: object) -> None:
    if isinstance(problem, OSError) and problem.strerror:
        problem = f"{problem.filename}: {problem.strerror}" if problem.filename else problem.strerror
    print(f"mien: {problem}{_REMEDIES.get(type(problem), '')}".translate(_ESCAPES), file=sys.stderr)


def status_of(error: Exception | None) -> int:
    return DONE if error is None else NO_FACE if isinstance(error, NoFaceError) else BAD_INPUT


def finish(statuses: Iterable[int]) -> NoReturn:
    """A batch ends with its gravest status: bad input, then no face, then no match."""
    raise typer.Exit(max(statuses, key=[DONE, NO_MATCH, NO_FACE, BAD_INPUT].index, default=DONE))


def count(number: int, noun: str) -> str:
    plural = "people" if noun == "person" else f"{noun}s"
    return f"{number:,} {noun if number == 1 else plural}"


def frames_used(frames: int) -> str:
    return f", from {frames} frames" if frames > 1 else ""
