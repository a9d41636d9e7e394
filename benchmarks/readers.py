"""Each reader that stands on a library, beside that library alone, in elapsed time.

python benchmarks/readers.py [DRACO.glb MESHOPT.glb]

The library's time for a depth frame includes making its points with NumPy, and for a mesh, getting arrays.
"""

import json
import struct
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import DracoPy
import meshopt
import numpy as np
import OpenEXR
import tifffile
import trimesh
from formats import surface
from PIL import Image
from pxr import Usd, UsdGeom

import mien
from mien.data import EXAMPLES

sys.path.append(str(Path(__file__).parents[1]))
from tests.formats import writers

CAMERA = mien.Intrinsics(640, 480, 580, 580, 319.5, 239.5)


def elapsed_s(job):
    times = []
    for _ in range(12):
        started = time.perf_counter()
        job()
        times.append(time.perf_counter() - started)
    return np.median(times[1:])


def points(depth):
    rows, columns = np.nonzero(depth > 0)
    z = depth[rows, columns]
    return np.stack([(columns - CAMERA.cx) / CAMERA.fx * z, (rows - CAMERA.cy) / CAMERA.fy * z, z], axis=1)


def from_usdz(path):
    stage = Usd.Stage.Open(str(path))
    mesh = next(UsdGeom.Mesh(prim) for prim in stage.Traverse() if prim.IsA(UsdGeom.Mesh))
    attributes = mesh.GetPointsAttr(), mesh.GetFaceVertexCountsAttr(), mesh.GetFaceVertexIndicesAttr()
    return [np.array(attribute.Get()) for attribute in attributes]


def from_zip(path):
    with zipfile.ZipFile(path) as archive, archive.open("a.ply") as file:
        return trimesh.load(file, "ply", process=False)


def from_glb(path):
    data = path.read_bytes()
    (size,) = struct.unpack_from("<I", data, 12)
    tree, buffer = json.loads(data[20 : 20 + size]), data[28 + size :]

    def part(view):
        return buffer[view.get("byteOffset", 0) :][: view["byteLength"]]

    primitive = tree["meshes"][0]["primitives"][0]
    if draco := primitive.get("extensions", {}).get("KHR_draco_mesh_compression"):
        mesh = DracoPy.decode(part(tree["bufferViews"][draco["bufferView"]]))
        return mesh.points, mesh.faces
    accessors = (
        tree["accessors"][index] for index in (primitive["attributes"]["POSITION"], primitive["indices"])
    )
    views = (tree["bufferViews"][a["bufferView"]]["extensions"]["EXT_meshopt_compression"] for a in accessors)
    return [
        meshopt.decode_gltf_buffer(part(v), v["count"], v["byteStride"], v["mode"], v.get("filter"))
        for v in views
    ]


if __name__ == "__main__":
    counts, mesh = np.asarray(Image.open(EXAMPLES / "person2_camera.png")), surface(316)
    metres = counts / 1000
    files = {
        "a.exr": (
            writers.exr(Z=metres.astype("f4")),
            lambda p: points(OpenEXR.File(str(p)).channels()["Z"].pixels),
        ),
        "a.tif": (writers.tiff(metres), lambda path: points(tifffile.imread(path))),
        "deflated.tif": (
            writers.tiff(metres, compression="zlib"),
            lambda path: points(tifffile.imread(path)),
        ),
        "a.raw": (counts.tobytes(), lambda path: points(np.fromfile(path, "<u2").reshape(480, 640))),
        "a.csv": (writers.matrix(metres), lambda path: points(np.loadtxt(path, delimiter=","))),
        "a.zip": (writers.zipped({"a.ply": writers.ALL["binary.ply"](*mesh)}), from_zip),
        "a.usdz": (writers.usdz(*mesh), from_usdz),
    } | {Path(name).name: (Path(name).read_bytes(), from_glb) for name in sys.argv[1:]}
    print("| file | mien | the library | ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for name, (data, library) in files.items():
            (path := Path(scratch, name)).write_bytes(data)
            ours = elapsed_s(lambda path=path: mien.read_scan(path, intrinsics=CAMERA))
            theirs = elapsed_s(lambda path=path, library=library: library(path))
            print(
                f"| {name} | {1000 * ours:.1f} ms | {1000 * theirs:.1f} ms | {ours / theirs:.1f} |",
                flush=True,
            )
