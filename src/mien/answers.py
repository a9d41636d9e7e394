"""Results as JSON objects, the same on the command line and over HTTP."""

from dataclasses import asdict
from typing import Any

from mien.errors import MienError, NoFaceError
from mien.face.face import Face


def inspection(name: str, face: Face | None, error: MienError | None) -> dict[str, Any]:
    """`face` may be there even though it is refused."""
    return {
        "scan": name,
        "usable": error is None,
        **why(error),
        "units": face and face.units,
        "nose_tip": face and face.nose_tip.tolist(),
        "quality": face and round(face.quality.overall, 3),
        "visible": face and round(face.quality.visible, 3),
        "spacing_mm": face and round(face.quality.spacing_mm, 2),
        "turn_deg": face and face.quality.turn_deg and round(face.quality.turn_deg, 1),
    }


def why(error: MienError | None) -> dict[str, str | None]:
    """`reason` is for people. `refusal` is for programs, and is set only where a scan has no usable face."""
    return {
        "reason": str(error) if error else None,
        "refusal": error.kind.value if isinstance(error, NoFaceError) else None,
    }


def fields(result: Any) -> dict[str, Any]:
    """A decision, an identification, a subject or an event. Times are ISO 8601."""
    plain = asdict(result)
    return {
        name: value.isoformat(timespec="seconds") if hasattr(value, "isoformat") else value
        for name, value in plain.items()
    }
