"""glTF 2 and GLB, as a viewer shows the scene at rest: with morph weights, skins and transforms applied."""

import re
from typing import Any

import numpy as np

from mien.arrays import Floats, Ints
from mien.errors import ScanError, ScanFault
from mien.formats import photos
from mien.formats.folders import Companion
from mien.formats.gltf_data import DRACO, MESHOPT, Document
from mien.formats.parts import Parts, affine, turn
from mien.formats.source import Source
from mien.memory import reserve
from mien.scan import MAX_POINTS, Photo, Scan, check_point_count

_POINTS, _TRIANGLES, _STRIP, _FAN = 0, 4, 5, 6
_KNOWN_EXTENSIONS = (DRACO, *MESHOPT, "KHR_mesh_quantization")
_LOOKS = re.compile(r"material|texture|light|techniques", re.IGNORECASE)  # These leave the shape alone.
# A scene may use a mesh many times, so its size does not bound the work. That is counted in moves of a point.
_MOST_MOVES = 10 * MAX_POINTS
_MOVES_PER_ITEM = 100  # What it costs to look at one primitive, morph weight or joint.


def read(source: Source) -> Scan:
    document = Document.open(source)
    tree = document.tree
    for name in tree.get("extensionsRequired", []):
        if name not in _KNOWN_EXTENSIONS and not _LOOKS.search(name):
            raise ScanError(
                f"it needs the extension {name[:60]!r}; export it without that", ScanFault.UNSUPPORTED
            )
    nodes = tree.get("nodes") or [{"mesh": mesh} for mesh in range(len(tree.get("meshes", [])))]
    parts, surfaces, moves = Parts(), [], 0
    with np.errstate(all="ignore"):
        placed = _placed(tree, nodes)
        for node, transform in ((nodes[index], placed[index]) for index in placed if "mesh" in nodes[index]):
            mesh = tree["meshes"][node["mesh"]]
            given = node.get("weights", mesh.get("weights", []))
            moves = _within_limit(moves + _MOVES_PER_ITEM * (len(mesh["primitives"]) + len(given)))
            weights = {n: float(w) for n, w in enumerate(given) if w}
            for primitive in mesh["primitives"]:
                if primitive.get("mode", _TRIANGLES) not in (_POINTS, _TRIANGLES, _STRIP, _FAN):
                    continue
                points = document.attribute(primitive, "POSITION")
                check_point_count(len(points))
                skinned = "skin" in node and "JOINTS_0" in primitive["attributes"]
                skin = tree["skins"][node["skin"]] if skinned else {"joints": ()}
                passes = len(weights) + skinned * len(primitive["attributes"])
                moves += (len(points) + 1000) * passes + _MOVES_PER_ITEM * len(skin["joints"])
                _within_limit(moves)
                points = _morphed(document, primitive, points, weights)
                if skinned:
                    points = _skinned(document, primitive, points, skin, placed)
                triangles = _triangles(document, primitive, len(points))
                parts.add(points, triangles, np.eye(4) if skinned else transform)
                surfaces.append(primitive)
    return Scan(*parts.joined(), photo=lambda: _photo(document, surfaces))


def _within_limit(moves: int) -> int:
    if moves > _MOST_MOVES:
        raise ScanError("it has more parts, morph targets or joints than the limit", ScanFault.TOO_LARGE)
    return moves


def _placed(tree: dict[str, Any], nodes: list[dict[str, Any]]) -> dict[int, Floats]:
    """The (4, 4) transform of each node in the scene."""
    if tree.get("scenes"):
        roots = tree["scenes"][tree.get("scene", 0)].get("nodes", [])
    else:
        roots = sorted(
            set(range(len(nodes))) - {child for node in nodes for child in node.get("children", [])}
        )
    reserve(400 * len(nodes))
    placed: dict[int, Floats] = {}
    waiting: list[tuple[int, Floats]] = [(root, np.eye(4)) for root in reversed(roots)]
    while waiting:
        index, parent = waiting.pop()
        if index in placed or index < 0:
            raise ScanError("its nodes do not form a tree")
        placed[index] = parent @ _transform(nodes[index])
        waiting += [(child, placed[index]) for child in reversed(nodes[index].get("children", []))]
    return placed


