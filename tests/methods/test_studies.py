import csv
import json
import shlex

import numpy as np
import pytest
from scipy.spatial import KDTree

import mien
from mien.data import EXAMPLES
from mien.experiments import databases, methods
from mien.experiments.comparison import FusionSpec
from mien.experiments.icp import register
from mien.geometry.pose import turned
from mien.model.methods import recipe_of
from tests.helpers import evaluated, example_dataset, run, settings


def test_augmenting_scans(tmp_path):
    scans = [EXAMPLES / "person1.ply", EXAMPLES / "person2_camera.png"]
    assert run("augment", *scans, "--out", tmp_path / "a", "--json").lines[0]["subsamples"] == 6
    whole, part = mien.read_scan(scans[0]).points, mien.read_scan(tmp_path / "a/person1_03.ply").points
    assert abs(len(part) - len(whole) / 3) <= 1 and KDTree(whole).query(part)[0].max() == 0
    assert "not empty" in run("augment", *scans, "--out", tmp_path / "a").stderr
    assert run("augment", scans[0], tmp_path / "absent.ply", "--out", tmp_path / "b").exit_code == 2
    assert not list((tmp_path / "b").iterdir())


def test_augmenting_a_dataset_gives_a_dataset(tmp_path):
    names = {
        "../up": ["person1.ply", "person1_laughing.ply"],
        "=1+1": ["person3.ply"],
        "__/up": ["person1.ply.ply"],
    }
    (tmp_path / "person1.ply.ply").write_bytes((EXAMPLES / "person4.ply").read_bytes())
    lines = [
        f"{(tmp_path if f.count('.') > 1 else EXAMPLES) / f},{name}"
        for name, files in names.items()
        for f in files
    ]
    (tmp_path / "list.csv").write_text("\n".join(["path,subject", *lines]))
    options = ("--method", "Systematic", "--copies", 5, "--per", "person", "--points", 6000)
    assert run("augment", tmp_path / "list.csv", "--out", tmp_path / "more", *options).exit_code == 0
    rows = list(csv.DictReader((tmp_path / "more/manifest.csv").open()))
    assert [row["subject"] for row in rows] == ["../up"] * 5 + ["'=1+1"] * 5 + ["__/up"] * 5
    assert sum("laughing" in row["path"] for row in rows) == 2
    assert len(list((tmp_path / "more").rglob("*.ply"))) == 15
    assert abs(len(mien.read_scan(tmp_path / "more" / rows[0]["path"]).points) - 6000) <= 1
    assert evaluated(tmp_path / "more", tmp_path / "default")["rank1"] == 1


def test_icp_undoes_a_small_motion(faces):
    points = faces["person1"].points[::3]
    error, pose = register(points @ turned(3, 2, 1) + (1, 2, -1), KDTree(points))
    assert error < 1e-3 and pose.turn_deg() == pytest.approx(np.linalg.norm((3, 2, 1)), abs=0.1)


def test_the_sampling_study(tmp_path):
    dataset = example_dataset(tmp_path / "scans")
    (found,) = run("study", "sampling", dataset, "--out", tmp_path / "out", "--people", 3, "--json").lines
    assert found == json.loads((tmp_path / "out/sampling.json").read_text())
    criteria = found["criteria"]
    assert found["people"] == 3 and max(cell["mean"] for cell in criteria["to_sample"].values()) < 1e-6
    # The standard error of a mean of n from N, for points that spread about 37 mm along each axis.
    assert criteria["mean"]["random"]["mean"] == pytest.approx(37 * np.sqrt(2 / found["points"]), rel=0.3)
    assert criteria["mean"]["stratified"]["mean"] < criteria["mean"]["random"]["mean"] / 4
    assert criteria["from_sample"]["stratified"]["rank"] < criteria["from_sample"]["random"]["rank"]
    assert {path.name for path in (tmp_path / "out").iterdir()} >= {
        "errors.csv",
        "ranking.md",
        "sampling.pdf",
    }
    assert "two people" in run("study", "sampling", lone(tmp_path), "--out", tmp_path / "x").stderr


def lone(folder):
    (folder / "one.csv").write_text(f"path,subject\n{EXAMPLES / 'person1.ply'},a\n")
    return folder / "one.csv"


def test_every_row_of_every_table_has_valid_settings():
    plans = [*methods.PLANS, *(plan for own in databases.PLANS.values() for plan in own)]
    for model in (row.model for plan in plans for row in plan.rows):
        for part in model[:2] if isinstance(model, FusionSpec) else [model]:
            config = recipe_of(part.recipe).read(None, part.settings)
            assert part.recipe == "range-net" or (config.input.source == "raw") == (
                databases.RAW in part.settings
            )


def test_one_command_reruns_a_database_s_table(facekit, tmp_path):
    run(
        "synth",
        facekit,
        "--out",
        tmp_path / "bu",
        "--layout",
        "bu3dfe",
        "--people",
        12,
        "--scans",
        5,
        "--no-photos",
    )
    small = settings(encoder__steps=2, encoder__head_steps=2, input__vertices=64)
    command = ("study", "bu3dfe", tmp_path / "bu", "--out", tmp_path / "out", "--table", "mesh", *small)
    lines = run(*command, "--json").lines
    assert [(line["people"], line["people_trained_on"], line["steps"]) for line in lines] == [(2, 0, 2)] * 8
    rows = list(csv.DictReader((tmp_path / "out/mesh.csv").open()))
    assert (rows[0][""], rows[0]["published"]) == ("triplet, bu3dfe", "95.00, 87.60")
    assert [rows[0][f"people {side}"] for side in ("trained on", "tested", "in both")] == ["6", "2", "0"]
    again = run(*command)
    assert "mien train" not in again.stderr and "| triplet, bu3dfe |" in again.stdout
    by_hand = run(*shlex.split(rows[0]["command"])[1:-1], tmp_path / "same.mien", "--json").lines[0]
    assert by_hand["fingerprint"] == lines[0]["fingerprint"]
    assert "give FRGC" in run("study", "frgc", tmp_path / "bu", "--out", tmp_path / "out").stderr


@pytest.mark.parametrize(("command", "plans"), [("methods", methods.PLANS), *databases.PLANS.items()])
def test_a_study_s_help_names_its_tables(command, plans):
    said = " ".join(run("study", command, "--help").stdout.split()).replace("- ", "-")
    assert f"Tables: {', '.join(plan.name for plan in plans)}." in said
