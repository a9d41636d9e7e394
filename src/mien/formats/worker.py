"""The process in which the libraries for Draco and USD run. `contained` starts it and gives it its jobs.

It is run as a script and imports little of mien, so that it starts quickly and stays small.
"""

import json
import os
import posixpath
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from typing import IO, Any

import numpy as np

from mien.errors import ScanError, ScanFault

Message = tuple[Any, list[np.ndarray]]  # What JSON can hold, and arrays.


def send(pipe: IO[bytes], about: Any, arrays: Sequence[np.ndarray]) -> None:
    """Write a line of JSON, and then each array's bytes."""
    pipe.write(json.dumps([about, [(a.dtype.str, a.shape) for a in arrays]]).encode() + b"\n")
    for array in arrays:
        pipe.write(array.ravel().view(np.uint8).data)
    pipe.flush()


def receive(pipe: Any) -> Message:
    """Read what `send` wrote. Raises `EOFError` if the other process has ended."""
    if not (line := pipe.readline()).endswith(b"\n"):
        raise EOFError
    about, layouts = json.loads(line)
    arrays = [np.empty(shape, kind) for kind, shape in layouts]
    if any(pipe.readinto(array.ravel().view(np.uint8)) < array.nbytes for array in arrays):
        raise EOFError
    return about, arrays


def _draco(wanted: list[list[int]], packed: list[np.ndarray]) -> Message:
    """For each packed mesh, give its triangles' corners and then the attributes with the `wanted` ids."""
    import DracoPy

    arrays = []
    for ids, data in zip(wanted, packed, strict=True):
        mesh = DracoPy.decode(data.tobytes())
        arrays.append(np.asarray(getattr(mesh, "faces", ()), np.uint32).ravel())
        arrays += [mesh.get_attribute_by_unique_id(id_)["data"] for id_ in ids]
    return None, arrays


def _usd(about: dict[str, Any], layers: list[np.ndarray]) -> Message:
    """Give four arrays for each visible shape: its points, its faces' sizes, their corners and its transform.
    A lone shape's colours or places on a texture follow, and the message says which."""
    from pxr import Sdf

    with ExitStack() as files:
        opened = {}
        for number, (name, data) in enumerate(zip(about["names"], layers, strict=True)):
            # The library reads only files. On Linux, a file can stay in memory.
            if about["folder"] is None:
                files.callback(os.close, descriptor := os.memfd_create("layer"))
            file = Path(f"{about['folder']}/{number}" if about["folder"] else f"/proc/self/fd/{descriptor}")
            file.write_bytes(data.data)
            opened[PurePosixPath(name)] = layer = Sdf.Layer.CreateAnonymous(".usd")
            if not layer.Import(str(file)):
                raise ScanError("its USD scene is damaged")
        stage = _stage(opened)
        shapes = list(_shapes(stage, about["most_parts"]))
        look, values = _look(shapes[0][0]) if len(shapes) == 1 else (None, [])
        return look, [*(array for _, arrays in shapes for array in arrays), *values]


def _stage(layers: dict[PurePosixPath, Any]) -> Any:
    """Compose the layers, of which the first is the root. None may lead to a file outside the package."""
    from pxr import Usd

    def member(folder: PurePosixPath, named: str) -> Any:
        return layers.get(PurePosixPath(posixpath.normpath(folder / named.lower())))

    for path, layer in layers.items():
        for named in filter(None, layer.GetCompositionAssetDependencies()):
            if (other := member(path.parent, named) or member(PurePosixPath(), named)) is None:
                raise ScanError(
                    f"it refers to {named[:80]!r}, which is no layer inside it; export it flattened",
                    ScanFault.NEEDS_COMPANION,
                )
            layer.UpdateCompositionAssetDependency(named, other.identifier)
    stage = Usd.Stage.Open(next(iter(layers.values())))
    if stage.GetCompositionErrors():
        raise ScanError("its USD layers do not fit together")
    return stage


def _shapes(stage: Any, most_parts: int) -> Iterator[Message]:
    """The arrays are copies, since the library's own map the layer's file."""
    from pxr import Usd, UsdGeom

    time = Usd.TimeCode.EarliestTime()
    transforms = UsdGeom.XformCache(time)
    for count, prim in enumerate(stage.Traverse(Usd.TraverseInstanceProxies())):
        if count > most_parts:
            raise ScanError("it has more parts than the limit", ScanFault.TOO_LARGE)
        # Clips take their values from other files, and the rest move points from where they are stored.
        if prim.HasAuthoredMetadata("clips") or prim.GetTypeName() in ("SkelRoot", "PointInstancer"):
            raise ScanError("it is rigged, animated or scattered; export a plain mesh", ScanFault.UNSUPPORTED)
        shape = UsdGeom.PointBased(prim)
        if prim.GetTypeName() not in ("Mesh", "Points") or shape.ComputePurpose() in ("guide", "proxy"):
            continue
        if shape.ComputeVisibility(time) != "invisible" and (points := shape.GetPointsAttr().Get(time)):
            faces = (
                np.array((prim.HasAttribute(name) and prim.GetAttribute(name).Get(time)) or (), np.int32)
                for name in ("faceVertexCounts", "faceVertexIndices")
            )
            yield prim, [np.array(points), *faces, np.array(transforms.GetLocalToWorldTransform(prim)).T]


def _look(prim: Any) -> Message:
    """A shape's vertex colours, or its places on the texture that its material takes its colour from."""
    from pxr import UsdGeom, UsdShade

    own = UsdGeom.PrimvarsAPI(prim)
    colours = own.GetPrimvar("displayColor")
    if colours.HasValue() and colours.GetInterpolation() == "vertex":
        return {"texture": None}, [np.array(colours.ComputeFlattened(), np.float32)]
    material = UsdShade.MaterialBindingAPI(prim).ComputeBoundMaterial()[0]
    surface = material and material.ComputeSurfaceSource()[0]
    colour = surface and surface.GetInput("diffuseColor")
    texture = colour and colour.GetConnectedSource()
    file = texture and texture[0].GetInput("file")
    places = next(
        (p for p in own.GetPrimvarsWithValues() if p.GetTypeName().type.typeName.endswith("2f>")), None
    )
    if not (file and file.Get() and places):
        return None, []
    look = {"texture": file.Get().path, "by_corner": places.GetInterpolation() == "faceVarying"}
    return look, [np.array(places.ComputeFlattened(), np.float32)]


def _cap_memory(allowance_bytes: int) -> None:
    """Only Linux both reports and caps a process's data."""
    if sys.platform == "linux":
        import resource

        used = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
        hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
        cap = used + allowance_bytes if hard == resource.RLIM_INFINITY else min(used + allowance_bytes, hard)
        resource.setrlimit(resource.RLIMIT_DATA, (cap, hard))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A crash must not leave a face on the disk.


def _serve() -> None:
    """Answer jobs until one fails, or until the other process ends."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints is no part of an answer.
    try:
        while True:
            (library, allowance_bytes), _ = receive(sys.stdin.buffer)
            _cap_memory(allowance_bytes)
            about, arrays = (_usd if library == "pxr" else _draco)(*receive(sys.stdin.buffer))
            send(answers, [None, about], arrays)
            del arrays
    except ScanError as error:
        send(answers, [error.code, str(error)], [])


if __name__ == "__main__":
    _serve()