def _transform(node: dict[str, Any]) -> Floats:
    if "matrix" in node:
        return np.array(node["matrix"], float).reshape(4, 4).T
    rotation = turn(np.array(node.get("rotation", (0, 0, 0, 1)), float))
    return affine(rotation * node.get("scale", 1), node.get("translation", 0))


def _morphed(
    document: Document, primitive: dict[str, Any], points: Floats, weights: dict[int, float]
) -> Floats:
    reserve(60 * len(points) * bool(weights))
    for number, weight in weights.items() if "targets" in primitive else ():
        if "POSITION" in (target := primitive["targets"][number]):
            points = points + weight * document.array(target["POSITION"]).reshape(points.shape)
    return points


def _skinned(
    document: Document,
    primitive: dict[str, Any],
    points: Floats,
    skin: dict[str, Any],
    placed: dict[int, Floats],
) -> Floats:
    """Linear blend skinning. The joints place the points, and their own node's transform does not."""
    reserve(220 * len(points) + 400 * len(skin["joints"]))
    joints = np.array([placed[joint] for joint in skin["joints"]])
    if "inverseBindMatrices" in skin:
        joints = joints @ document.array(skin["inverseBindMatrices"])[: len(joints)].reshape(-1, 4, 4).mT
    moved = np.zeros(points.shape)
    for group in range(sum(name.startswith("JOINTS_") for name in primitive["attributes"])):
        chosen, weights = (document.attribute(primitive, f"{name}_{group}") for name in ("JOINTS", "WEIGHTS"))
        for joint, weight in zip(chosen.T, weights.T, strict=True):
            own = joints[joint, :3]
            moved += weight[:, None] * (np.einsum("pij,pj->pi", own[..., :3], points) + own[..., 3])
    return moved


def _triangles(document: Document, primitive: dict[str, Any], count: int) -> Ints:
    mode = primitive.get("mode", _TRIANGLES)
    if mode == _POINTS:
        return np.empty((0, 3), np.int32)
    corners = document.corners(primitive)
    if corners is None:
        reserve(4 * count)
        corners = np.arange(count, dtype="u4")
    if corners.dtype.kind != "u":
        raise ScanError("its triangles' vertex indices are not whole numbers")
    if mode == _TRIANGLES or DRACO in primitive.get("extensions", {}):
        return corners.reshape(-1, 3)
    reserve(16 * len(corners))
    hubs = corners[:-2] if mode == _STRIP else np.full_like(corners[2:], corners[0])
    return np.stack([hubs, corners[1:-1], corners[2:]], axis=1)


def _photo(document: Document, surfaces: list[dict[str, Any]]) -> Photo | None:
    def attribute(name: str) -> np.ndarray | None:
        if any(name not in surface["attributes"] for surface in surfaces):
            return None
        return np.concatenate([document.attribute(surface, name)[:, :3] for surface in surfaces])

    if (colours := attribute("COLOR_0")) is not None:
        return photos.from_colours(colours)
    materials, tree = {surface.get("material") for surface in surfaces}, document.tree
    if len(materials) != 1 or None in materials:
        return None
    texture = tree["materials"][materials.pop()].get("pbrMetallicRoughness", {}).get("baseColorTexture")
    if texture is None or "source" not in tree["textures"][texture["index"]]:
        return None
    image, uv = tree["images"][tree["textures"][texture["index"]]["source"]], attribute("TEXCOORD_0")
    # Compressors quantise the places, and undo that with a transform of the texture.
    if uv is not None and (change := texture.get("extensions", {}).get("KHR_texture_transform")):
        cos, sin = np.cos(change.get("rotation", 0)), np.sin(change.get("rotation", 0))
        uv = uv * change.get("scale", 1) @ np.array([[cos, -sin], [sin, cos]]) + change.get("offset", 0)
    embedded = Companion("its texture", lambda: bytes(document.view(image["bufferView"])))
    return photos.from_picture(document.linked(image["uri"]) if "uri" in image else embedded, uv)
