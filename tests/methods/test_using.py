"""The published methods' models in every place that takes a model."""

import shutil

import numpy as np
import pytest
from PIL import Image

import mien
from mien.data import EXAMPLES
from mien.formats import ply
from mien.formats.photos import from_colours
from tests.helpers import evaluated, run, without
from tests.service.server import Server


@pytest.fixture
def ear(tmp_path):
    """Something that is not a face, in two files."""
    rng = np.random.default_rng(0)
    for name in ("a.ply", "b.ply"):
        x, y = rng.uniform(-40, 40, (2, 5000))
        (tmp_path / name).write_bytes(
            ply.write(np.column_stack([x, y, 6 * np.sin(np.hypot(x, y) / 4)]), None)
        )
    return tmp_path / "a.ply", tmp_path / "b.ply"


def fused(first, second, rule, folder, *more):
    result = run("fuse", first, second, *more, "--rule", rule, "--out", folder / f"{rule}.mien")
    assert result.exit_code == 0, result.stderr
    return folder / f"{rule}.mien"


@pytest.mark.parametrize("name", ["mesh", "raw-mesh", "pointnet", "photo", "fusion"])
def test_a_search_ranks_as_comparing_everyone_does(name, trained, unseen, tmp_path):
    file = fused(trained("pointnet"), "default", "sum", tmp_path) if name == "fusion" else trained(name)
    model, probe = mien.load_model(file), mien.read_scan(unseen / "p0/1.ply")
    scans = {f"p{number}": mien.read_scan(unseen / f"p{number}/0.ply") for number in range(12)}
    with mien.Gallery(tmp_path / "people.db", file) as gallery:
        for subject, scan in scans.items():
            gallery.enroll(subject, scan, allow_duplicate=True)
    with mien.Gallery(tmp_path / "people.db") as gallery:
        found = gallery.identify(probe, candidates=3).candidates
        verified = gallery.verify(found[0].subject, probe).score
        assert gallery.check() == []
    scores = {subject: model.compare(probe, scan).score for subject, scan in scans.items()}
    assert [candidate.subject for candidate in found] == sorted(scores, key=scores.get)[:-4:-1]
    assert found[0].score == pytest.approx(verified, abs=1e-3)


def test_no_torch_is_needed_to_use_a_model(trained, unseen, tmp_path):
    both = fused(trained("raw-mesh"), trained("photo"), "or", tmp_path)
    absent = ["torch", "torch_geometric", "timm", "onnx"]
    result = without(absent, "compare", unseen / "p0/0.ply", unseen / "p1/0.ply", "--model", both)
    assert (result.returncode, result.stdout[:8]) == (1, "no match"), result.stderr
    lacking = without(
        [*absent, "scipy"], "compare", unseen / "p0/0.ply", unseen / "p1/0.ply", "--model", both
    )
    assert (lacking.returncode, 'pip install ".[methods]"' in lacking.stderr) == (2, True)


def test_only_compare_and_evaluate_take_what_has_no_face(trained, unseen, ear, tmp_path):
    raw, gallery = ("--model", trained("raw-mesh")), ("--gallery", tmp_path / "people.db")
    assert run("compare", *ear, *raw, "--json").lines[0]["score"] > 0
    assert run("compare", *ear, "--model", trained("mesh")).exit_code == 3
    assert run("enroll", "ada", unseen / "p0/0.ply", *raw, *gallery).exit_code == 0
    for command in (("enroll", "bob"), ("verify", "ada"), ("identify",)):
        assert run(*command, ear[0], *gallery).exit_code == 3
    with pytest.raises(mien.NoFaceError):
        mien.load_model(raw[1]).embed(mien.read_scan(ear[0]))
    for name in "xy":
        (tmp_path / "ears" / name).mkdir(parents=True)
        for file in ear:
            shutil.copy(file, tmp_path / "ears" / name)
    assert evaluated(tmp_path / "ears", raw[1])["refused"] == 0


