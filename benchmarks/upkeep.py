"""How long a verification waits while 20,000 people are checked, exported and imported by another process.

python benchmarks/upkeep.py [POSTGRESQL_URL of an empty database]
"""

import subprocess
import sys
import tempfile
import threading
import time
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from common import MIEN
from scale import MODEL, alone, random_vectors, templates

import mien
from mien.data import EXAMPLES
from mien.gallery import schema
from mien.gallery.records import Record, Subject
from mien.gallery.shapes import pack_shape

PEOPLE, LOG_ROWS, IDLE_S = 20_000, 1_000_000, 10
SCAN = mien.read_scan(EXAMPLES / "person1_laughing.ply")


def fill(location, seed):
    """Each person has a random template and a real shape, so that the gallery is of its true size."""
    shape, now = pack_shape(MODEL.locate(SCAN)), datetime.now(UTC)
    with mien.Gallery(location) as gallery:
        for part in np.split(random_vectors(seed, PEOPLE), 20):
            with gallery._store.writing() as rows:
                ids = rows.new_ids(len(part))
                people = [
                    Record(i, Subject(f"{seed}-{i}", 1, now), [t])
                    for i, t in zip(ids, templates(part), strict=True)
                ]
                rows.save(people, [(i, shape) for i in ids])


def verifications(gallery, goes_on):
    """Time whole verifications of a scan, one after another, and the gallery's own part of each."""
    times = []
    while goes_on():
        started = time.perf_counter()
        template = MODEL.embed(SCAN)
        embedded = time.perf_counter()
        assert gallery.verify("ada", template)
        times.append((time.perf_counter() - started, time.perf_counter() - embedded))
    return 1000 * np.array(times)


def during(gallery, location, leaver, *command):
    """Three seconds into the command, someone is removed."""
    started, removal = time.monotonic(), threading.Timer(3, gallery.remove, [leaver])
    process = subprocess.Popen([MIEN, "gallery", *command, "--gallery", location], stdout=subprocess.DEVNULL)
    removal.start()
    times = verifications(gallery, lambda: process.poll() is None or removal.is_alive())
    assert process.returncode == 0 and leaver not in gallery
    return times, time.monotonic() - started


def waiting(folder, location):
    fill(location, 0), fill(folder / "others.db", 1)
    with mien.Gallery(location) as gallery:
        gallery.enroll("ada", mien.read_scan(EXAMPLES / "person1.ply"))
        gallery.verify("ada", SCAN)
        end = time.monotonic() + IDLE_S
        idle = verifications(gallery, lambda: time.monotonic() < end)
        median, made = np.median(idle[:, 0]), 1 + len(idle)
        print(
            f"idle: median {median:.1f} ms ({np.median(idle[:, 1]):.1f} in the gallery), "
            f"slowest {idle[:, 0].max():.0f}"
        )
        for number, command in enumerate(
            (["check"], ["export", folder / "backup.db"], ["import", folder / "others.db"])
        ):
            times, took_s = during(gallery, location, f"0-{number}", *command)
            slowest, own = times.max(axis=0)
            made += len(times)
            print(
                f"{command[0]}, {took_s:.0f} s: the slowest of {len(times):,} took {slowest:.0f} ms, "
                f"{slowest / median:.1f} times the idle median; at most {own:.0f} ms in the gallery",
                flush=True,
            )
        print(f"{sum(event.action == 'verify' for event in gallery.events()):,} of {made:,} are in the log")


def read_log(path, last):
    with mien.Gallery(path) as gallery:
        return sum(1 for _ in gallery.events(last))


def long_log(path):
    with mien.Gallery(path) as gallery, gallery._store.writing() as rows:
        for start in range(0, LOG_ROWS, 10_000):
            entries = [
                {"at": at, "action": "verify", "outcome": "match"} for at in range(start, start + 10_000)
            ]
            rows.connection.execute(schema.log.insert(), entries)
    for last in (1, None):
        print("reading {:,} of the log's rows: {:.0f} MB".format(*alone(read_log, path, last)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        waiting(Path(scratch), sys.argv[1] if sys.argv[1:] else f"{scratch}/people.db")
        long_log(Path(scratch) / "log.db")
