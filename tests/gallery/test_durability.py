"""Killed processes, a full disk and concurrent writers. MIEN_TEST_KILLS sets the length of the run."""

import multiprocessing
import os
import random
import resource
import time

import mien
from tests.helpers import other_model

KILLS = int(os.environ.get("MIEN_TEST_KILLS", 8))
# A server process with mien imported makes each new writer quick to start.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["mien.gallery.gallery", "onnxruntime", "tests.helpers"])


def churn(location, face, models, round_, said):
    """Enrols, removes and upgrades until it is killed, saying what it is about to do and what it has done."""
    chance = random.Random(round_)
    with mien.Gallery(location) as gallery:
        for number in range(10_000):
            names, kind = [about.subject for about in gallery.subjects()], chance.random()
            if number and kind < 0.15:
                gallery.upgrade(next(m for m in models if m.fingerprint != gallery.model.fingerprint))
            elif number and kind < 0.05 * len(names):
                name = chance.choice(names)
                said.send(("removing", name))
                gallery.remove(name)
                said.send(("removed", name))
            else:
                gallery.enroll(f"{round_}-{number}", [face, face], allow_duplicate=True)
                said.send(("enrolled", f"{round_}-{number}"))


def test_a_kill_at_any_moment_loses_nothing_that_was_confirmed(location, faces, model):
    chance, latest = random.Random(0), {}
    for round_ in range(KILLS):
        heard, said = PROCESSES.Pipe(duplex=False)
        process = PROCESSES.Process(
            target=churn, args=(location, faces["person1"], (model, other_model()), round_, said)
        )
        process.start()
        assert heard.poll(120)
        time.sleep(chance.uniform(0, 0.5))
        assert process.is_alive()
        process.kill()
        process.join()
        while heard.poll():
            event, name = heard.recv()
            latest[name] = event
        with mien.Gallery(location) as gallery:
            present = {about.subject: about.scans for about in gallery.subjects()}
            assert gallery.check() == []
            assert set(present.values()) <= {2}
            assert {name for name, event in latest.items() if event == "enrolled"} <= present.keys()
            assert not {name for name, event in latest.items() if event == "removed"} & present.keys()
            assert not present or gallery.identify(faces["person1_laughing"])


def enroll_five(job):
    location, face, writer = job
    with mien.Gallery(location) as gallery:
        for number in range(5):
            gallery.enroll(f"{writer}-{number}", face, allow_duplicate=True)
            gallery.enroll("shared", face, allow_duplicate=True)
        gallery.remove(f"{writer}-0")


def test_eight_writers_on_a_new_gallery(location, faces):
    with PROCESSES.Pool(8) as pool:
        pool.map(enroll_five, [(location, faces["person1"], writer) for writer in range(8)], chunksize=1)
    with mien.Gallery(location) as gallery:
        assert (len(gallery), gallery.subject("shared").scans, gallery.check()) == (33, 40, [])


def enroll_until_full(job):
    location, face = job
    with mien.Gallery(location) as gallery:
        gallery.enroll("0", face)
        resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, resource.RLIM_INFINITY))
        for number in range(1, 1000):
            try:
                gallery.enroll(str(number), face, allow_duplicate=True)
            except mien.GalleryError as error:
                return number, str(error)


def test_a_full_disk_is_an_error_that_loses_nobody(tmp_path, faces):
    with PROCESSES.Pool(1) as pool:
        confirmed, message = pool.apply(enroll_until_full, [(tmp_path / "people.db", faces["person1"])])
    assert "disk" in message
    with mien.Gallery(tmp_path / "people.db") as gallery:
        assert (len(gallery), gallery.check()) == (confirmed, [])
