"""The service under load on loopback, beside the same reading and searching in process.

python benchmarks/service.py FACEKIT [SOAK_SECONDS]
"""

import http.client
import json
import re
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import httpx
from common import People

import mien
from mien.formats import parse, ply
from mien.formats.source import Source
from mien.parallel import cores

sys.path.append(str(Path(__file__).parents[1]))
from tests.service.server import TOKEN, Server

ENROLLED, PROBES, RATE_S = 25, 110, 10  # The last ten probes are strangers.


def for_a_while(seconds, workers, worker):
    """Counts what `worker`'s jobs return, with each worker going round the probes until the time is up."""

    def loop(start):
        job, end, outcomes = worker(), time.monotonic() + seconds, Counter()
        while time.monotonic() < end:
            outcomes[job((7 * start + outcomes.total()) % PROBES)] += 1
        return outcomes

    with ThreadPoolExecutor(workers) as pool:
        return sum(pool.map(loop, range(workers)), Counter())


def main(people, soak_s, path):
    owners = [n % ENROLLED if n < 100 else n for n in range(PROBES)]
    files = [
        ply.write(people.cloud(owner, 50_000, take=1 + n // ENROLLED), None) for n, owner in enumerate(owners)
    ]

    def judged(probe, subject):
        if subject is None:
            return "missed" if owners[probe] < ENROLLED else "stranger turned away"
        return "right" if subject == f"person{owners[probe]}" else "WRONG"

    with mien.Gallery(path) as gallery:
        people.enroll(gallery, ENROLLED)

        def direct(probe):
            try:
                return judged(probe, gallery.identify(parse(Source("a.ply", files[probe]))).subject)
            except mien.NoFaceError:
                return "refused"

        print(f"each probe once: {dict(Counter(map(direct, range(PROBES))))}")
        in_process = for_a_while(RATE_S, cores(), lambda: direct).total() / RATE_S

    with Server(path) as server:

        def encoded(data):
            request = httpx.Request("POST", server.url, files={"scan": ("a.ply", data)})
            return request.read(), {
                "Content-Type": request.headers["Content-Type"],
                "Authorization": f"Bearer {TOKEN}",
            }

        whole, broken = (
            [encoded(data) for data in files],
            [encoded(data[: 100 + 5000 * n]) for n, data in enumerate(files)],
        )

        def client(with_broken=False):
            connection = http.client.HTTPConnection("127.0.0.1", urlsplit(server.url).port)

            def post(body, headers):
                connection.request("POST", "/v1/identify", body, headers)
                response = connection.getresponse()
                return response.status, json.load(response)

            def job(probe):
                if with_broken and probe % 4 == 0 and post(*broken[probe])[0] != 400:
                    return "BROKEN UPLOAD NOT REFUSED"
                status, answer = post(*whole[probe])
                return judged(probe, answer["subject"]) if status == 200 else f"status {status}"

            return job

        over_http = for_a_while(RATE_S, 2 * cores(), client).total() / RATE_S
        print(
            f"over HTTP: {over_http:.0f} a second; in process: {in_process:.0f}; {over_http / in_process:.0%}"
        )
        for _ in range(5 if soak_s else 0):
            outcomes = for_a_while(soak_s / 5, 2 * cores(), lambda: client(with_broken=True))
            resident = float(
                re.search(r"\nprocess_resident_memory_bytes (\S+)", server.admin.get("/metrics").text)[1]
            )
            print(f"{resident / 1e6:.0f} MB after {dict(outcomes)}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(People.load(sys.argv[1]), float(sys.argv[2]) if sys.argv[2:] else 0, Path(scratch) / "people.db")
