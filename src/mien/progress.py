"""Progress of long work, on standard error."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")
_LOG_EVERY_S = 30.0
# What a program wants done when kernels begin to compile. It is here because this module is quick to import.
ON_FIRST_COMPILATION: list[Callable[[], None]] = []


def track(items: Iterable[Item], label: str, total: int) -> Iterator[Item]:
    """A bar on a terminal; elsewhere a line now and then, and nothing for quick work."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import track as bar

        yield from bar(items, label, total, console=Console(stderr=True), transient=True)
        return
    said = time.monotonic()
    for done, item in enumerate(items):
        if time.monotonic() - said > _LOG_EVERY_S:
            said = time.monotonic()
            say(f"{label}: {done:,} of {total:,}")
        yield item


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
