import re
import socket
import ssl
import subprocess
import time
from contextlib import ExitStack
from urllib.parse import urlsplit

import httpx

from mien.parallel import cores
from tests.helpers import run
from tests.service.server import TOKEN, Server, parts


def test_every_route_refuses_the_tokens_that_it_should(server):
    server.admin.post("/v1/subjects/ada/scans", files=parts("person1.ply"))
    kiosk, revoked = (server.admin.post("/v1/tokens", json={"label": "door"}).json() for _ in range(2))
    server.admin.delete(f"/v1/tokens/{revoked['id']}")
    described = server.admin.get("/openapi.json").json()["paths"]
    routes = [
        (method.upper(), path.format(name="ada", id=kiosk["id"]))
        for path, methods in described.items()
        for method in methods
    ]
    routes += [
        ("GET", "/openapi.json"),
        ("DELETE", "/v1/subjects/ada/verify"),
        ("GET", "/v1/subjects/ada/verify"),
    ]
    assert len(routes) == 24
    for token in (None, "wrong", TOKEN[:-1], revoked["token"], kiosk["token"]):
        with server.client(token) as client:
            for method, path in routes:
                for_kiosks = method == "POST" and path in ("/v1/identify", "/v1/subjects/ada/verify")
                wanted = (
                    200
                    if path == "/healthz"
                    else 401
                    if token != kiosk["token"]
                    else 200
                    if for_kiosks
                    else 403
                )
                files = parts("person1.ply") if method == "POST" else None
                assert client.request(method, path, files=files).status_code == wanted, (token, method, path)
    assert [token["id"] for token in server.admin.get("/v1/tokens").json()] == [kiosk["id"]]


def test_a_kiosk_gets_decisions_and_nothing_more(server, tmp_path):
    server.admin.post("/v1/subjects/ada/scans", files=parts("person1.ply"))
    secret = server.admin.post("/v1/tokens").json()["token"]
    assert not any(secret.encode() in file.read_bytes() for file in tmp_path.iterdir())
    with server.client(secret) as kiosk:
        assert kiosk.post("/v1/identify", files=parts("person1.ply")).json() == {
            "scan": "person1.ply",
            "subject": "ada",
        }
        for name in ("ada", "not enrolled"):
            assert kiosk.post(f"/v1/subjects/{name}/verify", files=parts("stranger.ply")).json() == {
                "match": False
            }
        assert (
            kiosk.post("/v1/subjects/ada/verify", files=parts("stranger.ply"), data={"fmr": 0.99}).status_code
            == 403
        )
        assert kiosk.post("/v1/identify", files=parts("stranger.ply"), data={"fpir": 0.99}).status_code == 403


def test_repeated_failures_are_throttled_per_person_and_per_token(server):
    for name in ("person1", "person2"):
        server.admin.post(f"/v1/subjects/{name}/scans", files=parts(f"{name}.ply"))
    with server.client(server.admin.post("/v1/tokens").json()["token"]) as kiosk:
        tries = [kiosk.post("/v1/subjects/person1/verify", files=parts("stranger.ply")) for _ in range(11)]
        assert [response.status_code for response in tries] == [200] * 10 + [429]
        assert 0 < int(tries[-1].headers["retry-after"]) <= 300
        for spelling in ("person1%20", "person%E2%80%8B1"):
            assert (
                kiosk.post(f"/v1/subjects/{spelling}/verify", files=parts("person1.ply")).status_code == 429
            )
        assert kiosk.post("/v1/identify", files=parts("person1.ply")).json()["subject"] is None
        with server.client(server.admin.post("/v1/tokens").json()["token"]) as other:
            for client in (other, server.admin):
                assert client.post("/v1/subjects/person1/verify", files=parts("person1.ply")).json()["match"]
        logged = server.admin.get("/v1/log", params={"subject": "person1", "limit": 5}).json()["events"]
        assert [(event["action"], event["outcome"]) for event in logged[2:]] == [
            ("identify", "throttled"),
            ("verify", "throttled"),
            ("verify", "no match"),
        ]
        assert kiosk.post("/v1/subjects/person2/verify", files=parts("person2.ply")).json() == {"match": True}
        searches = [kiosk.post("/v1/identify", files=parts("stranger.ply")).status_code for _ in range(50)]
        assert searches == [200] * 49 + [429]
    assert server.admin.post("/v1/identify", files=parts("person2.ply")).status_code == 200


def test_the_admin_token_is_shown_once_and_can_be_replaced(tmp_path):
    def start(*options):
        with Server(tmp_path / "people.db", *options, token=None) as server:
            shown.extend(re.findall(r"only this once: (\S+)", server.output))
            with server.client(shown[0]) as first:
                return len(shown), first.get("/v1/subjects").status_code

    shown = []
    assert [start(), start(), start("--new-admin-token")] == [(1, 200), (1, 200), (2, 401)]


def test_another_address_needs_tls(tmp_path):
    result = run("serve", "--gallery", tmp_path / "people.db", "--host", "0.0.0.0")
    assert (result.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert "--tls-cert" in result.stderr


def test_tls(tmp_path):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=mien -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-out", cert, "-keyout", key], check=True, capture_output=True)
    with (
        Server(tmp_path / "people.db", "--tls-cert", cert, "--tls-key", key) as server,
        server.client(TOKEN, verify=ssl.create_default_context(cafile=cert)) as client,
    ):
        assert server.url.startswith("https://")
        assert client.get("/v1/subjects").json()["total"] == 0


def begin_upload(server, headers, token=TOKEN):
    """A connection that has sent a request's head, and none of its body."""
    connection = socket.create_connection(("127.0.0.1", urlsplit(server.url).port), timeout=30)
    lines = [
        "POST /v1/identify HTTP/1.1",
        "Host: test",
        f"Authorization: Bearer {token}",
        *(f"{k}: {v}" for k, v in headers.items()),
    ]
    connection.sendall("\r\n".join([*lines, "", ""]).encode())
    return connection


def test_the_size_limit_holds_before_and_during_an_upload(server):
    multipart = {"Content-Type": "multipart/form-data; boundary=b"}
    with begin_upload(server, {**multipart, "Content-Length": 10**9}) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"
    with begin_upload(server, {**multipart, "Transfer-Encoding": "chunked"}) as connection:
        chunk = b'--b\r\nContent-Disposition: form-data; name="scan"; filename="a.ply"\r\n\r\n' + bytes(
            2_100_000
        )
        connection.sendall(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_overload_is_turned_away_and_shutdown_finishes_calls_in_flight(server):
    request = httpx.Request("POST", server.url, files=parts("person1.ply"))
    headers = {name: request.headers[name] for name in ("Content-Type", "Content-Length")}
    with ExitStack() as stack:
        waiting = [
            stack.enter_context(begin_upload(server, {**headers, "Expect": "100-continue"}))
            for _ in range(8 * cores())
        ]
        assert all(connection.recv(100).startswith(b"HTTP/1.1 100") for connection in waiting)
        busy = server.admin.post("/v1/inspect", files=parts("person1.ply"))
        assert (busy.status_code, busy.headers["retry-after"], server.admin.get("/healthz").status_code) == (
            503,
            "1",
            200,
        )
        server.process.terminate()
        time.sleep(0.5)
        for connection in waiting:
            connection.sendall(request.read())
            assert connection.recv(12) == b"HTTP/1.1 200"
    server.process.wait(30)
