"""What `explore` and `report.html` do alike, in Chromium."""

import re
import subprocess
import sys
from itertools import pairwise
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from moodwire.monitor.read.breakdown import COMPLAINT_POSTS
from support.pages import (
    HOSTILE_TOPIC,
    PHONE,
    address,
    chart_point,
    check_hostile_posts_are_text,
    downloaded,
    downloaded_rows,
    drag,
    number,
    post_times_s,
    serious_faults,
    settled,
    span,
    span_s,
    tile,
    view_of,
)
from support.streams import make_posts, write_lines
from support.study import ARABIC_TEXT, DAY_S, END_S, HOUR_S, OUTAGE_S, SILENT_DAY_S, START_S

OUTAGE_DAY_S = (START_S + 10 * DAY_S, START_S + 11 * DAY_S)
CLOCKS_GO_BACK_S = START_S + 13 * DAY_S + 3 * HOUR_S


def test_the_first_screen_has_a_title_the_archive_and_the_books(archive, visit, explore):
    page = visit(archive, timezone_id="America/Los_Angeles")
    expect(page.get_by_label("Title")).to_have_value("Autumn study")
    expect(page.locator("#freshness")).to_contain_text("Times in Europe/Berlin")
    expect(page.locator(".state")).to_contain_text("autumn.jsonl · 14 Oct 2024 – 3 Nov 2024")
    expect(page.locator(".headline").first).to_have_text("zorvex: Sentiment fell as posts surged")
    summary = explore.json("/api/summary")
    expect(page.locator(".books .figure")).to_have_text(
        [f"{summary['read']:,}", f"{summary['counted']:,}", "1", "1"]
    )
    expect(page.locator(".books code")).to_have_text(summary["model"])
    assert "unsafe" not in page.locator("meta[http-equiv=Content-Security-Policy]").get_attribute("content")

    lines = page.locator("#shifts li > a")
    starts_s = [span_s(re.search(r"at=([^&]+)", line.get_attribute("href"))[1])[0] for line in lines.all()]
    assert len(starts_s) > 1
    assert starts_s == sorted(starts_s)
    expect(page.locator("#shifts")).to_contain_text(
        re.compile(r"\d+ posts, \d+ of them (one text|by one author)")
    )

    page.get_by_label("Title").fill("For the board")
    page.get_by_role("link", name="plinvek", exact=True).click()
    expect(page).to_have_title("plinvek · For the board · moodwire")


def test_posts_and_names_stay_text(archive, visit):
    page = visit(archive)
    page.get_by_role("link", name=HOSTILE_TOPIC).click()
    check_hostile_posts_are_text(page)
    texts = [element.text for element in ElementTree.parse(downloaded(page, "SVG")).iter()]
    assert HOSTILE_TOPIC in texts


def test_figures_follow_the_range_beside_the_period_before(archive, visit, explore):
    page = visit(archive, {"topic": "zorvex"})
    page.get_by_text("Dates").click()
    for field in ("From", "To"):
        page.get_by_label(field, exact=True).fill("2024-10-24")
    page.get_by_role("button", name="Show", exact=True).click()
    assert span_s(view_of(page)["range"]) == list(OUTAGE_DAY_S)

    def mood(start_s):
        return explore.json("/api/figures", topic="zorvex", start_s=start_s, end_s=start_s + DAY_S)["mood"]

    day, before = mood(OUTAGE_DAY_S[0]), mood(OUTAGE_DAY_S[0] - DAY_S)
    expect(tile(page, "Posts").locator("dd")).to_have_text(
        [f"{day['posts']:,}", f"before: {before['posts']}"]
    )
    wanted = [
        f"{day['net']:+.2f}",
        f"{day['net_low']:+.2f} to {day['net_high']:+.2f}, sampling alone",
        f"before: {before['net']:+.2f}",
    ]
    expect(tile(page, "Net sentiment").locator("dd")).to_have_text(
        [text.replace("-", "−") for text in wanted]
    )


