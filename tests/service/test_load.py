"""What one caller can take from the others, and the health check."""

import gzip
import io
import resource
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import numpy as np
import psutil
import pytest
from PIL import Image

from mien.data import EXAMPLES
from mien.formats import image
from mien.parallel import cores
from tests.service.server import Server, parts
from tests.service.test_safety import begin_upload

CAP_BYTES = 2_000_000_000


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("load") / "people.db") as running:
        running.admin.post("/v1/subjects/ada/scans", files=parts("person2.ply"))
        yield running


def kiosk_token(server):
    return server.admin.post("/v1/tokens").json()["token"]


def png(side, value):
    Image.fromarray(np.full((side, side), value, np.uint16)).save(
        buffer := io.BytesIO(), "PNG", compress_level=1
    )
    return buffer.getvalue()


def test_small_files_that_decode_to_huge_scans_are_refused_under_a_2_gb_cap(server):
    process = psutil.Process(server.process.pid)
    process.rlimit(resource.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES))
    header = b"4400 rows\n4400 columns\npixels (flag X Y Z):\n"
    packed = gzip.compress(header) + gzip.compress(b"1 " * 2**20) * 74
    camera = {"intrinsics": '{"width": 4000, "height": 4000, "fx": 3000, "fy": 3000, "cx": 2000, "cy": 2000}'}
    walls, nothing = ([("scan", ("a.png", png(4000, value)))] * 16 for value in (900, 0))
    uploads = [[("scan", ("a.abs.gz", packed))], walls, nothing[:3]] * 2
    with server.client(kiosk_token(server)) as kiosk, ThreadPoolExecutor(len(uploads)) as pool:
        assert [
            kiosk.post("/v1/identify", files=files, data=camera).status_code for files in uploads[:3]
        ] == [413, 413, 422]
        together = pool.map(lambda files: kiosk.post("/v1/identify", files=files, data=camera), uploads)
        assert server.admin.post("/v1/identify", files=parts("person2.ply")).json()["subject"] == "ada"
        assert {response.status_code for response in together} <= {413, 422, 503}
    assert "mien_scan_memory_bytes 0.0" in server.admin.get("/metrics").text
    assert "enough memory" not in server.output


def test_a_long_burst_of_large_frames_fits(server):
    frame = Image.open(EXAMPLES / "person2_camera.png")
    depth = np.asarray(frame.resize((720 * frame.width // frame.height, 720), Image.Resampling.NEAREST))
    burst = [("scan", ("a.png", image.write(np.where(depth > 0, depth, 2500))))] * 24
    response = server.admin.post("/v1/identify", files=[*burst, parts("person2_camera.png")[1]])
    assert (response.status_code, response.json()["subject"]) == (200, "ada")


def test_one_kiosk_s_stalled_uploads_keep_out_nobody_else(server):
    stalling, scan = kiosk_token(server), parts("person2.ply")
    headers = {
        "Content-Type": "multipart/form-data; boundary=b",
        "Content-Length": 99_000_000,
        "Expect": "100-continue",
    }
    with ExitStack() as stack:
        for _ in range(8 * cores()):
            connection = stack.enter_context(begin_upload(server, headers, stalling))
            assert connection.recv(100).startswith(b"HTTP/1.1 100")
        clients = [stack.enter_context(server.client(token)) for token in (stalling, kiosk_token(server))]
        assert [c.post("/v1/identify", files=scan).status_code for c in (*clients, server.admin)] == [
            503,
            200,
            200,
        ]


def test_enrolments_that_wait_for_a_writer_keep_no_decision_waiting(server):
    scan, count = parts("person2.ply"), 2 * cores() + 1
    with closing(sqlite3.connect(server.gallery)) as writer, ThreadPoolExecutor(count) as pool:
        writer.execute("BEGIN IMMEDIATE")
        waiting = [pool.submit(server.admin.post, "/v1/subjects/ada/scans", files=scan) for _ in range(count)]
        for _ in range(count):
            assert server.admin.post("/v1/subjects/ada/verify", files=scan).json()["match"]
        assert not any(enrolment.done() for enrolment in waiting)
        writer.rollback()
        assert [enrolment.result().status_code for enrolment in waiting] == [200] * count


def test_the_health_check_fails_while_the_disk_is_full(server):
    def statuses():
        decision = server.admin.post("/v1/identify", files=parts("person2.ply"))
        return decision.status_code, server.admin.get("/healthz").status_code

    process, entries = psutil.Process(server.process.pid), server.admin.get("/v1/log").json()
    assert (server.admin.get("/healthz").status_code, server.admin.get("/v1/log").json()) == (200, entries)
    process.rlimit(resource.RLIMIT_FSIZE, (1000, resource.RLIM_INFINITY))
    try:
        assert statuses() == (503, 503)
    finally:
        process.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    assert statuses() == (200, 200)
