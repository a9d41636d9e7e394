"""Each feature through Python, the command line and HTTP, on a small input and a large one.

python benchmarks/interfaces.py FACEKIT
"""

import itertools
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import MIEN, People, command_s, median_s

import mien
from mien.data import VISITS
from mien.formats import ply

sys.path.append(str(Path(__file__).parents[1]))
from tests.door.recordings import arrays, enrol_visitor
from tests.service.server import TOKEN, Server
from tests.service.test_streams import play, stream

# Points in a scan and people in the gallery; then people in a dataset, with three scans each.
SCANS = {"small": (15_000, 10), "large": (1_000_000, 1000)}
DATASETS, BURST = (10, 100), 4
NAMES = (f"new{number}" for number in itertools.count())


def in_python(path, file):
    with mien.Gallery(path) as gallery:
        model, added = gallery.model, []

        def read():
            return mien.read_scan(file)

        jobs = {
            "inspect": lambda: model.embed(read()),
            "compare": lambda: model.compare(read(), read()),
            "verify": lambda: gallery.verify("person0", read()),
            "identify": lambda: gallery.identify(read()),
            "enroll": lambda: added.append(gallery.enroll(next(NAMES), read(), allow_duplicate=True).subject),
            "remove": lambda: gallery.remove(added.pop()),
            "list": gallery.subjects,
            "identify from a burst of 4": lambda: gallery.identify([read() for _ in range(BURST)]),
            "edit": lambda: gallery.edit("person0", consent=next(NAMES)),
            "disclose": lambda: gallery.disclose("person0"),
            "log": lambda: gallery.log(100),
            "a door's visit": lambda: list(map(mien.Door(gallery).see, mien.frames(VISITS / "visit"))),
        }
        return {feature: median_s(job) for feature, job in jobs.items()}


def on_the_command_line(path, file):
    added = []

    def enroll():
        added.append(next(NAMES))
        return ["enroll", added[-1], file, "--allow-duplicate", "--gallery", path]

    commands = {
        "inspect": lambda: ["inspect", file],
        "compare": lambda: ["compare", file, file],
        "verify": lambda: ["verify", "person0", file, "--gallery", path],
        "identify": lambda: ["identify", file, "--gallery", path],
        "enroll": enroll,
        "remove": lambda: ["gallery", "remove", added.pop(), "--gallery", path],
        "list": lambda: ["gallery", "list", "--gallery", path],
        "identify from a burst of 4": lambda: ["identify", *[file] * BURST, "--burst", "--gallery", path],
        "edit": lambda: ["gallery", "edit", "person0", "--consent", next(NAMES), "--gallery", path],
        "disclose": lambda: [
            "gallery",
            "disclose",
            "person0",
            path.with_name(next(NAMES)),
            "--gallery",
            path,
        ],
        "log": lambda: ["gallery", "log", "--last", "100", "--gallery", path],
        "a door's visit": lambda: ["door", VISITS / "visit", "--gallery", path],
    }
    return {
        feature: median_s(
            lambda words=words: subprocess.run([MIEN, *words()], check=True, capture_output=True), 3
        )
        for feature, words in commands.items()
    }


def over_http(path, file):
    scan, added = ("scan", (file.name, file.read_bytes())), []
    with Server(path) as server:
        api = server.admin

        def enroll():
            added.append(next(NAMES))
            return api.post(f"/v1/subjects/{added[-1]}/scans", files=[scan], data={"allow_duplicate": True})

        calls = {
            "inspect": lambda: api.post("/v1/inspect", files=[scan]),
            "compare": lambda: api.post("/v1/compare", files=[scan, scan]),
            "verify": lambda: api.post("/v1/subjects/person0/verify", files=[scan]),
            "identify": lambda: api.post("/v1/identify", files=[scan]),
            "enroll": enroll,
            "remove": lambda: api.delete(f"/v1/subjects/{added.pop()}"),
            "list": lambda: api.get("/v1/subjects?limit=1000"),
            "identify from a burst of 4": lambda: api.post("/v1/identify", files=[scan] * BURST),
            "edit": lambda: api.patch("/v1/subjects/person0", json={"consent": next(NAMES)}),
            "disclose": lambda: api.get("/v1/disclosure?subject=person0"),
            "log": lambda: api.get("/v1/log?limit=100"),
        }

        def visit():
            with stream(server, TOKEN) as socket:
                list(play(socket, arrays("visit")[0]))

        times = {name: median_s(lambda call=call: call().raise_for_status()) for name, call in calls.items()}
        return times | {"a door's visit": median_s(visit)}