def test_a_shift_shows_its_own_posts_and_a_zoom_away_lets_them_go(archive, visit):
    page = visit(archive, {"topic": "zorvex"})
    page.locator(".story.fall").get_by_role("link", name="Zoom to this").click()
    expect(page.locator("#examples h2")).to_contain_text("Posts from 24 Oct 2024")
    expect(page.locator("#chart")).to_be_in_viewport()
    times_s = post_times_s(settled(page).locator("#examples"))
    assert len(times_s) == 20  # A report has spent its posts here.
    start_s, end_s = span_s(view_of(page)["at"])
    assert start_s == pytest.approx(OUTAGE_S[0], abs=HOUR_S)
    assert all(start_s <= time_s < end_s < OUTAGE_S[1] + 6 * HOUR_S for time_s in times_s)

    page.get_by_role("link", name="All", exact=True).click()
    page.mouse.click(*chart_point(page, 0.1))
    expect(page.locator("#examples h2")).to_contain_text("Posts from 16 Oct 2024")
    drag(page, 0.7, 0.9)
    expect(page.locator("#examples h2")).to_have_text("Posts in this range")
    start_s, end_s = span_s(view_of(page)["range"])
    assert all(start_s <= time_s < end_s for time_s in post_times_s(settled(page).locator("#examples")))


def test_a_phrase_leads_to_its_posts(archive, visit):
    page = visit(archive, {"topic": "plinvek"})
    expect(page.locator(".entries.positive")).to_contain_text(re.compile("wonderful|love|great"))
    expect(page.locator(".breakdown header")).to_contain_text(re.compile(r"[\d,]+ authors"))
    expect(page.locator(".breakdown .post").first).to_contain_text(re.compile(r"\d+ copies.*promobot"))
    page.locator(".entries.negative .entry", has_text=re.compile("hidden|fees")).first.click()
    expect(page.locator("h1")).to_have_text("Posts of plinvek")
    expect(page.locator(".heading .remark")).to_contain_text(re.compile(r"“[\w ]+” · negative"))
    posts = settled(page).locator(".post").all_inner_texts()
    assert posts
    assert all("hidden fees" in post and "Negative" in post for post in posts)
    assert all(
        "hidden fees" in row["text"]
        for row in downloaded_rows(page, re.compile("^Download (CSV|the sample)"))
    )


def test_a_bare_emoji_is_a_phrase_but_no_complaint(moodwire, tmp_path, visit):
    posts = make_posts(600, start_s=START_S, end_s=START_S + DAY_S)
    for post in posts:
        post["text"] += " 👎" if re.search("terrible|awful", post["text"]) else ""
    given = (write_lines(tmp_path / "posts.jsonl", posts), "--topic", "zorvex", "--topic", "quillo")
    moodwire.run("replay", *given, "--out", "out")
    explore = moodwire.start("explore", *given, "--port", 0, "--no-open")
    for home in (f"{explore.url}/", (tmp_path / "out/report.html").as_uri()):
        page = visit(home, {"topic": "zorvex"})
        expect(page.locator(".entries.negative")).to_contain_text("👎")
        page.get_by_label("Compare with another topic").select_option("quillo")
        complaints = page.locator(".complaints").first
        expect(complaints).to_contain_text(re.compile("terrible|hate|worst"))
        assert "👎" not in complaints.inner_text()


def test_a_report_lists_the_complaints_that_explore_does(moodwire, tmp_path, visit):
    """On the tutorial's posts. `outage` shares a brand's complaints, and `all` is too large to read whole."""
    made = subprocess.check_output([sys.executable, "-m", "moodwire.ingest.demo"])
    (tmp_path / "mentions.csv").write_bytes(made)
    names = ["zorvex", "plinvek", "tavrelix", "outage", "all"]
    given = ("mentions.csv", *(f"--topic={name}" for name in names[:-1]), "--topic=all=*")
    moodwire.run("replay", *given, "--out", "out")
    explore = moodwire.start("explore", *given, "--port", 0, "--no-open")
    assert explore.json("/api/summary")["topics"]["all"]["posts"] > COMPLAINT_POSTS

    page, lists = visit((tmp_path / "out/report.html").as_uri(), {"topic": "zorvex"}), set()
    for count, added in enumerate(names[1:], 2):
        page.get_by_label("Compare with another topic").select_option(added)
        expect(page.locator(".complaints")).to_have_count(count)
        in_report = [row["complaints"] for row in downloaded_rows(page)]
        for field in ("", "&field=lang"):  # A split reads more posts.
            compared = explore.json(f"/api/compare?topic={'&topic='.join(names[:count])}{field}")["topics"]
            assert in_report == ["; ".join(each["value"] for each in t["complaints"]) for t in compared]
        assert all(in_report)
        lists |= set(enumerate(in_report))
    assert len(lists) > len(names)  # Some topic's list changed with its rivals.


