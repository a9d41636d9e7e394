"""The corners of each format, on files small enough to work out by hand."""

import base64
import json
import struct

import numpy as np
import pytest
from PIL import Image

import mien
from tests.formats import writers

SQUARE = [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]]
SQUARE_TEXT = "0 0 0\n1 0 0\n1 1 0\n0 1 0\n"
XYZ = "element vertex 4\nproperty float x\nproperty float y\nproperty float z\n"


def test_obj_polygons_slashes_and_interleaved_negative_indices(read):
    text = (
        "mtllib gone.mtl\nv 0 0 0\nv 1 0 0\nv 1 1 0\nvt 0 0\nvn 0 0 1\nf -3/1 -2/1 -1/1\n  v 0 1 0 # "
        "last\nf 1//1 2//1 \\\n -2//1 -1//1\nl 1 2\n"
    )
    scan = read("a.obj", text)
    assert scan.points.tolist() == SQUARE
    assert scan.triangles.tolist() == [[0, 1, 2], [0, 1, 2], [0, 2, 3]]
    assert scan.photo is None


def test_binary_ply_with_mixed_polygons_and_other_elements(read):
    header = (
        f"ply\nformat binary_little_endian 1.0\nelement camera 1\nproperty short k\n{XYZ}element face "
        "2\nproperty list uchar float texcoord\nproperty list uchar int vertex_indices\nend_header\n"
    )
    body = (
        struct.pack("<h12f", 7, *np.ravel(SQUARE))
        + struct.pack("<B2fB4i", 2, 0, 0, 4, 0, 1, 2, 3)
        + struct.pack("<BB3i", 0, 3, 3, 2, 1)
    )
    assert read("a.ply", header.encode() + body).triangles.tolist() == [[0, 1, 2], [0, 2, 3], [3, 2, 1]]


def test_a_nan_vertex_takes_only_its_own_triangles_with_it(read):
    scan = read(
        "a.ply",
        f"ply\nformat ascii 1.0\n{XYZ}element face 2\nproperty list uchar int "
        "vertex_indices\nend_header\nnan nan nan\n1 0 0\n1 1 0\n0 1 0\n3 0 1 2\n3 1 2 3\n",
    )
    assert scan.points[scan.triangles].tolist() == [SQUARE[1:]]


def test_off_with_comments_a_quad_and_a_face_colour(read):
    assert read(
        "a.off", f"# made by hand\nOFF\n4 1 0\n{SQUARE_TEXT}4 0 1 2 3 255 0 0\n"
    ).triangles.tolist() == [[0, 1, 2], [0, 2, 3]]


def test_vrml_polygon_without_a_last_terminator(read):
    text = (
        "#VRML V2.0 utf8\nShape { geometry IndexedFaceSet { coordIndex [ 0 1 2 -1 0 1 2 3 ] "
        f"coord DEF c Coordinate {{ point [ {SQUARE_TEXT} ] }} }} }}"
    )
    assert read("a.wrl", text).triangles.tolist() == [[0, 1, 2], [0, 1, 2], [0, 2, 3]]


def test_binary_stl_that_begins_with_solid(read):
    data = b"solid".ljust(80) + struct.pack("<I12fH", 1, 0, 0, 1, *np.ravel(SQUARE[:3]), 0)
    assert read("a.stl", data).points.tolist() == SQUARE[:3]


def gltf_square(uri, **tree):
    return json.dumps(
        {
            "buffers": [{"uri": uri, "byteLength": 48}],
            "bufferViews": [{"buffer": 0, "byteLength": 48}],
            "accessors": [{"bufferView": 0, "componentType": 5126, "count": 4, "type": "VEC3"}],
            "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "mode": 6}]}],
            **tree,
        }
    )


def test_gltf_applies_nested_node_transforms(read):
    uri = (
        "data:application/octet-stream;base64," + base64.b64encode(np.array(SQUARE, "<f4").tobytes()).decode()
    )
    quarter_turn_about_z = [0, 0, 0.5**0.5, 0.5**0.5]
    nodes = [
        {"children": [1], "matrix": [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 10, 0, 5, 1]},
        {"mesh": 0, "rotation": quarter_turn_about_z, "scale": [2, 3, 1]},
    ]
    scan = read("a.gltf", gltf_square(uri, nodes=nodes, scenes=[{"nodes": [0]}]))
    np.testing.assert_allclose(scan.points, [[10, 0, 5], [10, 2, 5], [7, 2, 5], [7, 0, 5]], atol=1e-6)
    assert scan.triangles.tolist() == [[0, 1, 2], [0, 2, 3]]


