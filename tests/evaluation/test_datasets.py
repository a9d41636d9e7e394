"""Layouts and protocols. Where only names matter, the files are empty."""

import shutil

import numpy as np
import pytest
from PIL import Image

from mien import MienError, read_scan
from mien.data import EXAMPLES
from mien.datasets import open_dataset
from mien.datasets.splits import split
from mien.evaluation.protocols import arrange
from mien.formats import read_file
from mien.formats.source import ReadOptions
from mien.synthesis.layouts import PEOPLE, Plan
from tests.helpers import run


def tree(root, paths):
    for path in paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).touch()
    return open_dataset(root)


def full_size(root, layout):
    rng = np.random.default_rng(0)
    return tree(
        root,
        [shot.path for number in range(PEOPLE[layout]) for shot in Plan(layout).shots(number, None, rng)],
    )


def counts(dataset, protocol):
    trial = arrange(dataset, protocol, 0)
    return len(trial.references), len(trial.probes or ())


def people(dataset):
    return {sample.subject for sample in dataset.samples}


def test_bosphorus(tmp_path):
    dataset = full_size(tmp_path, "bosphorus")
    assert counts(dataset, "bosphorus-neutral") == (105, 194)
    assert counts(dataset, "bosphorus-non-neutral") == (105, 2603)
    assert counts(dataset, "bosphorus") == (105, 2797)
    assert counts(dataset, "bosphorus-all-vs-all") == (2902, 0)
    assert sum(counts(dataset, "neutral-train-test-leaks")) == 299
    assert all(
        sample.path.name.endswith("_N_N_0.bnt") for sample in arrange(dataset, "bosphorus", 0).references
    )
    train, test = people(split(dataset, "train", 3)), people(split(dataset, "test", 3))
    assert (len(train), len(test), len(train & test)) == (80, 25, 0)
    assert test == people(split(dataset, "test", 3)) != people(split(dataset, "test", 4))


def test_bu3dfe(tmp_path):
    full_size(tmp_path, "bu3dfe")
    dataset = tree(tmp_path, ["F0001/F0001_NE00WH_RAW.wrl"])
    assert counts(dataset, "bu3dfe") == (100, 2400)
    assert counts(dataset, "bu3dfe-low") == counts(dataset, "bu3dfe-high") == (100, 1200)
    assert counts(split(dataset, "test", 0), "bu3dfe") == (20, 480)
    with pytest.raises(MienError, match="needs the frgc layout"):
        arrange(dataset, "frgc", 0)


def test_frgc(tmp_path):
    dataset = full_size(tmp_path, "frgc")
    assert counts(dataset, "frgc") == (466, 4007 - 466)
    assert len(split(dataset, "spring2003-leaks", 0).samples) == 943
    assert arrange(dataset, "frgc", 0).references[0].path.name == "02000d98.abs.gz"  # Before shot 100.
    trial = arrange(dataset, "open-set", 0)
    assert len(trial.references) == 233
    assert len({sample.path for sample in trial.samples}) == len(trial.samples) == 4950


def test_texas(tmp_path):
    dataset = tree(
        tmp_path,
        [f"Clean_000{n}_00{n // 2}_2005_{kind}.png" for n in range(4) for kind in ("Range", "Portrait")],
    )
    assert (dataset.layout, [sample.subject for sample in dataset.samples]) == (
        "texas",
        ["000", "000", "001", "001"],
    )


def test_a_folder_per_person_leaves_out_what_is_not_a_scan(tmp_path):
    kept = ["ada/scan2.OBJ", "ada/scan10.ply", "bob/monday/depth.png"]
    others = [
        "ada/scan2.png",
        "ada/notes.txt",
        "ada/._scan2.obj",
        "bob/monday/color.png",
        "bob/a.jpg",
        "loose.ply",
    ]
    dataset = tree(tmp_path, kept + others)
    assert [(s.subject, s.path) for s in dataset.samples] == [(path[:3], tmp_path / path) for path in kept]