def test_a_comparison_has_shares_sentiment_worst_days_and_complaints(archive, visit, explore):
    page = visit(archive, {"topic": "zorvex"})
    page.get_by_label("Compare with another topic").select_option("plinvek")
    totals = explore.json("/api/summary")["topics"]
    share = totals["zorvex"]["posts"] / (totals["zorvex"]["posts"] + totals["plinvek"]["posts"])
    zorvex, plinvek = (page.locator(".comparison tbody tr").nth(row) for row in (0, 1))
    expect(page.locator(".share .value")).to_have_text([f"{share:.0%}", f"{1 - share:.0%}"])
    expect(zorvex.locator(".complaints")).to_contain_text(re.compile("hate|terrible"))
    expect(plinvek.locator(".complaints")).to_contain_text(re.compile("hidden|fees"))
    expect(page.locator(".plot .key")).to_have_text(["zorvex", "plinvek"])
    row = downloaded_rows(page)[0]
    assert (row["topic"], row["worst_day"]) == ("zorvex", "2024-10-24T00:00:00+02:00")
    assert float(row["share"]) == pytest.approx(share, abs=1e-3)

    zorvex.get_by_role("link", name="24 Oct 2024").click()
    expect(page.locator("#examples h2")).to_have_text("Posts from 24 Oct 2024")


def test_a_sort_is_obeyed_with_thin_and_empty_topics_last(archive, visit):
    page = visit(archive)
    names = page.locator("tbody .title a")
    page.get_by_role("link", name="Net sentiment").click()
    ranked = names.all_inner_texts()
    assert [name for name in ranked if name in ("plinvek", "zorvex", "Ёлка")] == ["plinvek", "zorvex", "Ёлка"]
    assert ranked.index("Ёлка") < ranked.index("quillo") < ranked.index("megamart")
    page.get_by_role("link", name="Net sentiment").click()
    ranked = names.all_inner_texts()
    assert ranked[0] == "Ёлка"
    assert ranked.index("plinvek") < ranked.index("quillo") < ranked.index("megamart")


def test_the_filter_is_forgiving_and_back_undoes_it(archive, visit):
    page = visit(archive, viewport={"width": 1280, "height": 400})
    names, field = page.locator("tbody .title a"), page.get_by_label("Filter topics")
    field.press_sequentially("Megamart ")
    expect(names).to_have_text(["megamart"])
    field.fill("елка")
    expect(names).to_have_text(["Ёлка"])
    field.fill("no such topic")
    assert (
        downloaded(page, "Download CSV")
        .read_text("utf-8-sig")
        .startswith("topic,query,window,start,end,posts,")
    )
    page.go_back()
    expect(field).to_have_value("")
    expect(names.first).to_be_visible()

    link = settled(page).locator("#shifts li > a").last
    link.scroll_into_view_if_needed()
    scrolled = page.evaluate("scrollY")
    link.click()
    expect(page.locator("#chart")).to_be_visible()
    assert scrolled > 400
    assert page.evaluate("scrollY") == 0
    page.go_back()
    page.wait_for_function("scrolled => scrollY === scrolled", arg=scrolled)


def test_times_are_right_at_a_change_of_clocks(archive, visit):
    page = visit(
        archive,
        {
            "topic": "zorvex",
            "range": span(CLOCKS_GO_BACK_S - 3 * HOUR_S, CLOCKS_GO_BACK_S + 4 * HOUR_S),
            "every": HOUR_S,
        },
    )
    expect(page.locator(".plot .tick")).to_have_text(
        ["27 Oct", "01:00", "02:00 CEST", "02:00 CET", "03:00", "04:00", "05:00"]
    )
    starts = [row["start"] for row in downloaded_rows(page, "CSV")]
    assert starts[2:4] == ["2024-10-27T02:00:00+02:00", "2024-10-27T02:00:00+01:00"]

    page.goto(address(archive, topic="plinvek", every=DAY_S))
    days = {row["start"][:10]: row for row in downloaded_rows(page, "CSV")}
    assert (len(days), days["2024-10-27"]["end"]) == (21, "2024-10-28T00:00:00+01:00")
    assert [days["2024-10-16"][name] for name in ("posts", "net", "counted")] == ["0", "", "yes"]
    assert page.locator(".plot .line").get_attribute("d").count("M") == 2  # It breaks over the silent day.

    page.goto(
        address(
            archive, topic="plinvek", range=span(SILENT_DAY_S[0] + 17 * HOUR_S, SILENT_DAY_S[1] + 18 * HOUR_S)
        )
    )
    expect(page.locator(".caption")).to_contain_text("16 Oct 2024, 17:00 – 17 Oct 2024, 18:00")


