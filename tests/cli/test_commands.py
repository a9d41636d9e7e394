import subprocess
import sys
from importlib.metadata import version

import numpy as np
import pytest
import typer
from PIL import Image

import mien
from mien.cli import app
from mien.data import EXAMPLES
from tests.helpers import PROBES, example_dataset, other_model, run, without

ONE, LAUGHING, STRANGER, PRINT = (
    EXAMPLES / name for name in ("person1.ply", "person1_laughing.ply", "stranger.ply", "print.png")
)


@pytest.fixture
def env(tmp_path):
    variables = {"MIEN_GALLERY": str(tmp_path / "people.db")}
    assert run("enroll", "ada", ONE, env=variables).exit_code == 0
    return variables


def test_demo(tmp_path):
    result = run("demo", "--picture", tmp_path / "demo.png", "--json")
    assert result.exit_code == 0
    outcomes = {line["scan"]: line["subject"] for line in result.lines if "scan" in line}
    assert outcomes == {
        **{probe: name for name, probe in PROBES.items()},
        "stranger.ply": None,
        "print.png": None,
    }
    assert [line["subject"] for line in result.lines if "visit" in line] == ["visitor"]
    assert np.asarray(Image.open(tmp_path / "demo.png")).std() > 20


def test_inspect(tmp_path, faces):
    result = run("inspect", ONE, PRINT, "--json", "--picture", tmp_path / "seen.png")
    good, bad = result.lines
    assert (result.exit_code, good["usable"], good["reason"], good["units"]) == (3, True, None, "mm")
    assert good["nose_tip"] == pytest.approx(faces["person1"].nose_tip)
    assert (bad["usable"], bad["refusal"], bad["nose_tip"]) == (False, "no face", None)
    red, green, _ = np.asarray(Image.open(tmp_path / "seen.png"), int).transpose(2, 0, 1)
    marked = green > red + 40
    assert marked[:310, 320:620].sum() == marked.sum() > 5000


@pytest.mark.parametrize(
    ("other", "status", "match"),
    [(LAUGHING, 0, True), (STRANGER, 1, False), (PRINT, 3, False), ("gone.ply", 2, None)],
)
def test_compare_and_verify(other, status, match, env):
    for command in (("compare", ONE, other), ("verify", "ada", other)):
        result = run(*command, "--json", env=env)
        assert result.exit_code == status
        assert [(line["match"], line["threshold"]) for line in result.lines] == (
            [] if match is None else [(match, 4)]
        )
        assert status < 2 or str(other) in result.stderr


def test_identify_does_every_scan_and_ends_with_the_gravest_status(env):
    result = run("identify", "gone.ply", LAUGHING, STRANGER, PRINT, "--json", env=env)
    assert [line["subject"] for line in result.lines] == [None, "ada", None, None]
    assert result.lines[1]["candidates"][0]["score"] > 4 > result.lines[2]["candidates"][0]["score"]
    assert result.exit_code == 2
    assert [
        run("identify", LAUGHING, *more, env=env).exit_code for more in ([], [STRANGER], [STRANGER, PRINT])
    ] == [0, 1, 3]


def test_a_burst_is_one_decision(env):
    assert [
        line["subject"] for line in run("identify", PRINT, LAUGHING, ONE, "--burst", "--json", env=env).lines
    ] == ["ada"]
    assert run("verify", "ada", PRINT, LAUGHING, "--burst", env=env).exit_code == 0
    assert run("verify", "ada", PRINT, LAUGHING, env=env).exit_code == 2


def test_a_person_s_whole_life_in_a_gallery(env, tmp_path):
    assert run("enroll", "ada", LAUGHING, PRINT, env=env).exit_code == 3
    assert (
        run(
            "enroll", "ada", LAUGHING, "--consent", "form 1", "--expires", "2999-01-01", "--json", env=env
        ).lines[0]["scans"]
        == 2
    )
    assert "already enrolled as 'ada'" in run("enroll", "eve", ONE, env=env).stderr
    (shown,) = run("gallery", "show", "ada", "--json", env=env).lines
    assert (shown["consent"], shown["expires"]) == ("form 1", "2999-01-01T00:00:00+00:00")
    assert run("gallery", "show", "--json", env=env).lines == [shown]
    assert run("gallery", "export", tmp_path / "backup.db", env=env).exit_code == 0
    assert run("gallery", "remove", "ada", "--json", env=env).lines == [shown]
    assert run("gallery", "list", "--json", env=env).lines == []
    assert run("gallery", "remove", "ada", env=env).exit_code == 2
    assert [line["action"] for line in run("gallery", "log", "--json", env=env).lines] == [
        "enroll",
        "enroll",
        "export",
        "remove",
    ]
    restored = ("--gallery", tmp_path / "restored.db")
    assert run("gallery", "import", tmp_path / "backup.db", *restored, "--json").lines == [shown]
    assert run("gallery", "check", *restored, "--json").lines == [{"ok": True, "problems": []}]


def test_upgrade_and_rekey(env, tmp_path):
    other_model().save(tmp_path / "other.mien")
    with_other = {**env, "MIEN_MODEL": str(tmp_path / "other.mien")}
    assert "gallery upgrade" in run("verify", "ada", ONE, env=with_other).stderr
    assert run("gallery", "upgrade", env=with_other).exit_code == 0
    assert run("gallery", "keygen", tmp_path / "key").exit_code == 0
    assert run("gallery", "keygen", tmp_path / "key").exit_code == 2
    assert run("gallery", "rekey", tmp_path / "key", env=env).exit_code == 0
    assert run("verify", "ada", LAUGHING, env=env).exit_code == 2
    assert run("verify", "ada", LAUGHING, "--key-file", tmp_path / "key", env=env).exit_code == 0


