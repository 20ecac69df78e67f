"""Reads and works the page in a browser."""

import csv
from datetime import UTC, datetime
from urllib.parse import parse_qs, urlencode, urlsplit

from playwright.sync_api import expect

from support.servers import TOOLS

HOSTILE_TOPIC = '@SUM(1)</script><img src><b>"&#'
HOSTILE_TEXT = 'Vextrol is terrible </script><!-- <img src=x onerror="document.title=1"> $& ${x} <b>awful</b>'
SAFE_URL = "https://example.org/posts/1"
URLS = [SAFE_URL, "javascript:document.title=1", "data:text/html,x", "//example.org"]

PHONE = {"viewport": {"width": 390, "height": 740}, "has_touch": True, "is_mobile": True}

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def hostile_posts(time_s):
    return [
        {"id": f"hostile-{n}", "text": HOSTILE_TEXT, "author": "<i>me</i>", "url": url, "created_at": time_s}
        for n, url in enumerate(URLS)
    ]


def check_hostile_posts_are_text(page):
    """On the screen of HOSTILE_TOPIC, which must hold the hostile posts and no others."""
    expect(page.locator("h1")).to_have_text(HOSTILE_TOPIC)
    expect(page.locator("#examples .text")).to_have_text([HOSTILE_TEXT] * len(URLS))
    assert page.locator("#examples .author").first.inner_text() == "<i>me</i>"
    links = page.locator("#examples .post a:not([href^='?'])")
    assert [link.get_attribute("href") for link in links.all()] == [SAFE_URL]
    assert page.locator("img, i").count() == 0
    assert page.title().startswith(f"{HOSTILE_TOPIC} · ")
    assert {row["topic"] for row in downloaded_rows(page, "CSV")} == {f"'{HOSTILE_TOPIC}"}


def address(home, **view):
    return f"{home}?{urlencode(view, doseq=True)}"


def view_of(page):
    return {name: values[-1] for name, values in parse_qs(urlsplit(page.url).query).items()}


def span(start_s, end_s):
    """As the page's address has it."""
    return "_".join(
        f"{datetime.fromtimestamp(time_s, UTC):%Y-%m-%dT%H:%M:%SZ}" for time_s in (start_s, end_s)
    )


def span_s(parameter):
    return [int(datetime.fromisoformat(time).timestamp()) for time in parameter.split("_")]


def settled(page):
    """Waits until the screen has all its answers."""
    page.wait_for_selector("main .screen")
    expect(page.locator("[aria-busy]")).to_have_count(0)
    return page


def number(locator):
    """The first number in an element's text."""
    word = next(word for word in locator.inner_text().split() if word.strip("−+%:")[:1].isdigit())
    return float(word.replace("−", "-").replace(",", "").strip("%:"))


def tile(page, name):
    return page.locator(".tiles > div", has=page.get_by_text(name, exact=True))


def post_times_s(locator):
    return locator.locator("time").evaluate_all("all => all.map(time => Date.parse(time.dateTime) / 1000)")


def downloaded(page, name):
    with page.expect_download() as download:
        page.locator("button, a[download]").get_by_text(name, exact=True).click()
    return download.value.path()


def downloaded_rows(page, name="Download CSV"):
    with downloaded(page, name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def chart_point(page, share):
    surface = settled(page).locator(".surface")
    surface.scroll_into_view_if_needed()
    box = surface.bounding_box()
    return box["x"] + share * box["width"], box["y"] + box["height"] / 2


def drag(page, from_share, to_share):
    page.mouse.move(*chart_point(page, from_share))
    page.mouse.down()
    page.mouse.move(*chart_point(page, to_share))
    page.mouse.up()


def wait_for_update(page):
    clock = page.locator(".state.live")
    expect(clock).not_to_have_text(clock.inner_text())


def serious_faults(page):
    """What axe finds on the screen that is serious or critical for people with disabilities."""
    settled(page).evaluate((TOOLS / "axe/node_modules/axe-core/axe.min.js").read_text(encoding="utf-8"))
    found = page.evaluate("axe.run({preload: false, resultTypes: ['violations']})")["violations"]
    serious = [fault for fault in found if fault["impact"] in ("serious", "critical")]
    return [
        (fault["id"], node["html"], node["failureSummary"])
        for fault in serious
        for node in fault["nodes"][:2]
    ]
