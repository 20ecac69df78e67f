"""The live page in Chromium, on hostile posts and on a system in trouble."""

import json
import subprocess
import time

from playwright.sync_api import expect

from moodwire.ingest.progress import Gap, Move, Progress
from support.monitors import Monitor, items_of
from support.pages import HOSTILE_TOPIC, check_hostile_posts_are_text, hostile_posts, plotted
from support.streams import make_posts


def test_a_new_watch_shows_posts_as_text_as_they_come_and_says_when_it_stops(moodwire, visit):
    topics = ("--topic", f"{HOSTILE_TOPIC}=zorvex", "--topic", "quillo")
    watch = moodwire.start("watch", "-", *topics, "--port", 0, stdin=subprocess.PIPE)
    page = visit(f"{watch.url}/", server_may_fail=True)
    expect(page.locator("#notices")).to_contain_text("No posts yet")
    page.get_by_role("link", name=HOSTILE_TOPIC).click()
    expect(page.locator(".caution")).to_have_text("No post was counted in this range.")

    with watch.process.stdin as pipe:
        pipe.writelines(f"{json.dumps(post)}\n".encode() for post in hostile_posts(int(time.time())))
    expect(page.locator(".caution")).to_contain_text("Thin data")
    expect(page.locator(".chart-card")).to_contain_text("each point 5 seconds")
    check_hostile_posts_are_text(page)

    watch.stop()
    expect(page.locator("#notices")).to_contain_text("The server cannot be reached. What you see is from")
    expect(page.locator("#freshness")).to_contain_text("Not updating")
    expect(page.locator("h1")).to_have_text(HOSTILE_TOPIC)


def test_stale_and_lost_data_a_new_model_and_a_dead_redis_are_named(
    moodwire, visit, redis_server, shipped_classifier
):
    now_s = int(time.time())
    Monitor(redis_server.url, shipped_classifier, model="older")
    monitor = Monitor(redis_server.url, shipped_classifier, replaces="older")
    progress = Progress(
        (Move("p", None, "1", (now_s - 600) * 1000),),
        inputs=("p",),
        gaps=(Gap("p", "expired", 1234, (now_s - 2400) * 1000),),
    )
    posts = make_posts(100, start_s=now_s - 3000, end_s=now_s - 600)
    monitor.counting.count(items_of(posts, now_s), progress)
    serve = moodwire.start("serve", "--redis", redis_server.url, "--port", 0)

    page = visit(f"{serve.url}/?range=1h", server_may_fail=True)
    notices = page.locator("#notices")
    expect(notices).to_contain_text("The data is stale. Posts are counted only up to")
    expect(notices).to_contain_text("1,234 Kafka records could not be read (expired)")
    expect(notices).to_contain_text("The model changed at")
    expect(page.locator(".tiles > div").first).to_contain_text("–not up to date")
    expect(page.locator(".plot .annotation")).to_have_text(["Incomplete", "Not counted yet", "Model changed"])
    assert plotted(page, "data[1].y.at(-1)") is None
    expect(page.locator(".chart-card")).to_contain_text("each point 2 minutes")  # Wider, for so few posts.

    redis_server.stop()
    expect(notices).to_contain_text("Not updating. The server says:")
    expect(notices).to_contain_text("Redis")
