"""Slowing down anyone who tries face after face."""

import math
import threading
import time
from collections import deque
from dataclasses import dataclass, field

from starlette.exceptions import HTTPException

from mien.gallery.names import name_key
from mien.service.guard import Caller

WINDOW_S = 300.0
# Failures allowed within the window. An admin's token is also used for batches, in which strangers
# are normal.
PER_PERSON, PER_KIOSK, PER_ADMIN = 10, 60, 3000
Key = tuple[str, str | None]  # A token, and a person or None for all of the token's failures.


class Throttled(HTTPException):
    """A 429. It is the `first` if none has been given for this cause since the last failure."""

    def __init__(self, what: str, wait_s: int, first: bool) -> None:
        detail = f"too many failed attempts for this {what}; try again in {wait_s} s"
        super().__init__(429, detail, {"Retry-After": str(wait_s)})
        self.first = first


@dataclass
class _Failures:
    times: deque[float] = field(default_factory=deque)
    refused: bool = False


class Throttle:
    """Each token has counts of its own, so what happens at one kiosk locks nobody out at another.

    Calls already under way still finish, so a limit can be passed by at most their number.
    """

    def __init__(self) -> None:
        self._failures: dict[Key, _Failures] = {}
        self._lock = threading.Lock()

    def check(self, caller: Caller, claimed: str | None) -> None:
        """Raise `Throttled` if the token has failed too often, in all or for the claimed person."""
        with self._lock:
            for key, limit in _limits(caller, claimed).items():
                if wait_s := self._wait_s(key, limit):
                    failures = self._failures[key]
                    first, failures.refused = not failures.refused, True
                    raise Throttled("token" if key[1] is None else "person", wait_s, first)

    def bars(self, caller: Caller, name: str) -> bool:
        """Whether the person may not be tried with this token just now, by a claim or by a search."""
        with self._lock:
            return bool(self._wait_s((caller.id, name_key(name)), PER_PERSON))

    def count(self, caller: Caller, claimed: str | None, matched: bool) -> None:
        with self._lock:
            now = time.monotonic()
            self._failures = {key: f for key, f in self._failures.items() if f.times[-1] > now - WINDOW_S}
            if not matched:
                for key, limit in _limits(caller, claimed).items():
                    failures = self._failures.setdefault(key, _Failures(deque(maxlen=limit)))
                    failures.times.append(now)
                    failures.refused = False
            elif claimed is not None:
                self._failures.pop((caller.id, name_key(claimed)), None)

    def _wait_s(self, key: Key, limit: int) -> int:
        failures = self._failures.get(key)
        if failures is None or len(failures.times) < limit:
            return 0
        return max(math.ceil(failures.times[0] + WINDOW_S - time.monotonic()), 0)


def _limits(caller: Caller, claimed: str | None) -> dict[Key, int]:
    limits: dict[Key, int] = {(caller.id, None): PER_ADMIN if caller.admin else PER_KIOSK}
    return limits if claimed is None else {**limits, (caller.id, name_key(claimed)): PER_PERSON}
