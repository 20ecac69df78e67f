"""What `watch` says of its sources, and what it does when its Redis is in trouble."""

import os
import shutil
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from queue import Empty, Queue
from threading import Event

import pytest

from moodwire.errors import MoodwireError
from moodwire.ingest.items import ITEM_SCHEMA, Batch, SourceError, SourceKind, SourceState
from moodwire.monitor.counts import connection
from moodwire.monitor.counts.connection import StoreUnavailable
from moodwire.monitor.counts.private import private_redis
from moodwire.monitor.counts.reader import StoreReader
from moodwire.monitor.counts.writer import StoreWriter
from moodwire.monitor.services.batches import BatchCounter
from moodwire.monitor.services.inputs import Inputs
from moodwire.monitor.services.keep import WatchKeeper
from moodwire.monitor.services.watch import Options, Watcher
from moodwire.monitor.topics.config import TopicsConfig
from support.monitors import items_of
from support.servers import wait_until
from support.streams import make_posts

NOW_S = int(time.time())
CATCHING_UP, LIVE, DOWN, ENDED = SourceState


class Fed:
    """A source that gives what the test feeds it."""

    def __init__(self, name, kind):
        self.name = self.key = name
        self.kind, self._fed = kind, Queue()

    def feed(self, records=(), state=CATCHING_UP, **more):
        self._fed.put(Batch(items_of(records, 0).select(*ITEM_SCHEMA), self.key, None, state, **more))

    def end(self, error=None):
        self._fed.put(error)

    def batches(self, cursor, stop):
        while not stop.is_set():
            with suppress(Empty):
                if isinstance(fed := self._fed.get(timeout=0.02), Exception):
                    raise fed
                if fed is None:
                    return
                yield fed


@pytest.fixture
def redis(tmp_path):
    with private_redis(tmp_path / "data") as private:
        yield private


@pytest.fixture
def watching(redis, shipped_classifier):
    @contextmanager
    def watch(*sources, clock=time.time, identifying="", from_start=False):
        store, stop = StoreWriter(redis.connection, "model"), Event()
        counting = BatchCounter(store, shipped_classifier, TopicsConfig((), None), clock=clock)
        watcher = Watcher(store, counting, WatchKeeper(None).keep, redis.explain, clock)
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(watcher.run, sources, Options(identifying), stop, from_start=from_start)
            try:
                yield running
            finally:
                stop.set()

    return watch


def state_when(redis, condition):
    return wait_until(lambda: condition(state := StoreReader(redis.connection).state()) and state)


def books(redis):
    return StoreReader(redis.connection).totals([])[0]


def test_a_file_is_catching_up_until_it_ends_and_speaks_for_no_time_after_its_last_post(redis, watching):
    file, last_s = Fed("posts.jsonl", SourceKind.FILE), NOW_S - 8 * 3600
    newest_first = make_posts(601, start_s=last_s - 6000, end_s=last_s + 10)[::-1]
    with watching(file):
        file.feed([*newest_first[:300], {"text": "next year", "created_at": NOW_S + 10**7}])
        state = state_when(redis, lambda state: state.last_counted_ms)
        assert (state.state, state.counted_until_ms, state.coverage.spans) == (CATCHING_UP, None, ())
    with watching(file):  # Stopped halfway, and started again.
        file.feed(newest_first[300:])
        file.end()
        state = state_when(redis, lambda state: state.state == ENDED)
    assert (state.counted_until_ms, state.coverage.spans) == (last_s * 1000, ((last_s - 6000, last_s + 1),))
    assert [each.name for each in state.inputs] == ["posts.jsonl"]


def test_counting_stops_while_a_source_is_down_and_what_it_missed_is_a_gap(redis, watching):
    source, now_s = Fed("bluesky", SourceKind.LIVE), NOW_S - 1000
    with watching(source, clock=lambda: now_s):
        source.feed(state=LIVE)
        state_when(redis, lambda state: state.state == LIVE)
        now_s += 100
        state_when(redis, lambda state: state.counted_until_ms == now_s * 1000)
        source.feed(state=DOWN)
        state_when(redis, lambda state: state.state == DOWN)
        now_s = NOW_S
        source.feed(
            read_until_ms=(NOW_S - 500) * 1000, missed_ms=((NOW_S - 900) * 1000, (NOW_S - 600) * 1000)
        )
        state = state_when(redis, lambda state: state.state == CATCHING_UP)
    assert state.coverage.spans == ((NOW_S - 1000, NOW_S - 900), (NOW_S - 600, NOW_S - 499))


