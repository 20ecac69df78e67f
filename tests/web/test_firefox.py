"""The main ways through the page, in Firefox through WebDriver."""

import base64
import shutil
import subprocess

import pytest
from PIL import Image
from selenium.common import StaleElementReferenceException
from selenium.webdriver import ActionChains, Firefox, FirefoxOptions, FirefoxService
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from support.pages import HOSTILE_TEXT, HOSTILE_TOPIC, address
from support.servers import TOOLS, wait_until


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module")
def firefox(downloads):
    options = FirefoxOptions()
    assert shutil.which("firefox-esr"), "these tests need firefox-esr on PATH"
    options.binary_location = shutil.which("firefox-esr")
    options.add_argument("--headless")
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", str(downloads))
    options.set_preference("browser.download.alwaysOpenPanel", False)
    # Given both programs, Selenium downloads nothing.
    with Firefox(options, FirefoxService(str(TOOLS / "geckodriver/bin/geckodriver"))) as driver:
        driver.set_window_size(1300, 800)
        yield driver


def find(firefox, selector, text=""):
    """The first element with this text in it, once the screen has all its answers."""

    def present(_):
        is_busy = firefox.find_elements(By.CSS_SELECTOR, "[aria-busy]")
        found = [] if is_busy else firefox.find_elements(By.CSS_SELECTOR, selector)
        return next((each for each in found if text in each.text), None)

    return WebDriverWait(firefox, 60, 0.05, [StaleElementReferenceException]).until(
        present, f"{selector} {text}"
    )


def test_from_a_shift_to_its_posts_and_back(firefox, archive):
    firefox.get(archive)
    link = find(firefox, ".story .onward")
    firefox.execute_script("arguments[0].scrollIntoView({block: 'center'})", link)
    scrolled = firefox.execute_script("return scrollY")
    assert scrolled > 200
    link.click()
    find(firefox, "#examples h2", "Posts from 24 Oct 2024")
    find(firefox, "#examples mark.negative")
    firefox.back()
    # Firefox scrolls by fractions of a pixel, and by a line more if one is added above.
    wait_until(lambda: firefox.execute_script("return scrollY") == pytest.approx(scrolled, abs=30))

    firefox.get(address(archive, topic="zorvex"))
    surface = find(firefox, ".surface")
    ActionChains(firefox).click_and_hold(surface).move_by_offset(150, 0).release().perform()
    assert "range=2024-10-24" in firefox.current_url
    find(firefox, "#examples .more").click()
    find(firefox, "#field-q").send_keys("fees")
    find(firefox, ".post:first-child", "hidden fees")

    firefox.get(address(archive, topic=HOSTILE_TOPIC))
    assert find(firefox, "#examples .text").text == HOSTILE_TEXT


def test_a_comparison_is_saved_and_printed(firefox, report, downloads):
    firefox.get(address(report, topic="zorvex", compare="plinvek"))
    find(firefox, ".comparison", "24 Oct 2024")
    find(firefox, "button", "PNG").click()

    def colours():
        with Image.open(downloads / "moodwire-zorvex-plinvek.png") as picture:
            return {colour for _, colour in picture.convert("RGB").getcolors(1 << 20)}

    assert {(28, 39, 56), (0, 114, 178)} <= wait_until(colours)  # The two lines.
    pdf = base64.b64decode(firefox.print_page())
    text = subprocess.run(["pdftotext", "-", "-"], input=pdf, capture_output=True, check=True).stdout.decode()
    for wanted in ("Autumn study", "Share of voice", "28 Oct"):
        assert wanted in text


def test_a_topic_is_made_checked_and_deleted(firefox, explored):
    firefox.get(address(explored, view="edit"))
    find(firefox, "#field-q").send_keys("noon")
    find(firefox, ".preview .post", "due at noon")
    find(firefox, "button", "Save").click()
    find(firefox, "a", "Check this topic").click()
    find(firefox, ".asked .text")
    ActionChains(firefox).send_keys("2").perform()
    find(firefox, ".tally", "1 post labelled")
    firefox.get(address(explored, topic="noon", view="edit"))
    find(firefox, "button", "Delete the topic").click()
    find(firefox, "#toast", "noon is deleted")
