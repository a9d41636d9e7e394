"""What the page draws, sent only to an admin who asks for it."""

import base64
from collections.abc import Sequence

import numpy as np

from mien.face.difference import difference_picture
from mien.face.face import Face
from mien.face.picture import OVERVIEW_MM, data_url, face_picture, overview, png_bytes
from mien.scan import Scan

_MOST_POINTS = 60_000


def scan_preview(scan: Scan, face: Face | None, usable: Sequence[bool]) -> dict[str, str]:
    """`points` is base64 of int16 rows: x, y and z in ten-thousandths of the view's width, and 1 on
    the face. `usable` has a 1 for each frame of a burst that is usable on its own, and otherwise a 0."""
    points, on_face = overview(scan, face)
    chosen = np.random.default_rng(0).permutation(len(points))[:_MOST_POINTS]
    rows = np.column_stack([points[chosen] * (10_000 / OVERVIEW_MM), on_face[chosen]]).astype("<i2")
    return {
        "points": base64.b64encode(rows.tobytes()).decode(),
        "usable": "".join(f"{each:d}" for each in usable),
    }


def comparison_preview(a: Face | None, b: Face | None) -> dict[str, str]:
    """Each face and their heat map, as data URLs. It is empty if a face shows only once fused."""
    if a is None or b is None:
        return {}
    pictures = {"a": face_picture(a), "b": face_picture(b), "difference": difference_picture(a, b)}
    return {name: data_url(png_bytes(picture)) for name, picture in pictures.items()}
