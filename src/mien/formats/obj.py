"""Wavefront OBJ. Vertices are never split at texture seams."""

import re

import numpy as np

from mien.arrays import Floats, Ints
from mien.errors import ScanError
from mien.formats import photos
from mien.formats.folders import Companion
from mien.formats.polygons import fans
from mien.formats.source import Source
from mien.formats.text import check_last_number, read_rows, unix_lines
from mien.memory import reserve
from mien.scan import Photo, Scan

_RECENT_TRIANGLES = 1000


def read(source: Source) -> Scan:
    text = unix_lines(source.data)
    if b"\\" in text:
        reserve(2 * len(text))
        text = text.replace(b"\\\r\n", b" ").replace(b"\\\n", b" ")
    vertices, faces = read_rows(text, keyword=b"v"), read_rows(text, keyword=b"f")
    if not len(vertices):
        raise ScanError("it has no vertices; it is not an OBJ file, or is cut short")
    points = vertices.columns([0, 1, 2])
    if (faces.widths < 3).any():
        raise faces.error(int(faces.widths.argmin()), "has too few corners; the file is cut or damaged")
    reserve(32 * len(faces.values))
    corners = faces.numbers() - 1
    if len(corners) and corners.min() < -1:  # A negative index counts back from the latest vertex.
        so_far = np.repeat(np.searchsorted(vertices.places, faces.places), faces.widths)
        corners = np.where(corners < -1, corners + 1 + so_far, corners)
    triangles = fans(corners, faces.starts, faces.widths)

    def photo() -> Photo | None:
        if vertices.widths.min() >= 6:
            return photos.from_colours(vertices.columns([3, 4, 5]))
        reserve(3 * len(text) + 150 * len(corners))
        pairs = re.findall(rb"\d/(-?\d+)\S*", b" ".join(re.findall(rb"(?m)^\s*f\s(.*)", text)))
        places, uv = read_rows(text, keyword=b"vt"), None
        if len(pairs) == len(corners) and len(places):
            chosen = np.array(pairs).astype(int)
            corner_uv = places.columns([0, 1]).take(chosen - (chosen > 0), axis=0, mode="wrap")
            uv = photos.vertex_uv(len(points), corners.astype(int), corner_uv)
        return photos.from_picture(_texture(source), uv)

    scan = Scan(points, triangles, photo=photo)
    check_last_number(text)
    if len(faces) and not text[-1:].isspace() and _last_corner_is_cut(text, points, triangles):
        raise ScanError("the file is cut short: it stops in the middle of its faces")
    return scan


def _last_corner_is_cut(text: bytes, points: Floats, triangles: Ints) -> bool:
    """Whether the file stops inside its last index. That corner then lacks the slashes of the others, or
    has lost a digit and so lies far from them."""
    words = text[text.rfind(b"\n") + 1 :].partition(b"#")[0].split()
    if words[:1] != [b"f"]:
        return False
    if b"/" in words[1]:
        return words[-1].count(b"/") < words[1].count(b"/")
    corners = points[triangles[-_RECENT_TRIANGLES:]]
    with np.errstate(all="ignore"):
        sizes = np.ptp(corners, axis=1).max(axis=1)
    shorter = 10 * triangles[-1, 2] < len(points)
    return bool(shorter and len(sizes) > 20 and sizes[-1] > 2 * np.sort(sizes[:-1])[-1 - len(sizes) // 100])


def _texture(source: Source) -> Companion | None:
    named = re.search(rb"(?m)^mtllib\s+(.*\S)", source.data)
    materials = source.beside(named[1].decode(errors="replace")) if named else None
    picture = re.search(rb"(?m)^\s*map_Kd\s+(.*\S)", materials.read()) if materials else None
    return source.beside(picture[1].decode(errors="replace")) if picture else None
