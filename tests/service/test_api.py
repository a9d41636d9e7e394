import json
import subprocess
import sys
from urllib.parse import quote

import numpy as np

from mien.data import EXAMPLES
from tests.helpers import run
from tests.service.server import TOKEN, Server, parts


def test_a_person_s_whole_life_over_http(server, tmp_path):
    api, path = server.admin, f"/v1/subjects/{quote('Zoë/李', safe='')}"
    enrolled = api.post(
        f"{path}/scans", files=parts("person2.ply"), data={"consent": "form 1", "expires": "2999-01-01"}
    ).json()
    assert (enrolled["subject"], enrolled["scans"], enrolled["consent"]) == ("Zoë/李", 1, "form 1")
    assert api.get(path).json() == enrolled
    found = api.post("/v1/identify", files=parts("person2_camera.png")).json()
    (line,) = run(
        "identify", EXAMPLES / "person2_camera.png", "--gallery", tmp_path / "people.db", "--json"
    ).lines
    assert found == {**line, "scan": "person2_camera.png"}
    assert api.post(f"{path}/verify", files=parts("print.png", "person2_camera.png")).json()["match"] is True
    assert api.post(f"{path}/verify", files=parts("stranger.ply")).json()["match"] is False
    assert api.post("/v1/compare", files=parts("person1.ply", "person1_laughing.ply")).json()["match"] is True
    assert api.post("/v1/inspect", files=parts("print.png")).json()["refusal"] == "no face"
    assert (
        api.post("/v1/inspect", files=parts("person1.ply"), data={"units": "m"}).json()["refusal"]
        == "unknown scale"
    )
    camera = {"intrinsics": (EXAMPLES / "person2_camera.json").read_text()}
    assert (
        api.post("/v1/inspect", files=parts("person2_camera.png")[:1], data=camera).json()["usable"] is True
    )
    assert api.delete(path).json() == enrolled
    assert api.post("/v1/identify", files=parts("person2.ply")).json()["subject"] is None
    metrics = api.get("/metrics").text
    assert 'mien_decisions_total{action="verify",match="False"} 1.0' in metrics
    assert "Zo" not in metrics + server.output


def test_paging_and_searching(server):
    for name in ("ada", "Bob", "cara", "dan", "bobbie"):
        server.admin.post(
            f"/v1/subjects/{name}/scans", files=parts("person1.ply"), data={"allow_duplicate": "true"}
        )
    pages, after = [], -1
    while after is not None:
        page = server.admin.get("/v1/subjects", params={"limit": 2, "after": after}).json()
        pages.append([about["subject"] for about in page["subjects"]])
        after = page["next"]
    assert pages == [["ada", "Bob"], ["cara", "dan"], ["bobbie"]]
    assert [about["subject"] for about in server.admin.get("/v1/subjects?q=BOB").json()["subjects"]] == [
        "Bob",
        "bobbie",
    ]


def test_errors_are_problem_documents(server, tmp_path):
    api = server.admin
    api.post("/v1/subjects/ada/scans", files=parts("person1.ply"))
    (tmp_path / "points.bin").write_bytes(np.zeros(9, "f4").tobytes())
    linking = {
        "buffers": [{"uri": str(tmp_path / "points.bin")}],
        "bufferViews": [{"buffer": 0, "byteLength": 36}],
        "accessors": [{"bufferView": 0, "componentType": 5126, "count": 3, "type": "VEC3"}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}}]}],
    }
    beside_its_intrinsics = (str(EXAMPLES / "print.png"), (EXAMPLES / "print.png").read_bytes())
    for response, status, cause in [
        (api.post("/v1/identify", files=parts("print.png")), 422, "no face"),
        (api.post("/v1/identify", files={"scan": ("a.ply", b"ply")}), 400, "cut short"),
        (
            api.post("/v1/identify", files={"scan": (str(tmp_path / "a.gltf"), json.dumps(linking))}),
            400,
            "not beside it",
        ),
        (api.post("/v1/identify", files={"scan": beside_its_intrinsics}), 400, "intrinsics"),
        (api.post("/v1/identify"), 422, "required"),
        (api.post("/v1/compare", files=parts("person1.ply")), 400, "exactly 2"),
        (api.post("/v1/subjects/eve/scans", files=parts("person1.ply")), 409, "already enrolled"),
        (api.post("/v1/subjects/eve/verify", files=parts("person1.ply")), 404, "nobody"),
        (api.get("/v1/nothing"), 404, "Not Found"),
    ]:
        assert (response.status_code, response.headers["content-type"]) == (
            status,
            "application/problem+json",
        )
        assert cause in response.json()["reason"]


def test_two_servers_on_one_postgresql(postgres):
    url = postgres.new_database()
    with Server(url) as one, Server(url) as two:
        one.admin.post("/v1/subjects/ada/scans", files=parts("person1.ply"))
        issued = one.admin.post("/v1/tokens").json()
        with two.client(issued["token"]) as kiosk:
            assert kiosk.post("/v1/identify", files=parts("person1_laughing.ply")).json()["subject"] == "ada"
            one.admin.delete("/v1/subjects/ada")
            assert kiosk.post("/v1/identify", files=parts("person1_laughing.ply")).json()["subject"] is None
            one.admin.delete(f"/v1/tokens/{issued['id']}")
            assert kiosk.post("/v1/identify", files=parts("person1.ply")).status_code == 401


def test_schemathesis_finds_no_server_error(server, tmp_path):
    command = [
        sys.executable,
        "-m",
        "schemathesis.cli",
        "run",
        f"{server.url}/openapi.json",
        "-H",
        f"Authorization: Bearer {TOKEN}",
    ]
    checks = "not_a_server_error,content_type_conformance,response_schema_conformance,status_code_conformance"
    options = ["--checks", checks, "--max-examples", "25", "--seed", "1", "--phases", "coverage,fuzzing"]
    result = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "passed" in result.stdout
