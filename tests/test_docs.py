"""The manual's examples run, and its links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import mien

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("page", ["README.md", "docs/getting-started.md", "docs/door.md"])
def test_examples(page, tmp_path):
    """Blocks marked `console` set up or serve, and are not run."""
    text = (ROOT / page).read_text()
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for language, runner in (("sh", ["bash", "-ec"]), ("python", [sys.executable, "-c"])):
        code = "\n".join(re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL))
        result = subprocess.run(
            [*runner, code], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stderr
        assert result.stdout
        for promised in re.findall(r"print\(.*\)  # (.*)", code):
            assert promised in result.stdout.splitlines()


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))], ids=lambda page: page.name
)
def test_links(page):
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target


def test_the_reference_names_everything_public():
    text = (ROOT / "docs/python.md").read_text()
    assert [name for name in mien.__all__ if not re.search(rf"`{name}\b", text)] == []
