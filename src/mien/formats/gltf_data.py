"""The arrays of a glTF file: buffers, views and accessors, whether plain, sparse or compressed."""

import struct
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self
from urllib.parse import unquote

import numpy as np
import pybase64

from mien.errors import ScanError, ScanFault, needs_formats_extra
from mien.formats import contained
from mien.formats.folders import MAX_BYTES, Companion
from mien.formats.packed import parse_json
from mien.formats.source import Source, need
from mien.memory import reserve
from mien.scan import check_point_count

DRACO = "KHR_draco_mesh_compression"
MESHOPT = ("EXT_meshopt_compression", "KHR_meshopt_compression")
_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
# What Draco takes to decode a mesh, by the points that it claims to have and by its size. The lower counts.
_DRACO_BYTES_PER_POINT, _DRACO_BYTES_PER_BYTE = 400, 1000


@dataclass
class Document:
    """`tree` is the file's JSON. What has been read or decompressed is kept, by its index there."""

    source: Source
    tree: dict[str, Any]
    buffers: dict[int, memoryview]
    _views: dict[int, memoryview] = field(default_factory=dict)
    _unpacked_bytes: int = 0

    @classmethod
    def open(cls, source: Source) -> Self:
        data, buffers = source.data, {}
        if data.startswith(b"glTF"):
            need(len(data), 20, "its header")
            total, json_size = struct.unpack_from("<II", data, 8)
            need(len(data), max(total, 20 + json_size), "its chunks")
            if total > 28 + json_size:
                buffers[0] = memoryview(data)[28 + json_size : total]
            reserve(json_size)
            data = data[20 : 20 + json_size]
        try:
            return cls(source, parse_json(data), buffers)
        except ValueError as error:
            raise ScanError(f"it is not a whole glTF file ({error})") from error

    def linked(self, uri: str) -> Companion | None:
        if not uri.startswith("data:"):
            return self.source.beside(unquote(uri))
        reserve(3 * len(uri))
        return Companion("its texture", lambda: pybase64.b64decode(uri.partition(",")[2], validate=True))

    def view(self, index: int) -> memoryview:
        if index not in self._views:
            view = self.tree["bufferViews"][index]
            packed = next(filter(None, map(view.get("extensions", {}).get, MESHOPT)), None)
            self._views[index] = self._from_meshopt(packed) if packed else self._part(view)
        return self._views[index]

    def array(self, index: int) -> np.ndarray:
        """An accessor's (count, width) values."""
        accessor = self.tree["accessors"][index]
        kind, count = np.dtype(_COMPONENTS[accessor["componentType"]]), accessor["count"]
        shape = (count, _WIDTHS[accessor["type"]])
        if "bufferView" in accessor:
            values = self._table(accessor, kind, shape)
        else:
            self._spend(count * shape[1] * kind.itemsize)
            values = np.zeros(shape, kind)
        if sparse := accessor.get("sparse"):
            self._spend(values.nbytes)
            row_kind = np.dtype(_COMPONENTS[sparse["indices"]["componentType"]])
            rows, values = self._table(sparse["indices"], row_kind, (sparse["count"], 1)), values.copy()
            values[rows.ravel()] = self._table(sparse["values"], kind, (sparse["count"], shape[1]))
        return self._normalised(values, accessor)

    def attribute(self, primitive: dict[str, Any], name: str) -> np.ndarray:
        index, packed = primitive["attributes"][name], primitive.get("extensions", {}).get(DRACO)
        if not packed or name not in packed["attributes"]:
            return self.array(index)
        values = self._dracos[packed["bufferView"]][packed["attributes"][name]]
        return self._normalised(values, self.tree["accessors"][index])

    def corners(self, primitive: dict[str, Any]) -> np.ndarray | None:
        """A primitive's vertex indices in a row, if it has any."""
        if packed := primitive.get("extensions", {}).get(DRACO):
            return self._dracos[packed["bufferView"]][None]
        return self.array(primitive["indices"]).ravel() if "indices" in primitive else None

    def _part(self, view: dict[str, Any]) -> memoryview:
        if view["buffer"] not in self.buffers:
            uri = self.tree["buffers"][view["buffer"]].get("uri", "")
            file = self.linked(uri) if uri else None
            if file is None:
                raise ScanError(
                    f"its buffer {uri[:80]!r} is not beside it; export a single .glb file",
                    ScanFault.NEEDS_COMPANION,
                )
            self.buffers[view["buffer"]] = memoryview(data := file.read())
            self._count(len(data))  # Any number of buffers may name one file.
        start = view.get("byteOffset", 0)
        part = self.buffers[view["buffer"]][start : start + view["byteLength"]]
        if start < 0 or len(part) != view["byteLength"]:
            raise ScanError("the file is cut short: a buffer is smaller than it says")
        return part

    def _table(self, place: dict[str, Any], kind: np.dtype, shape: tuple[int, int]) -> np.ndarray:
        data, start = self.view(place["bufferView"]), place.get("byteOffset", 0)
        row_bytes = shape[1] * kind.itemsize
        stride = self.tree["bufferViews"][place["bufferView"]].get("byteStride") or row_bytes
        if start < 0 or stride < row_bytes or start + (shape[0] - 1) * stride + row_bytes > len(data):
            raise ScanError(f"the file is cut short: a buffer is too small for its {shape[0]:,} values")
        return np.ndarray(shape, kind, data, start, (stride, kind.itemsize))

    def _normalised(self, values: np.ndarray, accessor: dict[str, Any]) -> np.ndarray:
        if not accessor.get("normalized") or values.dtype.kind == "f":
            return values
        self._spend(4 * values.size)
        return np.divide(values, np.iinfo(values.dtype).max, dtype=np.float32)

    def _spend(self, size_bytes: int) -> None:
        """Count and reserve memory that the file's own size does not bound."""
        self._count(size_bytes)
        reserve(size_bytes)

    def _count(self, size_bytes: int) -> None:
        self._unpacked_bytes += max(size_bytes, 0)
        if self._unpacked_bytes > MAX_BYTES:
            raise ScanError(f"it unpacks to over the limit of {MAX_BYTES:,} bytes", ScanFault.TOO_LARGE)

    def _from_meshopt(self, packed: dict[str, Any]) -> memoryview:
        with needs_formats_extra():
            import meshopt
        count, stride = packed["count"], packed["byteStride"]
        self._spend(count * stride)
        try:
            rows = meshopt.decode_gltf_buffer(
                self._part(packed), count, stride, packed["mode"], packed.get("filter")
            )
        except RuntimeError as error:
            raise ScanError(f"its meshopt data are damaged ({error})") from error
        return rows.view(np.uint8).ravel().data

    @cached_property
    def _dracos(self) -> dict[int, dict[int | None, np.ndarray]]:
        """For the view of each Draco mesh, its attributes by their ids, and its corners under None."""
        wanted, counts = defaultdict[int, set[int]](set), {}
        for primitive in (primitive for mesh in self.tree["meshes"] for primitive in mesh["primitives"]):
            if packed := primitive.get("extensions", {}).get(DRACO):
                wanted[packed["bufferView"]].update(packed["attributes"].values())
                stated = self.tree["accessors"][primitive["attributes"]["POSITION"]]["count"]
                counts[packed["bufferView"]] = max(int(stated), 0)
        check_point_count(points := sum(counts.values()))
        ids, data = [sorted(own) for own in wanted.values()], list(map(self.view, wanted))
        self._spend(size_bytes := sum(map(len, data)))
        needed_bytes = min(_DRACO_BYTES_PER_POINT * points, _DRACO_BYTES_PER_BYTE * size_bytes)
        arrays = iter(contained.decoded("DracoPy", ids, data, needed_bytes)[1])
        return {
            view: {id_: next(arrays) for id_ in (None, *own)} for view, own in zip(wanted, ids, strict=True)
        }
