"""Files that are more than one list of points: scenes, archives, compressed meshes and splats."""

import base64
import copy
import gzip
import io
import json
import struct
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import mien
from mien.formats import parse
from mien.formats.source import Source
from mien.memory import metered
from tests.formats import writers
from tests.formats.samples import (
    APP_EXPORT,
    BLUE,
    CORNER,
    ENCODED,
    RED,
    TEXTURE,
    VRML_SCENE,
    morphing_gltf,
    skinned_gltf,
)
from tests.formats.writers import table, usdz, zipped
from tests.helpers import without


@pytest.mark.parametrize(
    ("node", "wanted"),
    [({}, [[3, 2, 2], [2, 3, 2], [2, 2, 7]]), ({"weights": [0, 1]}, [[1, 0, 0], [0, 1, 0], [0, 0, 9]])],
)
def test_gltf_morph_weights_are_applied(node, wanted, read):
    assert read("a.gltf", morphing_gltf(node)).points.tolist() == wanted


def test_a_gltf_skin_is_posed_by_its_joints(read):
    assert read("a.gltf", skinned_gltf()).points.tolist() == [[1, 0, 0], [0, 1, 4], [0, 0, 3]]


@pytest.mark.parametrize("name", ["draco.glb", "meshopt.glb", "meshopt-floats.glb"])
def test_compressed_glb_from_real_encoders(name, model, scans):
    scan = mien.read_scan(ENCODED / name)
    x_mm = 1000 * scan.points[:, 0]
    np.testing.assert_allclose(x_mm % 3, 1.5, atol=0.05)
    assert model.compare(scans["person1"], scan).score > 10
    assert (scan.photo.colours[scan.points[:, 1] > 0.005] == RED).all()
    assert (scan.photo.colours[scan.points[:, 1] < -0.005] == BLUE).all()


def test_vrml_transforms_strings_and_hidden_shapes(read, tmp_path):
    (tmp_path / "scan #1, skin.png").write_bytes(TEXTURE)
    scan = read("a.wrl", gzip.compress(VRML_SCENE.encode()))
    stretched = np.array([[1.5, 0.5, 0], [0.5, 1.5, 0], [0, 0, 1]])
    wanted = Rotation.from_euler("z", 90, degrees=True).apply(stretched - (1, 0, 0)) + np.array([2, 2, 3])
    np.testing.assert_allclose(scan.points, wanted, atol=1e-5)
    assert scan.photo.colours.tolist() == [RED, BLUE, RED]


def test_a_vrml_shape_that_is_used_twice_is_there_twice(read):
    scan = read("a.wrl", VRML_SCENE + "Transform { scale 3 3 3 children USE corner }")
    assert scan.points[scan.triangles[1]].tolist() == (3 * CORNER).tolist()


@pytest.mark.parametrize(
    "first",
    [
        "Group { }",
        "IndexedFaceSet { coord Coordinate { point [ 0 0 0 ] } coordIndex [ " + "0 0 -1 " * 100_000 + "] }",
        "Note { values " + "1 " * 50_000 + "}",
    ],
    ids=["nodes", "lines", "values"],
)
def test_a_small_vrml_file_cannot_multiply_without_end(first, read):
    doubled = "".join(f"DEF n{n + 1} Group {{ children [ USE n{n} USE n{n} ] }}\n" for n in range(60))
    with pytest.raises(mien.ScanError, match="more parts than the limit"):
        read("a.wrl", f"#VRML V2.0 utf8\nPROTO Note [ ] {{ }}\nDEF n0 {first}\n{doubled}")


def test_an_obj_with_unused_vertices_and_no_last_newline(read, mesh):
    points, triangles = mesh[0], mesh[1][mesh[1].min(axis=1) > len(mesh[0]) / 2]
    text = table(points, "v %f %f %f\n") + table(triangles + 1, "f %d %d %d\n")
    assert read("a.obj", text[:-1]).triangles.tolist() == triangles.tolist()
    with pytest.raises(mien.ScanError, match="cut short"):
        read("a.obj", text[:-2])


