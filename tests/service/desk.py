"""The page in a real browser, driven as a receptionist would."""

from contextlib import contextmanager

from playwright.sync_api import expect

from mien.data import EXAMPLES
from tests.service.server import TOKEN

# A link that can hold back or lose the answers to some calls. The calls themselves reach the server.
_LINK = """() => {
  const direct = window.fetch;
  window.link = { sent: [] };
  window.fetch = async (url, options) => {
    const call = `${options?.method} ${url}`;
    link.sent.push(call);
    const response = await direct(url, options);
    while (link.hold && new RegExp(link.hold).test(call)) await new Promise((done) => setTimeout(done, 20));
    if (link.lose && new RegExp(link.lose).test(call)) throw new TypeError("lost");
    return response;
  };
}"""


@contextmanager
def opened(browser, url):
    """A tab that accepts every question, and in which no script fails, runs unbidden or calls elsewhere."""
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on(
            "request", lambda sent: sent.url.startswith((url, "data:", "blob:")) or faults.append(sent.url)
        )
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(url)
        yield page
        assert (faults, page.title()) == ([], "mien"), faults


def sign_in(page, token=TOKEN):
    expect(page.get_by_label("Admin token")).to_be_focused()
    page.get_by_label("Admin token").fill(token)
    page.keyboard.press("Enter")


def link(page, **state):
    """Set the patterns of the calls whose answers to `hold` or to `lose`."""
    if not page.evaluate("Boolean(window.link)"):
        page.evaluate(_LINK)
    page.evaluate("state => Object.assign(link, state)", state)


def go(page, section):
    page.get_by_role("navigation").get_by_role("link", name=section).click()


def press(within, name):
    within.get_by_role("button", name=name).click()


def choose(page, *files, says="A usable face"):
    """A bare name is a packaged example's."""
    page.locator("#desk [type=file]").set_input_files([EXAMPLES / file for file in files])
    expect(page.locator("#desk .chosen")).to_contain_text((EXAMPLES / files[0]).name)
    expect(page.locator("#quality")).to_contain_text(says)


def enrol(page, name, consent="form 1", expires=""):
    """Ends with Enter in the consent note, and gives the place of the outcome."""
    form = page.locator("section:visible")
    form.get_by_label("Their name").fill(name)
    form.get_by_label("Consent ends on").fill(expires)
    form.get_by_label("Consent note").fill(consent)
    page.keyboard.press("Enter")
    return form.locator(".enrolments > *").first