def test_an_ended_file_a_cut_one_and_a_dead_feed_hold_no_live_source_back(redis, watching):
    files = [Fed(name, SourceKind.FILE) for name in ("whole", "cut")]
    feed, live = (Fed(name, SourceKind.LIVE) for name in ("feed", "bluesky"))
    with watching(*files, feed, live):
        files[0].feed(make_posts(10, start_s=NOW_S - 9000, end_s=NOW_S - 8000))
        files[0].end()
        files[1].end(SourceError("it is cut off"))
        feed.feed(state=DOWN)
        live.feed(make_posts(100, start_s=NOW_S, end_s=NOW_S, seed=1), LIVE)
        state = state_when(redis, lambda state: (state.counted_until_ms or 0) >= NOW_S * 1000)
    assert {each.name: each.state for each in state.inputs} == {
        "2 files": DOWN,
        "feed": DOWN,
        "bluesky": LIVE,
    }


def test_the_time_between_two_runs_of_a_pipe_is_not_covered(redis, watching):
    for now_s in (NOW_S - 5000, NOW_S):
        with watching(pipe := Fed("standard input", SourceKind.PIPE), clock=lambda now_s=now_s: now_s):
            pipe.feed([{"text": "undated"}])
            state = state_when(redis, lambda state, now_s=now_s: state.last_counted_ms == now_s * 1000)
    assert state.coverage.spans == ((NOW_S - 5000, NOW_S - 4999), (NOW_S, NOW_S + 1))


@pytest.mark.parametrize(
    ("post_id", "identifying", "cause"), [(None, "", "forgotten"), ("1", "date", "other fields")]
)
def test_from_start_is_refused_where_it_would_count_twice(redis, watching, post_id, identifying, cause):
    with watching(file := Fed("posts.jsonl", SourceKind.FILE)):
        file.feed([{"id": post_id, "text": "ok"}])
        state_when(redis, lambda state: state.last_counted_ms)
    with watching(file, identifying=identifying, from_start=True) as running:
        assert cause in str(running.exception(60))


@pytest.fixture
def short_timeout(monkeypatch):
    monkeypatch.setattr(connection, "TIMEOUT_S", 1)


@pytest.mark.parametrize("pause", ["the process", "the write"])
def test_a_pause_of_redis_loses_and_doubles_nothing(short_timeout, redis, watching, caplog, pause):
    with (
        watching(pipe := Fed("standard input", SourceKind.PIPE)) as running,
        redis.connection.client() as client,
    ):
        pipe.feed([{"text": "it has started"}])
        state_when(redis, lambda state: state.last_counted_ms)
        pid = client.info()["process_id"]
        if pause == "the process":
            os.kill(pid, signal.SIGSTOP)
        else:
            client.client_pause(60_000, all=False)
        try:
            pipe.feed([{"text": "no id"}] * 7)
            wait_until(lambda: "does not answer; waiting" in caplog.text)
        finally:
            os.kill(pid, signal.SIGCONT)
            client.client_unpause()
        pipe.feed([{"text": "no id"}] * 100)
        pipe.end()
        state_when(redis, lambda state: state.state == ENDED)
        assert (books(redis)["read"], running.done()) == (108, False)


def test_a_redis_that_was_killed_ends_the_watch(redis, watching):
    with watching(Fed("bluesky", SourceKind.LIVE)) as running, redis.connection.client() as client:
        wait_until(lambda: client.hlen("moodwire:positions"))  # Its first write.
        os.kill(client.info()["process_id"], signal.SIGKILL)
        assert "the private Redis stopped" in str(running.exception(60))


def test_a_full_disk_is_named(redis, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _, real=shutil.disk_usage: real("/")._replace(free=0))
    assert f"the disk that holds {redis.folder} is full" in str(redis.explain(StoreUnavailable("MISCONF")))


def test_windows_is_told_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(MoodwireError, match="run it in WSL"), private_redis(tmp_path):
        pass


def test_two_feeds_of_one_name_each_have_a_state_of_their_own():
    feeds = [Fed("https://news.example/rss?…", SourceKind.LIVE) for _ in range(2)]
    feeds[1].key += "another query"
    inputs = Inputs(feeds)
    for feed, state in zip(feeds, (DOWN, LIVE), strict=True):
        inputs.note(Batch(items_of([], 0), feed.key, None, state), NOW_S * 1000)
    assert [move.state for move in inputs.progress([], NOW_S * 1000).moves] == [DOWN, LIVE]
    assert len(set(inputs.names.values())) == 2
