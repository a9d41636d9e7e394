"""NumPy .npy: a table of points, a grid of points, or a depth frame."""

import io
import math
import tokenize

import numpy as np
from numpy.lib import format as npy

from mien.errors import ScanError
from mien.formats.depth import depth_scan
from mien.formats.grids import camera_viewpoint
from mien.formats.source import Source, need
from mien.memory import reserve
from mien.scan import Scan

_WIDEST_TABLE = 16  # Points with normals and colours have fewer columns than any depth frame.


def read(source: Source) -> Scan:
    file = io.BytesIO(source.data)
    try:
        read_header = (
            npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        )
        shape, fortran, kind = read_header(file)
    except (ValueError, SyntaxError, tokenize.TokenError) as error:
        raise ScanError(f"it is not a whole NumPy .npy file ({error})") from error
    if kind.hasobject:
        raise ScanError("it holds pickled objects, which mien never loads; save a plain array")
    need(source.data, file.tell() + math.prod(shape) * kind.itemsize, f"an array of shape {shape}")
    array = np.frombuffer(source.data, kind, math.prod(shape), file.tell()).reshape(
        shape, order="F" if fortran else "C"
    )
    reserve(array.nbytes if fortran or kind.names else 0)
    if kind.names and set(kind.names) >= set("xyz"):
        array = np.stack([array[axis] for axis in "xyz"], axis=-1)
    if array.ndim == 3 and 1 in array.shape:
        array = array.squeeze()
    if array.dtype.kind in "fiu":
        if array.ndim == 3 and array.shape[2] == 3 and array.itemsize > 1:
            return Scan(array.reshape(-1, 3), viewpoint=camera_viewpoint(array))
        if array.ndim == 2 and min(array.shape) > _WIDEST_TABLE:
            return depth_scan(source, array)
        if array.ndim == 2 and min(array.shape) >= 3:
            return Scan(array[:, :3] if array.shape[1] <= _WIDEST_TABLE else array[:3].T)
    raise ScanError(f"an array of {kind} with shape {shape} is neither points nor a depth frame")
