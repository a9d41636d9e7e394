import pytest

from tests.service.server import Server


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path / "people.db", "--max-upload-mb", "2") as running:
        yield running
