"""PLY: text or binary in either byte order, with or without faces."""

import io
import os
import re
from typing import BinaryIO, NamedTuple

import numpy as np

from mien.arrays import Floats, Ints, Mask
from mien.errors import ScanError, ScanFault
from mien.formats import photos
from mien.formats.grids import xyz
from mien.formats.polygons import counted_fans, fans, indices
from mien.formats.source import Source, expect, need
from mien.formats.text import read_rows
from mien.jit import kernel
from mien.memory import reserve
from mien.scan import Photo, Scan, check_point_count

_TYPES = {
    **{"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"},
    **{"float": "f4", "double": "f8", "float32": "f4", "float64": "f8"},
    **{f"{sign}int{bits}": f"{sign or 'i'}{bits // 8}" for sign in ("", "u") for bits in (8, 16, 32, 64)},
}
_BYTE_ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}
_CORNERS = ("vertex_indices", "vertex_index")
_LONGEST_ALIKE_LIST = 64
_CHUNK_BYTES = 1 << 17  # Small enough to stay in the processor's cache.
_PLAIN_VERTEX = np.dtype("f4,f4,f4")  # Such a table is the points already.
_COLOURS = (("red", "green", "blue"), ("r", "g", "b"))
# A Gaussian splat's colour is in spherical harmonics, of which the first is this constant.
_HARMONICS, _FIRST_HARMONIC = (("f_dc_0", "f_dc_1", "f_dc_2"),), 0.28209479
_FAINTEST = 0.3  # A splat of less opacity is haze around the surface.
_PLACES = (("s", "t"), ("u", "v"), ("texture_u", "texture_v"))


class _Property(NamedTuple):
    name: str
    type: str
    count_type: str | None  # Only a list has one.


class _Element(NamedTuple):
    name: str
    length: int
    properties: list[_Property]

    def find(self, *names: str) -> int | None:
        return next((i for i, p in enumerate(self.properties) if p.name in names), None)


def read(source: Source) -> Scan:
    order, elements, start = _header(source.data)
    if order:
        file = source.file or io.BytesIO(source.data)
        file.seek(start)
        vertices, triangles = _binary(file, elements, order)
    else:
        vertices, triangles = _text(source.data, start, elements)
    table = vertices["x"].base
    if list(vertices) == list("xyz") and table is not None and table.dtype == _PLAIN_VERTEX:
        points = table.view("f4").reshape(-1, 3)
    else:
        points = xyz(vertices["x"], vertices["y"], vertices["z"])
    if triangles is None and vertices.keys() >= {"opacity", "scale_0"}:
        reserve(2 * len(points))
        points[~_opaque(vertices["opacity"])] = np.nan

    def columns(choices: tuple[tuple[str, ...], ...]) -> Floats | None:
        names = next((names for names in choices if vertices.keys() >= set(names)), None)
        return None if names is None else np.array([vertices[name] for name in names]).T

    def photo() -> Photo | None:
        colours, uv = columns(_COLOURS), columns(_PLACES)
        if colours is None and (harmonics := columns(_HARMONICS)) is not None:
            colours = (0.5 + _FIRST_HARMONIC * harmonics).clip(0, 1)
        texture = re.search(rb"comment TextureFile +([^\r\n]+)", source.data[:start])
        picture = source.beside(texture[1].decode(errors="replace")) if texture else None
        if colours is not None and (picture is None or uv is None):
            return photos.from_colours(colours)
        return photos.from_picture(picture, None if uv is None else photos.flipped_v(uv))

    return Scan(points, triangles, photo=photo)


def write(points: Floats, triangles: Ints | None, photo: Photo | None = None, photo_name: str = "") -> bytes:
    """A binary PLY file. With a `photo`, it has vertex colours, and names the picture as its texture."""
    columns, comment = dict(zip("xyz", points.astype("<f4").T, strict=True)), ""
    if photo is not None and photo.colours is not None and photo.places is not None:
        columns |= zip(_COLOURS[0], photo.colours.T, strict=True)
        columns |= zip(_PLACES[0], photos.flipped_v(photo.places).astype("<f4").T, strict=True)
        comment = f"comment TextureFile {photo_name}\n"
    properties = [f"property {'uchar' if name in _COLOURS[0] else 'float'} {name}\n" for name in columns]
    faces = np.zeros(0 if triangles is None else len(triangles), [("count", "u1"), ("corners", "<i4", 3)])
    if triangles is not None:
        faces["count"], faces["corners"] = 3, triangles
    header = (
        f"ply\nformat binary_little_endian 1.0\n{comment}element vertex {len(points)}\n{''.join(properties)}"
        f"element face {len(faces)}\nproperty list uchar int vertex_indices\nend_header\n"
    )
    return header.encode() + np.rec.fromarrays(list(columns.values())).tobytes() + faces.tobytes()