def test_years_and_time_outside_the_archive_are_labelled(archive, visit):
    page = visit(archive, {"topic": "zorvex", "range": span(START_S - 2000 * DAY_S, END_S)})
    expect(page.locator(".plot .tick")).to_have_text(["2020", "2021", "2022", "2023", "2024"])
    expect(page.locator(".plot .annotation")).to_have_text("Not counted")
    gap = downloaded_rows(page, "CSV")[0]
    assert [gap[name] for name in ("posts", "net", "counted")] == ["", "", "no"]


def test_joined_points_have_the_figures_that_the_server_gives(report, visit, explore):
    rows = downloaded_rows(visit(report, {"topic": "zorvex", "every": DAY_S}), "CSV")
    points = explore.json("/api/series", topic="zorvex", start_s=START_S, end_s=END_S, every_s=DAY_S)[
        "points"
    ]
    for field in ("posts", "negative", "unscored", "net", "net_low", "net_high"):
        assert [float(row[field]) for row in rows] == pytest.approx(points[field], abs=1.1e-4)


def test_long_and_right_to_left_posts_are_readable(archive, visit):
    page = visit(archive, {"topic": "oddities"})
    expect(page.locator("#examples .text", has_text=ARABIC_TEXT)).to_have_attribute("dir", "rtl")
    long = page.locator("#examples .post", has_text="parcel")
    expect(long).to_contain_text("Cut short")
    expect(long.locator(".label")).to_contain_text("Negative")
    assert long.locator("mark").count() or "No one word decides it" in long.inner_text()
    assert long.locator(".fact").bounding_box()["width"] < 200
    folded_px = long.bounding_box()["height"]
    long.get_by_role("button", name="Show the rest").click()
    expect(long.get_by_role("button", name="Show the rest")).to_have_count(0)
    assert long.bounding_box()["height"] > 2 * folded_px


def test_each_language_has_its_own_panel_and_the_readout_counts_the_unscored(archive, visit):
    page = visit(archive, {"topic": "zorvex", "split": "language"})
    expect(page.locator(".plot .language").first).to_have_text("English")
    assert {"Russian", "Spanish"} <= set(page.locator(".plot .language").all_text_contents())
    boxes = [line.bounding_box() for line in page.locator(".plot .line").all()]
    assert all(upper["y"] + upper["height"] < lower["y"] for upper, lower in pairwise(boxes))
    page.mouse.move(*chart_point(page, 0.3))
    expect(page.locator(".readout")).to_contain_text(re.compile(r"\d+ positive · \d+ unscored"))


def test_a_chart_is_saved_in_light_colours_with_its_title(archive, visit):
    page = visit(archive, {"topic": "zorvex"}, color_scheme="dark")
    drawing = ElementTree.parse(downloaded(page, "SVG")).getroot()
    texts = "\n".join(drawing.itertext())
    for text in ("zorvex", "Autumn study · 14 Oct 2024 – 3 Nov 2024", "Europe/Berlin", "Negative", "28 Oct"):
        assert text in texts
    assert drawing.find(".//*[@class='line line-0']").get("stroke") == "rgb(28, 39, 56)"
    with Image.open(downloaded(page, "PNG")) as picture:
        assert (picture.format, picture.width) == ("PNG", 2 * int(drawing.get("width")))
        colours = {colour for _, colour in picture.convert("RGB").getcolors(1 << 20)}
    assert {(255, 255, 255), (28, 39, 56), (217, 84, 30)} <= colours  # The paper, the line and negative bars.


