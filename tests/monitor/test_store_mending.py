"""A recount's difference, added while live counting goes on."""

import time

import polars as pl
import pytest

from moodwire.monitor.counts.connection import StaleWrite
from moodwire.monitor.counts.mending import Mender
from moodwire.monitor.counts.voices import CopyCache
from moodwire.monitor.pipeline import tally
from moodwire.monitor.pipeline.buckets import HOUR_S, ceil_s, floor_s
from moodwire.monitor.pipeline.coverage import ALWAYS
from moodwire.monitor.pipeline.identity import admitted
from moodwire.monitor.pipeline.match import Pipeline
from moodwire.monitor.pipeline.schemas import CLASS
from moodwire.monitor.topics.config import load_topics
from support.monitors import Monitor, items_of
from support.streams import make_posts

NOW_S = int(time.time())
SPAN = floor_s(NOW_S - 3 * HOUR_S, HOUR_S), ceil_s(NOW_S + HOUR_S, HOUR_S)
(ZORVEX,) = load_topics(["zorvex"])
BEFORE, BETWEEN, AFTER = (make_posts(400, start_s=NOW_S - 3 * HOUR_S, end_s=NOW_S, seed=n) for n in range(3))


def recounted(classifier, records):
    items = admitted(items_of(records, NOW_S))
    posts = tally.counted(items, Pipeline(classifier, [ZORVEX]).matches(items))
    return [posts[:50], posts[50:]]


def stored(monitor):
    """All that the store holds for the topic."""
    with monitor.connection.client() as client:
        hashes = [*client.keys(f"*:bucket:*{ZORVEX.key}"), *client.keys(f"*:totals:{ZORVEX.key}")]
        cells = {key: client.hgetall(key) for key in hashes if not key.startswith("moodwire:bucket:5:")}
    hours = [(HOUR_S, start_s) for start_s in range(*SPAN, HOUR_S)]
    copies = CopyCache(monitor.connection, [ZORVEX.key]).copies(hours)
    return cells, sorted(copies.rows()), monitor.view.examples("zorvex", *SPAN, 100)


def test_a_topic_added_later_and_mended_equals_one_counted_from_the_start(redis_server, shipped_classifier):
    from_the_start = Monitor(f"{redis_server.url}/1", shipped_classifier, ["zorvex"])
    from_the_start.count(BEFORE + BETWEEN + AFTER)
    Monitor(redis_server.url, shipped_classifier, ["other"], counting_clock=lambda: NOW_S).count(BEFORE)
    monitor = Monitor(
        redis_server.url, shipped_classifier, ["other", "zorvex"], counting_clock=lambda: NOW_S + 5
    )
    monitor.count(BETWEEN)
    assert monitor.state().coverage_of(ZORVEX.key).seconds < 60

    mender = Mender(monitor.connection, lambda: NOW_S + 5)
    snapshot, rival = (mender.snapshot([ZORVEX.key], *SPAN) for _ in range(2))
    monitor.count(AFTER)
    mender.mend(snapshot, recounted(shipped_classifier, BEFORE + BETWEEN), ALWAYS)
    with pytest.raises(StaleWrite):
        mender.mend(rival, recounted(shipped_classifier, BEFORE + BETWEEN), ALWAYS)
    assert stored(monitor) == stored(from_the_start)
    state = monitor.state()
    assert state.coverage_of(ZORVEX.key) == state.coverage
    assert state.due(ZORVEX.key).end_s == SPAN[0]

    again = mender.snapshot([ZORVEX.key], *SPAN)
    mender.mend(again, recounted(shipped_classifier, BEFORE + BETWEEN + AFTER), ALWAYS)
    assert stored(monitor) == stored(from_the_start)


def test_a_corrected_label_changes_one_topics_counts_and_examples(redis_server, shipped_classifier):
    monitor = Monitor(redis_server.url, shipped_classifier, ["all=*", "zorvex"])
    records = [{"id": "1", "text": "I love Zorvex, it is wonderful", "created_at": NOW_S}]
    monitor.count(records)
    mender = Mender(monitor.connection)
    corrected = [
        some.with_columns(label=pl.lit("negative", CLASS)) for some in recounted(shipped_classifier, records)
    ]
    mender.mend(mender.snapshot([ZORVEX.key], *SPAN), corrected, ALWAYS)
    totals = monitor.view.summary().topics
    assert [(totals[name].posts, totals[name].negative) for name in totals] == [(1, 0), (1, 1)]
    assert [post.label for name in totals for post in monitor.view.examples(name, *SPAN, 5)] == [
        "positive",
        "negative",
    ]


def test_a_new_model_makes_the_past_due_and_refuses_the_old_ones_mend(redis_server, shipped_classifier):
    monitor = Monitor(redis_server.url, shipped_classifier, ["zorvex"])
    monitor.count(BEFORE)
    assert not monitor.state().due(ZORVEX.key)
    mender = Mender(monitor.connection)
    mender.mend(mender.snapshot([ZORVEX.key], *SPAN), recounted(shipped_classifier, BEFORE), ALWAYS)
    snapshot, coverage = mender.snapshot([ZORVEX.key], *SPAN), monitor.state().coverage_of(ZORVEX.key)
    Monitor(redis_server.url, shipped_classifier, ["zorvex"], model="new", replaces="*")
    with pytest.raises(StaleWrite):
        mender.mend(snapshot, [], ALWAYS)
    assert monitor.state().due(ZORVEX.key).share(SPAN[0], NOW_S) == 1
    assert monitor.state().coverage_of(ZORVEX.key) == coverage
    mender.report({ZORVEX.key: 0.25})
    assert monitor.state().recounts == {ZORVEX.key: 0.25}
