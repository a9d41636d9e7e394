"""Slowing down anyone who tries face after face."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import TypeVar

from starlette.exceptions import HTTPException

from mien.service.guard import Caller

Result = TypeVar("Result")
WINDOW_S = 300.0
# Failures allowed within the window. An admin's token is also used for batches, in which strangers
# are normal.
PER_PERSON, PER_KIOSK, PER_ADMIN = 10, 60, 3000


class Throttle:
    def __init__(self) -> None:
        self._failures: dict[tuple[str, str], deque[float]] = {}
        self._lock = threading.Lock()

    def attempt(self, caller: Caller, claimed: str | None, decide: Callable[[], Result]) -> Result:
        """Run `decide`, and count a false result against the token and the claimed person.

        Calls already under way still finish, so a limit can be passed by at most the number of cores.
        """
        self.check(caller, claimed)
        result = decide()
        self.count(caller, claimed, bool(result))
        return result

    def check(self, caller: Caller, claimed: str | None) -> None:
        """Raise a 429 if the token or the claimed person has failed too often."""
        with self._lock:
            now = time.monotonic()
            self._forget(now - WINDOW_S)
            for key, limit in _limits(caller, claimed).items():
                if len(failures := self._failures.get(key, ())) >= limit:
                    wait_s = math.ceil(failures[-limit] + WINDOW_S - now)
                    raise HTTPException(
                        429,
                        f"too many failed attempts for this {key[0]}; try again in {wait_s} s",
                        {"Retry-After": str(wait_s)},
                    )

    def count(self, caller: Caller, claimed: str | None, matched: bool) -> None:
        with self._lock:
            if not matched:
                for key in _limits(caller, claimed):
                    self._failures.setdefault(key, deque()).append(time.monotonic())
            elif claimed is not None:
                self._failures.pop(("person", claimed), None)

    def _forget(self, before: float) -> None:
        for key, failures in list(self._failures.items()):
            while failures and failures[0] < before:
                failures.popleft()
            if not failures:
                del self._failures[key]


def _limits(caller: Caller, claimed: str | None) -> dict[tuple[str, str], int]:
    limits = {("token", caller.id): PER_ADMIN if caller.admin else PER_KIOSK}
    return limits if claimed is None else {**limits, ("person", claimed): PER_PERSON}
