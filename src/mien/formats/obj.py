"""Wavefront OBJ. Vertices are never split at texture seams."""

import re
from pathlib import Path

import numpy as np

from mien.errors import ScanError
from mien.formats import photos
from mien.formats.polygons import fans
from mien.formats.source import Source, read_limited
from mien.formats.text import check_last_number, read_rows, unix_lines
from mien.memory import reserve
from mien.scan import Photo, Scan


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
    if len(faces) and not text[-1:].isspace() and len(np.unique(triangles)) < 0.9 * len(points):
        raise ScanError("the file is cut short: it stops in the middle of its faces")
    return scan


def _texture(source: Source) -> Path | None:
    named = re.search(rb"(?m)^mtllib\s+(.*\S)", source.data)
    materials = source.beside(named[1].decode(errors="replace")) if named else None
    picture = re.search(rb"(?m)^\s*map_Kd\s+(.*\S)", read_limited(materials)) if materials else None
    return source.beside(picture[1].decode(errors="replace")) if picture else None
