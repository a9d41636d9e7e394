"""What `mien evaluate` writes, for vectors whose errors are planted."""

import csv
import json
from collections import defaultdict
from importlib.metadata import version
from urllib.parse import unquote, urlparse

import numpy as np
import pytest
from playwright.sync_api import expect

from mien.datasets import open_dataset
from mien.evaluation.plots import figures
from mien.evaluation.protocols import arrange
from mien.evaluation.run import evaluate
from mien.evaluation.vectors import read_vectors
from mien.evaluation.wording import answers, odds
from tests.browsers import check_layout, launched
from tests.helpers import run

PEOPLE, SCANS = 60, 3
PATHS = [f"p{person}/scan #{scan}.ply" for person in range(PEOPLE) for scan in range(SCANS)] + ["lone/1.ply"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """In `poor`, the first scan has no vector. In `good`, it resembles all scans of the next four people."""
    folder, rng = tmp_path_factory.mktemp("planted"), np.random.default_rng(0)
    rows = "".join(f"{path},{path.split('/')[0]},site {place % 2}\n" for place, path in enumerate(PATHS))
    (folder / "list.csv").write_text(f"path,subject,site\n{rows}")
    faces = rng.normal(size=(PEOPLE + 1, 256)).repeat(SCANS, axis=0)[: len(PATHS)]
    good, poor = (faces + noise * rng.normal(size=faces.shape) for noise in (0.3, 2.5))
    good[0] += good[SCANS : 5 * SCANS].mean(axis=0) * 4
    np.savez(folder / "good.npz", paths=PATHS, vectors=good)
    np.savez(folder / "twin.npz", paths=PATHS, vectors=-good)
    np.savez(folder / "poor.npz", paths=PATHS[1:], vectors=poor[1:])
    result = evaluated(folder, "all", "poor", "good", "twin")
    (folder / "said.txt").write_text(result.stdout)
    return folder


def evaluated(folder, out, *names, options=()):
    vectors = [part for name in names for part in ("--vectors", folder / f"{name}.npz")]
    result = run("evaluate", folder / "list.csv", *vectors, "--out", folder / out, "--no-faces", *options)
    assert result.exit_code == 0
    return result


def bob_s_ranks(file):
    """As bob.measure's cmc works them out from bob.bio's reading of a score file."""
    scores = defaultdict(lambda: ([], []))
    with file.open() as lines:
        for row in csv.DictReader(lines):
            same = row["probe_subject_id"] == row["bio_ref_subject_id"]
            scores[row["probe_template_id"]][same].append(float(row["score"]))
    ranks = np.array([1 + np.sum(np.array(others) >= np.max(own)) for others, own in scores.values()])
    return {str(k): pytest.approx(np.mean(ranks <= k)) for k in (1, 5, 10, 20)}


def test_bob_gets_our_ranks(folder, tmp_path):
    poor = json.loads((folder / "all/metrics.json").read_text())["models"][0]
    assert poor["rank"] == bob_s_ranks(folder / "all/poor/rank-scores.csv")
    assert poor["rank"]["1"] < poor["rank"]["5"] < poor["rank"]["20"] < 1
    # With no refusal and no stranger, the one file will do.
    lines = (folder / "list.csv").read_text().splitlines()
    (tmp_path / "list.csv").write_text("\n".join([lines[0], *lines[2:-1]]))
    (tmp_path / "poor.npz").symlink_to(folder / "poor.npz")
    (line,) = evaluated(tmp_path, "out", "poor", options=["--json"]).lines
    assert line["rank"] == bob_s_ranks(tmp_path / "out/scores.csv")
    assert not (tmp_path / "out/rank-scores.csv").exists()


def test_it_says_which_model_is_better_or_that_they_tie(folder):
    metrics, said = json.loads((folder / "all/metrics.json").read_text()), (folder / "said.txt").read_text()
    verdicts = [(line["leader"], line["rival"], line["verdict"]) for line in metrics["comparison"]]
    assert verdicts == [("good", "twin", "tie"), ("good", "poor", "worse")]
    gap = 100 * (metrics["models"][0]["headline"]["frr"] - metrics["models"][1]["headline"]["frr"])
    assert all(
        text in said for text in ("good and twin tie", "good is better than poor", f"{gap:.2f} points fewer")
    )


def test_the_three_answers_count_a_refusal_as_an_error_and_people_as_the_sample(folder):
    poor = json.loads((folder / "all/metrics.json").read_text())["models"][0]
    with (folder / "all/poor/scores.csv").open() as file:
        rows = [
            (r["probe_subject_id"] == r["bio_ref_subject_id"], float(r["score"]))
            for r in csv.DictReader(file)
        ]
    same, scores = np.array(rows).T
    match, same = scores.astype("f4") >= poor["headline"]["threshold"], same.astype(bool)
    turned_away, let_in, sample = answers(poor)
    assert (
        f"in {np.sum(same & ~match) // 2} of 180 tries" in turned_away
        and "2 of them for a refused" in turned_away
    )
    assert f"in {np.sum(~same & match) // 2} of {np.sum(~same & ~np.isnan(scores)) // 2:,} tries" in let_in
    assert "61 people is too small" in sample and "246 people" in sample
    assert [odds(rate) for rate in (1e-4, 1 / 789, 0.09, 0.25)] == [
        "1 in 10,000",
        "1 in 780",
        "1 in 11",
        "25.00%",
    ]


def test_a_reused_folder_keeps_no_scores_of_an_earlier_run(folder):
    out = folder / "reused"
    evaluated(folder, "reused", "good", "poor", options=["--pyeer", "--protocol", "first-vs-rest"])
    (out / "poor/notes.txt").write_text("mine")
    evaluated(folder, "reused", "good", options=["--no-scores"])
    assert [file.name for file in out.rglob("*") if file.suffix in (".csv", ".txt")] == ["notes.txt"]


@pytest.mark.parametrize("names", [("good", "poor", "twin"), ("poor", "good")])
def test_every_model_s_curve_shows_and_no_rate_s_axis_passes_one(names, folder):
    dataset = open_dataset(folder / "list.csv")
    trial = arrange(dataset, "all-vs-all", 0)
    results = [
        evaluate(name, None, read_vectors(folder / f"{name}.npz", trial.paths, folder), trial, dataset, 0)
        for name in names
    ]
    plots = figures(results)
    for name in ("roc", "roc-log", "cmc"):
        (axes,) = plots[name].axes
        lines, (low, high) = axes.lines[: len(names)], axes.get_ylim()
        assert high == 1 and (name == "cmc" or axes.get_xlim()[1] == 1)
        assert all(low <= min(line.get_ydata()) for line in lines)
        assert (np.diff([line.get_linewidth() for line in lines]) < -1).all()


def test_the_page_answers_first_and_lists_every_error(folder):
    models = json.loads((folder / "all/metrics.json").read_text())["models"]
    with launched("chromium") as browser:
        page = browser.new_page()
        page.goto((folder / "all/report.html").as_uri())
        expect(page.locator("header")).to_contain_text(
            f"{models[0]['date'][:10]} with mien {version('mien')}"
        )
        expect(page.locator(".answer").first.locator("p:not(.note)")).to_have_text(answers(models[0]))
        page.get_by_role("link", name="1 refused scan").click()
        link = page.locator(":target + table a").evaluate("link => link.href")
        assert unquote(urlparse(link).path) == str(folder / PATHS[0])
        listed = page.locator("#impostors-2 ~ *").evaluate_all(
            "all => all.slice(0, all.findIndex(each => each.id)).map(each => each.innerText).join()"
        )
        assert listed.count(".ply") == 2 * models[1]["headline"]["false_matches"]
        assert all(path in listed for path in PATHS[SCANS : 5 * SCANS])
        check_layout(page, "report")

        evaluated(folder, "one", "good", options=["--no-scores"])
        page.set_viewport_size({"width": 390, "height": 800})
        page.goto((folder / "one/report.html").as_uri())
        figure = page.locator(".figures td").first.bounding_box()
        assert figure["width"] > 100 and figure["x"] + figure["width"] <= 390
