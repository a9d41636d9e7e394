"""Mending records, the log, tokens and metrics over HTTP. The tests share a server, and leave it empty."""

import io
import zipfile
from urllib.parse import quote

import numpy as np
import pytest
from PIL import Image

from mien.data import EXAMPLES
from mien.formats import image
from tests.service.server import Server, parts
from tests.service.test_streams import closing_code, stream


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("upkeep") / "people.db") as running:
        yield running


@pytest.fixture
def api(server):
    yield server.admin
    for about in server.admin.get("/v1/subjects").json()["subjects"]:
        server.admin.delete(f"/v1/subjects/{quote(about['subject'])}")


def test_a_record_is_mended_whatever_its_name_looks_like(api):
    name = "a/scans"
    api.post("/v1/subjects/a/scans", files=parts("person2.ply"))
    api.post("/v1/subjects/ada/scans", files=parts("person1.ply"), data={"consent": "form 1"})
    api.post(
        "/v1/subjects/b/merge/scans", files=parts("person1_laughing.ply"), data={"allow_duplicate": True}
    )
    about = api.patch("/v1/subjects/ada", json={"name": name, "expires": "2999-01-01"}).json()
    assert (about["subject"], about["consent"], about["expires"][:4]) == (name, "form 1", "2999")
    about = api.patch(f"/v1/subjects/{name}", json={"consent": None}).json()
    assert (about["consent"], about["expires"][:4]) == (None, "2999")
    assert api.patch(f"/v1/subjects/{name}", json={"name": "a"}).status_code == 409
    assert api.post("/v1/subjects/a/merge", json={"into": name}).status_code == 409
    assert api.post("/v1/subjects/b/merge/merge", json={"into": name}).json()["scans"] == 2
    first, second = api.get("/v1/scans", params={"subject": name, "preview": True}).json()
    assert first["picture"].startswith("data:image/png") and first["picture"] != second["picture"]
    removals = [
        api.delete(f"/v1/scans/{scan['id']}", params={"subject": name}) for scan in (first, first, second)
    ]
    assert [response.status_code for response in removals] == [200, 404, 409]
    with zipfile.ZipFile(io.BytesIO(api.get("/v1/disclosure", params={"subject": name}).content)) as files:
        assert f"scans/{second['id']}.png" in files.namelist()
    events, query = [], {"subject": name, "limit": 3}
    while query.get("before", 0) is not None:
        page = api.get("/v1/log", params=query).json()
        events, query["before"] = events + page["events"], page["next"]
    assert [event["action"] for event in events] == [
        "disclose",
        "remove scan",
        "merge",
        "edit",
        "edit",
        "enroll",
        "enroll",
    ]
    assert {event["token"] for event in events} == {"admin"}
    assert api.get("/v1/log", params={"since": "2999-01-01"}).json() == {"events": [], "next": None}


def test_what_the_api_does_not_know_is_refused(api, server):
    scan = parts("person1.ply")
    for field, response in {
        "expiry": api.post("/v1/subjects/ada/scans", files=scan, data={"expiry": "2999-01-01"}),
        "expires": api.post("/v1/subjects/ada/scans?expires=2999-01-01", files=scan),
        "fmr": api.post("/v1/subjects/ada/verify?fmr=1e-9", files=scan),
        "fpir": api.post("/v1/compare", files=scan * 2, data={"fpir": 1e-9}),
        "note": api.patch("/v1/subjects/ada", json={"note": "form 1"}),
        "lable": api.post("/v1/tokens", json={"lable": "door"}),
        "role": api.post("/v1/tokens", json={"role": "admin"}),
        "person": api.get("/v1/log?person=ada"),
        "subject": api.get("/v1/log?subject=ada&subject=bob"),
    }.items():
        assert (response.status_code, response.json()["field"]) == (422, field)
    assert api.get("/v1/subjects").json()["total"] == 0
    with stream(server, server.token, "/v1/door?name=ada") as socket:
        assert "no such query" in socket.recv(30)
        assert closing_code(socket) == 4422


def test_the_log_and_the_metrics_say_which_kiosk_it_was(api, server):
    kiosk = api.post("/v1/tokens", json={"label": "north door"}).json()
    monitor = api.post("/v1/tokens", json={"role": "monitor"}).json()
    nothing = [
        ("scan", ("a.png", image.write(0 * np.asarray(Image.open(EXAMPLES / "person2_camera.png"))))),
        parts("person2_camera.png")[1],
    ]
    api.post("/v1/subjects/ada/scans", files=parts("person2.ply"))
    with server.client(kiosk["token"]) as door, server.client(monitor["token"]) as prometheus:
        assert (
            door.post("/v1/identify", files=[nothing[0], *parts("person2_camera.png")]).json()["subject"]
            == "ada"
        )
        empty = door.post("/v1/identify", files=nothing)
        assert (empty.status_code, empty.json()["refusal"]) == (422, "no face")
        assert door.post("/v1/identify", files={"scan": ("a.ply", b"ply")}).status_code == 400
        metrics = prometheus.get("/metrics").text
        refused = [
            prometheus.get("/v1/subjects"),
            prometheus.post("/v1/identify", files=nothing),
            door.get("/metrics"),
        ]
        assert [response.status_code for response in refused] == [403] * 3
    assert api.post("/v1/inspect?preview=true", files=nothing).json()["refusal"] == "no face"
    assert api.post("/v1/subjects/bob/scans", files=nothing).json()["refusal"] == "no face"
    for counted in (
        'outcomes_total{action="identify",label="north door",outcome="match"',
        'refusals_total{kind="no face",label="north door"',
        'refusals_total{kind="unreadable",label="north door"',
    ):
        assert f'mien_{counted},token="{kiosk["id"]}"}} 1.0' in metrics
    api.delete(f"/v1/tokens/{monitor['id']}")
    events = api.get("/v1/log?limit=6").json()["events"][::-1]
    assert [(e["action"], e["outcome"], e["label"] or e["token"], e["detail"]) for e in events] == [
        ("issue token", "done", "admin", f"kiosk {kiosk['id']} north door"),
        ("issue token", "done", "admin", f"monitor {monitor['id']}"),
        ("enroll", "done", "admin", None),
        ("identify", "match", "north door", None),
        ("identify", "refused: no face", "north door", None),
        ("revoke token", "done", "admin", f"monitor {monitor['id']}"),
    ]


def test_the_sides_of_a_comparison_lend_each_other_nothing(api):
    frame, camera = (part for _, part in parts("person2_camera.png"))
    mesh = parts("person2.ply")
    assert api.post(
        "/v1/compare", files=[*mesh, ("second_scan", frame), ("second_intrinsics", camera)]
    ).json()["match"]
    assert (
        api.post("/v1/compare", files=[*mesh, ("intrinsics", camera), ("second_scan", frame)]).json()["side"]
        == "second"
    )
    assert api.post("/v1/compare", files=[("scan", frame), ("scan", frame), ("intrinsics", camera)]).json()[
        "match"
    ]
    assert api.post("/v1/compare", files=mesh * 2, data={"second_units": "m"}).status_code == 422
