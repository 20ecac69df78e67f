"""Reading a real Redis, with and without a history."""

import socket
import time
from threading import Event

import msgspec
import polars as pl
import pytest
import requests

from moodwire.ingest.items import SourceState
from moodwire.ingest.progress import Gap, Move, Progress
from moodwire.monitor.counts.connection import Connection
from moodwire.monitor.history.store import History
from moodwire.monitor.history.table import HistoryTable, Version
from moodwire.monitor.read import kept, reader
from moodwire.monitor.read.live import live_reader
from moodwire.monitor.web.access import Access
from moodwire.monitor.web.api import QUESTIONS_AT_ONCE
from moodwire.monitor.web.metrics import scrape
from moodwire.monitor.web.server import listen, serving
from support.histories import keep
from support.monitors import Monitor, items_of
from support.servers import wait_until
from support.streams import make_posts

HOUR_S = 3600
# The end of next hour: Redis expires buckets by the real clock, which must not be ahead of this one.
NOW_S = (int(time.time()) // HOUR_S + 2) * HOUR_S - 1
START_S = NOW_S + 1 - 6 * HOUR_S
POSTS = make_posts(1800, start_s=START_S, end_s=NOW_S)


@pytest.fixture
def open_monitor(redis_server, shipped_classifier):
    def opened(*topics, **options):
        clocks = {"clock": lambda: NOW_S, "counting_clock": lambda: NOW_S}
        return Monitor(redis_server.url, shipped_classifier, topics, **clocks | options)

    return opened


@pytest.fixture
def searchable(open_monitor, tmp_path):
    history = History(str(tmp_path / "history"))
    monitor = open_monitor("zorvex", history=history)
    keep(history, POSTS, NOW_S * 1000, [Move("test", None, None, NOW_S * 1000)])
    monitor.count(POSTS)
    return monitor.view


def report(monitor, *moves, gaps=()):
    monitor.counting.count(items_of([], NOW_S), Progress(moves, tuple(move.key for move in moves), gaps))


def test_lost_time_is_a_gap_in_series_figures_and_metrics(open_monitor):
    monitor = open_monitor()
    monitor.count(POSTS[:600] + POSTS[1201:])
    lost = Gap("test", "expired", 600, (START_S + 4 * HOUR_S) * 1000, (START_S + 2 * HOUR_S) * 1000)
    report(monitor, Move("test", None, None, NOW_S * 1000), gaps=(lost,))
    points = monitor.view.series("all", START_S, None, HOUR_S).points
    assert [
        (start_s - START_S) // HOUR_S for start_s in points.start_s if start_s != START_S + 3 * HOUR_S
    ] == [0, 1, 4, 5]
    assert monitor.view.figures("all", START_S + 2 * HOUR_S + 60, START_S + 3 * HOUR_S).mood is None
    windows = monitor.view.windows().topics["all"]
    assert (windows["1h"].partial, windows["24h"].partial) == (False, True)
    assert b'moodwire_topic_coverage{topic="all",window="24h"} 0.166' in scrape(monitor.view)


def test_a_topic_added_later_is_compared_only_over_its_own_time(open_monitor):
    halfway_s = START_S + 3 * HOUR_S
    open_monitor("zorvex", counting_clock=lambda: halfway_s).count(POSTS[:900])
    monitor = open_monitor("zorvex", "quillo", counting_clock=lambda: halfway_s + 1)
    monitor.count([])
    monitor = open_monitor("zorvex", "quillo")
    monitor.count(POSTS[901:])
    assert monitor.view.series("quillo", START_S, None, HOUR_S).points.start_s[0] == halfway_s
    assert monitor.view.figures("quillo", START_S, halfway_s).mood is None
    compared = monitor.view.compare(["zorvex", "quillo"], START_S, None, Event())
    assert compared.span.start_s == halfway_s + 60
    assert compared.topics[0].share == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize(
    ("state", "said", "has_hour"),
    [
        ("catching_up", "catching_up", False),
        ("down", "down", False),
        ("live", "down", False),
        ("ended", "ended", True),
    ],
)
def test_counts_that_stop_short_of_now_say_why(open_monitor, state, said, has_hour):
    monitor, until_s = open_monitor(), NOW_S - HOUR_S // 2
    move = Move("test", None, None, until_s * 1000, SourceState(state))
    monitor.counting.count(items_of(POSTS[:1640], until_s), Progress((move,), ("test",)))
    answer = monitor.view.windows()
    assert (answer.status.state, answer.status.stale, answer.topics["all"]["1m"]) == (said, True, None)
    assert bool(answer.topics["all"]["1h"]) == has_hour
    assert monitor.view.series("all", None, None, 60).points.start_s[-1] <= until_s


def test_the_period_before_is_as_long_and_a_store_that_nobody_has_joined_answers(
    open_monitor, redis_server, shipped_classifier
):
    empty = live_reader(Connection(redis_server.url), shipped_classifier)
    assert (empty.table("1h").topics["name"], empty.overview().topics, empty.windows().topics) == ([], [], {})
    assert b"moodwire_store_up 1.0" in scrape(empty)
    monitor = open_monitor()
    monitor.count(make_posts(3 * 24 * 60, start_s=NOW_S + 1 - 72 * HOUR_S, end_s=NOW_S + 1))
    figures = monitor.view.figures("all", NOW_S + 1 - 24 * HOUR_S - 1200, NOW_S + 1 - 1200)
    assert figures.mood.posts == figures.before.mood.posts == 24 * 60


def test_the_table_of_a_thousand_topics_is_under_200_kb(open_monitor):
    monitor = open_monitor(
        *(f"a brand's name {n}=* OR {' OR '.join(f'word{n}x{k}' for k in range(20))}" for n in range(1000))
    )
    monitor.count(POSTS[-100:])
    table = monitor.view.table("1h")
    assert table.topics["posts"] == [100] * 1000
    assert len(msgspec.json.encode(table)) < 150_000  # The rest is for shifts.


def test_a_large_question_is_paged_exactly_by_time_and_otherwise_sampled(searchable, monkeypatch):
    question = searchable.question("zorvex", None)
    ids = [post["id"] for post in reversed(POSTS) if "Zorvex" in post["text"]]
    assert searchable.posts(question, Event()).total == len(ids)

    monkeypatch.setattr(kept, "QUICK_ROWS", 100)
    monkeypatch.setattr(reader, "MAX_POSTS", 200)
    first = searchable.posts(question, Event(), limit=30)
    second = searchable.posts(question, Event(), limit=30, cursor=first.next)
    assert [post.id for post in first.posts + second.posts] == ids[:60]
    assert (first.total, first.sampled, first.estimated) == (len(ids), False, True)
    found = searchable.breakdown(question, Event())
    assert (found.sampled, found.once) == (True, None)
    assert found.total == found.mood.posts == pytest.approx(len(ids), rel=0.2)
    assert searchable.posts(question, Event(), "score").sampled
    assert pl.concat(searchable.export(question, Event()))["id"].to_list() == ids


def test_many_matches_are_paged_without_scoring_them_all_and_a_filter_stays_exact(searchable, monkeypatch):
    ids = [post["id"] for post in reversed(POSTS) if "Zorvex" in post["text"]]
    narrow = searchable.question("zorvex", None, start_s=START_S + 600, end_s=START_S + 1200)
    exact = searchable.posts(narrow, Event())
    monkeypatch.setattr(kept, "QUICK_MATCHES", exact.total)
    monkeypatch.setattr(reader, "MAX_POSTS", exact.total)
    page = searchable.posts(searchable.question("zorvex", None), Event())
    assert ([post.id for post in page.posts], page.total, page.sampled) == (ids[:20], len(ids), False)
    assert searchable.posts(narrow, Event()) == exact


def test_copies_counted_once_agree_between_the_counts_and_the_posts(searchable):
    span = {"start_s": START_S + 1800, "end_s": START_S + 3 * HOUR_S + 600}
    once = searchable.figures("zorvex", **span, once=True).mood.posts
    assert once < searchable.figures("zorvex", **span).mood.posts
    assert searchable.posts(searchable.question("zorvex", None, **span, once=True), Event()).total == once
    assert searchable.breakdown(searchable.question("zorvex", None, **span), Event()).once.posts == once


def test_a_deleted_post_is_gone_from_the_next_answer(searchable, tmp_path):
    question = searchable.question("zorvex", None)
    before = searchable.posts(question, Event())
    keep(
        History(str(tmp_path / "history")),
        [{"deletes": True, "source": "test", "id": before.posts[0].id}],
        NOW_S * 1000,
    )
    after = searchable.posts(question, Event())
    assert (after.total, after.posts[0].id) == (before.total - 1, before.posts[1].id)


def test_with_the_history_unreadable_the_counts_and_the_examples_go_on(searchable, tmp_path):
    (tmp_path / "history/_delta_log").rename(tmp_path / "log")
    (tmp_path / "history/_delta_log").mkdir()
    (tmp_path / "history/_delta_log/00000000000000000000.json").write_text("{")
    for file in (tmp_path / "history").glob("*.parquet"):
        file.write_text("")
    assert searchable.table("24h").topics["posts"] == [sum("Zorvex" in post["text"] for post in POSTS)]
    page = searchable.posts(searchable.question("zorvex", None), Event())
    assert (page.sampled, len(page.posts)) == (True, 20)


def test_a_history_that_hangs_holds_up_neither_the_metrics_nor_the_table(searchable, monkeypatch):
    assert searchable.table("1h").status.history.state == "ok"
    released = Event()
    monkeypatch.setattr(kept, "_SILENCE_S", 0.5)
    monkeypatch.setattr(HistoryTable, "latest", lambda _: released.wait(60) and Version(0, (), ""))
    assert b"moodwire_history_up 0.0" in scrape(searchable)
    assert searchable.table("1h").status.history.problem == "the history does not answer"
    released.set()


def test_without_a_history_posts_are_sampled_and_serve_is_not_writable(open_monitor):
    monitor = open_monitor("zorvex")
    monitor.count(POSTS)
    for access, refusal in ((Access(), 403), (Access(token="t"), 401), (Access(trusts_loopback=True), 409)):
        with serving(monitor.view, listen("127.0.0.1", 0), access) as url:
            assert requests.put(f"{url}/api/topics/a", json={"query": "a"}).status_code == refusal
            assert requests.get(f"{url}/api/posts.csv?topic=zorvex").status_code == 409
            page = requests.get(f"{url}/api/posts?topic=zorvex&label=negative").json()
    assert (page["sampled"], {post["label"] for post in page["posts"]}) == (True, {"negative"})
    assert page["total"] == monitor.view.summary().topics["zorvex"].negative


def test_slow_questions_hold_up_no_metrics_and_end_when_the_client_leaves(searchable, monkeypatch):
    asked = []

    def never_answer(question, cancel):
        asked.append(cancel)
        assert cancel.wait(60)
        raise TimeoutError

    monkeypatch.setattr(searchable, "breakdown", never_answer)
    with listen("127.0.0.1", 0) as listener, serving(searchable, listener, Access()) as url:
        clients = [socket.create_connection(listener.getsockname()) for _ in range(50)]
        for client in clients:
            client.sendall(b"GET /api/breakdown?q=a HTTP/1.1\r\nHost: localhost\r\n\r\n")
        wait_until(lambda: len(asked) == QUESTIONS_AT_ONCE)
        assert "moodwire_store_up 1" in requests.get(f"{url}/metrics", timeout=30).text
        assert len(asked) == QUESTIONS_AT_ONCE
        for client in clients:
            client.close()
        assert requests.get(f"{url}/api/posts?topic=zorvex", timeout=30).ok
        assert all(cancel.is_set() for cancel in asked)


def test_serve_with_a_history_and_a_token_takes_a_topic_and_a_label(
    redis_server, shipped_classifier, moodwire, tmp_path
):
    keep(History(str(tmp_path / "history")), POSTS, NOW_S * 1000)
    Monitor(redis_server.url, shipped_classifier, ["zorvex"]).count(POSTS)
    options = ("--redis", redis_server.url, "--history", "history", "--port", 0)
    serve = moodwire.start("serve", *options, env={"MOODWIRE_TOKEN": "t"})
    assert requests.put(f"{serve.url}/api/topics/q", json={"query": "quillo"}).status_code == 401
    token = {"Authorization": "Bearer t"}
    assert requests.put(f"{serve.url}/api/topics/q", json={"query": "quillo"}, headers=token).ok
    assert [(t["name"], t["origin"]) for t in serve.json("/api/topics")] == [("zorvex", "file"), ("q", "api")]
    page = serve.json("/api/posts", topic="q", label="positive")
    label = {"topic": "q", "key": page["posts"][0]["key"], "label": "neutral"}
    assert requests.post(f"{serve.url}/api/labels", json=label, headers=token).ok
    assert serve.json("/api/posts", topic="q", label="positive")["total"] == page["total"] - 1
    assert 'moodwire_server_info{command="serve"' in serve.get("/metrics").text
    assert serve.stop() == 0


def test_a_list_without_reposts_has_the_total_of_the_counts(open_monitor):
    monitor = open_monitor()
    monitor.count([post | {"repost": number % 3 == 0} for number, post in enumerate(POSTS)])
    questions = (monitor.view.question("all", None, reposts=reposts) for reposts in (True, False))
    assert [monitor.view.posts(question, Event()).total for question in questions] == [1800, 1200]
