"""VRML 2, plain or gzipped: face sets and point sets, placed by their Transform nodes."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator

import numpy as np

from mien.arrays import Floats, Ints
from mien.errors import ScanError, ScanFault
from mien.formats import photos
from mien.formats.packed import GZIP, gunzip
from mien.formats.parts import MOST_PARTS, Parts, affine, turn
from mien.formats.polygons import fans, indices
from mien.formats.source import Source
from mien.formats.text import unix_lines
from mien.formats.vrml_nodes import Node, Numbers, Parser
from mien.memory import reserve
from mien.scan import MAX_POINTS, Photo, Scan

_SURFACES = ("IndexedFaceSet", "PointSet", "Coordinate")
# A node may be used many times, so the file's size does not bound the work. These count each use.
_MOST_CORNERS = 8 * MAX_POINTS  # Two triangles to a point, each with its closing -1.
_MOST_VALUES = 50 * MOST_PARTS


def read(source: Source) -> Scan:
    text = gunzip(source.data) if source.data.startswith(GZIP) else source.data
    header = re.match(rb"(?:\xef\xbb\xbf)?\s*#VRML V2", text)
    if not header:
        raise ScanError("it is not a VRML 2 file: it does not begin with '#VRML V2.0'")
    parts, shapes, corner_count = Parts(), [], 0
    with np.errstate(all="ignore"):
        for shape, geometry, transform in _surfaces(Parser(unix_lines(text.removeprefix(BOM_UTF8))).scene()):
            coordinates = geometry if geometry.kind == "Coordinate" else geometry.first("coord")
            if coordinates is not None:
                values = _numbers(coordinates, "point")
                if len(values) % 3:
                    raise ScanError("it has a list of coordinates that is not of whole points")
                corners = _numbers(geometry, "coordIndex")
                _check_limit(corner_count := corner_count + len(corners), _MOST_CORNERS)
                parts.add(values.reshape(-1, 3), _triangles(corners), transform)
                shapes.append((shape, geometry))
    points, triangles = parts.joined()

    def photo() -> Photo | None:
        """BU-3DFE has a frontal picture beside the texture, and that is the image."""
        stem = re.sub(r"(?i)_(F3D|RAW)$", "_F2D", source.stem)
        frontal = source.beside(f"{stem}.bmp") if stem.upper().endswith("_F2D") else None
        textured = _texture(source, *shapes[0], len(points), alone=len(shapes) == 1)
        if frontal is None:
            return textured
        return Photo(photos.read_picture(frontal), textured.colours if textured else None)

    return Scan(points, triangles, photo=photo)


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


def _surfaces(scene: list[Node]) -> Iterator[tuple[Node, Node, Floats]]:
    """Each surface that a viewer would show: the node that holds it, its geometry, and its transform."""
    waiting, visits = [(node, node, np.eye(4)) for node in reversed(scene)], len(scene)
    values = 0
    while waiting:
        holder, node, transform = waiting.pop()
        _check_limit(values := values + sum(1 + len(own) for own in node.fields.values()), _MOST_VALUES)
        if node.kind in _SURFACES:
            yield holder, node, transform
            continue
        children = node.fields.get("children", []) + node.fields.get("geometry", [])
        if node.kind == "Transform":
            transform = transform @ _transform(node)
        elif node.kind == "LOD":
            children = node.fields.get("level", [])[:1]
        elif node.kind == "Switch":
            chosen = int(_numbers(node, "whichChoice", -1)[0])
            children = node.fields.get("choice", [])[chosen : chosen + 1]
        elif node.kind == "Inline" or (node.kind == "PROTO" and _holds_nodes(node)):
            raise ScanError(
                "part of its scene is in another file or a prototype; export it as one plain mesh",
                ScanFault.UNSUPPORTED,
            )
        _check_limit(visits := visits + len(children), 2 * MOST_PARTS)
        reserve(300 * len(children))
        waiting += [(node, child, transform) for child in reversed(children)]


def _check_limit(count: int, most: int) -> None:
    if count > most:
        raise ScanError("it has more parts than the limit", ScanFault.TOO_LARGE)


def _holds_nodes(node: Node) -> bool:
    return any(isinstance(value, Node) for values in node.fields.values() for value in values)


def _numbers(node: Node, name: str, *default: float) -> Floats:
    first = node.first(name)
    return first.values if isinstance(first, Numbers) else np.array(node.fields.get(name, default), float)


def _transform(node: Node) -> Floats:
    def rotation(name: str) -> Floats:
        *axis, angle = _numbers(node, name, 0, 0, 1, 0)
        length = np.linalg.norm(axis)
        return (
            turn(np.append(np.array(axis) / length * np.sin(angle / 2), np.cos(angle / 2)))
            if length
            else np.eye(3)
        )

    axes, centre = rotation("scaleOrientation"), _numbers(node, "center", 0, 0, 0)
    linear = rotation("rotation") @ (axes * _numbers(node, "scale", 1, 1, 1)) @ axes.T
    return affine(linear, _numbers(node, "translation", 0, 0, 0) + centre - linear @ centre)


def _triangles(corners: Floats) -> Ints:
    reserve(20 * len(corners))
    ends = np.append(np.flatnonzero(corners == -1), len(corners))
    starts = np.append(0, ends[:-1] + 1)
    return fans(corners, starts[ends > starts], (ends - starts)[ends > starts])


def _texture(source: Source, shape: Node, geometry: Node, count: int, alone: bool) -> Photo | None:
    """The first shape's texture. The points have places on it only if that shape is `alone`."""
    look, places, uv = shape.first("appearance"), geometry.first("texCoord"), None
    texture = look and look.first("texture")
    corners = _numbers(geometry, "coordIndex")
    chosen = _numbers(geometry, "texCoordIndex") if geometry.first("texCoordIndex") else corners
    if alone and places and len(pairs := _numbers(places, "point")) % 2 == 0 and len(chosen) == len(corners):
        corner_uv = pairs.reshape(-1, 2).take(indices(chosen[corners >= 0]), axis=0, mode="clip")
        uv = photos.vertex_uv(count, indices(corners[corners >= 0]), corner_uv)
    return photos.from_picture(source.beside(*texture.fields.get("url", [])) if texture else None, uv)
