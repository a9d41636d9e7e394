"""What holds for every decision of one server, whether on an upload, a stream or its own camera."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import TypeVar

from mien.door.door import Door, Status
from mien.errors import MienError, NoFaceError, ScanError
from mien.gallery.gallery import Gallery
from mien.model.scale import DEFAULT_FMR, DEFAULT_FPIR
from mien.scan import Scan
from mien.service.guard import Caller
from mien.service.telemetry import Telemetry
from mien.service.throttle import Throttle, Throttled
from mien.service.webhook import Webhook

Result = TypeVar("Result")
_FRESH_S = 2.0  # This long after the last frame, whoever it showed may have left the door to someone else.


@dataclass(frozen=True)
class Policy:
    """The rates count wherever a call gives none, and may only be stricter than the defaults. `liveness` and
    the `webhook` are for doors."""

    fmr: float = DEFAULT_FMR
    fpir: float = DEFAULT_FPIR
    liveness: bool = True
    webhook: Webhook | None = None
    throttle: Throttle = field(default_factory=Throttle)
    telemetry: Telemetry = field(default_factory=Telemetry)

    def __post_init__(self) -> None:
        if not (0 < self.fmr <= DEFAULT_FMR and 0 < self.fpir <= DEFAULT_FPIR):
            raise MienError(
                f"rates can only be stricter: --fmr up to {DEFAULT_FMR:g}, --fpir up to {DEFAULT_FPIR:g}"
            )

    def search_rate(self, gallery: Gallery) -> float | None:
        """The `fpir` of a search, which is never easier to pass than a verification."""
        stricter = (self.fmr, self.fpir) != (DEFAULT_FMR, DEFAULT_FPIR)
        return min(self.fpir, self.fmr * max(len(gallery), 1)) if stricter else None


class Station:
    """The gallery as one token decides with it, on one `claim` or by searching: throttled, counted and
    logged."""

    def __init__(self, gallery: Gallery, policy: Policy, caller: Caller, claim: str | None = None) -> None:
        self.gallery = gallery.used_by(caller.id, partial(policy.throttle.bars, caller))
        self._policy, self._caller, self._claim = policy, caller, claim

    def attempt(self, decide: Callable[[], Result]) -> Result:
        """Make one decision, unless the throttle forbids it. A false result counts as a failure."""
        try:
            self.admit()
            result = decide()
        except (NoFaceError, ScanError, Throttled) as error:
            self._policy.telemetry.count_refusal(self._caller, error)
            raise
        self.count("match" if result else "no match")
        return result

    def admit(self) -> None:
        """Raise a 429 while throttled. Only the first of a run is logged, so that it cannot fill the log."""
        try:
            self._policy.throttle.check(self._caller, self._claim)
        except Throttled as error:
            if error.first:
                self.log("throttled")
            raise

    def count(self, outcome: str) -> None:
        self._policy.throttle.count(self._caller, self._claim, outcome == "match")
        self._policy.telemetry.count_decision(self._caller, "verify" if self._claim else "identify", outcome)

    def log(self, outcome: str) -> None:
        self.gallery.log_visit(self._claim, outcome, None)


class ServedDoor:
    """A door under a server's policy. A visit counts once toward the throttle, and a match calls the
    webhook."""

    def __init__(self, gallery: Gallery, policy: Policy, caller: Caller, claim: str | None = None) -> None:
        self._station = station = Station(gallery, policy, caller, claim)
        self.door = Door(station.gallery, claim, liveness=policy.liveness, fmr=policy.fmr, fpir=policy.fpir)
        self._webhook, self._caller = policy.webhook, caller
        self._seen_s = time.monotonic()

    def see(self, frame: Scan) -> Status:
        """Raises a 429 while the caller or the claimed person is throttled."""
        self._station.admit()
        status, self._seen_s = self.door.see(frame), time.monotonic()
        self._report(status)
        return status

    def finish(self) -> Status | None:
        """End the present visit, so that hanging up does not spare it its count. If the frames stopped a
        while ago, a match opens no lock."""
        self._report(status := self.door.finish())
        return status

    def _report(self, status: Status | None) -> None:
        if status is None or not status.decided:
            return
        self._station.count(status.state.value)
        if status and self._webhook and time.monotonic() - self._seen_s < _FRESH_S:
            at = datetime.now(UTC).isoformat(timespec="seconds")
            self._webhook.send(
                {"state": status.state, "subject": status.subject, "door": self._caller.id, "at": at}
            )
