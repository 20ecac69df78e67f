import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "these tests need chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def visit(browser):
    """Opens a page. The test fails if it logs an error, or asks for anything outside its own folder."""
    faults, pages = [], []

    def open_page(url, *, server_may_fail=False, **settings):
        page = browser.new_page(**settings)
        pages.append(page)
        home = url.partition("?")[0]

        def check_request(request):
            if not request.url.startswith(home):
                faults.append(request.url)

        def check_message(message):
            is_excused = server_may_fail and message.text.startswith("Failed to load resource")
            if message.type == "error" and not is_excused:
                faults.append(message.text)

        page.on("request", check_request)
        page.on("console", check_message)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.goto(url)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not faults
