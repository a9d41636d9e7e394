"""The desk's page, in Chromium and in Firefox."""

import json
import re
import shutil
import zipfile
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import mien
from mien.data import EXAMPLES
from tests.browsers import check_layout, launched
from tests.service.desk import choose, enrol, go, link, opened, press, sign_in
from tests.service.server import TOKEN, Server, parts

MARKUP = "<img src=x onerror=document.title='ran'>"
DEPTH = np.array(Image.open(EXAMPLES / "person2_camera.png"))
FOR_PROGRAMMERS = re.compile(r"--|Error|\(.*\)|allow the duplicate|force it|intrinsics")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("desk") / "people.db") as running:
        yield running


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request):
    with launched(request.param) as running:
        yield running


@pytest.fixture
def page(browser, server):
    """Signed in, with nobody enrolled."""
    for name in enrolled(server):
        server.admin.delete(f"/v1/subjects/{quote(name, safe='')}").raise_for_status()
    with opened(browser, server.url) as page:
        sign_in(page)
        expect(page.locator("#desk")).to_be_visible()
        yield page


def enrolled(server):
    return {person["subject"]: person for person in server.admin.get("/v1/subjects").json()["subjects"]}


def add(server, name, *examples, **terms):
    path = f"/v1/subjects/{quote(name, safe='')}/scans"
    server.admin.post(path, files=parts(*examples), data=terms).raise_for_status()


