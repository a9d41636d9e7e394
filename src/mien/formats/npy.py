"""NumPy .npy: a table of points, a grid of points, or a depth frame."""

import io
import math
import tokenize

import numpy as np
from numpy.lib import format as npy

from mien.errors import ScanError
from mien.formats.grids import array_scan
from mien.formats.source import Source, need
from mien.memory import reserve
from mien.scan import Scan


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
    need(len(source.data), file.tell() + math.prod(shape) * kind.itemsize, f"an array of shape {shape}")
    array = np.frombuffer(source.data, kind, math.prod(shape), file.tell()).reshape(
        shape, order="F" if fortran else "C"
    )
    reserve(array.nbytes if fortran or kind.names else 0)
    if kind.names and set(kind.names) >= set("xyz"):
        array = np.stack([array[axis] for axis in "xyz"], axis=-1)
    return array_scan(source, array)
