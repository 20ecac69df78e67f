"""`report.html` in Chromium, opened as a file."""

import json
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from support.commands import Commands
from support.pages import (
    HOSTILE_TOPIC,
    chart_point,
    check_hostile_posts_are_text,
    downloaded_rows,
    hostile_posts,
    plotted,
)
from support.streams import make_posts, write_lines

HOUR_S, DAY_S = 3600, 86_400
# Midnight in Berlin, two days before its clocks go back.
START_S = int(datetime(2024, 10, 24, 22, tzinfo=UTC).timestamp())


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    """Five days, of which the second has no post."""
    folder = tmp_path_factory.mktemp("report")
    posts = [
        *make_posts(100, start_s=START_S, end_s=START_S + DAY_S),
        *make_posts(300, start_s=START_S + 2 * DAY_S, end_s=START_S + 5 * DAY_S, seed=1),
        *hostile_posts(START_S + HOUR_S),
        {"id": "undated", "text": "I love Quillo"},
        {"id": "empty", "text": ""},
    ]
    topics = [f"{HOSTILE_TOPIC}=onerror", "everything=*", *(f"spare{n}" for n in range(60))]
    with Commands(folder) as moodwire:
        options = ["--timezone", "Europe/Berlin", "--every", "1d", *(f"--topic={topic}" for topic in topics)]
        moodwire.run("replay", write_lines(folder / "posts.jsonl", posts), *options, "--out", folder / "out")
    return folder / "out"


def test_a_report_shows_the_books_and_keeps_posts_as_text(out, visit):
    page = visit((out / "report.html").as_uri())
    expect(page.locator(".books .figure")).to_have_text(["406", "405", "1", "1"])
    expect(page.locator(".books")).to_contain_text("1 empty")
    expect(page.locator(".books code")).to_have_text(json.loads((out / "summary.json").read_bytes())["model"])
    assert "unsafe" not in page.locator("meta[http-equiv=Content-Security-Policy]").get_attribute("content")
    expect(page.locator("tbody tr")).to_have_count(50)
    page.get_by_role("link", name="Show all 62 topics").click()
    expect(page.locator("tbody tr")).to_have_count(62)

    page.get_by_role("link", name=HOSTILE_TOPIC).click()
    expect(page.locator("#topic code")).to_have_text("onerror")
    check_hostile_posts_are_text(page)
    page.go_back()
    expect(page.locator("tbody tr")).to_have_count(62)


def test_a_report_keeps_its_own_zone_and_an_empty_day_is_a_gap(out, visit):
    page = visit(f"{(out / 'report.html').as_uri()}?topic=everything", timezone_id="America/Los_Angeles")
    expect(page.locator("#freshness")).to_contain_text("Times in Europe/Berlin")
    expect(page.locator("#topic")).to_contain_text("In the totals only: 1 post with no date")
    assert [net is None for net in plotted(page, "data[1].y")] == [False, True, False, False, False]
    ticks = dict(zip(*plotted(page, "[layout.xaxis.ticktext, layout.xaxis.tickvals]"), strict=True))
    assert (ticks["25 Oct"], ticks["28 Oct"]) == (START_S, START_S + 3 * DAY_S + HOUR_S)
    empty_day = downloaded_rows(page)[1]
    assert (empty_day["start"], empty_day["posts"], empty_day["net"]) == ("2024-10-25T22:00:00Z", "0", "")

    page.mouse.click(*chart_point(page, 0.5))
    expect(page.locator("#examples h2")).to_have_text("Posts from 27 Oct 2024")
    expect(page.locator("#examples time").first).to_contain_text("27 Oct 2024")

    page.goto(page.url.replace("range=all", "range=2024-10-27T12:00:00Z_2024-10-28T12:00:00Z"))
    assert [row["start"] for row in downloaded_rows(page)] == ["2024-10-26T22:00:00Z", "2024-10-27T23:00:00Z"]


def test_an_archive_without_dates_gets_totals_and_no_chart(moodwire, visit, tmp_path):
    moodwire.run("replay", write_lines(tmp_path / "posts.jsonl", [{"text": "I love it"}]), "--out", "out")
    page = visit((tmp_path / "out" / "report.html").as_uri())
    expect(page.locator("h1")).to_contain_text("No post has a date")
    expect(page.locator("td.posts")).to_have_text("1")
