"""The server's one budget of memory, for uploads and for the scans that are decoded from them."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from starlette.exceptions import HTTPException

# The rest is kept for the other tokens, so that no one token can shut them out.
_SHARE_OF_ONE_TOKEN = 0.75


class Budget:
    """Memory is charged before it is allocated. Nobody waits for it, so a refusal is quick."""

    def __init__(self, total_bytes: int) -> None:
        self.total_bytes, self.share_bytes = total_bytes, int(total_bytes * _SHARE_OF_ONE_TOKEN)
        self._held, self._lock = Counter[str](), threading.Lock()

    @property
    def held_bytes(self) -> int:
        with self._lock:
            return self._held.total()

    @contextmanager
    def account(self, token: str) -> Iterator["Account"]:
        """Open the account of one call or one frame. All that it holds is given back when the block ends."""
        account = Account(self, token)
        try:
            yield account
        finally:
            account.keep_only(0)

    def take(self, token: str, size_bytes: int) -> None:
        with self._lock:
            if (
                self._held[token] + size_bytes > self.share_bytes
                or self._held.total() + size_bytes > self.total_bytes
            ):
                raise HTTPException(503, "the server has no memory to spare; try again", {"Retry-After": "1"})
            self._held[token] += size_bytes

    def give_back(self, token: str, size_bytes: int) -> None:
        with self._lock:
            self._held -= Counter({token: size_bytes})


@dataclass
class Account:
    budget: Budget
    token: str
    held_bytes: int = 0

    def charge(self, size_bytes: int) -> None:
        """Raise a 413 if the call could never fit, and a 503 if it does not fit just now."""
        if self.held_bytes + size_bytes > self.budget.share_bytes:
            raise HTTPException(
                413,
                f"these scans would take over {self.budget.share_bytes // 10**6:,} MB of memory; "
                "crop or thin them, or send fewer frames",
            )
        self.budget.take(self.token, size_bytes)
        self.held_bytes += size_bytes

    def keep_only(self, size_bytes: int) -> None:
        spare = max(self.held_bytes - size_bytes, 0)
        self.budget.give_back(self.token, spare)
        self.held_bytes -= spare
