import csv
import json

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import mien
from mien.datasets import manifest, open_dataset
from mien.datasets.sample import Sample
from mien.evaluation.protocols import arrange
from tests.helpers import PROBES, example_dataset, run


@pytest.fixture
def dataset(tmp_path):
    return example_dataset(tmp_path / "scans")


def scores_of(folder):
    with (folder / "scores.csv").open() as file:
        return {
            (row["probe_key"], row["bio_ref_template_id"]): float(row["score"])
            for row in csv.DictReader(file)
        }


def test_embed_writes_each_scan_s_vector(dataset, tmp_path, model):
    assert run("embed", dataset, "--out", tmp_path / "v.npz", "--json").lines[0]["scans"] == 9
    with np.load(tmp_path / "v.npz") as arrays:
        assert "person1/person1_laughing.ply" in arrays["paths"]
        for path, vector in zip(arrays["paths"], arrays["vectors"], strict=True):
            np.testing.assert_array_equal(vector, model.embed(mien.read_scan(dataset / path)).vector)


def test_anyone_s_vectors_are_scored_by_cosine_in_any_order(dataset, tmp_path):
    rng = np.random.default_rng(0)
    paths = rng.permutation([path.relative_to(dataset).as_posix() for path in dataset.glob("*/*.p??")])
    vectors = rng.normal(size=(9, 3)) * rng.uniform(1, 50, (9, 1))
    np.savez(tmp_path / "v.npz", paths=[path.replace("/", "\\") for path in paths], vectors=vectors)
    (metrics,) = run(
        "evaluate", dataset, "--vectors", tmp_path / "v.npz", "--out", tmp_path / "out", "--json"
    ).lines
    unit = dict(zip(paths, vectors / np.linalg.norm(vectors, axis=1, keepdims=True), strict=True))
    scores = scores_of(tmp_path / "out")
    assert scores == pytest.approx({(a, b): unit[a] @ unit[b] for a, b in scores}, abs=1e-5)
    same = [a.split("/")[0] == b.split("/")[0] for a, b in scores]
    assert metrics["auc"] == pytest.approx(roc_auc_score(same, list(scores.values())))
    assert (len(scores), metrics["at_default"], metrics["refused"]) == (72, None, 0)
    assert "scored by cosine" in (tmp_path / "out/report.html").read_text()

    vectors[0] = np.nan
    np.savez(tmp_path / "v.npz", paths=paths[:-1], vectors=vectors[:-1])
    again = run(
        "evaluate",
        dataset,
        "--vectors",
        tmp_path / "v.npz",
        "--out",
        tmp_path / "out",
        "--no-faces",
        "--json",
    )
    assert again.lines[0]["refused"] == 2


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"vectors": np.ones((1, 2))}, "not an .npz file with"),
        ({"paths": np.array([{}]), "vectors": np.ones((1, 2))}, "not an .npz file with"),
        ({"paths": ["a", "b"], "vectors": np.ones((3, 2))}, "N paths and an N by D array"),
        ({"paths": ["a", "./a"], "vectors": np.ones((2, 2))}, "twice"),
        ({"paths": ["/elsewhere/a.ply"], "vectors": np.ones((1, 2))}, "look like person1/person1.ply"),
    ],
)
def test_bad_vectors(arrays, cause, dataset, tmp_path):
    np.savez(tmp_path / "v.npz", **arrays)
    result = run("evaluate", dataset, "--vectors", tmp_path / "v.npz", "--out", tmp_path / "out")
    assert result.exit_code == 2 and cause in result.stderr


def test_evaluate_scores_as_a_gallery_does(dataset, tmp_path):
    run("evaluate", dataset, "--protocol", "first-vs-rest", "--out", tmp_path / "out", "--no-faces")
    with mien.Gallery(tmp_path / "people.db") as gallery:
        for name in (*PROBES, "stranger"):
            gallery.enroll(name, mien.read_scan(dataset / name / f"{name}.ply"))
        for (probe, reference), score in scores_of(tmp_path / "out").items():
            decision = gallery.verify(reference.split("/")[0], mien.read_scan(dataset / probe))
            assert score == pytest.approx(decision.score, abs=0.1)


def test_bursts_and_enrolments_of_several_scans(dataset, tmp_path):
    listed = [
        Sample(f.relative_to(dataset), f.parent.name, {"burst": "a"}) for f in sorted(dataset.glob("*/*.p??"))
    ]
    for name in ("person1", "person3"):
        (dataset / name / "again.ply").write_bytes((dataset / name / PROBES[name]).read_bytes())
        listed.append(Sample(dataset.joinpath(name, "again.ply").relative_to(dataset), name, {"burst": "b"}))
    manifest.write(dataset / "manifest.csv", listed)
    for protocol, probes in (("bursts", 2), ("several-vs-rest", 4)):
        trial = arrange(open_dataset(dataset), protocol, 0)
        assert (len(trial.references[0].more), len(trial.probes)) == (1, probes)
    (metrics,) = run(
        "evaluate", dataset, "--protocol", "bursts", "--out", tmp_path / "out", "--no-faces", "--json"
    ).lines
    assert (metrics["rank1"], metrics["at_default"]["frr"], metrics["at_default"]["far"]) == (1, 0, 0)


@pytest.mark.parametrize("text", ["-30", "+5", "=A1", "@home", "'quoted'", "'t Hooft", "''"])
def test_a_manifest_gives_back_the_text_that_it_was_written_with(text, tmp_path):
    manifest.write(
        tmp_path / "manifest.csv",
        [Sample(tmp_path.joinpath(f"{text}.ply").relative_to(tmp_path), text, {"yaw": text})],
    )
    assert manifest.samples(tmp_path / "manifest.csv") == [
        Sample(tmp_path / f"{text}.ply", text, {"yaw": text})
    ]


def test_the_cache_notices_a_change_in_any_file_that_a_scan_depends_on(tmp_path, scans, model):
    (folder := tmp_path / "scans/ada").mkdir(parents=True)
    count = min(len(scans[name].points) for name in ("person1", "person2"))
    layout = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [{"mode": 0, "attributes": {"POSITION": 0}}]}],
        "accessors": [{"bufferView": 0, "componentType": 5126, "type": "VEC3", "count": count}],
        "bufferViews": [{"buffer": 0, "byteLength": 12 * count}],
        "buffers": [{"uri": "points.bin", "byteLength": 12 * count}],
    }
    (folder / "scan.gltf").write_text(json.dumps(layout))
    for name in ("person1", "person2"):
        (folder / "points.bin").write_bytes(scans[name].points[:count].tobytes())
        run("embed", tmp_path / "scans", "--out", tmp_path / "v.npz")
        with np.load(tmp_path / "v.npz") as arrays:
            assert arrays["vectors"][0] @ model.embed(scans[name]).vector > 0.9
