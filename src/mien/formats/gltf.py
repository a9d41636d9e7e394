"""glTF 2 and GLB, with node transforms applied."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pybase64

from mien.arrays import Floats, Ints
from mien.errors import ScanError, ScanFault
from mien.formats import photos
from mien.formats.packed import parse_json
from mien.formats.source import Source, need, read_limited
from mien.memory import reserve
from mien.scan import MAX_POINTS, Photo, Scan, check_point_count

_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4}
_POINTS, _TRIANGLES, _STRIP, _FAN = 0, 4, 5, 6
_COMPRESSIONS = {"KHR_draco_mesh_compression", "EXT_meshopt_compression", "KHR_meshopt_compression"}


@dataclass
class _Document:
    source: Source
    tree: dict[str, Any]
    buffers: dict[int, memoryview] = field(default_factory=dict)

    def linked(self, uri: str) -> bytes | Path | None:
        if uri.startswith("data:"):
            reserve(3 * len(uri))
            return pybase64.b64decode(uri.partition(",")[2], validate=True)
        return self.source.beside(unquote(uri))

    def view(self, index: int) -> memoryview:
        view = self.tree["bufferViews"][index]
        if view["buffer"] not in self.buffers:
            uri = self.tree["buffers"][view["buffer"]].get("uri", "")
            data = self.linked(uri) if uri else None
            if data is None:
                raise ScanError(
                    f"its buffer {uri[:80]!r} is not beside it; export a single .glb file",
                    ScanFault.NEEDS_COMPANION,
                )
            self.buffers[view["buffer"]] = memoryview(data if isinstance(data, bytes) else read_limited(data))
        start = view.get("byteOffset", 0)
        part = self.buffers[view["buffer"]][start : start + view["byteLength"]]
        if start < 0 or len(part) != view["byteLength"]:
            raise ScanError("the file is cut short: a buffer is smaller than it says")
        return part

    def array(self, index: int) -> np.ndarray:
        accessor = self.tree["accessors"][index]
        if "sparse" in accessor or "bufferView" not in accessor:
            raise ScanError("it has sparse or compressed accessors; export it without them")
        kind, width, count = (
            np.dtype(_COMPONENTS[accessor["componentType"]]),
            _WIDTHS[accessor["type"]],
            accessor["count"],
        )
        data, start = self.view(accessor["bufferView"]), accessor.get("byteOffset", 0)
        stride = self.tree["bufferViews"][accessor["bufferView"]].get("byteStride") or width * kind.itemsize
        if min(start, stride) < 0 or start + (count - 1) * stride + width * kind.itemsize > len(data):
            raise ScanError(f"the file is cut short: a buffer is too small for its {count:,} values")
        reserve(count * width * (8 if accessor.get("normalized") else 0))
        values = np.ndarray((count, width), kind, data, start, (stride, kind.itemsize))
        return values / np.iinfo(kind).max if accessor.get("normalized") and kind.kind != "f" else values

    def primitives(self) -> Iterator[tuple[dict[str, Any], Floats]]:
        """Each surface in the scene, with its (4, 4) transform."""
        nodes = self.tree.get("nodes") or [{"mesh": mesh} for mesh in range(len(self.tree.get("meshes", [])))]
        if self.tree.get("scenes"):
            roots = self.tree["scenes"][self.tree.get("scene", 0)].get("nodes", [])
        else:
            roots = sorted(
                set(range(len(nodes))) - {child for node in nodes for child in node.get("children", [])}
            )
        waiting, seen = [(root, np.eye(4)) for root in reversed(roots)], set()
        while waiting:
            index, parent = waiting.pop()
            if index in seen:
                raise ScanError("its nodes do not form a tree")
            seen.add(index)
            matrix = parent @ _transform(nodes[index])
            waiting += [(child, matrix) for child in reversed(nodes[index].get("children", []))]
            for primitive in (
                self.tree["meshes"][nodes[index]["mesh"]]["primitives"] if "mesh" in nodes[index] else ()
            ):
                if primitive.get("mode", _TRIANGLES) in (_POINTS, _TRIANGLES, _STRIP, _FAN):
                    yield primitive, matrix


def read(source: Source) -> Scan:
    document = _open(source)
    if _COMPRESSIONS.intersection(document.tree.get("extensionsRequired", [])):
        raise ScanError("its mesh is compressed with Draco or meshopt; export it uncompressed")
    surfaces: list[dict[str, Any]] = []
    points, triangles, count, triangle_count = [], [], 0, 0
    with np.errstate(all="ignore"):
        for primitive, matrix in document.primitives():
            own = document.array(primitive["attributes"]["POSITION"])
            check_point_count(count + len(own))
            reserve(72 * len(own) + 1000)
            triangles.append(_triangles(document, primitive, len(own), count))
            count, triangle_count = count + len(own), triangle_count + len(triangles[-1])
            if triangle_count > 2 * MAX_POINTS or len(surfaces) > 100_000:
                raise ScanError("it has more triangles or parts than the limit")
            moved = not np.array_equal(matrix, np.eye(4))
            points.append(own @ matrix[:3, :3].T + matrix[:3, 3] if moved else own)
            surfaces.append(primitive)
    if not points:
        raise ScanError("its scene has no mesh and no points")
    all_triangles = triangles[0] if len(triangles) == 1 else np.concatenate(triangles)
    return Scan(np.concatenate(points), all_triangles, photo=lambda: _photo(document, surfaces))


def _open(source: Source) -> _Document:
    data, buffers = source.data, {}
    if data.startswith(b"glTF"):
        need(data, 20, "its header")
        total, json_size = struct.unpack_from("<II", data, 8)
        need(data, max(total, 20 + json_size), "its chunks")
        if total > 28 + json_size:
            buffers[0] = memoryview(data)[28 + json_size : total]
        reserve(json_size)
        data = data[20 : 20 + json_size]
    try:
        tree = parse_json(data)
    except ValueError as error:
        raise ScanError(f"it is not a whole glTF file ({error})") from error
    return _Document(source, tree, buffers)


def _transform(node: dict[str, Any]) -> Floats:
    if "matrix" in node:
        return np.array(node["matrix"], float).reshape(4, 4).T
    quaternion = np.array(node.get("rotation", (0, 0, 0, 1)), float)
    x, y, z, w = quaternion / np.linalg.norm(quaternion)
    cross, matrix = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]]), np.eye(4)
    matrix[:3, :3] = (np.eye(3) + 2 * w * cross + 2 * cross @ cross) * node.get("scale", 1)
    matrix[:3, 3] = node.get("translation", 0)
    return matrix


def _triangles(document: _Document, primitive: dict[str, Any], count: int, first: int) -> Ints:
    mode = primitive.get("mode", _TRIANGLES)
    if mode == _POINTS:
        return np.empty((0, 3), np.int32)
    corners = (
        document.array(primitive["indices"]).ravel()
        if "indices" in primitive
        else np.arange(count, dtype="u4")
    )
    if corners.dtype.kind != "u" or (len(corners) and corners.max() >= count):
        raise ScanError(f"a triangle has a vertex index outside the {count:,} points")
    reserve(len(corners) * (12 if mode == _TRIANGLES else 36))
    corners = np.add(corners, first, dtype=np.int32, casting="unsafe")
    if mode == _TRIANGLES:
        return corners.reshape(-1, 3)
    hubs = corners[:-2] if mode == _STRIP else np.full_like(corners[2:], corners[0])
    return np.stack([hubs, corners[1:-1], corners[2:]], axis=1)


def _photo(document: _Document, surfaces: list[dict[str, Any]]) -> Photo | None:
    def attribute(name: str) -> np.ndarray | None:
        if any(name not in surface["attributes"] for surface in surfaces):
            return None
        return np.concatenate([document.array(surface["attributes"][name])[:, :3] for surface in surfaces])

    if (colours := attribute("COLOR_0")) is not None:
        return photos.from_colours(colours)
    materials, tree = {surface.get("material") for surface in surfaces}, document.tree
    if len(materials) != 1 or None in materials:
        return None
    texture = tree["materials"][materials.pop()].get("pbrMetallicRoughness", {}).get("baseColorTexture")
    if texture is None:
        return None
    image = tree["images"][tree["textures"][texture["index"]]["source"]]
    picture = document.linked(image["uri"]) if "uri" in image else bytes(document.view(image["bufferView"]))
    return photos.from_picture(picture, attribute("TEXCOORD_0"))