def test_transparent_gaussian_splats_are_not_surface(read):
    names = ["x", "y", "z", "f_dc_0", "f_dc_1", "f_dc_2", "opacity", "scale_0"]
    rows = np.array(
        [[1, 2, 3, 9, -9, -9, 3, -5], [4, 5, 6, 0, 0, 0, -4, -5], [7, 8, 9, -9, -9, 9, 0, -5]], "<f4"
    )
    header = "".join(f"property float {name}\n" for name in names)
    scan = read(
        "a.ply",
        f"ply\nformat binary_little_endian 1.0\nelement vertex 3\n{header}end_header\n".encode()
        + rows.tobytes(),
    )
    assert scan.points.tolist() == [[1, 2, 3], [7, 8, 9]]
    assert scan.photo.colours.tolist() == [RED, BLUE]


SURVEY = np.array([400_000, 5_800_000, 120])


@pytest.mark.parametrize("name", ["cloud.xyz", "cloud.npy", "big.ply", "mesh.obj", "mesh.off"])
def test_survey_coordinates_keep_the_face(name, read, mesh):
    scan = read(name, writers.ALL[name](mesh[0] / 1000 + SURVEY, mesh[1]))
    np.testing.assert_allclose(scan.points + scan.origin - SURVEY, mesh[0] / 1000, atol=2e-6)


def test_survey_coordinates_in_32_bits_are_refused_for_what_they_are(read, mesh):
    with pytest.raises(mien.ScanError, match="32-bit coordinates have lost"):
        read("a.npy", writers.npy((mesh[0] / 1000 + (100_000, 100_000, 0)).astype("f4")))


def test_a_zip_of_one_scan_and_its_textures(read):
    scan = read("a.zip", zipped(APP_EXPORT))
    assert scan.points.tolist() == CORNER.tolist()
    assert scan.photo.colours.tolist() == [RED, BLUE, RED]


