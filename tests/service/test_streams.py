"""Frames on a WebSocket, and the webhook."""

import base64
import hashlib
import hmac
import json
import queue
import struct
import threading
import time
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import takewhile
from types import SimpleNamespace

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

import mien
from mien.data import VISITS
from mien.formats import intrinsics
from mien.service.guard import Caller
from mien.service.policy import Policy, ServedDoor
from tests.door.recordings import arrays, enrol_visitor
from tests.helpers import run
from tests.service.server import TOKEN, Server, parts

FRAMES, CAMERA = arrays("visit")
SECRET = "a webhook secret of enough length"


@pytest.fixture(scope="module")
def lock():
    """A lock's own server on loopback, and the calls that it gets."""
    calls = queue.Queue()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            calls.put((self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{listener.server_port}/open?door=1", calls
        listener.shutdown()


@pytest.fixture(scope="module")
def server(tmp_path_factory, lock):
    enrol_visitor(gallery := tmp_path_factory.mktemp("streams") / "people.db")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MIEN_WEBHOOK_SECRET", SECRET)
        with Server(gallery, "--webhook", lock[0]) as running:
            yield running


@pytest.fixture
def kiosk(server):
    return server.admin.post("/v1/tokens", json={"label": "door"}).json()


def stream(server, token, path="/v1/door"):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return connect(server.url.replace("http", "ws") + path, additional_headers=headers, proxy=None)


def play(socket, frames, camera=CAMERA):
    socket.send(intrinsics.write(camera).decode())
    for number, frame in enumerate(frames):
        socket.send(struct.pack("<d", number / 30) + frame.astype("<u2").tobytes())
        yield json.loads(socket.recv(60))


def closing_code(socket):
    with pytest.raises(ConnectionClosed) as caught:
        socket.recv(30)
    return caught.value.rcvd.code


def test_a_match_is_answered_without_a_score_and_calls_the_webhook_once(server, kiosk, lock):
    with stream(server, kiosk["token"]) as socket:
        answers = list(play(socket, FRAMES))
    assert [a for a in answers if a["decided"]] == [
        {"state": "match", "subject": "visitor", "hint": None, "decided": True}
    ]
    path, headers, body = lock[1].get(timeout=30)
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    assert (
        base64.b64decode(headers["webhook-signature"].removeprefix("v1,"))
        == hmac.new(SECRET.encode(), signed, hashlib.sha256).digest()
    )
    assert (path, json.loads(body)["subject"], json.loads(body)["door"]) == (
        "/open?door=1",
        "visitor",
        kiosk["id"],
    )
    assert lock[1].empty()


@pytest.mark.parametrize(("silence_s", "calls"), [(0, 1), (120, 0)])
def test_a_stream_that_ends_long_after_its_last_frame_opens_no_lock(silence_s, calls, tmp_path, monkeypatch):
    enrol_visitor(tmp_path / "people.db")
    sent, now = [], time.monotonic
    policy = Policy(webhook=SimpleNamespace(send=sent.append))
    with mien.Gallery(tmp_path / "people.db") as gallery:
        door, ahead = ServedDoor(gallery, policy, Caller("door", "kiosk")), mien.Door(gallery)
        # The stream stops just short of the frame that would have let the visitor in.
        for frame in takewhile(lambda frame: not ahead.see(frame), mien.frames(VISITS / "visit")):
            door.see(frame)
        monkeypatch.setattr(time, "monotonic", lambda: now() + silence_s)
        assert (door.finish().subject, len(sent)) == ("visitor", calls)


def test_a_stream_needs_a_token_that_stays_valid(server, kiosk):
    for token, path, status in (
        (None, "/v1/door", 401),
        ("wrong", "/v1/screen", 401),
        (kiosk["token"], "/v1/tokens", 403),
    ):
        with pytest.raises(InvalidStatus) as caught, stream(server, token, path):
            pass
        assert caught.value.response.status_code == status
    with stream(server, kiosk["token"]) as socket:
        answers = play(socket, FRAMES)
        assert next(answers)["state"] == "looking"
        server.admin.delete(f"/v1/tokens/{kiosk['id']}")
        assert (next(answers)["status"], closing_code(socket)) == (401, 4401)


def test_one_token_cannot_take_every_place(server, kiosk):
    with ExitStack() as stack:
        for _ in range(8):
            stack.enter_context(stream(server, kiosk["token"]))
        with pytest.raises(InvalidStatus, match="503"), stream(server, kiosk["token"]):
            pass
        stack.enter_context(stream(server, TOKEN))


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        ([b"\0\0"], "before the first frame"),
        (["not JSON"], "not usable"),
        ([intrinsics.write(CAMERA).decode(), b"\0\0"], "bytes, not 2"),
        (['{"width": 9000, "height": 9000, "fx": 1, "fy": 1, "cx": 0, "cy": 0}', b"\0\0"], "at most"),
    ],
)
def test_a_bad_message_ends_the_stream_with_its_cause(messages, cause, server, kiosk):
    with stream(server, kiosk["token"]) as socket:
        for message in messages:
            socket.send(message)
        assert cause in json.loads(socket.recv(30))["reason"]
        assert closing_code(socket) == 4400


def test_a_visit_counts_once_toward_the_throttle_even_if_the_caller_hangs_up(server, kiosk):
    server.admin.post("/v1/subjects/ada/scans", files=parts("person1.ply"))
    gap = [0 * FRAMES[0]] * 12
    with stream(server, kiosk["token"], "/v1/door?claim=ada") as socket:
        answers = list(play(socket, [*FRAMES[:12], *gap] * 9 + FRAMES[:12]))
    assert [answer["state"] for answer in answers if answer["decided"]] == ["no match"] * 9
    with stream(server, kiosk["token"], "/v1/door?claim=ada") as socket:
        assert any(answer.get("status") == 429 for answer in play(socket, gap * 20))


def test_a_person_who_is_throttled_at_a_kiosk_is_not_let_in_by_its_door_s_search(server, kiosk):
    with server.client(kiosk["token"]) as client:
        for _ in range(10):
            client.post("/v1/subjects/visitor/verify", files=parts("stranger.ply"))
    with stream(server, kiosk["token"]) as socket:
        assert "match" not in [answer["state"] for answer in play(socket, FRAMES)]


def test_a_server_can_only_be_stricter(tmp_path, monkeypatch):
    monkeypatch.setenv("MIEN_WEBHOOK_SECRET", "short")
    gallery = tmp_path / "people.db"
    assert "only be stricter" in run("serve", "--gallery", gallery, "--fmr", 0.01).stderr
    assert (
        "MIEN_WEBHOOK_SECRET" in run("serve", "--gallery", gallery, "--webhook", "http://127.0.0.1/").stderr
    )
    assert "https://" in run("serve", "--gallery", gallery, "--webhook", "http://lock.invalid/").stderr
    with Server(gallery, "--fmr", "1e-6") as strict:
        strict.admin.post("/v1/subjects/ada/scans", files=parts("person1.ply"))
        for path in ("/v1/subjects/ada/verify", "/v1/identify"):
            assert strict.admin.post(path, files=parts("person1.ply")).json()["threshold"] == pytest.approx(6)
