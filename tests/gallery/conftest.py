import pytest

import mien
from tests.helpers import PROBES


@pytest.fixture
def gallery(location, faces):
    """person1 to person4, from one scan each."""
    with mien.Gallery(location) as opened:
        for name in PROBES:
            opened.enroll(name, faces[name])
        yield opened


@pytest.fixture
def key(tmp_path):
    (tmp_path / "people.key").write_text("a key of more than thirty-two characters\n")
    return tmp_path / "people.key"
