"""Topics from files and from the API, edited one at a time."""

import itertools
import time

import pytest

from moodwire.ingest.clock import now_ms
from moodwire.monitor.counts.connection import StaleWrite
from moodwire.monitor.counts.layout import TopicEdit
from moodwire.monitor.counts.plan import edit_topics
from support.monitors import Monitor


def topics(monitor):
    return {topic.name: (topic.query, topic.origin) for topic in monitor.state().topics}


def edit(name, query):
    time.sleep(0.002)
    return TopicEdit(name, query, now_ms())


def test_the_latest_edit_of_each_topic_wins(redis_server, shipped_classifier):
    given = ["a=tea", "b=milk", "c=rum"]
    monitor = Monitor(redis_server.url, shipped_classifier, given)
    edits = [edit("a", "green"), edit("b", "oat"), edit("c", None), edit("d", "gin")]
    assert edit_topics(monitor.connection, edits) == []
    edited = {"a": ("green", "api"), "b": ("oat", "api"), "d": ("gin", "api")}
    assert topics(monitor) == edited
    assert topics(Monitor(redis_server.url, shipped_classifier, given)) == edited  # A restart is no edit.

    Monitor(redis_server.url, shipped_classifier, ["a=tea", "b=cream", "c=rum"])
    assert edit_topics(monitor.connection, [*edits, TopicEdit("d", "older", 1)]) == ["b"]
    assert topics(monitor) == edited | {"b": ("cream", "file")}


@pytest.mark.parametrize("worker_is_first", [True, False])
def test_edits_offered_again_come_back_after_a_wipe(redis_server, shipped_classifier, worker_is_first):
    monitor = Monitor(redis_server.url, shipped_classifier, ["a=tea", "b=milk"])
    edits = [edit("a", "green"), edit("c", "gin")]
    edit_topics(monitor.connection, edits)
    before = topics(monitor)
    redis_server.client.flushall()
    steps = [monitor.counting.join, lambda: edit_topics(monitor.connection, edits)]
    for step in steps if worker_is_first else steps[::-1]:
        step()
    assert topics(monitor) == before


def test_no_batch_is_counted_without_a_new_topic(redis_server, shipped_classifier):
    monitor = Monitor(redis_server.url, shipped_classifier, ["tea"])
    edit_topics(monitor.connection, [edit("tea", None), edit("gin", "gin")])
    with pytest.raises(StaleWrite):
        monitor.count([{"text": "gin"}])
    monitor.counting.join()
    monitor.count([{"text": "gin"}])
    assert {name: counts.posts for name, counts in monitor.view.summary().topics.items()} == {"gin": 1}


def test_counting_goes_on_with_no_topic_left(redis_server, shipped_classifier):
    monitor = Monitor(redis_server.url, shipped_classifier, ["tea"])
    edit_topics(monitor.connection, [edit("tea", None)])
    monitor.counting.join()
    assert monitor.count([{"text": "tea"}])["counted"] == 1
    assert monitor.view.summary().topics == {}


def test_an_overruled_writer_shows_until_it_agrees_again(redis_server, shipped_classifier):
    first = Monitor(redis_server.url, shipped_classifier, ["tea"])
    second = Monitor(redis_server.url, shipped_classifier, ["gin"])
    follower = Monitor(redis_server.url, shipped_classifier, defers=True)
    first.counting.join()
    assert [each.counting.is_overruled for each in (first, second, follower)] == [True, False, False]
    assert len(first.state().overruled) == 1
    Monitor(redis_server.url, shipped_classifier, ["tea"])
    first.counting.join()
    assert (first.counting.is_overruled, first.state().overruled) == (False, ())


def test_a_refused_edit_of_the_file_shows_until_it_is_mended(redis_server, shipped_classifier, tmp_path):
    file, seconds = tmp_path / "topics.toml", itertools.count(int(time.time()))
    file.write_text('[topics]\na = "tea"')
    monitor = Monitor(
        redis_server.url, shipped_classifier, topics_file=file, counting_clock=lambda: next(seconds)
    )

    def after_saving(text):
        file.write_text(text)
        for _ in range(3):
            monitor.count([])
        return monitor.state().topics_error, topics(monitor)

    error, kept = after_saving('[topics]\na = "tea OR"')
    assert ("topic 'a'" in error, kept) == (True, {"a": ("tea", "file")})
    assert after_saving('[topics]\na = "tea OR milk"') == (None, {"a": ("tea OR milk", "file")})
