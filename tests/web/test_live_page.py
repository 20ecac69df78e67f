"""The live page in Chromium, on hostile posts and on a system in trouble."""

import json
import re
import signal
import subprocess
import time
from urllib.parse import urlsplit

from playwright.sync_api import expect

from moodwire.ingest.progress import Gap, Move, Progress
from support.monitors import Monitor, items_of
from support.pages import (
    HOSTILE_TOPIC,
    check_hostile_posts_are_text,
    downloaded_rows,
    hostile_posts,
    settled,
    tile,
)
from support.streams import make_posts, write_lines
from support.study import DAY_S, GLOOMY, HAPPY, HOUR_S, OUTAGE, brand_posts, in_order


def test_a_new_watch_shows_posts_as_text_as_they_come_and_says_when_it_stops(moodwire, visit, tmp_path):
    file = tmp_path / "topics.toml"
    file.write_text('[topics]\nquillo = "quillo"\n')
    topics = ("--topic", f"{HOSTILE_TOPIC}=vextrol", "--topics", file)
    watch = moodwire.start("watch", "-", *topics, "--port", 0, stdin=subprocess.PIPE)
    page = visit(f"{watch.url}/", server_may_refuse=True)
    notices = page.locator("#notices")
    expect(notices).to_contain_text("No posts yet")
    page.get_by_role("link", name=HOSTILE_TOPIC).click()
    expect(page.locator(".caution")).to_have_text("No post was counted in this range.")

    watch.process.stdin.writelines(
        f"{json.dumps(post)}\n".encode() for post in hostile_posts(int(time.time()))
    )
    watch.process.stdin.flush()
    file.write_text('[topics]\nquillo = "quillo AND ("\n')
    expect(page.locator(".caution")).to_contain_text("Thin data")
    expect(page.locator(".caption")).to_contain_text("each point 5 seconds")
    check_hostile_posts_are_text(page)
    expect(notices).to_contain_text("The topics file was refused")

    watch.process.stdin.close()
    expect(page.locator(".state")).to_have_text("Ended")
    watch.stop()
    expect(notices).to_contain_text("The server cannot be reached. What you see is from")
    expect(page.locator(".state")).to_have_text("Not updating")
    expect(page.locator("h1")).to_have_text(HOSTILE_TOPIC)


def test_a_file_that_ended_hours_ago_is_not_live_and_names_every_open_shift(moodwire, visit, tmp_path):
    end_s = int(time.time()) - 8 * HOUR_S
    start_s = end_s - 4 * DAY_S
    posts = [
        *brand_posts("Zorvex", 30, start_s, end_s - 6 * HOUR_S),
        *brand_posts("Zorvex", 30, end_s - 6 * HOUR_S, end_s, OUTAGE),
        *brand_posts("Plinvek", 30, start_s, end_s - 4 * HOUR_S, GLOOMY),
        *brand_posts("Plinvek", 30, end_s - 4 * HOUR_S, end_s, HAPPY),
        *brand_posts("Quillo", 20, start_s, end_s),
        *brand_posts("Quillo", 400, end_s - 2 * HOUR_S, end_s),
    ]
    topics = [f"--topic={name}" for name in ("plinvek", "quillo", "zorvex")]
    watch = moodwire.start(
        "watch", write_lines(tmp_path / "posts.jsonl", in_order(posts)), *topics, "--port", 0
    )
    page = visit(f"{watch.url}/")
    expect(page.locator(".state")).to_have_text("Ended")
    # The made-up posts share phrases, so two of the shifts may be told as one event, under "Also in".
    named = page.locator(".headline, #open li > a, :is(.story, #open) .elsewhere a")
    expect(named).to_contain_text(["zorvex: Sentiment fell", "quillo", "plinvek"])
    expect(page.locator(":is(.story, #open) .badge")).to_have_text(["▼Fall", "◆Surge", "▲Rise"])
    expect(page.locator("h1")).to_have_text(re.compile("^Open at .*, the last time counted$"))
    expect(page.locator(".story .when").first).not_to_contain_text("so far")
    expect(page.locator("td.net").first).to_contain_text("not counted")

    # The caption is of the picture, which is of the shift and the time before it, not of a week.
    caption = page.locator(".story figcaption").first.inner_text()
    assert re.search(r"\d\d:\d\d – .*\d\d:\d\d$", caption)


def test_the_status_is_told_in_words(explored, visit):
    """States that take a fault or a long wait to reach are put into the answer on its way."""
    status = {
        "state": "live",
        "shifts_checked": False,
        "unplaced": 12,
        "overruled": ["worker-7"],
        "history": {"state": "down", "since": None, "until": None, "problem": "the disk is full"},
        "recounts": [{"topic": "zorvex", "done": 0.4}],
    }

    def change(route):
        table = route.fetch().json()
        changes = {
            "status": table["status"] | status,
            "about": table["about"] | {"kind": "live"},
            "shifts": [],
        }
        route.fulfill(json=table | changes)

    page = settled(visit(explored))
    page.route("**/api/table*", change)
    expect(page.locator("h1")).to_have_text("Looking for shifts…")
    for words in (
        "12 posts had no usable date",
        "overruled.*worker-7",
        "history is down.*disk is full",
        "zorvex 40%",
    ):
        expect(page.locator("#notices")).to_contain_text(re.compile(words))


