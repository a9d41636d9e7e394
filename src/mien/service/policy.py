"""What holds for every decision of one server, whether on an upload, a stream or its own camera."""

from dataclasses import dataclass, field
from datetime import UTC, datetime

from mien.door.door import Door, Status
from mien.errors import MienError
from mien.gallery.gallery import Gallery
from mien.model.scale import DEFAULT_FMR, DEFAULT_FPIR
from mien.scan import Scan
from mien.service.guard import Caller
from mien.service.telemetry import Telemetry
from mien.service.throttle import Throttle
from mien.service.webhook import Webhook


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


class ServedDoor:
    """A door under a server's policy. A visit counts once toward the throttle, and a match calls the
    webhook."""

    def __init__(self, gallery: Gallery, policy: Policy, caller: Caller, claim: str | None = None) -> None:
        self.door = Door(gallery, claim, liveness=policy.liveness, fmr=policy.fmr, fpir=policy.fpir)
        self._policy, self._caller = policy, caller

    def see(self, frame: Scan) -> Status:
        """Raises a 429 while the caller or the claimed person is throttled."""
        self._policy.throttle.check(self._caller, self.door.claim)
        self._report(status := self.door.see(frame))
        return status

    def finish(self) -> Status | None:
        """End the present visit, so that hanging up does not spare it its count."""
        self._report(status := self.door.finish())
        return status

    def _report(self, status: Status | None) -> None:
        if status is None or not status.decided:
            return
        policy, claim = self._policy, self.door.claim
        policy.throttle.count(self._caller, claim, bool(status))
        policy.telemetry.decisions.labels("verify" if claim else "identify", bool(status)).inc()
        if status and policy.webhook:
            at = datetime.now(UTC).isoformat(timespec="seconds")
            policy.webhook.send(
                {"state": status.state, "subject": status.subject, "door": self._caller.id, "at": at}
            )
