"""The live page in Chromium, on the demo."""

import re
import time

import pytest
from playwright.sync_api import expect

from support.commands import Commands
from support.pages import (
    PHONE,
    address,
    chart_point,
    downloaded_rows,
    drag,
    post_times_s,
    serious_faults,
    settled,
    span_s,
    view_of,
    wait_for_update,
)
from support.servers import wait_until
from support.website import Website


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with Commands(tmp_path_factory.mktemp("demo")) as moodwire:
        running = moodwire.start("demo", "--no-open", "--port", 0)
        wait_until(lambda: {"fall", "surge"} <= {s["kind"] for s in running.json("/api/overview")["shifts"]})
        yield running


@pytest.fixture
def home(demo):
    return f"{demo.url}/"


def test_the_first_screen_tells_the_outage_as_one_story(home, visit):
    page = visit(home, timezone_id="Asia/Tokyo")
    story = page.locator(".story")
    expect(story.locator(".headline")).to_have_text("zorvex: Sentiment fell as posts surged")
    expect(story).to_be_in_viewport()
    expect(story).to_contain_text(re.compile(r"Since .* \d+ minutes so far"))
    expect(story.locator(".figure").first).to_have_text(re.compile(r"\+0\.\d\d → −0\.\d\d"))
    expect(story.locator(".words")).to_contain_text(re.compile("outage|down|сбой"))
    expect(story.locator(".post").first).to_contain_text("Negative")
    expect(page.locator("#notices")).to_contain_text("Synthetic stream")
    expect(page.locator("#freshness")).to_contain_text("Times in Asia/Tokyo")

    assert serious_faults(page) == []

    names = page.locator("tbody .title a")
    expect(names.first).to_have_text("zorvex")
    page.get_by_role("link", name="Topic", exact=True).click()
    expect(names).to_have_text(["plinvek", "tavrelix", "zorvex"])
    page.get_by_role("link", name="Topic ↑").click()
    expect(names).to_have_text(["zorvex", "tavrelix", "plinvek"])
    page.get_by_label("Filter topics").press_sequentially("PLIN")
    expect(names).to_have_text(["plinvek"])
    wait_for_update(page)
    expect(page.get_by_label("Filter topics")).to_be_focused()
    [row] = downloaded_rows(page)
    start_s, end_s = span_s(f"{row['start']}_{row['end']}")
    assert (row["topic"], end_s - start_s) == ("plinvek", 3600)


def test_the_table_does_not_wait_for_the_server_and_rows_keep_the_focus(home, visit):
    page = settled(visit(home))
    page.route("**/api/**", lambda route: None)  # It never answers.
    page.get_by_role("link", name="Net sentiment").click()
    page.get_by_role("link", name="24h").click()
    assert view_of(page) == {"sort": "net", "window": "24h"}

    page.get_by_role("link", name="Net sentiment").click()
    names = page.locator("tbody .title a")
    expect(names.last).to_have_text("zorvex")
    names.last.focus()
    page.go_back()
    expect(names.first).to_have_text("zorvex")
    expect(names.first).to_be_focused()


def test_an_open_shift_shows_its_own_posts(demo, home, visit):
    starts = [shift["start"] for shift in demo.json("/api/shifts", topic="zorvex") if not shift["end"]]
    [began_s] = span_s(min(starts))
    for link in ("a.marker", ".story .onward"):
        page = visit(home, {"topic": "zorvex", "range": "6h", "order": "time"})
        page.locator(link).last.click()
        expect(page.locator("#examples h2")).to_contain_text("Posts from")
        assert min(post_times_s(settled(page).locator("#examples"))) >= began_s


def test_a_new_topic_gets_its_past(demo, home, visit):
    page = visit(home, {"view": "edit", "name": "rival", "q": "plinvek OR tavrelix"})
    expect(page.locator(".preview .post").first).to_be_visible()
    page.get_by_role("button", name="Save").click()
    page.get_by_role("link", name="6h").click()

    def counted_points():
        wait_for_update(page)  # Chromium drops downloads that come in a burst.
        return sum(row["counted"] == "yes" for row in downloaded_rows(settled(page), "CSV"))

    since_s = int(time.time()) - 6 * 3600
    wait_until(lambda: len(demo.json("/api/series", topic="rival", start_s=since_s)["points"]["posts"]) > 100)
    wait_until(lambda: counted_points() > 100)
    page.get_by_role("link", name="Edit").click()
    page.get_by_role("button", name="Delete the topic").click()
    expect(page.locator("tbody tr")).to_have_count(3)


