"""A recording by RealSense's own library, through a WebSocket, and to the kiosk's screen in a real
browser."""

import httpx
import pytest
from playwright.sync_api import expect

import mien
from tests.browsers import check_layout, launched
from tests.door.recordings import arrays, enrol_visitor, record_realsense
from tests.service.desk import enrol, go, opened, sign_in
from tests.service.server import Server
from tests.service.test_streams import play, stream


@pytest.fixture
def server(request, tmp_path):
    """It plays the packaged visit or enrolment over and over, with an empty room in between."""
    frames, camera = arrays(request.param)
    record_realsense(tmp_path / "camera.db3", [*[0 * frames[0]] * 15, *frames, *frames[:-15:-1]], camera)
    if request.param == "visit":
        enrol_visitor(tmp_path / "people.db")
    with Server(tmp_path / "people.db", "--camera", tmp_path / "camera.db3", "--replay") as running:
        yield running


@pytest.fixture
def page(server):
    with launched("chromium") as browser, opened(browser, server.url) as page:
        yield page


@pytest.mark.parametrize("server", ["visit"], indirect=True)
def test_the_kiosk_asks_and_then_welcomes(server, page, tmp_path):
    token = server.admin.post("/v1/tokens").json()["token"]
    page.goto(f"{server.url}/kiosk")
    for typed in ("“wrong”", token):
        page.get_by_label("Kiosk token").fill(typed)
        page.keyboard.press("Enter")
        if typed != token:
            expect(page.get_by_role("alert")).to_contain_text("not valid")
            check_layout(page, "kiosk-sign-in")
    for words in ("Step up", "open your mouth", "Welcome, visitor"):
        page.wait_for_function(
            "words => document.querySelector('#message').textContent.includes(words)", arg=words
        )
    expect(page.get_by_alt_text("The face at the camera")).to_have_js_property("naturalWidth", 220)
    check_layout(page, "kiosk")
    with stream(server, token, "/v1/screen") as socket:
        assert not any("score" in socket.recv(30).partition('"face"')[0] for _ in range(10))

    frames, camera = arrays("visit")
    with stream(server, token) as socket:
        recorded = [frame for frame in mien.frames(tmp_path / "camera.db3") if len(frame.points)]
        for frame, depth in zip(recorded, frames, strict=False):
            depth[depth > 0] = frame.points[:, 2].round()
        assert list(play(socket, frames, camera))[-1]["subject"] == "visitor"


@pytest.mark.parametrize("server", ["enrolment"], indirect=True)
def test_the_page_guides_an_enrolment(server, page):
    sign_in(page)
    go(page, "Camera")
    expect(page.locator("#camera")).to_be_visible()
    abandoned = enrol(page, "Gone", "form 8")
    page.wait_for_function("() => document.querySelector('#camera fieldset').disabled")
    go(page, "People")  # Nobody watches the camera now, so whoever comes to it must not get that name.
    go(page, "Camera")
    page.wait_for_function("() => document.querySelector('#guidance').textContent.includes('is ready')")
    expect(abandoned).to_contain_text("Gone may or may not be enrolled")
    outcome = enrol(page, "Ada", "form 9")
    page.wait_for_function("() => document.querySelector('#guidance').textContent.includes('to your')")
    expect(outcome).to_contain_text("Enrolled Ada")
    check_layout(page, "camera")
    assert server.admin.get("/v1/subjects/Ada").json()["consent"] == "form 9"
    assert server.admin.get("/v1/subjects/Gone").status_code == 404
    assert httpx.post(f"{server.url}/v1/subjects/Bob/views", json={}, trust_env=False).status_code == 401
