"""Counting against a real Redis."""

import json
import random
import time
from collections import Counter

import polars as pl
import pytest

from moodwire.errors import MoodwireError
from moodwire.ingest.items import ITEM_SCHEMA
from moodwire.ingest.progress import Gap, Move, Progress
from moodwire.monitor.counts.connection import StaleWrite, StoreUnavailable
from moodwire.monitor.pipeline import tally
from moodwire.monitor.pipeline.buckets import DAY_S, SAMPLING, WINDOWS
from moodwire.monitor.pipeline.identity import admitted
from moodwire.monitor.pipeline.match import Pipeline
from moodwire.monitor.pipeline.schemas import TIMED_ITEM_SCHEMA, cell_schema, match_schema
from moodwire.monitor.read.questions import BadQuestion
from moodwire.monitor.read.shapes import Counts
from moodwire.monitor.topics.config import load_topics
from moodwire.monitor.web.metrics import scrape
from support.monitors import Monitor, items_of
from support.servers import Redis, wait_until
from support.streams import make_posts

NOW_S = int(time.time())


@pytest.fixture
def monitor(redis_server, shipped_classifier):
    return Monitor(redis_server.url, shipped_classifier)


def post(number, text="I love it", age_s=1, **more):
    return {"id": str(number), "text": text, "created_at": NOW_S - age_s, **more}


def test_a_retried_write_is_counted_once(monitor):
    items = items_of([{"text": "no id, so only the position can tell"}] * 50, NOW_S)
    progress = Progress((Move("p", None, "50"),))
    monitor.counting.count(items, progress)
    with pytest.raises(StaleWrite):
        monitor.counting.count(items, progress)
    assert monitor.view.summary().counted == 50
    assert monitor.counting.join() == {"p": "50"}


def test_a_post_sent_twice_is_counted_once_by_source_and_id(monitor):
    monitor.count([post(n) for n in range(1, 9001)])
    monitor.count([post(n) for n in [*range(40, 9151), 9150]] + [post(1, source="elsewhere")])
    summary = monitor.view.summary()
    assert (summary.counted, summary.dropped) == (9151, {"duplicate": 8962})
    assert summary.topics["all"].posts == 9151


def test_the_books_balance(monitor):
    monitor.count(
        [post(1), post(1), post(2, ""), b'{"text":', None, post(3, age_s=91 * DAY_S), {"limit": {"track": 5}}]
    )
    summary = monitor.view.summary()
    assert (summary.read, summary.counted) == (7, 1)
    assert summary.dropped == {"duplicate": 1, "empty": 1, "malformed": 2, "not_a_post": 1, "too_old": 1}


