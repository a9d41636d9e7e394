"""Accounting for the memory that reading a scan takes, before it is allocated.

A small file can decode to a huge scan. So each reader announces an upper bound on what its next step will
allocate, and a caller such as the service can count it against a budget, and refuse.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_charge: ContextVar[Callable[[int], None] | None] = ContextVar("charge", default=None)


@contextmanager
def metered(charge: Callable[[int], None]) -> Iterator[None]:
    """Within this block, readers in this thread or task call `charge` with bytes that they are about to take.

    The charges add up to at least the peak, apart from the bytes that the caller handed in. To refuse,
    `charge` raises a `ScanError` or an exception of the caller's own, and the reading stops there.
    """
    token = _charge.set(charge)
    try:
        yield
    finally:
        _charge.reset(token)


def reserve(size_bytes: int) -> None:
    """Announce that up to this much memory is about to be allocated."""
    if size_bytes > 0 and (charge := _charge.get()) is not None:
        charge(int(size_bytes))
