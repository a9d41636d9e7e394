"""Real browsers, and checks that hold for every page. MIEN_TEST_SCREENSHOTS names a folder for pictures."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.conftest import lacking

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
_FIREFOX = {"channel": "moz-firefox", "firefox_user_prefs": {"network.dns.disabled": True}}
_PROGRAMS = {"chromium": ("chromium", "chromium-browser"), "firefox": ("firefox-esr", "firefox")}
expect.set_options(timeout=30_000)


@contextmanager
def launched(name):
    """The system's own Chromium, or its Firefox over WebDriver BiDi."""
    program = next(filter(None, map(shutil.which, _PROGRAMS[name])), None)
    if program is None:
        lacking(f"{name} is not installed")
    with sync_playwright() as playwright:
        options = {"args": _QUIET} if name == "chromium" else _FIREFOX
        with getattr(playwright, name).launch(executable_path=program, **options) as browser:
            yield browser


def check_layout(page, name):
    """What is on view fits a phone and a monitor, and axe finds no fault of accessibility in it."""
    before, in_chromium = page.viewport_size, page.context.browser.browser_type.name == "chromium"
    for width in (390, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        if in_chromium and (folder := os.environ.get("MIEN_TEST_SCREENSHOTS")):
            page.screenshot(path=Path(folder) / f"{name}-{width}.png", full_page=True)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    if in_chromium:  # Its rules are the same in any browser.
        found = Axe().run(page)
        assert not found.violations_count, found.generate_report()
    page.set_viewport_size(before)
