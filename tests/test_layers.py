"""Imports point one way, and only training loads torch."""

import ast
from pathlib import Path

import pytest

import mien

SOURCE = Path(mien.__file__).parent
# A part may import from those in earlier rows, and the small modules of the first row from each other.
LAYERS = [
    "arrays cipher coordinates data depth_frames errors files intrinsics jit lens memory "
    "parallel progress scan settings spreadsheets",
    "runtime geometry",
    "formats",
    "face",
    "model datasets",
    "cameras gallery results evaluation synthesis",
    "audit door training",
    "experiments service",
    "cli",
    "__init__ __main__",
]
LEVELS = {name: level for level, row in enumerate(LAYERS) for name in row.split()}


def imports(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize(
    "part", sorted({f.relative_to(SOURCE).parts[0].removesuffix(".py") for f in SOURCE.rglob("*.py")})
)
def test_imports_point_one_way(part):
    files = [*SOURCE.glob(f"{part}.py"), *SOURCE.glob(f"{part}/**/*.py")]
    for name in (name.split(".") for file in files for name in imports(file)):
        assert name[0] != "torch" or part == "training"
        if name[0] == "mien" and name[1] != part:
            other = name[1] if name[1] in LEVELS else mien._HOMES[name[1]].split(".")[1]
            assert LEVELS[other] < max(LEVELS[part], 1) or other == part, f"{part} imports {'.'.join(name)}"
