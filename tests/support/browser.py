"""The system's Chromium, driven by Playwright, for pages on loopback."""

import contextlib
from urllib.parse import urlsplit

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.support.programs import find_program

DESKTOP, PHONE = (1440, 900), (390, 844)
_PATIENCE_MS = 60_000
_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]


@contextlib.contextmanager
def chromium():
    """Playwright runs an event loop in this thread meanwhile, so Django's ORM and asyncio.run need another."""
    program = find_program("chromium", "chromium-browser", "google-chrome")
    expect.set_options(timeout=_PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_FLAGS)
        try:
            yield browser
        finally:
            browser.close()


@contextlib.contextmanager
def open_page(browser, size=DESKTOP, theme="light", **options):
    """A page whose `problems` lists console errors, uncaught exceptions and requests that leave loopback."""
    with browser.new_context(viewport={"width": size[0], "height": size[1]}, color_scheme=theme, **options) as context:
        context.set_default_timeout(_PATIENCE_MS)
        page = context.new_page()
        page.problems = problems = []
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("request", lambda request: _is_outside(request.url) and problems.append(f"requested {request.url}"))
        yield page


def visit(page, url):
    """Open a page, and wait until its socket is connected and its charts are drawn."""
    page.goto(url)
    settle(page)


def settle(page):
    expect(page.locator("body[data-live=live]")).to_be_attached()
    expect(page.locator(".plot:not(.js-plotly-plot)")).to_have_count(0)


def serious_violations(page):
    return [
        f"{violation['id']}: {node['html'][:200]} {node['failureSummary']}"
        for violation in Axe().run(page).response["violations"]
        if violation["impact"] in ("serious", "critical")
        for node in violation["nodes"]
    ]


def _is_outside(url):
    return urlsplit(url).hostname not in (None, "127.0.0.1", "localhost")