def test_a_moment_and_a_zoom_are_in_the_url_and_outlast_updates(home, visit):
    page = visit(home, {"topic": "zorvex"})
    expect(page.locator("[aria-label=Range] [aria-current]")).to_have_text("1h")
    expect(page.locator(".plot .shift")).to_have_count(2)

    page.mouse.click(*chart_point(page, 0.92))
    expect(page.locator("#examples h2")).to_contain_text("Posts from")
    expect(settled(page).locator("#examples .post mark.negative").first).to_be_visible()
    start_s, end_s = span_s(view_of(page)["at"])
    times_s = post_times_s(page.locator("#examples"))
    assert times_s
    assert all(start_s <= time_s < end_s for time_s in times_s)

    drag(page, 0.7, 0.95)
    expect(page.locator("[aria-label=Range] [aria-current]")).to_have_count(0)
    zoom_s = span_s(view_of(page)["range"])
    assert zoom_s[1] - zoom_s[0] == pytest.approx(900, abs=60)  # Each end snaps to a bucket's.
    caption = settled(page).locator(".caption").inner_text()

    page.locator(".headline").select_text()
    place = "[scrollY, getSelection().toString()]"
    before = page.evaluate(place)
    wait_for_update(page)
    assert page.evaluate(place) == before
    assert before[1] == "Sentiment fell as posts surged"
    expect(page.locator(".caption")).to_have_text(caption)

    page.go_back()
    expect(page.locator("[aria-label=Range] [aria-current]")).to_have_text("1h")
    expect(page.locator("#examples h2")).to_contain_text("Posts from")


def test_languages_and_compared_topics_are_drawn_and_downloaded(demo, home, visit):
    page = visit(home, {"topic": "zorvex", "range": "6h", "split": "language"})
    for language in ("English", "Russian", "Kazakh"):
        expect(page.locator(".plot")).to_contain_text(language)
    assert {"en", "ru", "kk"} <= {row["lang"] for row in downloaded_rows(page, "CSV")}

    page.get_by_label("Compare with another topic").select_option("plinvek")
    expect(page.locator(".plot .key")).to_have_text(["zorvex", "plinvek"])
    row = [row for row in downloaded_rows(page, "CSV") if row["topic"] == "plinvek"][10]
    start_s, end_s = span_s(f"{row['start']}_{row['end']}")
    series = demo.json("/api/series", topic="plinvek", start_s=start_s, end_s=end_s, every_s=end_s - start_s)
    for field in ("posts", "negative", "net", "net_low", "net_high"):
        assert [float(row[field])] == pytest.approx(series["points"][field], abs=1.1e-4)

    page.get_by_role("link", name="24h").click()
    expect(page.locator(".caption")).to_contain_text(
        re.compile(r"\d+ \w+( \d{4})?, \d\d:\d\d – \d+ \w+, \d\d:\d\d")
    )


def test_the_chart_works_by_keyboard(home, visit):
    page = visit(home, {"topic": "zorvex"})
    for key in ("End", "ArrowLeft", "ArrowLeft"):
        page.locator(".surface").press(key)
    expect(page.locator(".readout")).to_contain_text("Sentiment fell")
    page.keyboard.press("Enter")
    expect(page.locator("#examples h2")).to_contain_text("Posts from")
    page.keyboard.press("+")
    start_s, end_s = span_s(view_of(page)["range"])
    assert end_s - start_s == pytest.approx(1800, abs=60)


def test_it_fits_a_dark_phone_behind_a_proxy(demo, visit):
    def forward(path, _):
        reply = demo.get(path.removeprefix("/mood"))
        return reply.status_code, {"Content-Type": reply.headers["Content-Type"]}, reply.content

    with Website(forward) as proxy:
        page = visit(f"{proxy.url}/mood/", **PHONE, color_scheme="dark")
        expect(page.locator("tbody tr")).to_have_count(3)
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        expect(page.locator("body")).to_have_css("background-color", "rgb(13, 17, 23)")
        page.get_by_role("link", name="Open the chart").tap()
        assert page.locator(".plot").bounding_box()["width"] < 390
        page.touchscreen.tap(*chart_point(page, 0.9))
        expect(page.locator("#examples h2")).to_contain_text("Posts from")
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        page.close()


def test_a_wrong_address_gets_a_message_or_the_default(home, visit):
    page = visit(home, {"topic": "<b>nobody"})
    expect(page.locator("h1")).to_have_text("There is no topic named “<b>nobody”")
    wrong = dict.fromkeys(["range", "order", "every", "compare", "view", "whose"], "constructor")
    page.goto(address(home, topic="zorvex", at="1900-01-01_9999-01-01", **wrong))
    expect(page.locator("[aria-label=Range] [aria-current]")).to_have_text("1h")
    expect(page.locator("#examples h2")).to_have_text("Posts in this range")


def test_the_policy_is_strict_and_modules_are_cached(demo):
    reply = demo.get("/")
    assert reply.headers["Content-Security-Policy"].startswith("default-src 'none';")
    assert "unsafe" not in reply.headers["Content-Security-Policy"]
    [main] = re.findall(r'<script type="module" src="([^"]+)"', reply.text)
    assert "immutable" in demo.get(f"/{main}").headers["Cache-Control"]
    assert demo.get(f"/{main}x").status_code == 404
