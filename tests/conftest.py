import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import mien
from mien.data import EXAMPLES
from tests.postgres import Postgres

settings.register_profile(
    "quick",
    max_examples=60,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")

# Other people's data, which is not in the repository. Tests that need it are skipped without it.
DATA = Path(os.environ.get("MIEN_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """`make test` runs two processes. Tests that share trained models or a server stay in one."""
    for item in items:
        shares_models = item.path.parent.name == "methods"
        item.add_marker(pytest.mark.xdist_group("methods" if shares_models else item.path.stem))


def lacking(what):
    """With MIEN_TEST_ALL, as in CI, a test that lacks something fails and is not skipped."""
    (pytest.fail if os.environ.get("MIEN_TEST_ALL") else pytest.skip)(what)


def outside(name):
    if not (DATA / name).exists():
        lacking(f"{name} is not in MIEN_TEST_DATA")
    return DATA / name


@pytest.fixture(scope="session", autouse=True)
def clean_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in ("MIEN_GALLERY", "MIEN_MODEL", "MIEN_KEY_FILE", "MIEN_TOKEN"):
            patch.delenv(name, raising=False)
        patch.setenv("MIEN_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def real_scans():
    return outside("real-scans")


@pytest.fixture(scope="session")
def facekit():
    return outside("ict-facekit/ict_facekit.npz")


@pytest.fixture(scope="session")
def model():
    return mien.load_model()


@pytest.fixture(scope="session")
def scans():
    """The packaged examples, by name without the ending."""
    return {path.stem: mien.read_scan(path) for path in EXAMPLES.glob("*.p??")}


@pytest.fixture(scope="session")
def faces(model, scans):
    return {name: model.locate(scan) for name, scan in scans.items() if name != "print"}


@pytest.fixture(scope="session")
def postgres():
    if Postgres.programs() is None:
        lacking("PostgreSQL is not installed")
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def location(request, tmp_path):
    """Where a new gallery can go, in each database."""
    if request.param == "sqlite":
        return str(tmp_path / "people.db")
    return request.getfixturevalue("postgres").new_database()