def test_gltf_reads_a_buffer_beside_it_but_none_outside_its_folder(tmp_path):
    (tmp_path / "scan").mkdir()
    for path in ("scan/my mesh.bin", "secret.bin"):
        (tmp_path / path).write_bytes(np.array(SQUARE, "<f4").tobytes())
    file = tmp_path / "scan" / "a.gltf"
    file.write_text(gltf_square("my%20mesh.bin"))
    assert mien.read_scan(file).points.tolist() == SQUARE
    for uri in ("../secret.bin", str(tmp_path / "secret.bin")):
        file.write_text(gltf_square(uri))
        with pytest.raises(mien.ScanError, match="not beside it"):
            mien.read_scan(file)


RED, BLUE = [255, 0, 0], [0, 0, 255]


def red_over_blue(path):
    Image.fromarray(np.array([[RED, RED], [BLUE, BLUE]], np.uint8)).save(path)


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.obj", "v 0 0 0 1 0 0\nv nan 0 0 0 1 0\nv 1 0 0 0 0 1\n"),
        ("a.csv", "x,y,z,r,g,b\n0,0,0,255,0,0\n1,0,0,0,0,255\n"),
        ("a.off", "COFF\n2 0 0\n0 0 0 255 0 0 255\n1 0 0 0 0 255 255\n"),
        (
            "a.pcd",
            "FIELDS x y z rgb\nSIZE 4 4 4 4\nTYPE F F F U\nWIDTH 2\nDATA ascii\n0 0 0 16711680\n1 0 0 255\n",
        ),
        (
            "a.ply",
            f"ply\nformat ascii 1.0\n{XYZ.replace('4', '2')}property uchar red\nproperty uchar "
            "green\nproperty uchar blue\nend_header\n0 0 0 255 0 0\n1 0 0 0 0 255\n",
        ),
    ],
)
def test_vertex_colours(name, data, read):
    assert read(name, data).photo.colours.tolist() == [RED, BLUE]


def test_a_texture_is_read_only_when_it_is_asked_for(read, tmp_path):
    (tmp_path / "a.mtl").write_text("newmtl skin\nmap_Kd C:\\scans\\Skin.PNG\n")
    text = "mtllib a.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0.1 0.9\nvt 0.1 0.1\nf 1/1 2/2 3/1\n"
    scan = read("a.obj", text)
    red_over_blue(tmp_path / "skin.png")
    assert scan.photo.colours.tolist() == [RED, BLUE, RED]
    (tmp_path / "skin.png").write_bytes(b"broken")
    scan = read("a.obj", text)
    with pytest.raises(mien.ScanError, match="not a readable picture"):
        _ = scan.photo


@pytest.mark.parametrize(
    ("name", "write", "picture"),
    [
        ("02463d99.abs", writers.frgc, "02463d100.ppm"),
        ("bs000_N_N_0.bnt", writers.bnt, "bs000_N_N_0.png"),
        ("F0001_NE00WH_F3D.wrl", writers.vrml, "F0001_NE00WH_F2D.bmp"),
    ],
)
def test_database_photos(name, write, picture, read, tmp_path):
    red_over_blue(tmp_path / picture)
    assert read(name, write(np.array(SQUARE), np.array([[0, 1, 2]]))).photo.image[:, 0].tolist() == [
        RED,
        BLUE,
    ]


def test_a_glb_texture(read):
    import trimesh

    picture = Image.fromarray(np.array([[RED, RED], [BLUE, BLUE]], np.uint8))
    visual = trimesh.visual.TextureVisuals(uv=[[0.1, 0.9], [0.1, 0.1], [0.9, 0.9]], image=picture)
    data = trimesh.Trimesh(SQUARE[:3], [[0, 1, 2]], visual=visual, process=False).export(file_type="glb")
    assert read("a.glb", data).photo.colours.tolist() == [RED, BLUE, RED]
