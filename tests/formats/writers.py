"""Files of every format, written without mien: by trimesh or pypcd4, or else from the format's layout."""

import gzip
import io
import struct
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import tifffile
import trimesh
from PIL import Image
from pypcd4 import Encoding, PointCloud


def table(rows, pattern):
    return "".join(pattern % tuple(row) for row in np.asarray(rows).tolist()).encode()


def exported(kind, **options):
    def write(points, triangles):
        data = trimesh.Trimesh(points, triangles, process=False).export(file_type=kind, **options)
        return data.encode() if isinstance(data, str) else data

    return write


def gltf(points, triangles):
    return trimesh.exchange.gltf.export_gltf(
        trimesh.Trimesh(points, triangles, process=False).scene(), embed_buffers=True
    )["model.gltf"]


def big_endian_ply(points, triangles):
    header = (
        f"ply\nformat binary_big_endian 1.0\nelement vertex {len(points)}\nproperty uchar flag\n"
        f"property double x\nproperty double y\nproperty double z\nelement face {len(triangles)}\n"
        "property list ushort uint vertex_index\nproperty float quality\nend_header\n"
    )
    vertices = b"".join(struct.pack(">B3d", 1, *point) for point in points.tolist())
    return (
        header.encode()
        + vertices
        + b"".join(struct.pack(">H3If", 3, *face, 0.5) for face in triangles.tolist())
    )


def vrml(points, triangles):
    return (
        b"#VRML V2.0 utf8\n# a comment with [ and point [\n"
        b"Transform { scale 1 1 1 translation 0 0 0 children [ Shape {\n"
        b"geometry IndexedFaceSet {\ncoord Coordinate { point [\n"
        + table(points, " %.9g %.9g %.9g,\n")
        + b"] }\n"
        b"texCoord TextureCoordinate { point [ 0 0, 1 1, ] }\ncoordIndex [\n"
        + table(triangles, "%d, %d, %d, -1,\n")
        + b"] } } ] }\n"
    )


def bnt(points, _):
    planes = np.column_stack([np.vstack([points, [-1e9] * 3]), np.full((len(points) + 1, 2), 0.5)]).T
    header = (
        struct.pack("<HHdH", 1, min(len(points) + 1, 65535), -1e9, 5)
        + b"a.png"
        + struct.pack("<I", planes.size)
    )
    return header + planes.astype("<f8").tobytes()


def frgc(points, _):
    planes = np.vstack([[0, *[-999999] * 3], np.column_stack([np.ones(len(points)), points])]).T
    lines = [" ".join(f"{value:.9g}" for value in plane.tolist()) for plane in planes]
    return "\n".join(["1 rows", f"{len(points) + 1} columns", "pixels (flag X Y Z):", *lines, ""]).encode()


def pcd(encoding):
    def write(points, _):
        with tempfile.TemporaryDirectory() as folder:
            PointCloud.from_xyz_points(points.astype(np.float32)).save(Path(folder) / "a.pcd", encoding)
            return (Path(folder) / "a.pcd").read_bytes()

    return write


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def usdz(points, triangles, change=lambda stage, mesh: None):
    """By Pixar's library. `change` may add to the stage before it is packed."""
    from pxr import Usd, UsdGeom, UsdUtils, Vt

    with tempfile.TemporaryDirectory() as folder:
        stage = Usd.Stage.CreateNew(f"{folder}/scan.usdc")
        stage.SetDefaultPrim(UsdGeom.Xform.Define(stage, "/Scan").GetPrim())
        mesh = UsdGeom.Mesh.Define(stage, "/Scan/Mesh")
        mesh.CreatePointsAttr(Vt.Vec3fArray.FromNumpy(np.array(points, "f4")))
        mesh.CreateFaceVertexCountsAttr([np.shape(triangles)[1]] * len(triangles))
        mesh.CreateFaceVertexIndicesAttr(np.ravel(triangles).tolist())
        change(stage, mesh)
        stage.Save()
        UsdUtils.CreateNewUsdzPackage(f"{folder}/scan.usdc", f"{folder}/scan.usdz")
        return Path(folder, "scan.usdz").read_bytes()


def picture(array, kind="PNG"):
    Image.fromarray(array).save(buffer := io.BytesIO(), kind)
    return buffer.getvalue()


def tiff(array, **options):
    tifffile.imwrite(buffer := io.BytesIO(), array, **options)
    return buffer.getvalue()


def exr(**channels):
    import OpenEXR

    with tempfile.TemporaryDirectory() as folder:
        header = {"compression": OpenEXR.ZIP_COMPRESSION, "type": OpenEXR.scanlineimage}
        OpenEXR.File(header, channels).write(f"{folder}/a.exr")
        return Path(folder, "a.exr").read_bytes()


def matrix(frame, pattern="%.4f", separator=",", end="\n"):
    return table(frame, separator.join([pattern] * frame.shape[1]) + end)


MESHES = {
    "binary.ply": exported("ply"),
    "text.ply": exported("ply", encoding="ascii"),
    "big.ply": big_endian_ply,
    "mesh.obj": exported("obj"),
    "mesh.off": exported("off"),
    "binary.stl": exported("stl"),
    "text.stl": exported("stl_ascii"),
    "mesh.glb": exported("glb"),
    "mesh.gltf": gltf,
    "mesh.wrl": vrml,
    "mesh.wrz": lambda *mesh: gzip.compress(vrml(*mesh), 1),
    "mesh.zip": lambda *mesh: zipped({"scan/mesh.ply": exported("ply")(*mesh)}),
}
CLOUDS = {
    "text.pcd": pcd(Encoding.ASCII),
    "binary.pcd": pcd(Encoding.BINARY),
    "packed.pcd": pcd(Encoding.BINARY_COMPRESSED),
    "grid.bnt": bnt,
    "grid.abs": frgc,
    "grid.abs.gz": lambda *mesh: gzip.compress(frgc(*mesh), 1),
    "cloud.npy": lambda points, _: npy(points),
    "cloud.xyz": lambda points, _: table(points, "%.6f %.6f %.6f\n"),
    "cloud.txt": lambda points, _: table(points, "%.8e %.8e %.8e\n"),
    "cloud.asc": lambda points, _: table(points, "  %14.6f  %14.6f  %14.6f 255 0 0\n"),
    "cloud.csv": lambda points, _: b"x,y,z\n" + table(points, "%.6f,%.6f,%.6f\n"),
    "cloud.tsv": lambda points, _: table(points, "%.6f\t%.6f\t%.6f\n"),
}
ALL = MESHES | CLOUDS
TEXT = [
    name
    for name in ALL
    if "text" in name
    or name.endswith((".obj", ".off", ".gltf", ".wrl", ".abs", ".xyz", ".txt", ".asc", "sv"))
]