def test_with_no_history_lost_time_is_a_gap_and_posts_are_sampled(
    moodwire, visit, redis_server, shipped_classifier
):
    now_s = int(time.time()) // 60 * 60
    lost_s = (now_s - 2400, now_s - 1800)
    Monitor(redis_server.url, shipped_classifier, model="older")
    monitor = Monitor(redis_server.url, shipped_classifier, replaces="older")
    gap = Gap("p", "expired", 1234, since_ms=lost_s[0] * 1000, until_ms=lost_s[1] * 1000)
    progress = Progress((Move("p", None, "1", (now_s - 900) * 1000),), inputs=("p",), gaps=(gap,))
    posts = [
        *make_posts(50, start_s=now_s - 3300, end_s=lost_s[0]),
        *make_posts(50, start_s=lost_s[1], end_s=now_s - 900, seed=1),
    ]
    monitor.counting.count(items_of(posts, now_s), progress)
    serve = moodwire.start("serve", "--redis", redis_server.url, "--port", 0)

    page = visit(f"{serve.url}/", {"range": "1h"}, server_may_refuse=True)
    notices = page.locator("#notices")
    expect(notices).to_contain_text("Posts are counted only up to")
    expect(notices).to_contain_text("1,234 Kafka records could not be read (expired)")
    expect(notices).to_contain_text("The model changed at")
    expect(page.locator(".plot .annotation")).to_have_text(
        ["Not counted", "Not counted yet", "Model changed"]
    )
    expect(page.locator(".caption")).to_contain_text("each point 2 minutes")  # Wider, for so few posts.
    expect(tile(page, "Posts")).to_contain_text("100partly counted")
    rows = downloaded_rows(page, "CSV")
    assert [(row["posts"], row["net"]) for row in rows if row["counted"] == "no"] == [("", "")] * 2
    assert "0" not in [row["posts"] for row in rows if row["counted"] == "yes"]

    expect(page.locator("#examples")).to_contain_text("Without a history, only a sample")
    page.get_by_role("link", name="A sample of about 100 posts").click()
    expect(page.locator(".results .post").first).to_be_visible()
    page.go_back()
    expect(page.locator(".breakdown, .correct, .switch, .toolbar .button")).to_have_count(0)

    redis_server.stop()
    expect(notices).to_contain_text(re.compile("Not updating.*Redis"))


def test_behind_kafka_a_lagging_worker_leaves_a_gap_that_it_then_fills(
    moodwire, visit, kafka, kafka_topic, redis_server, tmp_path
):
    stream = ("--kafka", kafka.address, "--kafka-topic", kafka_topic)

    def send(seed):
        now_s = int(time.time())
        posts = make_posts(100, start_s=now_s - 2, end_s=now_s, seed=seed)
        moodwire.run("ingest", write_lines(tmp_path / f"posts-{seed}.jsonl", posts), *stream)

    send(0)
    worker = moodwire.start("worker", *stream, "--redis", redis_server.url, "--metrics-port", 0)
    serve = moodwire.start("serve", "--redis", redis_server.url, "--port", 0)
    page = visit(f"{serve.url}/", {"range": "10m"}, server_may_refuse=True)
    posts, state = tile(page, "Posts").locator(".figure"), page.locator(".state")
    expect(posts).to_have_text("100", timeout=90_000)
    expect(state).to_contain_text("Live")

    worker.process.send_signal(signal.SIGSTOP)
    try:
        send(1)
        expect(page.locator("#notices")).to_contain_text("Posts are counted only up to")
        expect(state).not_to_contain_text("Live")
        expect(page.locator(".plot .annotation")).to_contain_text(["Not counted yet"])
        assert [downloaded_rows(page, "CSV")[-1][name] for name in ("posts", "counted")] == ["", "no"]
    finally:
        worker.process.send_signal(signal.SIGCONT)
    expect(posts).to_have_text("200", timeout=90_000)
    expect(state).to_contain_text("Live")


def test_a_poll_of_a_thousand_topics_is_under_200_kb(moodwire, visit, redis_server, shipped_classifier):
    names = [f"brand{n:04}" for n in range(1000)]
    monitor = Monitor(
        redis_server.url, shipped_classifier, [f"{name}={name} OR @{name}_support" for name in names]
    )
    now_s = int(time.time())
    posts = make_posts(30_000, start_s=now_s - DAY_S, end_s=now_s)
    monitor.count(
        [post | {"text": f"{post['text']} {names[n % 999]} {names[n % 997]}"} for n, post in enumerate(posts)]
    )
    page = visit(
        f"{moodwire.start('serve', '--redis', redis_server.url, '--port', 0).url}/", {"window": "24h"}
    )
    replies = []
    page.on("response", lambda reply: replies.append(reply))
    expect(page.locator("tbody .sparkline")).to_have_count(40)
    expect(page.get_by_role("link", name="Show all 1000 topics")).to_be_visible()
    sizes = {urlsplit(reply.url).path: len(reply.body()) for reply in list(replies) if "/api/" in reply.url}
    assert sizes.keys() == {"/api/table", "/api/topics"}
    assert sum(sizes.values()) < 200_000, sizes
