"""The manual's examples run and print what they promise, and its links lead somewhere.

A page's `sh` blocks run as one script, and then its `python` blocks as one program, in an empty folder. A
block whose first line is a comment with a relative path is a file to write there. `console` blocks need
hardware, outside data or a long time, so their commands are only checked against the command line's options.
"""

import inspect
import os
import re
import shlex
import subprocess
import sys
from functools import reduce
from pathlib import Path

import pytest
import typer

import mien
from mien.cli import app
from tests.door.recordings import arrays, enrol_visitor
from tests.methods.people import write_people
from tests.service.server import TOKEN, Server

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FILE = re.compile(r"# ((?:\w+/)+\w+\.\w+)\n")
# Whatever a page installs goes into a folder of its own, and not into the environment that runs the tests.
PRELUDE = """
set -e
pip() { python -m pip install --quiet --no-build-isolation --no-deps --no-index --target site "${@: -1}"; }
"""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def code(page, language):
    return "".join(block for block in blocks(page, language) if not FILE.match(block))


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def checked(script):
    """The script, made to fail unless each command exits and prints as the comments on or below it say."""
    lines = []
    for line in script.replace("\\\n", " ").splitlines():
        command, _, comment = f" {line}".partition(" # ")
        promise = re.fullmatch(r"(?:prints: (.*?))?(?:(?:; )?exits with (\d+))?", comment)
        if command.split()[:1] == ["mien"]:
            status = (promise and promise[2]) or 0
            command = f"status=0; said=$({command}) || status=$?; [ $status = {status} ]"
        lines.append(command)
        if promise and promise[1]:
            lines.append(f'grep -qF -- {shlex.quote(promise[1])} <<< "$said"')
    return "\n".join(lines)


def output_of(command, folder):
    environment = os.environ | {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "PYTHONPATH": os.pathsep.join([str(folder / "site"), str(ROOT / "src")]),
    }
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@each([page for page in PAGES if code(page, "sh") or code(page, "python")])
def test_examples(page, tmp_path):
    if page.name == "README.md":  # It starts in the source folder, after `make demo`.
        (tmp_path / "src").symlink_to(ROOT / "src")
        (tmp_path / ".venv/bin").mkdir(parents=True)
        (tmp_path / ".venv/bin/activate").touch()
    if page.name == "own-method.md":
        write_people(tmp_path / "scans", 12, seed=0)
    for block in blocks(page, r"\w+"):
        if named := FILE.match(block):
            (file := tmp_path / named[1]).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(block)
    output_of(["bash", "-xc", PRELUDE + checked(code(page, "sh"))], tmp_path)
    program = code(page, "python")
    printed = output_of([sys.executable, "-c", program], tmp_path).splitlines()
    promised = re.findall(r"print\(.*\)  # (.*)", program)
    assert [line for line in printed if line in promised] == promised


def test_the_service_s_example_client_gets_a_match(tmp_path):
    enrol_visitor(tmp_path / "door.db")
    frames, camera = arrays("visit")
    lens = {name: getattr(camera, name) for name in ("width", "height", "fx", "fy", "cx", "cy")}
    with Server(tmp_path / "door.db") as server:
        address, names = server.url.removeprefix("http://"), {}
        exec(code(ROOT / "docs/service.md", "python").replace("127.0.0.1:8000", address), names)
        assert list(names["watch"](frames, lens, TOKEN)) == [("match", "visitor")]


@each(PAGES)
def test_commands_that_are_not_run_exist_with_their_options(page):
    for line in code(page, "console").replace("\\\n", " ").splitlines():
        if found := re.search(r"(?:^|-m )mien (.*)", line):
            command, words = typer.main.get_command(app), shlex.split(found[1], comments=True)
            while hasattr(command, "commands"):
                command = command.commands[words.pop(0)]
            options = {name for option in command.params for name in option.opts + option.secondary_opts}
            assert {word for word in words if word.startswith("--")} <= options, line


@each(PAGES)
def test_links(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (file or page.name)
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings], file


REFERENCE = (ROOT / "docs/python.md").read_text()


def test_the_reference_names_everything_public():
    assert [name for name in mien.__all__ if not re.search(rf"`{name}\b", REFERENCE)] == []


def test_each_call_in_the_reference_has_those_parameters_and_defaults():
    cells = re.findall(r"^\| (`.*?) \|", REFERENCE, re.MULTILINE)
    calls = re.findall(r"`([\w.]+)\((.*?)\)`", " ".join(cells))
    assert len(calls) > 30
    for name, stated in calls:
        owner, dot, member = name.partition(".")
        call = reduce(getattr, [owner.capitalize(), member] if dot else [owner], mien)
        real = [p for p in inspect.signature(call).parameters.values() if p.name != "self"]
        for place, said in enumerate(inspect.signature(eval(f"lambda {stated}: 0")).parameters.values()):
            by_name = said.kind is said.KEYWORD_ONLY
            meant = {p.name: p for p in real}[said.name] if by_name else real[place]
            assert (meant.name, meant.default, meant.kind is meant.KEYWORD_ONLY) == (
                said.name,
                said.default,
                by_name,
            ), name


def test_each_field_in_the_reference_exists(model, faces):
    things = {"face": faces["person1"], "template": model.embed(faces["person1"])}
    for owner, path in re.findall(r"`(face|template)\.([\w.]+)", REFERENCE):
        assert reduce(getattr, path.split("."), things[owner]) is not None
