"""A real headless Chromium for the tests of HTML reports."""

import shutil
from contextlib import contextmanager
from dataclasses import dataclass, field

import pytest

LAPTOP = {"width": 1366, "height": 768}
PHONE = {"width": 390, "height": 844}

_NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
_QUIET = ["--disable-background-networking", "--disable-component-update", "--no-pings"]


@dataclass
class Visit:
    page: object
    errors: list[str] = field(default_factory=list)  # Console errors, exceptions and dialogs.
    requests: list[str] = field(default_factory=list)  # Anything but the file itself.

    def scrolls_sideways(self):
        return self.page.evaluate("document.documentElement.scrollWidth > innerWidth")


@contextmanager
def chromium():
    """A browser, or a skipped test where there is none."""
    executable = next(filter(None, map(shutil.which, _NAMES)), None)
    if executable is None:
        pytest.skip("no Chromium or Chrome on PATH")
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=executable, args=_QUIET)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def visit(browser, path, viewport=LAPTOP, **options):
    """Open a file, offline, and record what goes wrong and what the page asks for."""
    address = path.resolve().as_uri()
    with browser.new_context(viewport=viewport, offline=True, **options) as context:
        page = context.new_page()
        seen = Visit(page)

        def on_console(message):
            if message.type == "error":
                seen.errors.append(message.text)

        def on_dialog(dialog):
            seen.errors.append(f"dialog: {dialog.message}")
            dialog.dismiss()

        def on_request(request):
            if request.url != address and not request.url.startswith("data:"):
                seen.requests.append(request.url)

        page.on("console", on_console)
        page.on("pageerror", lambda error: seen.errors.append(str(error)))
        page.on("dialog", on_dialog)
        page.on("request", on_request)
        page.goto(address)
        yield seen
