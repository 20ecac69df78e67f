"""The live page in Chromium, on the demo."""

import re
from datetime import datetime

import pytest
from playwright.sync_api import expect

from support.commands import Commands
from support.pages import chart_point, downloaded_rows, plotted, view_of, wait_for_update
from support.servers import wait_until
from support.website import Website


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with Commands(tmp_path_factory.mktemp("demo")) as moodwire:
        running = moodwire.start("demo", "--no-open", "--port", 0)
        wait_until(lambda: {"fall", "surge"} <= {s["kind"] for s in running.json("/api/overview")["shifts"]})
        yield running


def span_s(parameter):
    return [datetime.fromisoformat(time).timestamp() for time in parameter.split("_")]


def test_the_first_screen_tells_the_outage_as_one_story(demo, visit):
    page = visit(f"{demo.url}/", timezone_id="Asia/Tokyo")
    story = page.locator(".story")
    expect(story.locator("h3")).to_have_text("zorvex: Sentiment fell as posts surged")
    expect(story).to_be_in_viewport()
    expect(story).to_contain_text(re.compile(r"Since .* \d+ minutes so far"))
    expect(story.locator(".figure").first).to_have_text(re.compile(r"\+0\.\d\d → −0\.\d\d"))
    expect(story.locator(".words")).to_contain_text(re.compile("outage|down|сбой"))
    expect(story.locator(".post").first).to_contain_text("Negative")
    expect(page.locator("#notices")).to_contain_text("Synthetic stream")
    expect(page.locator("#freshness")).to_contain_text("Times in Asia/Tokyo")

    names = page.locator("tbody a")
    page.get_by_role("link", name="Topic", exact=True).click()
    expect(names).to_have_text(["zorvex", "plinvek", "tavrelix"])
    page.get_by_role("link", name="Topic ↑").click()
    expect(names).to_have_text(["zorvex", "tavrelix", "plinvek"])
    page.get_by_label("Filter topics").press_sequentially("PLIN")
    expect(names).to_have_text(["plinvek"])
    wait_for_update(page)
    expect(page.get_by_label("Filter topics")).to_be_focused()
    assert [row["topic"] for row in downloaded_rows(page)] == ["plinvek"]


def test_a_moment_and_a_zoom_are_in_the_url_and_outlast_updates(demo, visit):
    page = visit(f"{demo.url}/?topic=zorvex")
    expect(page.locator("[aria-label=Range] [aria-current]")).to_have_text("1h")
    assert plotted(page, "layout.shapes.length") >= 2

    page.mouse.click(*chart_point(page, 0.92))
    expect(page.locator("#examples h2")).to_contain_text("Posts from")
    expect(page.locator(".post mark.negative").first).to_be_visible()
    start_s, end_s = span_s(view_of(page)["at"])
    times = page.locator("#examples time").evaluate_all("all => all.map(time => Date.parse(time.dateTime))")
    assert times
    assert all(start_s <= time_ms / 1000 < end_s for time_ms in times)

    page.mouse.move(*chart_point(page, 0.7))
    page.mouse.down()
    page.mouse.move(*chart_point(page, 0.95))
    page.mouse.up()
    expect(page.locator("[aria-label=Range] [aria-current]")).to_have_count(0)
    zoom_s = span_s(view_of(page)["range"])
    assert zoom_s[1] - zoom_s[0] == pytest.approx(900, abs=30)

    page.locator(".story h3").select_text()
    place = "[scrollY, getSelection().toString()]"
    before = page.evaluate(place)
    wait_for_update(page)
    assert page.evaluate(place) == before
    assert before[1] == "Sentiment fell as posts surged"
    assert plotted(page, "layout.xaxis.range") == zoom_s

    page.go_back()
    expect(page.locator("[aria-label=Range] [aria-current]")).to_have_text("1h")
    expect(page.locator("#examples h2")).to_contain_text("Posts from")


def test_languages_and_compared_topics_are_drawn_and_downloaded(demo, visit):
    page = visit(f"{demo.url}/?topic=zorvex&range=6h&split=language")
    for language in ("English", "Russian", "Kazakh"):
        expect(page.locator("#chart-title")).to_contain_text(language)
    assert {"en", "ru", "kk"} <= {row["lang"] for row in downloaded_rows(page)}

    page.get_by_label("Compare with another topic").select_option("plinvek")
    expect(page.locator("#chart-title li")).to_have_text(["zorvex", "plinvek"])
    row = [row for row in downloaded_rows(page) if row["topic"] == "plinvek"][10]
    start_s, end_s = map(int, span_s(f"{row['start']}_{row['end']}"))
    series = demo.json("/api/series", topic="plinvek", start_s=start_s, end_s=end_s, every_s=end_s - start_s)
    for field in ("posts", "negative", "net", "net_low", "net_high"):
        assert [float(row[field])] == series["points"][field]


def test_the_chart_works_by_keyboard(demo, visit):
    page = visit(f"{demo.url}/?topic=zorvex")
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

    phone = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "color_scheme": "dark"}
    with Website(forward) as proxy:
        page = visit(f"{proxy.url}/mood/", **phone)
        expect(page.locator("tbody tr")).to_have_count(3)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        expect(page.locator("body")).to_have_css("background-color", "rgb(13, 17, 23)")
        page.get_by_role("link", name="Open the chart").tap()
        assert plotted(page, "layout.width") < 360
        page.touchscreen.tap(*chart_point(page, 0.9))
        expect(page.locator("#examples h2")).to_contain_text("Posts from")
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        page.close()


def test_a_wrong_address_gets_a_message_or_the_default(demo, visit):
    page = visit(f"{demo.url}/?topic=<b>nobody")
    expect(page.locator("h1")).to_have_text("There is no topic named “<b>nobody”")
    page.goto(f"{demo.url}/?topic=zorvex&range=constructor&at=1900-01-01_9999-01-01&compare=nobody")
    expect(page.locator("[aria-label=Range] [aria-current]")).to_have_text("1h")
    expect(page.locator("#examples h2")).to_have_text("Posts in this range")


def test_the_policy_is_strict_and_plotly_is_cached(demo):
    reply = demo.get("/")
    assert reply.headers["Content-Security-Policy"].startswith("default-src 'none';")
    assert "unsafe" not in reply.headers["Content-Security-Policy"]
    [plotly] = re.findall(r'<script async src="([^"]+)"', reply.text)
    assert "immutable" in demo.get(f"/{plotly}").headers["Cache-Control"]
