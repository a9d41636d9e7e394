"""Arrays as members of a model file. Nothing is unpickled."""

import io

import numpy as np

from mien.arrays import Floats


def array_bytes(array: Floats) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()


def bytes_array(data: bytes) -> Floats:
    return np.ascontiguousarray(np.load(io.BytesIO(data), allow_pickle=False), np.float32)