def test_a_print_of_an_enrolled_face_gets_nowhere(trained, unseen, tmp_path):
    scan, flat = mien.read_scan(unseen / "p0/0.ply"), tmp_path / "print.ply"
    uv = np.zeros((len(scan.points), 2))
    flat.write_bytes(ply.write(scan.points * (1, 1, 0), None, scan.photo._replace(places=uv), "absent.png"))
    Image.fromarray(np.full((99, 99, 3), 120, "u1")).save(tmp_path / "photo.jpg")
    with mien.Gallery(tmp_path / "people.db", trained("photo")) as gallery:
        gallery.enroll("ada", scan)
        for probe in (mien.read_scan(flat), mien.read_photo(tmp_path / "photo.jpg")):
            with pytest.raises(mien.NoFaceError):
                gallery.verify("ada", probe)
        with pytest.raises(mien.ScanError, match="not registered"):
            gallery.verify(
                "ada", mien.Scan(scan.points, photo=lambda: mien.read_photo(tmp_path / "photo.jpg"))
            )
        with pytest.raises(mien.ScanError, match="no colours"):
            gallery.verify("ada", mien.read_scan(EXAMPLES / "person1.ply"))
    with Server(tmp_path / "people.db") as server:
        real, printed = (("scan", (path.name, path.read_bytes())) for path in (unseen / "p0/0.ply", flat))
        found = server.admin.post("/v1/identify", files=[real]).json()
        assert found["candidates"][0]["subject"] == "ada"
        for path, files in (("identify", [printed]), ("compare", [printed, printed])):
            assert server.admin.post(f"/v1/{path}", files=files).json()["refusal"] == "no face"


def test_a_gallery_moves_only_to_a_model_that_its_shapes_can_feed(trained, unseen, tmp_path):
    gallery = ("--gallery", tmp_path / "people.db")
    for name in ("p0", "p1"):
        run("enroll", name, unseen / name / "0.ply", *gallery, "--allow-duplicate")
    for name in ("raw-mesh", "photo"):
        refused = run("gallery", "upgrade", "--model", trained(name), *gallery)
        assert (refused.exit_code, "nothing was changed" in refused.stderr) == (2, True)
    assert run("verify", "p0", unseen / "p0/1.ply", *gallery).exit_code == 0
    assert run("gallery", "upgrade", "--model", trained("pointnet"), *gallery).exit_code == 0
    assert (
        run("identify", unseen / "p1/0.ply", *gallery, "--json").lines[0]["candidates"][0]["subject"] == "p1"
    )


def test_the_fusions_follow_their_rules(trained, unseen, tmp_path):
    parts = [mien.load_model(trained("mesh")), mien.load_model()]
    faces = [parts[0].locate(mien.read_scan(path)) for path in sorted(unseen.glob("p[0-3]/*"))]

    def scores(model):
        templates = [model.embed(face) for face in faces]
        return model.scores(templates, templates)[np.triu_indices(len(faces), 1)]

    low, high = np.sort([scores(part) for part in parts], axis=0)
    both, either, added = (
        scores(mien.load_model(fused(trained("mesh"), "default", r, tmp_path))) for r in ("and", "or", "sum")
    )
    # A fusion takes the greater of its parts' inflations, so it may score a little below either.
    assert (both < low + 0.02).all() and np.median(low - both) < 0.2
    assert (np.argsort(either) == np.argsort(high)).mean() > 0.9
    # Strangers have two chances, so a score that counts is lower by at least log10(2).
    assert (high - either)[(high > 3) & (high < 30)].min() > 0.3
    assert ((both - 0.02 < added) & (added < high + 0.02)).all()
    assert abs(added - low).max() > 0.5


def test_a_fusion_is_calibrated_on_other_people(trained, known, unseen, tmp_path):
    pair = trained("mesh"), trained("pointnet")
    model = mien.load_model(fused(*pair, "sum", tmp_path, unseen))
    assert model.history["calibrated_on"].startswith("12 people")
    assert evaluated(unseen, tmp_path / "sum.mien")["people_calibrated_on"] == 12
    out = ("--out", tmp_path / "x.mien")
    assert "calibrate on others" in run("fuse", *pair, known, *out).stderr
    assert "unknown rule" in run("fuse", *pair, "--rule", "xor", *out).stderr
    assert "the same" in run("fuse", "default", "default", *out).stderr


def test_colours_alone_are_a_photo(trained, unseen):
    model, scan = mien.load_model(trained("photo")), mien.read_scan(unseen / "p0/0.ply")
    grey = mien.Scan(scan.points, photo=lambda: from_colours(np.full((len(scan.points), 3), 0.5)))
    assert model.compare(scan, scan).score > model.compare(scan, grey).score
