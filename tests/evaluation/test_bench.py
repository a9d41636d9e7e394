import csv
import json
import shutil

import numpy as np
import pytest
from pyeer.eer_stats import calculate_roc, get_eer_values
from sklearn.metrics import roc_auc_score

import mien
from mien.data import EXAMPLES
from tests.helpers import example_dataset, other_model, run


@pytest.fixture
def dataset(tmp_path):
    folder = example_dataset(tmp_path / "scans")
    for file in EXAMPLES.glob("print.*"):
        shutil.copy(file, folder / "person1")
    (folder / "person2").rename(folder / "=1+1")
    (folder / "person3").rename(folder / "<script>")
    return folder


def test_all_vs_all_writes_what_other_tools_can_check(dataset, tmp_path, model):
    out = tmp_path / "out"
    result = run("evaluate", dataset, "--protocol", "all-vs-all", "--out", out, "--pyeer", "--json")
    (line,) = result.lines
    assert result.exit_code == 0
    assert line == json.loads((out / "metrics.json").read_text())
    assert (line["genuine_pairs"], line["impostor_pairs"], line["fta"], line["rank1"]) == (6, 39, 0.1, 8 / 9)

    rows = list(csv.DictReader((out / "scores.csv").open()))
    pairs = {(row["probe_template_id"], row["bio_ref_template_id"]): float(row["score"]) for row in rows}
    assert len(pairs) == len(rows) == 90
    assert pairs == pytest.approx({(b, a): score for (a, b), score in pairs.items()}, nan_ok=True, abs=1e-4)
    scores = np.array([float(row["score"]) for row in rows])
    same = [row["probe_subject_id"] == row["bio_ref_subject_id"] for row in rows]
    assert np.isnan(scores).sum() == 18
    assert line["auc"] == pytest.approx(roc_auc_score(same, np.nan_to_num(scores, nan=-1)))
    row = next(
        row
        for row in rows
        if row["probe_key"] == "person1/person1.ply" and "laughing" in row["bio_ref_template_id"]
    )
    compared = model.compare(
        *(mien.read_scan(dataset / row[key]) for key in ("probe_key", "bio_ref_template_id"))
    )
    # The other people show that this site is an easy one, which a lone pair cannot know.
    assert float(row["score"]) > compared.score > 4
    genuine, impostor = (np.loadtxt(out / name).tolist() for name in ("genuine.txt", "impostor.txt"))
    assert (len(genuine), len(impostor)) == (4, 32)
    assert line["eer"] == pytest.approx(get_eer_values(*calculate_roc(genuine, impostor)[1:])[3])

    assert "'=1+1" in {row["probe_subject_id"] for row in rows}
    assert not any(cell.startswith("=") for row in rows for cell in row.values())
    report = (out / "report.html").read_text()
    assert "<script" not in report
    assert all(text in report for text in ("&lt;script&gt;", 'class="face"', "no face: nothing in the scan"))
    assert len([file for file in out.glob("*.pdf") if file.read_bytes().startswith(b"%PDF")]) == 6


def test_a_second_protocol_embeds_only_what_changed(dataset, tmp_path):
    def embedded(protocol):
        return run(
            "evaluate", dataset, "--protocol", protocol, "--out", tmp_path / protocol, "--no-faces", "--json"
        ).lines[0]["embedded"]

    assert embedded("first-vs-rest") == 10
    shutil.copy(EXAMPLES / "stranger.ply", dataset / "person1/person1_laughing.ply")
    assert embedded("open-set") == 1
    assert 'class="face"' not in (tmp_path / "open-set/report.html").read_text()


def test_two_models_give_one_comparison(dataset, tmp_path):
    other_model().save(tmp_path / "other.mien")
    lines = run(
        "evaluate",
        dataset,
        "--out",
        tmp_path / "out",
        "--model",
        "default",
        "--model",
        tmp_path / "other.mien",
        "--json",
    ).lines
    assert [line["model"] for line in lines] == ["default", "other"]
    assert lines[0]["fingerprint"] != lines[1]["fingerprint"]
    assert (tmp_path / "out/other/scores.csv").exists()


def test_a_dataset_in_which_everything_is_refused(tmp_path):
    for name in ("a/1.ply", "a/2.ply", "b/1.ply"):
        (tmp_path / "scans" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "scans" / name).touch()
    result = run("evaluate", tmp_path / "scans", "--out", tmp_path / "out", "--json")
    assert result.exit_code == 2 and "no scan could be used" in result.stderr
    (line,) = result.lines
    assert (line["fta"], line["rank1"], line["at_default"]["frr"], line["at_default"]["fmr"]) == (
        1,
        0,
        1,
        None,
    )


def test_a_manifest_with_every_path_wrong_is_an_error_and_keeps_earlier_results(dataset, tmp_path):
    (out := tmp_path / "out").mkdir()
    (out / "scores.csv").write_text("earlier")
    (dataset / "manifest.csv").write_text("path,subject\nx/1.ply,a\nx/2.ply,a\nx/3.ply,b\n")
    result = run("evaluate", dataset, "--out", out)
    assert result.exit_code == 2 and "none of the 3 scans" in result.stderr
    assert [file.read_text() for file in out.iterdir()] == ["earlier"]


def test_scans_that_the_manifest_does_not_list_are_named(dataset, tmp_path):
    rows = ["person1/person1.ply,a", "person1/person1_laughing.ply,a", "stranger/stranger.ply,b"]
    (dataset / "manifest.csv").write_text("\n".join(["path,subject", *rows]))
    result = run("evaluate", dataset, "--out", tmp_path / "out", "--no-faces")
    report = (tmp_path / "out/report.html").read_text()
    assert "7 of the dataset's files" in report
    assert all("person4/person4_glasses.png" in text for text in (report, result.stderr))


def test_calibrating_on_a_few_people_never_loosens_and_is_reported(dataset, tmp_path, model, faces):
    (line,) = run("calibrate", dataset, "--out", tmp_path / "site.mien", "--json").lines
    assert (line["people"], line["refused"], line["replaced"]) == (5, 1, False)
    templates = [model.embed(face) for face in faces.values()]
    assert (
        mien.load_model(tmp_path / "site.mien").scores(templates, templates)
        <= model.scores(templates, templates) + 1e-4
    ).all()
    run("evaluate", dataset, "--out", tmp_path / "out", "--model", tmp_path / "site.mien")
    assert "was calibrated on 5 of the people under test" in (tmp_path / "out/report.html").read_text()