def test_a_topic_prints_whole_on_a4_from_dark_mode(archive, visit, tmp_path):
    page = settled(
        visit(archive, {"topic": "zorvex"}, color_scheme="dark", viewport={"width": 1600, "height": 900})
    )
    page.pdf(path=tmp_path / "topic.pdf", format="A4")
    subprocess.run(["pdftotext", "-l", "1", "-bbox", "topic.pdf", "words.html"], cwd=tmp_path, check=True)
    subprocess.run(["pdftoppm", "-r", "144", "-singlefile", "topic.pdf", "sheet"], cwd=tmp_path, check=True)
    words = list(ElementTree.parse(tmp_path / "words.html").iterfind(".//{*}word"))
    text = " ".join(word.text for word in words)
    for wanted in ("Autumn study", "autumn.jsonl", "Net sentiment", "16 Oct", "1 Nov"):
        assert wanted in text
    assert "Dates" not in text

    def centre_px(word):
        return [float(word.get(f"{axis}Min")) + float(word.get(f"{axis}Max")) for axis in "xy"]

    # Two ticks give the scale by which the marker and the last day are found. Other dates have a year.
    (x_16, axis_y), (x_28, _) = (
        np.mean([centre_px(a), centre_px(b)], axis=0)
        for day in ("16", "28")
        for a, b, c in zip(words, words[1:], words[2:], strict=False)
        if (a.text, b.text) == (day, "Oct") and not c.text.startswith("2024")
    )
    day_px = (x_28 - x_16) / 12
    x_14 = x_16 - 2 * day_px
    marker_x, marker_y = centre_px([word for word in words if "▼" in word.text][1])  # After the legend's.
    assert (marker_x - x_14) / day_px == pytest.approx((OUTAGE_S[0] - START_S) / DAY_S, abs=0.5)
    pixels = np.asarray(Image.open(tmp_path / "sheet.ppm")).astype(int)
    last_day = pixels[int(marker_y) : int(axis_y), int(x_14 + 20 * day_px) : int(x_14 + 21 * day_px)]
    for colour in ((28, 39, 56), (217, 84, 30)):  # The line, and negative bars.
        assert (np.abs(last_day - colour).sum(axis=2) < 40).any()


def test_a_phone_cuts_nothing_and_a_tap_brings_its_posts_into_view(archive, visit):
    page = settled(visit(archive, **PHONE))
    cut = "all => all.filter(each => each.scrollWidth > each.clientWidth).map(each => each.textContent)"
    expect(page.locator("#row-quillo .net")).to_contain_text("thin")
    page.locator("#row-zorvex .posts a").evaluate("count => count.textContent = '123,456,789'")
    assert page.locator("td, td .remark").evaluate_all(cut) == []

    for view in (
        {"topic": "zorvex", "compare": "plinvek"},
        {"topic": "zorvex", "view": "posts"},
        {"topic": "zorvex"},
    ):
        page.goto(address(archive, **view))
        assert settled(page).evaluate("document.documentElement.scrollWidth") == 390
    marker = page.locator("a.marker").first.bounding_box()
    assert min(marker["width"], marker["height"]) >= 24
    page.touchscreen.tap(*chart_point(page, 0.5))
    expect(page.locator("#examples h2")).to_contain_text("Posts from")
    expect(page.locator("#examples .post").first).to_be_in_viewport()


@pytest.mark.parametrize("colours", ["light", "dark"])
def test_axe_finds_nothing_serious(explored, visit, colours):
    screens = [
        {},
        {"topic": "zorvex"},
        {"topic": "zorvex", "compare": "plinvek", "by": "region"},
        {"topic": "oddities", "view": "posts", "lang": "en"},
        {"topic": "quillo", "view": "edit"},
        {"topic": "quillo", "view": "check"},
    ]
    for view in screens:
        assert serious_faults(visit(explored, view, color_scheme=colours)) == [], view


def test_an_undated_report_leads_to_its_posts(moodwire, visit, tmp_path):
    posts = write_lines(tmp_path / "posts.jsonl", [{"text": "I love Zorvex"}, {"text": "I hate Quillo"}])
    moodwire.run("replay", posts, "--topic", "zorvex", "--topic", "quillo", "--out", "out")
    page = visit((tmp_path / "out/report.html").as_uri())
    expect(page.locator("h1")).to_contain_text("No post has a date")
    expect(page.locator("td.posts")).to_have_text(["1", "1"])
    page.get_by_role("link", name="zorvex").click()
    expect(page.locator("#examples .text")).to_have_text("I love Zorvex")
    expect(page.locator("#examples .facts")).to_contain_text("No date")
    assert number(tile(page, "Posts").locator(".figure")) == 1


def test_a_report_says_when_it_widens_every_and_lists_many_topics(commands, visit):
    topics = [f"--topic=spare{n}" for n in range(60)]
    commands.run("replay", "autumn.jsonl", "--topic=zorvex", *topics, "--every", "1m", "--out", "fine")
    page = visit((commands.folder / "fine/report.html").as_uri())
    expect(page.locator("tbody tr")).to_have_count(40)
    page.get_by_role("link", name="Show all 61 topics").click()
    expect(page.locator("tbody tr")).to_have_count(61)
    page.get_by_role("link", name="zorvex", exact=True).click()
    expect(page.locator("#chart footer")).to_contain_text("1m would not fit")
    expect(page.get_by_role("link", name="Edit")).to_have_count(0)
