import gzip
import json
import resource
import struct
import subprocess
import sys

import numpy as np
import pytest

import mien
from mien.data import EXAMPLES
from tests.formats import writers

BILLIONS = 2_000_000_000
XYZ = "property float x\nproperty float y\nproperty float z\n"
BINARY = "ply\nformat binary_little_endian 1.0\n"
FACE = "element face {}\nproperty list uchar int vertex_indices\nend_header\n"
BOASTS = {
    "vertices.ply": f"{BINARY}element vertex {BILLIONS}\n{XYZ}end_header\n".encode(),
    "faces.ply": f"{BINARY}element vertex 1\n{XYZ}{FACE.format(BILLIONS)}".encode() + bytes(12),
    "text.ply": f"ply\nformat ascii 1.0\nelement vertex 1\n{XYZ}{FACE.format(BILLIONS)}0 0 0\n".encode(),
    "a.off": f"OFF\n{BILLIONS} 0 0\n0 0 0\n".encode(),
    "a.stl": bytes(80) + struct.pack("<I", BILLIONS) + bytes(50),
    "a.pcd": f"FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nWIDTH {BILLIONS}\nDATA binary\n".encode(),
    "a.bnt": struct.pack("<HHdHI", 1, 1, -1e9, 0, BILLIONS),
    "a.abs": b"50000 rows\n40000 columns\npixels (flag X Y Z):\n1\n",
    "bomb.abs.gz": gzip.compress(b"480 rows\n640 columns\npixels (flag X Y Z):\n")
    + gzip.compress(b"0 " * 5_000_000) * 300,
    "a.npy": writers.npy(np.zeros((1, 3))).replace(b"(1, 3), }         ", b"(2000000000, 3), }"),
}


@pytest.mark.parametrize("name", writers.ALL)
@pytest.mark.parametrize("kept", [0, 0.3, 0.8])
def test_a_cut_file_is_never_read_in_part(name, kept, read, mesh):
    data = writers.ALL[name](*mesh)
    # A table that is cut between rows is a smaller table, so cut inside a number.
    end = int(len(data) * kept) and (
        data.index(b".", int(len(data) * kept)) + 2
        if name.startswith("cloud.") and name in writers.TEXT
        else int(len(data) * kept) + 5
    )
    with pytest.raises(mien.ScanError, match=rf"{name}: .*(cut|empty|whole)"):
        read(name, data[:end])


@pytest.mark.parametrize("lost", range(1, 13))
def test_a_table_that_is_cut_anywhere_in_a_number_with_an_exponent(lost, read):
    text = "".join(f"{n:.6e} {2 * n:.6e} {-15.25:.6e}\n" for n in range(30)).rstrip()
    assert read("a.txt", text).points[-1].tolist() == [29, 58, -15.25]
    with pytest.raises(mien.ScanError, match=r"cut short|line 30"):
        read("a.txt", text[:-lost])


@pytest.mark.parametrize("kept", [20, 5000, -6])
def test_a_cut_png(kept, read):
    with pytest.raises(mien.ScanError, match="cut short"):
        read("a.png", (EXAMPLES / "print.png").read_bytes()[:kept], intrinsics=EXAMPLES / "print.json")


@pytest.mark.parametrize(
    "real",
    ["text.ply", "mesh.obj", "binary.stl", "mesh.glb", "text.pcd", "cloud.npy", "grid.bnt", "grid.abs"],
)
@pytest.mark.parametrize(
    "suffix", [".ply", ".obj", ".off", ".stl", ".glb", ".pcd", ".wrl", ".bnt", ".abs", ".npy", ".txt", ".png"]
)
def test_a_mislabelled_file(real, suffix, read, mesh):
    name = f"wrong{'.xyz' if real.endswith(suffix) else suffix}"
    with pytest.raises(mien.ScanError, match=name):
        read(name, writers.ALL[real](mesh[0][:300], np.array([[0, 1, 2], [1, 2, 3]])))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 4\n", "index outside the 3 points"),
        ("a.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 0 1 2\n", "index outside"),
        ("a.obj", "v 0 0 0\nv 1 0 0\nf -1 -2 -3\nv 0 1 0\n", "index outside"),
        ("a.obj", "v 0 0 0\nv 1 zero 0\n", "line 2 .*where a number belongs"),
        ("a.off", "OFF\n3 1 0\n0 0 0\n1 0 0\n0 1 0\n3 0 1 1.5\n", "not a whole number"),
        ("a.csv", "1.5;2.5;3.5\n1.5;2.5;3.5\n1.234,5;2.5;3.5\n", r"line 3 \('1.234,5"),
        ("a.csv", "x,y,z\nabout 1.5,2.5,3.5\n1,2,3\n4,5,6\n", "line 2 .*where a number belongs"),
        ("a.xyz", "1 2 3\n4 5 6\n7 8 1 002.5\n", "line 3 .*thousands separator"),
        ("a.xyz", "1 2\n3 4\n", "no rows of x, y and z"),
        ("a.txt", "1 2 3\n".encode("utf-16"), "save it as UTF-8"),
        ("a.npy", writers.npy(np.array([{}], object)), "pickled"),
        ("a.gltf", '{"extensionsRequired": ["EXT_mesh_gpu_instancing"]}', "needs the extension"),
        ("a.gltf", '{"nodes": [{"children": [0]}], "scenes": [{"nodes": [0]}]}', "do not form a tree"),
        ("a.wrl", '#VRML V2.0\nInline { url "head.wrl" }', "in another file"),
        ("a.wrl", "#VRML V2.0\nDEF a Group { children USE a }", "damaged"),
        ("a.docx", "text", "unknown kind of file"),
    ],
)
def test_the_cause_is_named(name, text, cause, read):
    with pytest.raises(mien.ScanError, match=cause):
        read(name, text)


def test_a_missing_file_and_a_huge_one(tmp_path):
    with pytest.raises(mien.ScanError, match="No such file"):
        mien.read_scan(tmp_path / "a.ply")
    with (tmp_path / "a.ply").open("wb") as file:
        file.truncate(3 * 10**9)
    with pytest.raises(mien.ScanError, match="over the limit"):
        mien.read_scan(tmp_path / "a.ply")


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap is Linux's")
def test_boastful_headers_under_a_memory_cap_do_not_stop_a_batch(tmp_path):
    for name, data in BOASTS.items():
        (tmp_path / name).write_bytes(data)
    result = subprocess.run(
        [sys.executable, "-m", "mien", "inspect", *BOASTS, EXAMPLES / "person1.ply", "--json"],
        cwd=tmp_path,
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9,) * 2),
    )
    *refused, good = map(json.loads, result.stdout.splitlines())
    assert result.returncode == 2
    assert good["usable"]
    for name, line in zip(BOASTS, refused, strict=True):
        assert line["reason"].startswith(name)
        assert "limit" in line["reason"] or "cut short" in line["reason"]


@pytest.mark.parametrize(
    "make",
    [
        lambda: mien.Scan([[1, 2]]),
        lambda: mien.Scan("ada.ply"),
        lambda: mien.Scan(np.full((5, 3), np.nan)),
        lambda: mien.Scan(np.zeros((3, 3)), [[0, 1, 3]]),
        lambda: mien.Scan(np.zeros((3, 3)), [[0.0, 1.0, 2.0]]),
        lambda: mien.Scan(np.zeros((3, 3)), units="feet"),
        lambda: mien.Scan(np.zeros((3, 3)), scale=-1),
    ],
)
def test_bad_arrays(make):
    with pytest.raises(mien.ScanError):
        make()
