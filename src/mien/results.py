"""Typed results that Python, the command line's JSON and the HTTP API share.

`Decision`, `Identification`, `Subject`, `Event` and `Token` stand beside the code that makes them.
"""

from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any, Self

from mien.errors import MienError, NoFaceError, Refusal, ScanError
from mien.face.face import Face


@dataclass(frozen=True)
class Rejection:
    """Why there is no result. `reason` is for people. For programs, `refusal` is set where a scan has no
    usable face, and `code` is the `ScanFault` of one that cannot be read."""

    reason: str | None = None
    refusal: Refusal | None = None
    code: str | None = None

    @staticmethod
    def of(error: MienError | None) -> "Rejection":
        return Rejection(
            None if error is None else str(error),
            error.kind if isinstance(error, NoFaceError) else None,
            error.code if isinstance(error, ScanError) else None,
        )


@dataclass(frozen=True, kw_only=True)
class Inspection(Rejection):
    """Whether a scan holds a usable face. The measures are there whenever a face was found, even one that
    was then refused. `nose_tip` is in the scan's own coordinates, and `Quality` explains the rest."""

    scan: str
    usable: bool
    units: str | None = None
    nose_tip: list[float] | None = None
    quality: float | None = None
    visible: float | None = None
    covered: float | None = None
    spacing_mm: float | None = None
    turn_deg: float | None = None

    @classmethod
    def of_face(cls, scan: str, face: Face | None, error: MienError | None) -> Self:
        verdict = {"scan": scan, "usable": error is None, **vars(Rejection.of(error))}
        if face is None:
            return cls(**verdict)
        quality = face.quality
        return cls(
            **verdict,
            units=face.units,
            nose_tip=face.nose_tip.tolist(),
            quality=round(quality.overall, 3),
            visible=round(quality.visible, 3),
            covered=round(quality.covered, 3),
            spacing_mm=round(quality.spacing_mm, 2),
            turn_deg=quality.turn_deg and round(quality.turn_deg, 1),
        )


def fields(result: Any) -> dict[str, Any]:
    """Any result as a JSON object. Times are ISO 8601."""
    return {
        name: value.isoformat(timespec="seconds") if isinstance(value, datetime) else value
        for name, value in asdict(result).items()
    }


def why(error: MienError) -> dict[str, Any]:
    """The fields that a JSON object gains when it reports an error."""
    return fields(Rejection.of(error))