def test_enrolling_a_dataset_lists_refusals_and_resumes(tmp_path):
    folder = example_dataset(tmp_path / "scans")
    (folder / "person1/broken.ply").write_text("ply")
    (folder / "person1/someone else.ply").write_bytes(STRANGER.read_bytes())
    command = ("enroll", "--dataset", folder, "--gallery", tmp_path / "people.db", "--json")
    first, second = run(*command), run(*command)
    wanted = {**dict.fromkeys(PROBES, 2), "stranger": 1}
    assert (
        {line["subject"]: line["scans"] for line in first.lines}
        == {line["subject"]: line["scans"] for line in second.lines}
        == wanted
    )
    assert (first.exit_code, len(first.lines[0]["refused"]), second.exit_code) == (2, 2, 0)


@pytest.mark.parametrize(
    "command",
    [
        ("identify", ONE),
        ("verify", "ada", ONE),
        *(("gallery", c) for c in ("list", "check", "log", "upgrade")),
        ("gallery", "remove", "ada"),
    ],
)
def test_a_mistyped_gallery_is_an_error_and_is_not_created(command, tmp_path):
    result = run(*command, "--gallery", tmp_path / "typo.db")
    assert (result.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert "no gallery" in result.stderr


@pytest.mark.parametrize(
    "command",
    [
        ("compare", ONE),
        ("compare", ONE, ONE, "--fmr", "4"),
        ("compare", ONE, ONE, "--units", "feet"),
        ("compare", ONE, ONE, "--model", ONE),
        ("inspect", ONE, "--picture", ONE),
        ("identify", ONE),
        ("frobnicate",),
    ],
)
def test_bad_calls(command):
    assert run(*command).exit_code == 2


def test_an_internal_failure_is_not_a_verdict(monkeypatch):
    monkeypatch.setattr(mien.Model, "scores", lambda *_: 1 / 0)
    assert typer.testing.CliRunner().invoke(app, ["compare", str(ONE), str(ONE)]).exit_code == 70


def test_every_command_has_an_example():
    top = typer.main.get_command(app).commands
    groups = ("gallery", "cache", "study")
    for command in [
        *([name] for name in top if name not in groups),
        *([group, name] for group in groups for name in top[group].commands),
    ]:
        assert f"Example: mien {' '.join(command)}" in run(*command, "--help").stdout


@pytest.mark.parametrize("group", [[], ["gallery"], ["cache"], ["study"]])
def test_no_summary_is_cut_off_in_a_list_of_commands(group):
    assert "..." not in run(*group, "--help").stdout.partition("Commands:")[2]


def test_a_folder_stands_for_the_scans_in_it(tmp_path):
    folder, gallery = example_dataset(tmp_path / "scans"), ("--gallery", tmp_path / "people.db")
    assert run("enroll", "bob", folder / "person2", *gallery, "--json").lines[0]["scans"] == 2
    assert run("verify", "bob", folder / "person2", "--burst", *gallery).exit_code == 0
    assert run("verify", "bob", folder / "person2", *gallery).exit_code == 2
    found = run("identify", folder, *gallery, "--json").lines
    assert [line["subject"] for line in found] == [None] * 2 + ["bob"] * 2 + [None] * 5
    assert run("enroll", "all", folder, "--allow-duplicate", *gallery).exit_code == 2


def test_a_refused_enrolment_names_the_option_that_overrides_it(env):
    assert "--allow-duplicate" in run("enroll", "eve", LAUGHING, env=env).stderr
    assert "--force" in run("enroll", "ada", STRANGER, env=env).stderr


def test_help_loads_nothing_heavy_and_recognition_needs_no_extra(tmp_path):
    assert without(["numpy", "sqlalchemy", "pydantic"], "--help").returncode == 0
    extras = ["torch", "onnx", "matplotlib", "fastapi", "psycopg"]
    assert without(extras, "demo", "--picture", tmp_path / "demo.png").returncode == 0
    result = without(extras, "train", "range-net", ".", "--out", tmp_path / "a.mien")
    assert result.returncode == 2
    assert 'pip install ".[train]"' in result.stderr


def test_a_first_run_says_that_it_compiles_and_leaves_nothing_else_behind(tmp_path):
    """ONNX Runtime's telemetry, if it were on, would keep a device identifier under the home folder."""
    home = tmp_path / "home"
    home.mkdir()
    environment = {"HOME": str(home), "NUMBA_CACHE_DIR": str(tmp_path / "kernels")}
    command = [sys.executable, "-m", "mien", "compare", ONE, LAUGHING]
    first, second = (
        subprocess.run(command, env=environment, capture_output=True, text=True) for _ in range(2)
    )
    assert (first.returncode, first.stderr.count("compiling"), second.stderr) == (0, 1, "")
    assert first.stdout == second.stdout
    assert list(home.iterdir()) == []


def test_a_later_run_loads_neither_scipy_nor_the_compiler_s_array_library():
    """A kernel that calls one of NumPy's reductions would, which is a tenth of a command's time."""
    command = [sys.executable, "-X", "importtime", "-m", "mien", "compare", ONE, LAUGHING]
    imports = [subprocess.run(command, capture_output=True, text=True, check=True).stderr for _ in range(2)][
        1
    ]
    assert "onnxruntime" in imports
    assert "scipy.linalg" not in imports and "numba.np.arraymath" not in imports


def test_version():
    assert run("--version").stdout == f"mien {version('mien')}\n"


@pytest.mark.parametrize("command", ["verify", "identify", "compare", "door", "gallery remove"])
def test_a_call_without_its_arguments_is_not_taken_for_a_verdict(command):
    assert (
        subprocess.run([sys.executable, "-m", "mien", *command.split()], capture_output=True).returncode == 2
    )