def test_a_future_date_makes_no_other_post_late(monitor):
    honest = [post(n, age_s=3600 - 60 * n) for n in range(11)]
    for each in [honest[0], post(99, age_s=-365 * DAY_S), *honest[1:], {"text": "no date"}]:
        monitor.count([each])
    points = monitor.view.series("all", NOW_S - 7200, None, 60).points
    expected = {p["created_at"] // 60 * 60: 1 for p in honest}
    found = {start_s: posts for start_s, posts in zip(points.start_s, points.posts, strict=True) if posts}
    assert {start_s: found.pop(start_s) for start_s in expected} == expected
    assert sum(found.values()) == 2
    assert min(found) > NOW_S - 60
    assert (monitor.view.summary().future, monitor.view.summary().undated) == (1, 1)


def test_windows_equal_a_naive_count(redis_server, shipped_classifier):
    now_s, rng = time.time(), random.Random(3)
    monitor = Monitor(redis_server.url, shipped_classifier, clock=lambda: now_s)
    posts = make_posts(3000, start_s=0, end_s=1)
    for each in posts:
        each["created_at"] = int(now_s - 10 ** rng.uniform(0, 5.1))
    for first in range(0, 3000, 700):
        monitor.count(posts[first : first + 700])
        windows = monitor.view.windows().topics["all"]  # Also fills the cache that the next batch outdates.
    verdicts = shipped_classifier.score([each["text"] for each in posts])
    for window, (length_s, step_s) in WINDOWS.items():
        start_s = ((now_s - length_s) // step_s + 1) * step_s
        inside = [v for v, each in zip(verdicts, posts, strict=True) if each["created_at"] >= start_s]
        labels, found = Counter(verdict.label for verdict in inside), windows[window]
        assert (found.negative, found.neutral, found.positive, found.unscored) == tuple(
            labels[label] for label in ("negative", "neutral", "positive", None)
        )
        net = (labels["positive"] - labels["negative"]) / (len(inside) - labels[None])
        assert found.net_low < found.net == pytest.approx(net, abs=1e-4)
        assert {lang: mood.posts for lang, mood in found.languages.items()} == Counter(v.lang for v in inside)


def test_a_silent_topic_has_no_volume_and_no_sentiment_and_posts_add_no_series(monitor):
    monitor.count([post(0, "I love this so much", age_s=600)])
    before = scrape(monitor.view).decode()
    assert 'moodwire_topic_volume{topic="all",window="1m"} 0' in before
    assert 'moodwire_topic_net_sentiment{topic="all",window="1m"}' not in before
    assert 'moodwire_topic_net_sentiment{topic="all",window="1h"} 1.0' in before
    monitor.count(
        [post(n, f"I love this so much, it is the best #tag{n}", age_s=600) for n in range(1, 50_001)]
    )
    assert len(scrape(monitor.view).splitlines()) == len(before.splitlines())


def test_an_unsupported_language_is_outside_the_mean(monitor):
    monitor.count([post(1, "I love this so much"), post(2, "ეს სერვისი საშინელია")])
    day = monitor.view.windows().topics["all"]["24h"]
    assert (day.posts, day.unscored, day.net, day.languages["ka"].net) == (2, 1, 1, None)


def test_lagging_windows_are_withheld(redis_server, shipped_classifier):
    monitor = Monitor(redis_server.url, shipped_classifier, clock=lambda: time.time() + 100)
    monitor.count([post(1)])
    answer = monitor.view.windows()
    assert answer.status.stale
    assert [name for name, window in answer.topics["all"].items() if window] == ["1h", "24h"]
    assert b'window="1m"' not in scrape(monitor.view)


def test_counts_are_stale_until_every_input_has_been_read(monitor):
    monitor.counting.count(
        items_of([], NOW_S), Progress((Move("a", None, "0", int(time.time() * 1000)),), ("a", "b"))
    )
    assert monitor.view.summary().status.stale


def test_a_gap_is_reported_and_moves_complete_since(redis_server, shipped_classifier):
    monitor = Monitor(redis_server.url, shipped_classifier, counting_clock=lambda: NOW_S)
    monitor.count([post(1, age_s=5000)])
    monitor.counting.count(items_of([], NOW_S), Progress((), gaps=(Gap("p", "expired", 7, NOW_S * 1000),)))
    status = monitor.view.summary().status
    assert [(loss.reason, loss.records) for loss in status.losses] == [("expired", 7)]
    assert status.complete_since.timestamp() == NOW_S
    assert b'moodwire_missed_records_total{reason="expired"} 7.0' in scrape(monitor.view)


def test_the_latest_topics_rule_all_writers_and_a_changed_query_starts_afresh(
    redis_server, shipped_classifier
):
    first = Monitor(redis_server.url, shipped_classifier, ["kept=tea", "changed=tea OR milk"])
    first.count([post(1, "I love tea")])
    Monitor(redis_server.url, shipped_classifier, ["renamed=tea", "changed=milk OR tea"])
    with pytest.raises(StaleWrite):
        first.count([post(2, "I love tea")])
    first.counting.join()
    first.count([post(2, "I love tea")])
    assert {name: counts.posts for name, counts in first.view.summary().topics.items()} == {
        "renamed": 2,
        "changed": 1,
    }
    renamed, changed = (topic.counted_since for topic in first.view.overview().topics)
    assert renamed.timestamp() == NOW_S - 1 < changed.timestamp()


def test_a_writer_that_was_given_no_topics_follows_the_stores(redis_server, shipped_classifier):
    Monitor(redis_server.url, shipped_classifier, ["tea"])
    follower = Monitor(redis_server.url, shipped_classifier, defers=True)
    follower.count([post(1, "I love tea"), post(2)])
    assert {name: counts.posts for name, counts in follower.view.summary().topics.items()} == {"tea": 1}


def test_examples_are_bounded_expire_and_do_not_depend_on_order(redis_server, shipped_classifier):
    posts = make_posts(2000, start_s=NOW_S - 100, end_s=NOW_S)
    posts = [each | {"author": each["id"]} for each in posts]
    samples = []
    for order in (posts, posts[::-1]):
        redis_server.client.flushall()
        monitor = Monitor(redis_server.url, shipped_classifier, ["a=*", "b=zorvex"])
        for first in range(0, 2000, 100):
            monitor.count(order[first : first + 100])
        samples.append(sorted(p.text for p in monitor.view.examples("b", NOW_S - 100, NOW_S, 100)))
    assert samples[0] == samples[1]
    assert len(samples[0]) >= 30
    client = redis_server.client
    held = {
        f"moodwire:post:{key.split(':')[2]}:{h}"
        for key in client.keys("*:sample:*")
        for h in client.zrange(key, 0, -1)
    }
    assert set(client.keys("moodwire:post:*")) == held == client.sunion(client.keys("moodwire:withdraws:*"))
    assert all(
        client.zcard(key) <= SAMPLING[int(key.split(":")[2])].posts for key in client.keys("*:sample:*")
    )
    lasting = {key.split(":")[1] for key in client.keys("*") if client.ttl(key) < 0}
    assert lasting == {"meta", "plan", "totals", "progress", "states", "followed", "hours", "ids", "voices"}


@pytest.mark.parametrize("order", [1, -1])
def test_a_delete_removes_the_text_whichever_comes_first(monitor, redis_server, order):
    for each in [post(1, "a secret", source="s"), {"deletes": True, "id": "1", "source": "s"}][::order]:
        monitor.count([each, post(2, "stays")])
    assert [p.text for p in monitor.view.examples("all", NOW_S - 60, NOW_S + 60, 10)] == ["stays"]
    assert not any(
        "secret" in redis_server.client.hget(key, "post") for key in redis_server.client.keys("*:post:*")
    )
    assert monitor.view.summary().counted == 2


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("secret", "notice"),
    [
        ({"source": "s", "author": "gone"}, {"source": "s", "author": "gone"}),
        ({"source": "file#0123abcd"}, {"source": "file", "id": "1"}),
        ({}, {"id": "1"}),
    ],
    ids=["account", "file", "no source"],
)
def test_a_delete_finds_an_accounts_posts_and_a_files(monitor, redis_server, order, secret, notice):
    others = [post(1, "stays", source="other", author="gone"), post(3, "stays", source="s", author="here")]
    for each in [post(1, "a secret", **secret), {"deletes": True, **notice}][::order]:
        monitor.count([each, *others])
    client = redis_server.client
    assert {json.loads(client.hget(key, "post"))["text"] for key in client.keys("*:post:*")} == {"stays"}
    assert len(monitor.view.examples("all", NOW_S - 60, NOW_S + 60, 10)) == 2


def test_a_deleted_text_leaves_rediss_files_within_the_hour(tmp_path, shipped_classifier):
    def on_disk():
        return any(b"a secret" in file.read_bytes() for file in tmp_path.rglob("*.aof*") if file.is_file())

    with Redis(tmp_path, "--appendonly", "yes", "--rdbcompression", "no") as server:
        ahead_s = 0
        monitor = Monitor(server.url, shipped_classifier, counting_clock=lambda: time.time() + ahead_s)
        monitor.count([post(1, "a secret")])
        monitor.count([{"deletes": True, "id": "1"}])
        assert on_disk()
        ahead_s = 3601
        monitor.count([])
        wait_until(lambda: not on_disk())


def test_the_frames_between_the_stages_have_their_declared_schemas(shipped_classifier):
    pipeline = Pipeline(shipped_classifier, topics := load_topics(["a=*", "b=tea"]))
    keys = pl.Enum([topic.key for topic in topics])
    for records in ([], [post(1, "I love tea"), {"text": "no date"}, b"{"]):
        items = admitted(items_of(records, NOW_S).select(*ITEM_SCHEMA, "arrived_at_ms"))
        matches = pipeline.matches(items)
        assert (items.schema, matches.schema) == (TIMED_ITEM_SCHEMA, match_schema(keys))
        assert tally.cells(tally.counted(items, matches), 60).schema == cell_schema(keys)


def test_an_examples_parts_join_to_its_text(monitor):
    monitor.count([post(1, "😡 the   update is terrible, sadly")])
    (example,) = monitor.view.examples("all", NOW_S - 60, NOW_S, 10)
    assert "".join(part.text for part in example.parts) == example.text
    assert {part.text: part.share for part in example.parts}["terrible"] < 0


def test_a_full_redis_takes_nothing_of_a_batch(monitor, redis_server):
    redis_server.client.config_set("maxmemory", 1)
    with pytest.raises(StoreUnavailable, match="maxmemory"):
        monitor.count([post(1)])
    redis_server.client.config_set("maxmemory", 0)
    monitor.count([post(1)])
    assert monitor.view.summary().topics["all"] == Counts(1, 0, 0, 1, 0)


def test_a_redis_that_may_evict_is_refused(redis_server, shipped_classifier):
    redis_server.client.config_set("maxmemory", "1gb", "maxmemory-policy", "volatile-lru")
    with pytest.raises(MoodwireError, match="set maxmemory-policy noeviction"):
        Monitor(redis_server.url, shipped_classifier)


def test_another_model_is_refused_until_it_is_named_as_the_replacement(
    monitor, redis_server, shipped_classifier
):
    old = shipped_classifier.model_id
    with pytest.raises(MoodwireError, match=f"--replace-model {old}"):
        Monitor(redis_server.url, shipped_classifier, model="new")
    Monitor(redis_server.url, shipped_classifier, model="new", replaces=old)
    with pytest.raises(StaleWrite):
        monitor.count([post(1)])
    assert [use.model for use in monitor.view.summary().status.models] == [old, "new"]


@pytest.mark.parametrize(
    ("command", "message"),
    [("HSET moodwire:meta format 3", "upgrade moodwire"), ("SET moodwire:plan {", "damaged")],
)
def test_a_newer_or_damaged_store_is_refused_with_the_way_out(monitor, redis_server, command, message):
    redis_server.client.execute_command(command)
    for use in (monitor.counting.join, monitor.view.summary):
        with pytest.raises(MoodwireError, match=message):
            use()


def test_with_redis_down_no_old_number_is_served(monitor, redis_server):
    monitor.count([post(1)])
    assert b"moodwire_topic_volume{" in scrape(monitor.view)
    redis_server.kill()
    assert [line for line in scrape(monitor.view).splitlines() if line[:1] != b"#"] == [
        b"moodwire_store_up 0.0"
    ]


def test_a_series_is_cut_to_what_was_counted_and_its_size_is_limited(monitor):
    assert monitor.view.series("all", None, None, None).points.start_s == []
    monitor.count([post(1, age_s=80 * DAY_S), post(2)])
    whole = monitor.view.series("all", 0, 10**10, None)
    assert (whole.every_s, len(whole.points.posts), sum(whole.points.posts)) == (DAY_S // 2, 2, 2)
    assert whole.points.partial[0]  # The 80 days between were never counted, so they have no points.
    with pytest.raises(BadQuestion, match="multiple of 3600"):
        monitor.view.series("all", 0, None, 60)
