"""Audits of the packaged examples, and of templates whose people are known by construction."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import mien
from mien.audit.findings import Entry
from mien.audit.people import identity_findings
from mien.data import EXAMPLES
from tests.formats import writers
from tests.helpers import PROBES, example_dataset, run, tumbled


def audited(folder, *options):
    result = run("audit", folder, "--out", folder.parent / "audit.html", "--json", *options)
    assert result.exit_code == 0, result.stderr
    return [
        (
            line["kind"],
            sorted(Path(scan).relative_to(folder).as_posix() for scan in line["scans"]),
            line["subjects"],
        )
        for line in result.lines
    ]


@pytest.fixture
def clinic(tmp_path):
    return example_dataset(tmp_path / "clinic")


def test_a_tidy_folder_has_no_findings(clinic):
    assert audited(clinic) == []
    assert "Nothing is amiss" in (clinic.parent / "audit.html").read_text()


def test_each_kind_of_fault_is_one_finding_and_the_page_shows_its_faces(clinic, scans):
    hostile = clinic / "<b>Cy & co"
    hostile.mkdir()
    (clinic / "person1/person1_laughing.ply").rename(clinic / "person2/odd.ply")
    (clinic / "person3/person3_surprised.ply").rename(hostile / "a.ply")
    (clinic / "stranger/metres.npy").write_bytes(writers.npy(tumbled(scans["stranger"].points, 1)[0] / 1000))
    (clinic / "person1/cut.ply").write_bytes((EXAMPLES / "person1.ply").read_bytes()[:900])
    for name in ("print.png", "print.json"):
        shutil.copy(EXAMPLES / name, clinic / "person4")
    for name in ("person4_glasses.png", "person4_glasses.json"):
        (clinic / "person4" / name).rename(clinic / name)
    assert audited(clinic) == [
        ("misfiled", ["person2/odd.ply"], ["person2", "person1"]),
        ("same person", ["<b>Cy & co/a.ply", "person3/person3.ply"], ["<b>Cy & co", "person3"]),
        ("copy", ["stranger/metres.npy", "stranger/stranger.ply"], ["stranger"]),
        ("unfiled", ["person4_glasses.png"], ["person4"]),
        ("unreadable", ["person1/cut.ply"], ["person1"]),
        ("unusable", ["person4/print.png"], ["person4"]),
    ]
    page = clinic.parent / "audit.html"
    assert page.read_text().count("<img") == 3 + 2 + 2 + 2 + 1
    assert "<b>Cy" not in page.read_text()
    assert page.stat().st_mode & 0o077 == 0


def test_a_copy_under_the_wrong_name_is_one_finding_that_says_whose_it_is(clinic):
    shutil.copy(clinic / "person1/person1.ply", clinic / "person3/new.ply")
    (line,) = run("audit", clinic, "--out", clinic.parent, "--json").lines
    assert (line["kind"], line["subjects"], line["owner"]) == ("copy", ["person1", "person3"], "person1")


def test_a_scan_that_a_manifest_leaves_out_is_still_filed_under_its_folders_name(clinic):
    rows = [f"{file.parent.name}/{file.name},{file.parent.name}\n" for file in clinic.glob("*/*.p??")]
    (clinic / "manifest.csv").write_text("path,subject\n" + "".join(rows))
    (clinic / "person1/person1_laughing.ply").rename(clinic / "person2/odd.ply")
    assert audited(clinic) == [
        ("misfiled", ["person2/odd.ply"], ["person2", "person1"]),
        ("unreadable", ["person1/person1_laughing.ply"], ["person1"]),
    ]


def test_a_flat_folder_is_grouped_by_face_or_checked_by_its_names(tmp_path):
    (flat := tmp_path / "flat").mkdir()
    names = {"ada_1": "person1", "ada_2": "person1_laughing", "bo_1": "person3", "cy_1": "person3_surprised"}
    for name, example in (names | {"di_1": "stranger"}).items():
        shutil.copy(EXAMPLES / f"{example}.ply", flat / f"{name}.ply")
    pairs = [["ada_1.ply", "ada_2.ply"], ["bo_1.ply", "cy_1.ply"]]
    assert audited(flat) == [("same person", pair, []) for pair in pairs]
    assert audited(flat, "--name-pattern", "^[^_]+") == [("same person", pairs[1], ["bo", "cy"])]


@pytest.mark.parametrize("above", ["scans", "archive/2026"])
def test_a_folder_above_the_people_is_not_taken_for_a_person(above, tmp_path):
    people = example_dataset(tmp_path / "clinic" / above)
    (people / "person1/person1_laughing.ply").rename(people / "person2/odd.ply")
    assert audited(tmp_path / "clinic") == [
        ("misfiled", [f"{above}/person2/odd.ply"], ["person2", "person1"])
    ]
    assert f"{above} holds many people" in (tmp_path / "audit.html").read_text()


def test_an_inbox_among_the_people_holds_unfiled_scans(clinic):
    (clinic / "inbox").mkdir()
    for file in clinic.glob("person?/person?_*"):
        file.rename(clinic / "inbox" / file.name)
    assert audited(clinic) == [("unfiled", [f"inbox/{file}"], [name]) for name, file in PROBES.items()]


def test_a_person_s_dated_folders_are_still_theirs(clinic):
    for day, name in enumerate(("person1/person1.ply", "person3/person3_surprised.ply")):
        (clinic / f"person1/day {day}").mkdir()
        (clinic / name).rename(clinic / f"person1/day {day}/scan.ply")
    assert audited(clinic) == [("misfiled", ["person1/day 1/scan.ply"], ["person1", "person3"])]


def test_a_mesh_saved_in_another_format_is_a_copy_and_the_next_frame_is_not(tmp_path, scans):
    (flat := tmp_path / "flat").mkdir()
    points = scans["stranger"].points[:6000].astype(float)
    for name in ("binary.stl", "mesh.obj"):
        triangles = np.c_[np.arange(5998), np.arange(1, 5999), np.arange(2, 6000)]
        (flat / name).write_bytes(writers.ALL[name](points, triangles))
    for name in ("frame0001.png", "frame0002.png", "intrinsics.json"):
        shutil.copy(EXAMPLES.with_name("visits") / "visit" / name, flat)
    assert [found for found in audited(flat) if found[0] == "copy"] == [
        ("copy", ["binary.stl", "mesh.obj"], [])
    ]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--out", "a.ply"], "end in .html"),
        (["--name-pattern", "("], "not a regular"),
        (["--name-pattern", "zz"], "fits"),
    ],
)
def test_a_bad_call(arguments, cause, clinic):
    result = run("audit", clinic, *arguments)
    assert (result.exit_code, cause in result.stderr) == (2, True)


def test_a_stray_that_only_resembles_another_person_is_probably_theirs(model):
    rng, templates = np.random.default_rng(0), {}
    faces = np.linalg.qr(rng.normal(size=(model.encoder.length,) * 2))[0].astype("f4")
    for n in range(30):
        for take in range(2):
            templates[Entry(Path(f"{n}/{take}"), str(n))] = mien.Template(faces[n], 0.9, model.fingerprint)
    reasons = set()
    for cosine in np.arange(0.3, 0.9, 0.03, dtype="f4"):
        stray = mien.Template(cosine * faces[1] + (1 - cosine**2) ** 0.5 * faces[40], 0.9, model.fingerprint)
        (found,) = identity_findings(model, templates | {Entry(Path("0/x"), "0"): stray}, flat=False)
        reasons.add((found.reason.split()[4], found.owner))
    assert reasons == {("is", None), ("probably", "1"), ("shows", "1")}


@pytest.mark.parametrize(
    ("filing", "wanted"),
    [
        ({"A": "ab", "B": "bb"}, [("misfiled", "b", ["A", "B"])]),
        ({"A": "abb", "B": "bb"}, [("misfiled", "bb", ["A", "B"])]),
        ({"A": "aab", "B": "bba"}, [("misfiled", "b", ["A", "B"]), ("misfiled", "a", ["B", "A"])]),
        ({"A": "aax"}, [("misfiled", "x", ["A"])]),
        ({"A": "ax"}, [("misfiled", "ax", ["A"])]),
        ({"A": "aa", "B": "a", "C": "aaa"}, [("same person", "aaaaaa", ["A", "B", "C"])]),
        ({"A": "aaax", "B": "aa"}, [("misfiled", "x", ["A"]), ("same person", "aaaaa", ["A", "B"])]),
    ],
)
def test_who_is_who(filing, wanted, model):
    """Each letter is a scan of that face. Twenty other people are filed as they should be."""
    rng, faces, templates = np.random.default_rng(0), {}, {}
    for name, own in (filing | {f"other {n}": [f"face{n}"] * 2 for n in range(20)}).items():
        for face in own:
            own_face, noise = rng.normal(size=(2, model.encoder.length))
            vector = (faces.setdefault(face, own_face) + 0.35 * noise).astype("f4")
            entry = Entry(Path(f"{len(templates)}/{face}"), name)
            templates[entry] = mien.Template(vector / np.linalg.norm(vector), 0.9, model.fingerprint)
    findings = identity_findings(model, templates, flat=False)
    assert [(f.kind, "".join(sorted(e.path.name for e in f.scans)), f.subjects) for f in findings] == wanted
