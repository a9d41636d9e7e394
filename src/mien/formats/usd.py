"""USDZ, as Apple's Object Capture and phone apps export it, through Pixar's library."""

import posixpath
import tempfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from mien.arrays import Ints
from mien.errors import ScanError, ScanFault, needs_formats_extra
from mien.formats import photos
from mien.formats.archive import Archive
from mien.formats.folders import Companion
from mien.formats.parts import MOST_PARTS, Parts
from mien.formats.polygons import fans
from mien.formats.source import Source, unmetered
from mien.scan import Photo, Scan

_LAYERS = (".usd", ".usda", ".usdc")


def read(source: Source) -> Scan:
    unmetered()
    with needs_formats_extra():
        from pxr import Tf
    archive = Archive(source.data)
    layers = [path for path in archive.members if path.suffix in _LAYERS]
    if not layers:
        raise ScanError("it holds no USD layer", ScanFault.UNSUPPORTED)
    # The library reads only from a disk. The folder is this user's alone, and is gone before the return.
    with tempfile.TemporaryDirectory(prefix="mien-", ignore_cleanup_errors=True) as folder:
        files = {path: Path(folder, f"{number}{path.suffix}") for number, path in enumerate(layers)}
        for path, file in files.items():
            file.write_bytes(archive.read(path))
        try:
            return _scan(_stage(files), archive)
        except (Tf.ErrorException, RuntimeError) as error:
            raise ScanError("its USD scene is damaged") from error


def _stage(files: dict[PurePosixPath, Path]) -> Any:
    """Compose the layers, of which the first is the root. None may lead to a file outside the package."""
    from pxr import Sdf, Usd

    layers = {path: Sdf.Layer.OpenAsAnonymous(str(file)) for path, file in files.items()}
    if not all(layers.values()):
        raise ScanError("its USD scene is damaged")
    for path, layer in layers.items():
        for named in filter(None, layer.GetCompositionAssetDependencies()):
            other = layers.get(_member(path, named)) or layers.get(_member(PurePosixPath(), named))
            if other is None:
                raise ScanError(
                    f"it refers to {named[:80]!r}, which is no layer inside it; export it flattened",
                    ScanFault.NEEDS_COMPANION,
                )
            layer.UpdateCompositionAssetDependency(named, other.identifier)
    stage = Usd.Stage.Open(next(iter(layers.values())))
    if stage.GetCompositionErrors():
        raise ScanError("its USD layers do not fit together")
    return stage


def _member(layer: PurePosixPath, named: str) -> PurePosixPath:
    return PurePosixPath(posixpath.normpath(layer.parent / named.lower()))


def _scan(stage: Any, archive: Archive) -> Scan:
    from pxr import Usd, UsdGeom

    time, parts, meshes = Usd.TimeCode.EarliestTime(), Parts(), []
    transforms = UsdGeom.XformCache(time)
    for count, prim in enumerate(stage.Traverse(Usd.TraverseInstanceProxies())):
        if count > MOST_PARTS:
            raise ScanError("it has more parts than the limit", ScanFault.TOO_LARGE)
        # Clips take their values from other files, and the rest move points from where they are stored.
        if prim.HasAuthoredMetadata("clips") or prim.GetTypeName() in ("SkelRoot", "PointInstancer"):
            raise ScanError("it is rigged, animated or scattered; export a plain mesh", ScanFault.UNSUPPORTED)
        shape = UsdGeom.PointBased(prim)
        if prim.GetTypeName() not in ("Mesh", "Points") or shape.ComputePurpose() in ("guide", "proxy"):
            continue
        if shape.ComputeVisibility(time) != "invisible" and (points := shape.GetPointsAttr().Get(time)):
            counts, corners = (
                np.asarray(prim.GetAttribute(name).Get(time) or np.empty(0, np.int32))
                if prim.HasAttribute(name)
                else np.empty(0, np.int32)
                for name in ("faceVertexCounts", "faceVertexIndices")
            )
            if counts.min(initial=0) < 0 or counts.sum() != len(corners):
                raise ScanError("its faces' counts do not match their indices")
            triangles = (
                corners.reshape(-1, 3)
                if (counts == 3).all()
                else fans(corners, counts.cumsum() - counts, counts)
            )
            # Copies, since the library's arrays map the layer's file.
            parts.add(
                np.array(points), triangles.copy(), np.array(transforms.GetLocalToWorldTransform(prim)).T
            )
            meshes.append((prim, corners))
    points, triangles = parts.joined()
    return Scan(
        points, triangles, photo=_photo(*meshes[0], len(points), archive) if len(meshes) == 1 else None
    )


def _photo(prim: Any, corners: Ints, count: int, archive: Archive) -> Callable[[], Photo | None] | None:
    """A single mesh's vertex colours, or the texture that its material takes its colour from."""
    from pxr import UsdGeom, UsdShade

    own = UsdGeom.PrimvarsAPI(prim)
    colours = own.GetPrimvar("displayColor")
    if colours.HasValue() and colours.GetInterpolation() == "vertex":
        values = np.array(colours.ComputeFlattened())
        return lambda: photos.from_colours(values)
    material = UsdShade.MaterialBindingAPI(prim).ComputeBoundMaterial()[0]
    surface = material and material.ComputeSurfaceSource()[0]
    colour = surface and surface.GetInput("diffuseColor")
    texture = colour and colour.GetConnectedSource()
    file = texture and texture[0].GetInput("file")
    places = next(
        (p for p in own.GetPrimvarsWithValues() if p.GetTypeName().type.typeName.endswith("2f>")), None
    )
    if not (file and file.Get() and places):
        return None
    name, uv = PurePosixPath(file.Get().path.lower()).name, np.array(places.ComputeFlattened())
    path = next((path for path in archive.members if path.name == name), None)
    chosen = corners.copy() if places.GetInterpolation() == "faceVarying" else np.arange(count)
    picture = Companion(name, lambda: archive.read(path)) if path else None
    return lambda: photos.from_picture(picture, photos.vertex_uv(count, chosen, uv))