def _opaque(opacity: Floats) -> Mask:
    """Which Gaussian splats are surface. Their opacities are logits, unless all lie from 0 to 1."""
    plain = opacity.min(initial=0) >= 0 and opacity.max(initial=0) <= 1
    return opacity > (_FAINTEST if plain else np.log(_FAINTEST / (1 - _FAINTEST)))


def _header(data: bytes) -> tuple[str, list[_Element], int]:
    if not data[:100].lstrip().lower().startswith(b"ply"):
        raise ScanError("it is not a PLY file: it does not begin with 'ply'")
    end = re.compile(rb"(?im)^\s?end_header[ \t]*(\r?\n|\Z)").search(data, 0, 1 << 20)
    if end is None:
        raise ScanError("the file is cut short: its header does not end")
    order, elements = None, list[_Element]()
    for line in data[: end.start()].decode("latin-1").lower().splitlines():
        match line.split():
            case ["format", kind, *_] if kind in _BYTE_ORDERS:
                order = _BYTE_ORDERS[kind]
            case ["element", name, count] if count.isdecimal():
                elements.append(_Element(name, int(count), []))
            case ["property", "list", count, kind, name] if elements and {count, kind} <= _TYPES.keys():
                elements[-1].properties.append(_Property(name, _TYPES[kind], _TYPES[count]))
            case ["property", kind, name] if elements and kind in _TYPES:
                elements[-1].properties.append(_Property(name, _TYPES[kind], None))
            case ["format" | "element" | "property", *_]:
                raise ScanError(f"its header has a line that is not PLY: {line[:60]!r}")
    vertex = next((element for element in elements if element.name == "vertex"), None)
    if order is None or vertex is None or None in map(vertex.find, "xyz"):
        raise ScanError("its header lacks the format, or vertices with x, y and z")
    if any(p.count_type for p in vertex.properties):
        raise ScanError("its vertices have list properties, which mien does not read", ScanFault.UNSUPPORTED)
    check_point_count(vertex.length)
    return order, [element for element in elements if element.properties], end.end()


def _corner_list(element: _Element) -> int | None:
    if element.name == "tristrips" and element.length:
        raise ScanError("it has triangle strips; export it with ordinary faces", ScanFault.UNSUPPORTED)
    found = element.find(*_CORNERS) if element.name == "face" and element.length else None
    return found if found is not None and element.properties[found].count_type else None


def _text(data: bytes, start: int, elements: list[_Element]) -> tuple[dict[str, Floats], Ints | None]:
    rows, vertices, triangles = read_rows(data, start), {}, None
    expect(sum(element.length for element in elements), len(rows), "rows")
    for element in elements:
        own, rows = rows[: element.length], rows[element.length :]
        if element.name == "vertex":
            table = own.columns(list(range(len(element.properties))))
            vertices = {p.name: column for p, column in zip(element.properties, table.T, strict=True)}
        elif (corners := _corner_list(element)) is not None:
            if any(p.count_type for p in element.properties[:corners]):
                raise ScanError("its faces have another list before their vertex indices")
            triangles = counted_fans(own, corners)
    return vertices, triangles