def boastful_zip():
    data = bytearray(zipped({"a.ply": "ply"}))
    size_at = data.index(b"PK\1\2") + 24
    data[size_at : size_at + 4] = (2 * 10**9).to_bytes(4, "little")
    return bytes(data)


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (zipped(APP_EXPORT | {"other.ply": "ply"}), "several scans"),
        (zipped({"scan.xyz": "1 2 3\n", "Scan.xyz": "4 5 6\n"}), "several scans"),
        (zipped({"photo.png": TEXTURE, "inner.zip": zipped(APP_EXPORT)}), "unknown format"),
        (zipped(APP_EXPORT, zipfile.ZIP_BZIP2), "unsupported"),
        (zipped(APP_EXPORT, zipfile.ZIP_STORED).replace(b"v 0 1 0", b"v 0 7 0"), "unreadable"),
        (boastful_zip(), "too large"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_zip_that_is_not_one_whole_scan(data, code, read):
    with pytest.raises(mien.ScanError) as raised:
        read("a.zip", data)
    assert raised.value.code == code


def test_usdz_with_transforms_quads_a_texture_and_a_hidden_mesh(read):
    from pxr import Sdf, UsdGeom, UsdShade

    def dress(stage, mesh):
        UsdGeom.Xformable(stage.GetDefaultPrim()).AddTranslateOp().Set((10, 0, 0))
        mesh.AddRotateZOp().Set(90)
        hidden = UsdGeom.Points.Define(stage, "/Scan/Hidden")
        hidden.CreatePointsAttr([(5, 5, 5)])
        hidden.MakeInvisible()
        places = UsdGeom.PrimvarsAPI(mesh).CreatePrimvar(
            "st", Sdf.ValueTypeNames.TexCoord2fArray, "faceVarying"
        )
        places.Set([(0.1, 0.9), (0.1, 0.1), (0.9, 0.1), (0.9, 0.9)])
        Path(stage.GetRootLayer().realPath).with_name("skin.png").write_bytes(TEXTURE)
        material = UsdShade.Material.Define(stage, "/Scan/Skin")
        surface, texture = (UsdShade.Shader.Define(stage, f"/Scan/Skin/{name}") for name in "ab")
        texture.CreateInput("file", Sdf.ValueTypeNames.Asset).Set("./skin.png")
        surface.CreateInput("diffuseColor", Sdf.ValueTypeNames.Color3f).ConnectToSource(
            texture.ConnectableAPI(), "rgb"
        )
        material.CreateSurfaceOutput().ConnectToSource(surface.ConnectableAPI(), "surface")
        UsdShade.MaterialBindingAPI.Apply(mesh.GetPrim()).Bind(material)

    scan = read("a.usdz", usdz([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], [[0, 1, 2, 3]], dress))
    np.testing.assert_allclose(scan.points, [[10, 0, 0], [10, 1, 0], [9, 1, 0], [9, 0, 0]], atol=1e-6)
    assert scan.triangles.tolist() == [[0, 1, 2], [0, 2, 3]]
    assert scan.photo.colours.tolist() == [RED, BLUE, BLUE, RED]


POINTS_USDA = '#usda 1.0\ndef Points "P" {\n point3f[] points = [(1, 2, 3)]\n}\n'


@pytest.mark.parametrize(
    "root",
    [
        '#usda 1.0\ndef "A" (references = @{}@</P>) {{\n}}\n',
        '#usda 1.0\ndef "A" (payload = @{}@</P>) {{\n}}\n',
        "#usda 1.0\n(\n subLayers = [@{}@]\n)\n",
        '#usda 1.0\ndef "A" (\nvariants = {{ string v = "a" }}\nvariantSets = "v"\n) {{\n'
        'variantSet "v" = {{\n "a" (references = @{}@</P>) {{\n}}\n}}\n}}\n',
    ],
)
def test_usdz_follows_layers_inside_it_and_none_outside(root, read, tmp_path):
    (tmp_path / "other.usda").write_text(POINTS_USDA)
    inside = zipped({"root.usda": root.format("./0/part.usda"), "0/part.usda": POINTS_USDA})
    assert read("a.usdz", inside).points.tolist() == [[1, 2, 3]]
    with pytest.raises(mien.ScanError, match="no layer inside it"):
        read("a.usdz", zipped({"root.usda": root.format(tmp_path / "other.usda")}))


def test_a_metered_caller_is_charged_for_the_capped_process_and_gets_the_photo():
    charges = []
    with metered(charges.append):
        scan = parse(Source("a.zip", zipped({"a.glb": (ENCODED / "draco.glb").read_bytes()})))
    assert (max(charges) > 100e6, scan.photo.colours[scan.points[:, 1].argmax()].tolist()) == (True, RED)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux caps memory, and has files in memory.")
@pytest.mark.parametrize("section", [b"FIELDS", b"PATHS"])
def test_a_usdz_with_a_wrong_count_takes_neither_memory_nor_disk(section, read, monkeypatch, tmp_path):
    """Left to itself, the library takes 1 to 3 GB for these."""
    whole = usdz(CORNER, [[0, 1, 2]])
    layer = bytearray(zipfile.ZipFile(io.BytesIO(whole)).read("scan.usdc"))
    (start,) = struct.unpack_from("<Q", layer, layer.rindex(section + b"\0") + 16)
    struct.pack_into("<Q", layer, start, 100_000_000)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    with pytest.raises(mien.ScanError, match="takes over 100 MB"):
        read("a.usdz", zipped({"scan.usdc": bytes(layer)}))
    assert read("b.usdz", whole).points.tolist() == CORNER.tolist()


def test_the_draco_meshes_of_a_scene_are_each_decoded_once(read):
    data = (ENCODED / "draco.glb").read_bytes()
    (size,) = struct.unpack_from("<I", data, 12)
    tree, one = json.loads(data[20 : 20 + size]), read("a.glb", data)
    tree["buffers"][0]["uri"] = f"data:;base64,{base64.b64encode(data[28 + size :]).decode()}"
    primitives = tree["meshes"][0]["primitives"]
    primitives.append(copy.deepcopy(primitives[0]))
    packed = primitives[1]["extensions"]["KHR_draco_mesh_compression"]
    tree["bufferViews"].append(tree["bufferViews"][packed["bufferView"]])
    packed["bufferView"], charges = len(tree["bufferViews"]) - 1, []
    with metered(charges.append):
        two = read("a.gltf", json.dumps(tree))
    assert np.array_equal(two.points[two.triangles], np.tile(one.points[one.triangles], (2, 1, 1)))
    assert sum(charges) < 2 * max(charges)


def test_a_small_gltf_cannot_multiply_its_work_without_end(read):
    lines = {"nodes": [{"mesh": 0}] * 20_000, "meshes": [{"primitives": [{"mode": 1}] * 20_000}]}
    with pytest.raises(mien.ScanError) as raised:
        read("a.gltf", json.dumps(lines))
    assert raised.value.code == "too large"


def test_without_the_extra_one_file_gives_the_install_command_and_the_batch_goes_on():
    result = without(["DracoPy"], "inspect", ENCODED / "draco.glb", ENCODED / "meshopt.glb")
    refused, usable = result.stdout.splitlines()
    assert 'pip install ".[formats]"' in refused
    assert "usable" in usable