def on_scans(people, folder):
    start_s = command_s(sys.executable, "-c", "import numba, onnxruntime, sqlalchemy, typer, pydantic.main")
    print(f"importing the libraries that a command needs: {start_s:.2f} s\n")
    print(
        "| feature | input | Python | HTTP, times Python | command, times Python and those imports "
        "|\n|---|---|---|---|---|"
    )
    for size, (points, enrolled) in SCANS.items():
        path, file = folder / f"{size}.db", folder / f"{size}.ply"
        file.write_bytes(ply.write(people.cloud(0, points, take=0), None))
        with mien.Gallery(path) as gallery:
            people.enroll(gallery, enrolled)
        enrol_visitor(path)
        python, command, http = (
            interface(path, file) for interface in (in_python, on_the_command_line, over_http)
        )
        for feature, took in python.items():
            print(
                f"| {feature} | {size} | {1000 * took:.1f} ms | {1000 * http[feature]:.1f} ms, "
                f"{http[feature] / took:.1f}x | "
                f"{command[feature]:.2f} s, {command[feature] / (took + start_s):.1f}x |",
                flush=True,
            )


def whole_datasets(facekit, folder, people):
    """Each command's time, once. They build on each other."""
    scans, gallery = folder / "scans", ("--gallery", folder / "people.db")
    commands = {
        "synth": ["synth", facekit, "--out", scans, "--people", people, "--scans", 3, "--seed", 77],
        "enroll --dataset": ["enroll", "--dataset", scans, "--force", "--allow-duplicate", *gallery],
        "evaluate": ["evaluate", scans, "--out", folder / "report", "--no-cache"],
        "embed": ["embed", scans, "--out", folder / "vectors.npz", "--no-cache"],
        "evaluate --vectors": [
            "evaluate",
            scans,
            "--vectors",
            folder / "vectors.npz",
            "--out",
            folder / "own",
        ],
        "audit": ["audit", scans, "--out", folder / "audit.html"],
        "inspect --aligned": ["inspect", scans, "--aligned", folder / "aligned"],
        "calibrate": ["calibrate", scans, "--out", folder / "site.mien", "--no-cache"],
        "augment": ["augment", scans, "--out", folder / "more"],
        "train range-net, 20 steps": [
            "train",
            "range-net",
            scans,
            "--from",
            "default",
            "--set",
            "encoder.steps=20",
            "--out",
            folder / "tuned.mien",
        ],
        "fuse": ["fuse", "default", folder / "tuned.mien", "--out", folder / "both.mien"],
        "gallery check": ["gallery", "check", *gallery],
        "gallery export": ["gallery", "export", folder / "backup.db", *gallery],
        "gallery import": [
            "gallery",
            "import",
            folder / "backup.db",
            "--allow-duplicate",
            "--gallery",
            folder / "restored.db",
        ],
        "gallery upgrade": ["gallery", "upgrade", "--model", folder / "tuned.mien", *gallery],
        "gallery keygen": ["gallery", "keygen", folder / "key"],
        "gallery rekey": ["gallery", "rekey", folder / "key", *gallery],
        "study sampling": ["study", "sampling", scans, "--out", folder / "study", "--people", people // 5],
    }
    times = {}
    for feature, words in commands.items():
        started = time.perf_counter()
        result = subprocess.run([MIEN, *map(str, words)], capture_output=True, text=True)
        times[feature] = time.perf_counter() - started
        assert result.returncode in (0, 1, 3), result.stderr  # A finding or a refusal is part of the job.
    shutil.rmtree(folder)
    return times


def on_datasets(facekit, folder):
    small, large = (whole_datasets(facekit, folder / "datasets", people) for people in DATASETS)
    print(f"\n| command | {DATASETS[0]} people | {DATASETS[1]} people | growth |\n|---|---|---|---|")
    for feature, times in ((feature, np.array([small[feature], large[feature]])) for feature in small):
        print(f"| {feature} | {times[0]:.1f} s | {times[1]:.1f} s | {times[1] / times[0]:.1f}x |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        on_scans(People.load(sys.argv[1]), Path(scratch))
        on_datasets(sys.argv[1], Path(scratch))
