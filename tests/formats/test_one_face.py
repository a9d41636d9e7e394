"""One face, however it is saved, is the same face."""

import codecs

import numpy as np
import pytest

import mien
from tests.formats import writers
from tests.formats.writers import table


def assert_same(scan, name, points, triangles):
    if name in writers.MESHES:
        np.testing.assert_allclose(scan.points[scan.triangles], points[triangles], atol=2e-5)
    else:
        np.testing.assert_allclose(scan.points, points, atol=2e-5)


@pytest.mark.parametrize("name", writers.ALL)
def test_every_format_gives_the_same_template(name, read, mesh, model):
    scan = read(name, writers.ALL[name](*mesh))
    assert_same(scan, name, *mesh)
    original = model.embed(mien.Scan(*mesh) if name in writers.MESHES else mien.Scan(mesh[0]))
    # STL lists each vertex once per triangle, and in another order.
    assert model.embed(scan).vector @ original.vector > (0.98 if name.endswith("stl") else 0.999)


@pytest.mark.parametrize("name", writers.TEXT)
@pytest.mark.parametrize(
    "change",
    [
        lambda data: codecs.BOM_UTF8 + data,
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: data.rstrip(),
        lambda data: data.replace(b"\n", b"\n\n") + b"\n \n",
    ],
    ids=["bom", "crlf", "no last newline", "blank rows"],
)
def test_text_as_editors_save_it(name, change, read, mesh):
    assert_same(read(name, change(writers.ALL[name](*mesh))), name, *mesh)


@pytest.mark.parametrize("name", writers.ALL)
def test_upper_case_and_non_ascii_names(name, read, mesh):
    assert_same(read(f"Zoë 李 {name.upper()}", writers.ALL[name](*mesh)), name, *mesh)


def numbered(points):
    return np.column_stack([np.arange(len(points)), points])


TABLES = {
    "semicolons, decimal commas": lambda p: b"X;Y;Z\n" + table(p, "%.6f;%.6f;%.6f\n").replace(b".", b","),
    "spaces, decimal commas": lambda p: table(p, "%.6f %.6f %.6f\n").replace(b".", b","),
    "tabs, decimal commas": lambda p: table(p, "%.6f\t%.6f\t%.6f\n").replace(b".", b","),
    "quoted decimal commas": lambda p: table(p, '"%.6f","%.6f","%.6f"\n').replace(b".", b","),
    "quoted": lambda p: b'"x","y","z"\n' + table(p, '"%.6f","%.6f","%.6f"\n'),
    "comma and space": lambda p: table(p, "%.6f, %.6f, %.6f\n"),
    "title with numbers": lambda p: b"Scan 12 of 2027 01 02\n\nx y z\n" + table(p, "%.6f %.6f %.6f\n"),
    "padded title": lambda p: b"Face scan,,\n,,\nX (mm),Y (mm),Z (mm)\n" + table(p, "%.6f,%.6f,%.6f\n,,\n"),
    "count line": lambda p: b"%d\n" % len(p) + table(p, "%.6f %.6f %.6f\n"),
    "CloudCompare": lambda p: b"//X Y Z R G B\n" + table(p, "%.6f %.6f %.6f 1 2 3\n"),
    "columns by name": lambda p: b"label,z,nx,x,y\n" + table(p[:, [2, 0, 1]], '"a, b",%.6f,0.5,%.6f,%.6f\n'),
    "row numbers": lambda p: table(numbered(p), "%d,%.6f,%.6f,%.6f\n"),
    "pandas": lambda p: b",0,1,2\n" + table(numbered(p), "%d,%.6f,%.6f,%.6f\n"),
    "R": lambda p: b'"x" "y" "z"\n' + table(numbered(p), '"%d" %.6f %.6f %.6f\n'),
    "empty first column": lambda p: table(p, ",%.6f,%.6f,%.6f,\n"),
    "missing points": lambda p: b"nan nan nan\n" + table(p, "%.6f %.6f %.6f\nNaN -nan inf\n"),
    "old Mac": lambda p: table(p, "%.6f,%.6f,%.6f\r"),
}


@pytest.mark.parametrize("kind", TABLES)
def test_tables_as_people_save_them(kind, read, mesh):
    np.testing.assert_allclose(read("face.csv", TABLES[kind](mesh[0])).points, mesh[0], atol=2e-5)


@pytest.mark.parametrize(
    "shape",
    [
        lambda p: p.T,
        lambda p: np.hstack([p, p]),
        lambda p: p[None],
        np.asfortranarray,
        lambda p: p.astype(">f4"),
    ],
)
def test_arrays_as_people_save_them(shape, read, mesh):
    np.testing.assert_allclose(read("face.npy", writers.npy(shape(mesh[0]))).points, mesh[0], atol=2e-5)
