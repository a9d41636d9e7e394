"""The page in a real browser. MIEN_TEST_SCREENSHOTS names a folder for pictures of each step."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from mien.data import EXAMPLES
from tests.conftest import lacking
from tests.service.server import TOKEN

MARKUP = "<img src=x onerror=document.title='ran'>"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
expect.set_options(timeout=30_000)


@pytest.fixture
def page(server):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        lacking("Chromium is not installed")
    with sync_playwright() as playwright:
        page, faults = (
            playwright.chromium.launch(executable_path=chromium, args=QUIET).new_page(
                viewport={"width": 1024, "height": 768}
            ),
            [],
        )
        page.on("pageerror", lambda error: faults.append(error))
        page.on(
            "request",
            lambda request: request.url.startswith((server.url, "data:")) or faults.append(request.url),
        )
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(server.url)
        yield page
        assert (faults, page.title()) == ([], "mien")


def screenshot(page, name):
    if folder := os.environ.get("MIEN_TEST_SCREENSHOTS"):
        page.screenshot(path=Path(folder) / f"{name}.png")


def sign_in(page, token):
    expect(page.get_by_label("Admin token")).to_be_focused()
    page.keyboard.type(token)
    page.keyboard.press("Enter")


def choose(page, example, verdict):
    page.locator("#desk select").select_option(example)
    expect(page.locator("#quality")).to_contain_text(verdict)


def test_enrol_identify_refuse_and_remove(page):
    answer = page.locator("#answer")
    sign_in(page, "wrong")
    expect(page.get_by_role("alert")).to_contain_text("not the admin token")
    sign_in(page, TOKEN)
    for name, example in ((MARKUP, "person1.ply"), ("Zoë/李", "person3.ply"), ("person2", "person2.ply")):
        choose(page, example, "A usable face")
        page.get_by_label("Name", exact=True).fill(name)
        page.get_by_role("button", name="Enrol").click()
        expect(answer).to_contain_text("note how they gave consent")
        page.keyboard.type(f"Signed by {name}")
        page.get_by_role("button", name="Enrol").press("Enter")
        expect(answer).to_contain_text(f"Enrolled {name}")

    page.locator("#desk input[type=file]").set_input_files(
        [EXAMPLES / "person2_camera.png", EXAMPLES / "person2_camera.json"]
    )
    page.get_by_role("button", name="Identify").click()
    expect(answer).to_contain_text("This is person2")
    screenshot(page, "identified")
    canvas = page.locator("canvas")
    before = canvas.evaluate("canvas => canvas.toDataURL()")
    canvas.press("ArrowRight")
    canvas.evaluate("() => new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    assert canvas.evaluate("canvas => canvas.toDataURL()") != before

    choose(page, "stranger.ply", "A usable face")
    expect(answer).to_be_empty()
    page.get_by_role("button", name="Identify").click()
    expect(answer).to_contain_text("Not recognised")
    page.get_by_label("Name", exact=True).fill(MARKUP)
    page.keyboard.press("Enter")
    expect(answer).to_contain_text(f"No match for {MARKUP}")
    screenshot(page, "stranger")
    choose(page, "print.png", "Scan again. No face")
    expect(page.get_by_role("button", name="Identify")).to_be_disabled()
    screenshot(page, "refused")

    page.get_by_role("link", name="People").click()
    names = page.locator("tbody td:first-child")
    expect(names).to_have_text([MARKUP, "Zoë/李", "person2"])
    screenshot(page, "people")
    page.get_by_role("button", name=f"Remove {MARKUP}").click()
    expect(names).to_have_count(2)
    page.get_by_label("Search by name").fill("李")
    expect(names).to_have_text(["Zoë/李"])
    page.get_by_role("button", name="Remove Zoë/李").click()
    expect(names).to_have_count(0)
    page.reload()
    expect(names).to_have_text(["person2"])


def test_a_comparison_on_an_upright_tablet(page):
    page.set_viewport_size({"width": 768, "height": 1024})
    sign_in(page, TOKEN)
    page.get_by_role("link", name="Compare").click()
    first, second = (page.locator("#compare select").nth(side) for side in range(2))
    first.select_option("person1.ply")
    for example, verdict in (("person3.ply", "No match"), ("person1_laughing.ply", "The same person")):
        second.select_option(example)
        expect(page.locator("#compare .verdict")).to_contain_text(verdict)
    expect(page.get_by_alt_text("heat map")).to_have_js_property("naturalWidth", 300)
    assert page.evaluate("document.documentElement.scrollWidth") <= 768
    screenshot(page, "compared")
