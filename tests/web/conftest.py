"""One browser, one archive and one demo serve all the tests here. A test that writes makes its own topic."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from support import study
from support.commands import Commands
from support.pages import FLAGS, address
from support.streams import write_lines

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "these tests need chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def visit(browser):
    """Opens a page. The test fails if it logs an error, or asks for anything outside its own folder."""
    faults, pages = [], []

    def open_page(home, view=None, *, server_may_refuse=False, **settings):
        page = browser.new_page(**settings)
        pages.append(page)

        def check_request(request):
            if not request.url.startswith((home, "blob:", "data:")):
                faults.append(request.url)

        def check_message(message):
            is_excused = server_may_refuse and message.text.startswith("Failed to load resource")
            if message.type == "error" and not is_excused:
                faults.append(f"{message.text} {message.location['url']}")

        page.on("request", check_request)
        page.on("console", check_message)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.goto(address(home, **view or {}))
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not faults


@pytest.fixture(scope="package")
def commands(tmp_path_factory):
    with Commands(tmp_path_factory.mktemp("study")) as moodwire:
        write_lines(moodwire.folder / "autumn.jsonl", study.study_posts())
        yield moodwire


@pytest.fixture(scope="package")
def explore(commands):
    return commands.start(
        "explore",
        "autumn.jsonl",
        *study.OPTIONS,
        "--port",
        0,
        "--no-open",
        env={"MOODWIRE_TOKEN": study.TOKEN},
    )


@pytest.fixture(scope="package")
def explored(explore):
    """The address of the study's page in `explore`."""
    return f"{explore.url}/"


@pytest.fixture(scope="package")
def report(commands):
    """The address of the study's report."""
    commands.run("replay", "autumn.jsonl", *study.OPTIONS, "--every", "1h", "--out", "out")
    return (commands.folder / "out/report.html").as_uri()


@pytest.fixture(params=["explored", "report"])
def archive(request):
    """Each in turn, for what the two must do alike."""
    return request.getfixturevalue(request.param)
