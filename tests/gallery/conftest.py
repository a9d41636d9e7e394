import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime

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


class Clock:
    """The machine's clock, which is `ahead_days` of the real one."""

    def __init__(self):
        self.ahead_days, self._real = 0, time.time

    def __call__(self):
        return self._real() + 86_400 * self.ahead_days

    def in_days(self, days):
        return datetime.fromtimestamp(round(self()) + 86_400 * days, UTC)


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(time, "time", clock := Clock())
    return clock


class Dumps:
    """The database's own tools for saving a gallery, and for putting it back while it is open."""

    def __init__(self, location, postgres):
        self.location, self.postgres = location, postgres

    def save(self, file):
        if self.postgres:
            return self.postgres.client("pg_dump", self.location, "-Fc", "--no-sync", "-f", file)
        self._copy(self.location, file)

    def restore(self, file):
        if self.postgres:
            return self.postgres.client("pg_restore", self.location, "--clean", "-1", file)
        self._copy(file, self.location)

    def _copy(self, source, target):
        with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(target, timeout=30)) as new:
            old.backup(new)


@pytest.fixture
def dumps(location, request):
    return Dumps(location, request.getfixturevalue("postgres") if "://" in location else None)
