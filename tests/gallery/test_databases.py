"""Locks, settings and file systems."""

import socket
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from urllib.parse import urlsplit

import psutil
import pytest

import mien
from mien.gallery import database, schema
from mien.gallery.errors import BusyError


def test_while_a_writer_is_stuck_decisions_go_on_and_changes_time_out(
    gallery, location, faces, monkeypatch, tmp_path
):
    monkeypatch.setattr(database, "WAIT_S", 0.2)
    with mien.Gallery(location) as stuck, stuck._store.writing():
        gallery.check_ready()
        assert gallery.used_by("door").verify("person1", faces["person1_laughing"])
        with mien.Gallery(location) as passing:
            assert not passing.identify(faces["stranger"])
        with pytest.raises(BusyError, match="nothing was done"):
            gallery.remove("person1")
    assert [(e.action, e.subject, e.token) for e in gallery.log()[4:]] == [
        ("verify", "person1", "door"),
        ("identify", None, None),
    ]
    assert not list(tmp_path.glob("*-log"))


@pytest.mark.parametrize("level", ["repeatable\\%20read", "serializable"])
def test_concurrent_enrolments_under_another_default_isolation(level, postgres, faces):
    url = f"{postgres.new_database()}?options=-c%20default_transaction_isolation%3D{level}"
    with mien.Gallery(url) as gallery, ThreadPoolExecutor(6) as pool:
        list(
            pool.map(lambda n: gallery.enroll(str(n % 6), faces["person1"], allow_duplicate=True), range(18))
        )
        assert ([about.scans for about in gallery.subjects()], gallery.check()) == ([3] * 6, [])


def test_a_url_may_have_several_hosts(postgres, faces):
    url = urlsplit(postgres.new_database())
    with socket.socket() as down:
        down.bind(("127.0.0.1", 0))  # It does not listen, so it refuses connections.
        hosts = f"127.0.0.1:{down.getsockname()[1]},127.0.0.1:{url.port}"
        with mien.Gallery(f"postgresql://mien:hunter2@{hosts}{url.path}") as gallery:
            gallery.enroll("ada", faces["person1"])
        with pytest.raises(mien.GalleryError, match=f"postgresql://mien@{hosts}/gone"):
            mien.Gallery(f"postgresql://mien:hunter2@{hosts}/gone")
    for password in ("hunter@2", "hunter/2", "hunter%2"):
        with pytest.raises(mien.GalleryError, match="not well formed") as caught:
            mien.Gallery(f"postgresql://mien:{password}@127.0.0.1:{url.port}{url.path}")
        assert "hunter" not in str(caught.value)


def test_a_network_file_system_holds_exports_but_no_gallery_in_use(tmp_path, faces, monkeypatch):
    share = tmp_path / "share"
    mien.Gallery(share / "moved.db").close()
    (tmp_path / "link").symlink_to(share)
    mounts = [
        *psutil.disk_partitions(all=True),
        SimpleNamespace(mountpoint=str(share), fstype="nfs4", opts="rw"),
    ]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    for file in (share / "new.db", tmp_path / "link/moved.db"):
        with pytest.raises(mien.GalleryError, match=r"network file system \(nfs4\)"):
            mien.Gallery(file)
    assert [file.name for file in share.iterdir()] == ["moved.db"]
    with mien.Gallery(tmp_path / "shared.db") as gallery:
        gallery.enroll("ada", faces["person1"])
        gallery.export(share / "backup.db")
    for name, people in (("backup.db", 1), ("moved.db", 0)):
        with mien.Gallery(share / name, read_only=True) as backup:
            assert len(backup) == people


def test_a_long_log_is_streamed_in_order(tmp_path):
    with mien.Gallery(tmp_path / "people.db") as gallery:
        with gallery._store.writing() as rows:  # Many entries share a time, across the ends of pages.
            entries = [{"at": n // 700, "action": "verify", "outcome": str(n)} for n in range(20_000)]
            rows.connection.execute(schema.log.insert(), entries)
        tracemalloc.start()
        assert all(event.outcome == str(n) for n, event in zip(range(20_000), gallery.events(), strict=True))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 2_000_000  # The whole list would take four times that.
        assert [event.outcome for event in gallery.log(1000)] == list(map(str, range(19_000, 20_000)))
