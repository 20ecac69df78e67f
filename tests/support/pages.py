"""Reads and works the page in a browser."""

import csv
from urllib.parse import parse_qs, urlsplit

from playwright.sync_api import expect

HOSTILE_TOPIC = '@SUM(1)</script><img src><b>"&#'
HOSTILE_TEXT = 'Zorvex is terrible </script><!-- <img src=x onerror="document.title=1"> $& ${x} <b>awful</b>'
SAFE_URL = "https://example.org/posts/1"
URLS = [SAFE_URL, "javascript:document.title=1", "data:text/html,x", "//example.org"]


def hostile_posts(time_s):
    return [
        {"id": f"hostile-{n}", "text": HOSTILE_TEXT, "author": "<i>me</i>", "url": url, "created_at": time_s}
        for n, url in enumerate(URLS)
    ]


def check_hostile_posts_are_text(page):
    """On the screen of HOSTILE_TOPIC, which must hold the hostile posts and no others."""
    expect(page.locator("h1")).to_have_text(HOSTILE_TOPIC)
    expect(page.locator("#examples .text")).to_have_text([HOSTILE_TEXT] * len(URLS))
    assert page.locator("#examples bdi").first.inner_text() == "<i>me</i>"
    assert [link.get_attribute("href") for link in page.locator("#examples .post a").all()] == [SAFE_URL]
    assert page.locator("img, i").count() == 0
    assert page.title() == f"{HOSTILE_TOPIC} · moodwire"
    assert {row["topic"] for row in downloaded_rows(page)} == {f"'{HOSTILE_TOPIC}"}


def view_of(page):
    return {name: values[-1] for name, values in parse_qs(urlsplit(page.url).query).items()}


def downloaded_rows(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def plotted(page, expression):
    """An expression on plotly's `data` and `layout`, once the chart is drawn."""
    page.wait_for_selector(".plot .main-svg")
    return page.locator(".plot").evaluate(f"({{data, layout}}) => {expression}")


def chart_point(page, share):
    surface = page.locator(".surface")
    surface.scroll_into_view_if_needed()
    box = surface.bounding_box()
    return box["x"] + share * box["width"], box["y"] + box["height"] / 2


def wait_for_update(page):
    clock = page.locator(".state.live")
    expect(clock).not_to_have_text(clock.inner_text())
