"""VRML 2 face sets, as BU-3DFE has."""

import re

import numpy as np

from mien.arrays import Floats, Ints
from mien.errors import ScanError
from mien.formats import photos
from mien.formats.polygons import fans, indices
from mien.formats.source import Source
from mien.formats.text import read_rows
from mien.memory import reserve
from mien.scan import Photo, Scan

_POINTS = rb"Coordinate(?<!TextureCoordinate)\s*\{\s*point\s*\["
_TRANSFORM = re.compile(rb"(scale|translation|rotation)((?:\s+[-+.\deE]+){3,4})")


def read(source: Source) -> Scan:
    if not re.match(rb"\s*#VRML V2", source.data):
        raise ScanError("it is not a VRML 2 file: it does not begin with '#VRML V2.0'")
    reserve(3 * len(source.data) + 100 * source.data.count(b"#"))
    text = re.sub(rb"#[^\r\n]*", b"", source.data).replace(b",", b" ")
    if text.count(b"{") != text.count(b"}") or text.count(b"[") != text.count(b"]"):
        raise ScanError("the file is cut short: its brackets do not close")
    sets, faces = _lists(text, _POINTS), _lists(text, rb"coordIndex\s*\[")
    if not sets or len(faces) not in (0, len(sets)) or any(len(values) % 3 for values in sets):
        raise ScanError("it has no face set with whole points, or its face sets share points")
    _check_transforms(text, several=len(sets) > 1)
    firsts = np.cumsum([0, *map(len, sets)]) // 3
    triangles = [
        _triangles(corners, len(own) // 3) + first
        for corners, own, first in zip(faces, sets, firsts, strict=False)
    ]
    points = np.concatenate(sets).reshape(-1, 3)

    def photo() -> Photo | None:
        """BU-3DFE has a frontal picture beside the texture, and that is the image."""
        frontal = source.beside(re.sub(r"(?i)_(F3D|RAW)$", "_F2D", source.stem) + ".bmp")
        textured = texture()
        if frontal is None or not frontal.stem.upper().endswith("_F2D"):
            return textured
        return Photo(photos.read_picture(frontal), textured.colours if textured else None)

    def texture() -> Photo | None:
        named, uv = re.search(rb'url\s*\[?\s*"([^"]+)"', text), None
        places = _lists(text, rb"TextureCoordinate\s*\{\s*point\s*\[")
        chosen = _lists(text, rb"texCoordIndex\s*\[") or faces
        if len(places) == len(faces) == 1 and len(places[0]) % 2 == 0 and len(chosen[0]) == len(faces[0]):
            real = faces[0] >= 0
            corner_uv = places[0].reshape(-1, 2).take(indices(chosen[0][real]), axis=0, mode="clip")
            uv = photos.vertex_uv(len(points), indices(faces[0][real]), corner_uv)
        return photos.from_picture(source.beside(named[1].decode(errors="replace")) if named else None, uv)

    return Scan(points, np.concatenate(triangles) if triangles else None, photo=photo)


def write(points: Floats, triangles: Ints, photo: Photo | None = None, photo_name: str = "") -> bytes:
    coordinates = ("%.3f %.3f %.3f,\n" * len(points)) % tuple(points.ravel().tolist())
    corners = ("%d, %d, %d, -1,\n" * len(triangles)) % tuple(triangles.ravel().tolist())
    shape = f"coord Coordinate {{ point [\n{coordinates}] }}\ncoordIndex [\n{corners}]\n"
    look = ""
    if photo is not None and photo.places is not None:
        uv = ("%.4f %.4f,\n" * len(points)) % tuple(photos.flipped_v(photo.places).ravel().tolist())
        shape += f"texCoord TextureCoordinate {{ point [\n{uv}] }}\n"
        look = f'appearance Appearance {{ texture ImageTexture {{ url "{photo_name}" }} }}\n'
    return f"#VRML V2.0 utf8\nShape {{ {look}geometry IndexedFaceSet {{\n{shape}}} }}\n".encode()


def _lists(text: bytes, opening: bytes) -> list[Floats]:
    found, at = [], 0
    while match := re.compile(opening).search(text, at):
        at = text.index(b"]", match.end())
        found.append(read_rows(text, match.end(), at).numbers())
    return found


def _triangles(corners: Floats, point_count: int) -> Ints:
    ends = np.append(np.flatnonzero(corners == -1), len(corners))
    starts = np.append(0, ends[:-1] + 1)
    triangles = fans(corners, starts[ends > starts], (ends - starts)[ends > starts])
    if triangles.size and not 0 <= triangles.min() <= triangles.max() < point_count:
        raise ScanError(f"a face has a vertex index outside the {point_count:,} points")
    return triangles


def _check_transforms(text: bytes, several: bool) -> None:
    """Moving or resizing a single face set changes nothing that matters. Anything more would."""
    for kind, numbers in _TRANSFORM.findall(text) if b"Transform" in text else ():
        values = [float(number) for number in numbers.split()]
        if kind == b"scale":
            harmless = values[0] > 0 and len(set(values)) == 1 and (not several or values[0] == 1)
        else:
            harmless = not several or not any(values[3:] if kind == b"rotation" else values)
        if not harmless:
            raise ScanError(
                "its shapes are stretched or placed by Transform nodes; export it with them applied"
            )