def test_a_result_outlives_neither_its_scan_nor_its_person(page, server, tmp_path):
    add(server, "Ada", "person1.ply")
    answer, latest = page.locator("#answer"), tmp_path / "latest.ply"
    for example, verdict in (("person1_laughing.ply", "This is Ada"), ("stranger.ply", "Not recognised")):
        shutil.copy(EXAMPLES / example, latest)
        choose(page, latest)
        expect(answer).to_be_empty()
        expect(page.locator("#desk [type=file]")).to_have_value("")  # A browser ignores the same file again.
        press(page, "Identify")
        expect(answer).to_contain_text(verdict)
    page.get_by_label("Or check a name").fill("Ada")
    page.keyboard.press("Enter")
    expect(answer).to_contain_text("No match for Ada")
    expect(answer).to_contain_text("no more alike than two strangers")

    choose(page, "person1.ply")
    link(page, hold="identify")
    press(page, "Identify")
    choose(page, "person3.ply")
    link(page, hold=None)
    choose(page, "person1_laughing.ply")
    expect(answer).to_be_empty()

    press(page, "Identify")
    expect(answer).to_contain_text("This is Ada")
    check_layout(page, "identified")
    canvas = page.locator("canvas")
    expect(canvas).to_have_css("touch-action", re.compile("pan-y"))
    before = canvas.evaluate("canvas => canvas.toDataURL()")
    canvas.press("ArrowRight")
    canvas.evaluate("() => new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    assert canvas.evaluate("canvas => canvas.toDataURL()") != before
    server.admin.delete("/v1/subjects/Ada")
    expect(answer).to_have_text("The person who matched is no longer enrolled under that name.")


def test_each_enrolment_has_its_own_terms_and_a_way_forward(page, server):
    add(server, "Ada", "person1.ply")
    choose(page, "person1_laughing.ply")
    expect(enrol(page, "Eve", "Eve's form", "2999-01-01")).to_contain_text("already enrolled as Ada")
    choose(page, "person3.ply")
    page.locator("#desk").get_by_label("Consent note").fill("typed, and then they left")
    choose(page, "person2.ply")
    for label in ("Their name", "Consent note", "Consent ends on"):
        expect(page.locator("#desk").get_by_label(label)).to_have_value("")
    expect(enrol(page, MARKUP, "own form")).to_contain_text(f"Enrolled {MARKUP}")
    expect(page.locator("#answer")).to_be_empty()
    expect(enrol(page, "Ada")).to_contain_text("Ada was not enrolled")
    choose(page, "person4.ply")
    expect(enrol(page, "Ada")).to_contain_text("does not match the other scans of Ada")
    expect(page.locator("#desk .enrolments")).not_to_contain_text(FOR_PROGRAMMERS)
    check_layout(page, "enrolments")

    press(page, "I am sure that it is them")
    expect(page.locator("#desk .enrolments")).to_contain_text("Enrolled Ada")
    page.get_by_role("button", name="They are two people").last.click()
    expect(page.locator("#desk .enrolments")).to_contain_text("Enrolled Eve")
    found = {
        name: (p["scans"], p["consent"], (p["expires"] or "")[:4]) for name, p in enrolled(server).items()
    }
    assert found == {"Ada": (2, "form 1", ""), MARKUP: (1, "own form", ""), "Eve": (1, "Eve's form", "2999")}


def test_a_slow_or_lost_answer_hides_nothing_and_stores_once(page, server):
    choose(page, "person1.ply")
    link(page, hold="/scans")
    outcome = enrol(page, "Ada")
    page.keyboard.press("Enter")
    choose(page, "person3.ply")
    expect(outcome).to_have_text("Enrolling Ada from person1.ply…")
    link(page, hold=None, lose="Bob/scans")
    expect(outcome).to_contain_text("Enrolled Ada")
    assert page.evaluate("link.sent.filter(call => call.endsWith('Ada/scans')).length") == 1

    expect(enrol(page, "Bob")).to_contain_text("Bob may or may not be enrolled")
    link(page, lose=None)
    press(page, "Send again")
    expect(outcome).to_contain_text("Enrolled Bob")
    assert {name: person["scans"] for name, person in enrolled(server).items()} == {"Ada": 1, "Bob": 1}


def test_following_the_advice_on_a_refused_file_works(page, tmp_path):
    quality = page.locator("#quality")
    (tmp_path / "notes.json").write_text("{]")
    choose(page, "person2_camera.png", says="needs its camera file")
    expect(quality.get_by_role("button", name="Add the camera file")).to_be_visible()
    choose(page, tmp_path / "notes.json", says="does not describe a camera")
    choose(page, "person2_camera.json")
    choose(page, "person4_glasses.png", says="needs its camera file")

    Image.fromarray(10 * DEPTH).save(tmp_path / "tenths.png")
    choose(page, tmp_path / "tenths.png", "person2_camera.json", says="Say which unit")
    check_layout(page, "refused")
    page.locator("#desk").get_by_label("Or so many millimetres").fill("0.1")
    page.keyboard.press("Enter")
    expect(quality).to_contain_text("A usable face")

    (tmp_path / "cut.ply").write_bytes((EXAMPLES / "person1.ply").read_bytes()[:1000])
    (tmp_path / "letter.docx").write_text("Dear Ada")
    for name in ("cut.ply", "letter.docx"):
        choose(page, tmp_path / name, says="Export it again")
        expect(quality).not_to_contain_text(FOR_PROGRAMMERS)
    page.locator("#desk select").select_option("print.png")
    expect(quality).to_contain_text("No face was found")
    expect(page.get_by_role("button", name="Identify")).to_be_disabled()

    Image.fromarray(np.full_like(DEPTH, 900)).save(tmp_path / "wall.png")
    choose(page, tmp_path / "wall.png", "person2_camera.png", "person2_camera.json", says="1 of 2 frames")
    expect(enrol(page, "Bo")).to_contain_text("Enrolled Bo")


def test_compare_keeps_its_sides_apart(page, tmp_path):
    go(page, "Compare")
    first, second = (page.locator("#compare [type=file]").nth(side) for side in range(2))
    verdict, latest = page.locator("#compare .verdict"), tmp_path / "latest.ply"
    first.set_input_files([EXAMPLES / "person2_camera.png", EXAMPLES / "person2_camera.json"])
    for example, words in (("person2.ply", "The same person"), ("stranger.ply", "No match")):
        second.set_input_files(shutil.copy(EXAMPLES / example, latest))
        expect(verdict).to_contain_text(words)
    expect(page.get_by_alt_text("heat map")).to_have_js_property("naturalWidth", 300)
    check_layout(page, "compared")

    # The same view without its left edge, which the first side's camera file does not fit.
    camera = {"width": 630, "height": 480, "fx": 580, "fy": 580, "cx": 309.5, "cy": 239.5}
    Image.fromarray(DEPTH[:, 10:]).save(tmp_path / "cut.png")
    (tmp_path / "cut.json").write_text(json.dumps(camera))
    second.set_input_files(tmp_path / "cut.png")
    expect(verdict).to_contain_text(
        "The second scan, cut.png, cannot be usedA depth image needs its camera file"
    )
    expect(page.get_by_alt_text("heat map")).to_be_hidden()
    second.set_input_files(tmp_path / "cut.json")
    expect(verdict).to_contain_text("The same person")
    page.locator("#compare select").first.select_option("print.png")
    expect(verdict).to_contain_text("The first scan, print.png, cannot be usedNo face")


def test_the_list_of_people_and_a_removal_that_fails(page, server):
    for name, example in ((MARKUP, "person1.ply"), ("Zoë/李", "person3.ply"), ("W" * 200, "person2.ply")):
        add(server, name, example, consent=f"Signed by {name}", expires="2999-01-01")
    go(page, "People")
    names = page.locator("#list tbody a")
    expect(names).to_have_text([MARKUP, "Zoë/李", "W" * 200])
    link(page, lose="DELETE")
    press(page, "Remove Zoë/李")
    expect(page.locator("#list tr:has-text('Signed by Zoë') + tr")).to_contain_text(
        "Zoë/李 may still be enrolled"
    )
    check_layout(page, "people")
    link(page, lose=None)
    press(page, "Remove Zoë/李")
    expect(page.locator("#list h2")).to_have_text("People: 2 enrolled")
    page.get_by_label("Search by name").fill("img")
    expect(names).to_have_text([MARKUP])
    assert set(enrolled(server)) == {MARKUP, "W" * 200}


def test_a_person_s_page(page, server, browser):
    add(server, "a/scans", "person1.ply", "person1_laughing.ply", consent="form 1", expires="2999-01-01")
    add(server, "Bob", "person3.ply")
    go(page, "People")
    page.get_by_role("link", name="a/scans").click()
    person = page.locator("#person")
    expect(person.locator("img")).to_have_count(2)
    person.get_by_label("Name", exact=True).fill("Bob")
    press(person, "Save")
    expect(person).to_contain_text("Bob is enrolled already")
    person.get_by_label("Name", exact=True).fill("Ada")
    person.get_by_label("Consent ends on").fill("")
    press(person, "Save")
    expect(person.locator("h2")).to_have_text("Ada")
    expect(person.locator("tbody td:nth-child(2)")).to_contain_text(["Details changed", "Enrolled"])
    assert "Ada" not in page.url
    check_layout(page, "person")
    press(person, "Remove scan 2")
    expect(person.locator("img")).to_have_count(1)
    assert [enrolled(server)["Ada"][key] for key in ("scans", "consent", "expires")] == [1, "form 1", None]
    if browser.browser_type.name == "chromium":  # Playwright is not told of Firefox's downloads.
        with page.expect_download() as download:
            press(person, "Download their data")
        assert zipfile.is_zipfile(download.value.path())

    person.get_by_label("Their other name").fill("Bob")
    press(person, "Merge")
    press(person, "merge anyway")
    expect(person).to_contain_text("Ada was merged into Bob")
    press(person, "Remove this person")
    expect(person).to_contain_text("Removed Bob")
    expect(person.locator("img")).to_have_count(0)
    assert not enrolled(server)


def test_consent_that_has_ended_can_be_renewed(page, server, faces):
    with mien.Gallery(server.command[server.command.index("--gallery") + 1]) as gallery:
        gallery.enroll("Ada", faces["person1"])
        gallery.edit("Ada", expires=datetime.now(UTC) + timedelta(seconds=1))
    while enrolled(server):
        page.wait_for_timeout(100)
    go(page, "People")
    page.get_by_label("whose consent has ended").check()
    page.get_by_role("link", name="Ada").click()
    person = page.locator("#person")
    expect(person).to_contain_text("Their consent has ended")
    for day, outcome in (("2020-01-01", "after today"), ("2999-01-01", "Saved")):
        person.get_by_label("Consent ends on").fill(day)
        press(person, "Save")
        expect(person).to_contain_text(outcome)
    assert enrolled(server)["Ada"]["expires"].startswith("2999")


def test_tokens(page, server):
    expect(page.get_by_role("link", name="Camera")).to_be_hidden()
    go(page, "People")
    page.get_by_text("Kiosk tokens").click()
    page.get_by_label("Where it will be used").fill("Front door")
    page.keyboard.press("Enter")
    token = page.locator("#tokens code").inner_text()
    expect(page.get_by_role("button", name="Revoke Front door")).to_be_visible()
    check_layout(page, "tokens")
    with server.client(token) as kiosk:
        assert kiosk.post("/v1/identify", files=parts("stranger.ply")).status_code == 200
        press(page, "Revoke Front door")
        expect(page.locator("#tokens")).to_contain_text("Revoked")
        assert kiosk.post("/v1/identify", files=parts("stranger.ply")).status_code == 401

    press(page, "Sign out")
    sign_in(page, "“wrong 李”")
    expect(page.get_by_role("alert")).to_contain_text("not the admin token")
    check_layout(page, "sign-in")
    sign_in(page, f"“{TOKEN}”")
    expect(page.locator("#desk")).to_be_visible()