@pytest.mark.parametrize(
    "text",
    [
        "path,subject,site\na/1.ply,Zoë,north\n2.ply,007,\n",
        "\ufeffPeople, 2027;;\r\n\r\nSite;SUBJECT ; Path\r\nnorth;Zoe\u0308;a\\1.ply\r\n;;\r\n;007;2.ply",
        'Path\tSubject\tSite\t\n"a/1.ply"\t"Zoë"\tnorth\t\n2.ply\t007\n',
    ],
)
def test_manifests_as_people_save_them(text, tmp_path):
    (tmp_path / "list.csv").write_bytes(text.encode())
    found = [(s.path, s.subject, s.labels) for s in open_dataset(tmp_path / "list.csv").samples]
    assert found == [(tmp_path / "a/1.ply", "Zoë", {"site": "north"}), (tmp_path / "2.ply", "007", {})]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"file,name\n1.ply,a\n", "headers 'path' and 'subject'"),
        (b'path,subject\n1.ply,"a\n2.ply,b\n3.ply,c\n', "line 2: a quote is not closed"),
        (b'path,subject,note\n1.ply,a,\n2.ply,b,"tall\n3.ply,c,\n', "line 3: a quote is not closed"),
        (b'path,subject,note\n1.ply,a,"tall\n2.ply,b,6 ft 2"\n3.ply,c,\n', "line 2: a quote is not closed"),
        (b'path,subject,note\n1.ply,a,"tall\n2.ply,b,"short"\n', "line 2: a quote is not closed"),
        (b"path,subject,scale\n1.ply,a,big\n", "line 2: the scale is a number"),
        (b"path;subject;scale\n1.ply;a;1,000\n", "line 2: .*thousands or decimals"),
        (b"path;subject;scale\n1.ply;a;1.000\n", "line 2: .*thousands or decimals"),
        (b"path,subject,units\n1.ply,a,feet\n", "line 2: unknown units"),
        (b"path,subject,intrinsics\n1.png,a,gone.json\n", "line 2: .*gone.json"),
        (b"path,subject\n1.ply,\n", "line 2: a row needs"),
        (b"path,subject\n1.ply,Lovelace, Ada\n", "line 2: .*no more cells"),
        (b"path,subject\n1.ply,a\n./1.ply,a\n", "line 3: .*listed twice"),
        ("path,subject\n1.ply,Zoë\n".encode("cp1252"), "not UTF-8"),
    ],
)
def test_bad_manifests(data, cause, tmp_path):
    (tmp_path / "list.csv").write_bytes(data)
    with pytest.raises(MienError, match=cause):
        open_dataset(tmp_path / "list.csv")


def test_a_note_may_have_a_line_break(tmp_path):
    (tmp_path / "list.csv").write_text('note,path,subject\n"signed,\nin ink",1.ply,a\n,2.ply,b\n')
    found = open_dataset(tmp_path / "list.csv").samples
    assert [(s.subject, s.labels) for s in found] == [("a", {"note": "signed,\nin ink"}), ("b", {})]


def test_a_depth_image_is_a_scan_whatever_it_is_called(tmp_path):
    (tmp_path / "ada").mkdir()
    depths = ["depth_aligned_to_color.png", "kinect_rgbd_01.png"]
    for name in depths:
        shutil.copy(EXAMPLES / "person2_camera.png", tmp_path / "ada" / name)
    Image.new("RGB", (8, 8)).save(tmp_path / "ada/kinect_rgb_01.png")
    dataset = tree(tmp_path, ["ada/xyzrgb.txt", "ada/keynote.csv", "ada/notes_1.txt"])
    assert {s.path.name for s in dataset.samples} == {*depths, "xyzrgb.txt", "keynote.csv"}


def test_what_a_folder_leaves_out_is_said(tmp_path, capsys):
    dataset = tree(tmp_path, ["ada/1.ply", "bob/scan.e57", "loose.ply", "README.txt", ".git/x.ply"])
    assert [(o.path.name, o.subject) for o in dataset.omitted] == [("bob", "bob"), ("loose.ply", None)]
    assert capsys.readouterr().err.count("left out") == 2
    (tmp_path / "manifest.csv").write_text("path,subject\nloose.ply,cara\n")
    assert [o.path for o in open_dataset(tmp_path).omitted] == [tmp_path / "ada/1.ply"]
    assert "1.ply': manifest.csv does not list it" in capsys.readouterr().err
    (tmp_path / "manifest.csv").unlink()
    assert [o.subject for o in tree(tmp_path, ["dan/02463d452.abs"]).omitted] == ["ada"]


def test_a_row_says_how_its_own_scan_is_read(tmp_path):
    shutil.copy(EXAMPLES / "person2_camera.png", tmp_path / "frame.png")
    shutil.copy(EXAMPLES / "person2_camera.json", tmp_path / "lens.json")
    for name in ("a.ply", "b.ply", "c.ply"):
        shutil.copy(EXAMPLES / "person1.ply", tmp_path / name)
    (tmp_path / "manifest.csv").write_text(
        "path;subject;Scale;Units;Intrinsics;Consent\na.ply;a;0,5;;;form 1\nb.ply;b;;CM\nc.ply;c\n"
        "frame.png;d;;mm;lens.json\n"
    )
    dataset = open_dataset(tmp_path)
    scans = [read_file(path, options) for path, options in dataset.reading(ReadOptions(25.4)).items()]
    assert [scan.mm_per_unit for scan in scans] == [0.5, 10, 25.4, 1]
    assert np.array_equal(scans[3].points, read_scan(EXAMPLES / "person2_camera.png", units="mm").points)
    assert run("augment", tmp_path, "--out", tmp_path / "more", "--copies", 1).exit_code == 0
    copies = open_dataset(tmp_path / "more").samples
    assert [(s.mm_per_unit, s.consent) for s in copies] == [
        (0.5, "form 1"),
        (10, None),
        (None, None),
        (1, None),
    ]


def test_one_scan_is_not_taken_for_a_manifest():
    with pytest.raises(MienError, match="is one scan"):
        open_dataset(EXAMPLES / "person1.ply")