def _binary(file: BinaryIO, elements: list[_Element], order: str) -> tuple[dict[str, Floats], Ints | None]:
    """Read the rest of the file straight into its arrays, so that a large one is never held twice."""
    vertices, triangles, at, size = {}, None, file.tell(), file.seek(0, os.SEEK_END)
    for element in elements:
        what, wanted = f"{element.length:,} {element.name} rows", _corner_list(element)
        # Per property: the bytes of a list's count (0 for a plain number), and of one value.
        sizes = np.array([(int((p.count_type or "u0")[1]), int(p.type[1])) for p in element.properties])
        shortest = element.length * int(np.where(sizes[:, 0], sizes[:, 0], sizes[:, 1]).sum())
        need(size, at + shortest, what)
        file.seek(at)
        if not sizes[:, 0].any() or not element.length:
            if element.name == "vertex":
                reserve(shortest)
                table = _fill(
                    file, np.empty(element.length, [("", order + p.type) for p in element.properties])
                )
                vertices = {p.name: table[f"f{i}"] for i, p in enumerate(element.properties)}
            at += shortest
        elif (
            wanted is not None and (alike := _alike_triangles(file, size, element, order, wanted)) is not None
        ):
            triangles, at = alike, file.tell()
        else:
            reserve(size - at + 12 * element.length)
            file.seek(at)
            data = file.read()
            rest = np.frombuffer(data, "u1")
            places, counts, end = _walk(rest, element.length, sizes, order == ">", wanted or 0)
            need(size, at := at + end, what)
            if wanted is not None:
                triangles = _faces(data, places, counts, np.dtype(order + element.properties[wanted].type))
    file.seek(at)
    while tail := file.read(_CHUNK_BYTES):
        if tail.strip(b"\0 \t\r\n"):
            raise ScanError(f"it has {size - at:,} bytes more than its header describes; it is damaged")
    return vertices, triangles


def _fill(file: BinaryIO, rows: np.ndarray) -> np.ndarray:
    if file.readinto(rows.view("u1")) != rows.nbytes:  # type: ignore[attr-defined]
        raise ScanError("the file was cut short while it was being read")
    return rows


def _alike_triangles(file: BinaryIO, size: int, element: _Element, order: str, wanted: int) -> Ints | None:
    """The faces, if all are triangles and every row's other lists are as long as the first row's."""
    at, fields, lengths = file.tell(), list[tuple[str, str, tuple[int, ...]]](), {}
    for i, p in enumerate(element.properties):
        if p.count_type:
            file.seek(at + np.dtype(fields).itemsize)
            count = file.read(int(p.count_type[1]))
            lengths[f"n{i}"] = int.from_bytes(count, "big" if order == ">" else "little")
            fields.append((f"n{i}", order + p.count_type, ()))
        if lengths.get(f"n{i}", 0) > _LONGEST_ALIKE_LIST:
            return None
        fields.append((f"v{i}", order + p.type, (lengths[f"n{i}"],) if p.count_type else ()))
    row = np.dtype(fields)
    if lengths[f"n{wanted}"] != 3 or at + element.length * row.itemsize > size:
        return None
    file.seek(at)
    chunk = np.empty(_CHUNK_BYTES // row.itemsize + 1, row)
    reserve(element.length * row[f"v{wanted}"].itemsize)
    corners = np.empty((element.length, 3), row[f"v{wanted}"].base)
    # Copying each row's three values as one item is several times faster than one by one.
    whole = f"V{3 * corners.itemsize}"
    for first in range(0, element.length, len(chunk)):
        rows = _fill(file, chunk[: element.length - first])
        if not all((rows[name] == length).all() for name, length in lengths.items()):
            return None
        corners[first : first + len(rows)].view(whole)[:] = rows[f"v{wanted}"].view(whole)
    return indices(corners)


def _faces(data: bytes, places: Ints, counts: Ints, kind: np.dtype) -> Ints:
    reserve(32 * len(counts) + 32 * int(counts.sum()))
    starts = np.cumsum(counts) - counts
    at_any_byte = np.ndarray(len(data) - kind.itemsize + 1, kind, data, 0, (1,))
    offsets = np.repeat(places - starts * kind.itemsize, counts) + np.arange(counts.sum()) * kind.itemsize
    return fans(at_any_byte[offsets], starts, counts)


@kernel
def _walk(data: Ints, rows: int, sizes: Ints, big_endian: bool, wanted: int) -> tuple[Ints, Ints, int]:
    """Where each row's `wanted` list begins, its length, and where the element ends (past the data
    if cut)."""
    places, counts, at = np.empty(rows, np.int64), np.empty(rows, np.int32), 0
    for row in range(rows):
        for index in range(len(sizes)):
            width = sizes[index, 0]
            count = 0 if width else 1
            if at + width > len(data):
                return places, counts, at + width
            for byte in range(width):
                count = min(count * 256 + data[at + (byte if big_endian else width - 1 - byte)], len(data))
            if index == wanted:
                places[row], counts[row] = at + width, count
            at += width + count * sizes[index, 1]
    return places, counts, at
