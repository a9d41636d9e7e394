"""Polygons, as files list them, to triangles."""

import numpy as np

from mien.arrays import Floats, Ints
from mien.errors import ScanError
from mien.formats.text import NumberRows
from mien.memory import reserve


def fans(corners: Floats | Ints, starts: Ints, counts: Ints) -> Ints:
    """(T, 3) triangles of the polygons `corners[start : start + count]`. Lines and points give none."""
    if not len(counts):
        return np.empty((0, 3), np.int32)
    stride = int(starts[1] - starts[0]) if len(starts) > 1 else 1
    if (counts == 3).all() and (np.diff(starts) == stride).all():
        return indices(
            np.lib.stride_tricks.sliding_window_view(corners, 3)[starts[0] :: stride][: len(starts)]
        )
    each = np.maximum(counts - 2, 0)
    reserve(24 * len(counts) + 72 * int(each.sum()))
    first = np.repeat(starts, each)
    second = first + 1 + np.arange(len(first)) - np.repeat(np.cumsum(each) - each, each)
    return indices(np.stack([corners[first], corners[second], corners[second + 1]], axis=1))


def counted_fans(rows: NumberRows, column: int) -> Ints:
    """The same for rows of text that give a count in `column`, then that many corners."""
    counts = rows.columns([column])[:, 0]
    wrong = ~((counts >= 0) & (counts < rows.widths - column))
    if wrong.any():
        raise rows.error(int(wrong.argmax()), "has fewer corners than it says; the file is cut or damaged")
    return fans(rows.values, rows.starts + column + 1, counts.astype(np.int64))


def indices(values: np.ndarray) -> Ints:
    reserve(0 if values.dtype == np.int32 else 5 * values.size)
    with np.errstate(invalid="ignore"):
        whole = values.astype(np.int32, copy=False)
    if not np.can_cast(values.dtype, np.int32) and not (whole == values).all():
        raise ScanError("a face has a vertex index that is not a whole number in range")
    return whole
