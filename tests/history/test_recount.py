"""Recounts on a real Redis, beside the counting that `watch` does."""

import re
import time
from threading import Event

import polars as pl
import pytest

from moodwire.ingest.items import SourceState
from moodwire.ingest.progress import Gap, Move, Progress
from moodwire.monitor.counts.connection import Connection, StaleWrite
from moodwire.monitor.counts.mending import Mender
from moodwire.monitor.counts.plan import edit_topics
from moodwire.monitor.counts.reader import StoreReader
from moodwire.monitor.counts.writer import ANY_MODEL, StoreWriter
from moodwire.monitor.history.store import History
from moodwire.monitor.history.table import HistoryError, HistoryTable
from moodwire.monitor.history.writer import HistoryWriter
from moodwire.monitor.pipeline.buckets import RETENTION_S
from moodwire.monitor.pipeline.identity import admitted
from moodwire.monitor.services import recount
from moodwire.monitor.services.batches import BatchCounter
from moodwire.monitor.services.keep import WatchKeeper
from moodwire.monitor.services.recount import Recounter
from moodwire.monitor.topics.config import Topic, TopicsConfig
from support.histories import found, post
from support.monitors import items_of
from support.servers import wait_until
from support.streams import make_posts

# The same posts under two keys.
EARLY, LATE = Topic("early", "zorvex"), Topic("late", "Zorvex")
NOW_S = HOUR_S = 0


@pytest.fixture(autouse=True)
def present():
    """Redis expires buckets by the real clock, so each test dates its posts from its own start."""
    now_s = int(time.time())
    globals().update(NOW_S=now_s, HOUR_S=now_s // 3600 * 3600)


def stream(count=600, *, hours=30, until_s=None, seed=0):
    until_s = until_s or NOW_S
    return make_posts(count, start_s=until_s - hours * 3600, end_s=until_s, seed=seed)


def lasts(name):
    """Whether a key in Redis is sure to outlive the test."""
    bucket = re.match(r"moodwire:bucket:(\d+):(\d+)", name)
    return not bucket or int(bucket[2]) + RETENTION_S[int(bucket[1])] > NOW_S + 600


class Rig:
    def __init__(self, redis_server, classifier, folder):
        self.redis, self.classifier = redis_server.client, classifier
        self.connection, self.history = Connection(redis_server.url), History(str(folder))
        self.state = StoreReader(self.connection).state
        self.start()

    def start(self, *, keeps=True, model=None):
        store = StoreWriter(self.connection, model or self.classifier.model_id, replaces=ANY_MODEL)
        self.counting = BatchCounter(store, self.classifier, TopicsConfig(["early=zorvex"], None))
        self.counting.join()
        self.keeper = WatchKeeper(self.history if keeps else None)

    def count(self, records, *moves):
        now_ms = int(time.time() * 1000)
        items, positions = items_of(records, now_ms / 1000), self.counting.join()
        progress = Progress(moves or (Move("test", None, None, now_ms, SourceState.LIVE),), inputs=("test",))
        self.counting.count(
            items, progress if moves else self.keeper.keep(items, progress, positions, now_ms)
        )

    def add(self, topic):
        self.history.topics.put(topic.name, topic.query, int(time.time() * 1000))
        edit_topics(self.connection, self.history.topics.all())

    def recounter(self):
        time.sleep(1.01 - time.time() % 1)  # Time is due by the whole second.
        return Recounter(History(self.history.location), self.connection, self.classifier)

    def recount(self):
        self.recounter().catch_up(Event())

    def cells(self, topic):
        """Everything that is stored for a topic, at every width, less the fields that came back to zero."""
        stored = {
            name.rpartition(":")[0]: {
                field: int(n) for field, n in self.redis.hgetall(name).items() if int(n)
            }
            for kind in ("totals", "bucket:*")
            for name in self.redis.keys(f"moodwire:{kind}:{topic.key}")
        }
        return {name: fields for name, fields in stored.items() if fields and lasts(name)}

    def total(self, topic):
        return sum(self.cells(topic).get("moodwire:totals", {}).values())


@pytest.fixture
def rig(redis_server, shipped_classifier, tmp_path):
    return Rig(redis_server, shipped_classifier, tmp_path / "history")


def test_a_new_topic_is_filled_in_newest_first_through_restarts_while_counting_goes_on(rig, monkeypatch):
    monkeypatch.setattr(recount, "_STEP_HASHES", 600)
    rig.count(stream())
    rig.add(LATE)
    rig.count(stream(50, hours=2, seed=1))
    real_mend = Mender.mend

    def mend_after_more_posts(*arguments):
        rig.count([*stream(20, seed=len(rig.history.posts.latest().files)), *stream()[:20]])
        real_mend(*arguments)

    monkeypatch.setattr(Mender, "mend", mend_after_more_posts)
    assert rig.recounter().step(Event())
    assert rig.state().coverage_of(LATE.key).start_s > NOW_S - 11 * 3600
    assert rig.recounter().step(Event())
    assert 0.2 < rig.state().recounts[LATE.key] < 0.5
    monkeypatch.undo()

    recounter = rig.recounter()
    recounter.step(Event())
    recounter.catch_up(Event())
    assert rig.cells(LATE) == rig.cells(EARLY)
    assert rig.total(LATE) == len(found(rig.history, rig.classifier, LATE)) > 200
    state = rig.state()
    assert (state.coverage_of(LATE.key), state.recounts) == (state.coverage, {})


def test_of_two_servers_that_recount_the_same_hours_one_is_refused(rig, monkeypatch):
    rig.count(stream())
    rig.add(LATE)
    slow, real_mend = rig.recounter(), Mender.mend

    def mend_after_the_other(*arguments):
        monkeypatch.undo()
        rig.recount()
        real_mend(*arguments)

    monkeypatch.setattr(Mender, "mend", mend_after_the_other)
    with pytest.raises(StaleWrite):
        slow.step(Event())
    assert rig.cells(LATE) == rig.cells(EARLY)


def test_a_post_is_recounted_if_the_workers_met_its_duplicate_first(rig):
    twice = post(1, "zorvex", NOW_S * 1000)
    writer, now_ms = HistoryWriter(rig.history), NOW_S * 1000
    for offset, before in ((5, None), (0, "t:6")):  # The history reads them in the other order.
        items = admitted(items_of([twice], NOW_S)).with_columns(input=pl.lit("test:t"), offset=offset)
        writer.append(items, Progress((Move("test", before, "t:6", now_ms),)), now_ms=now_ms)
    rig.count([twice], Move("test", None, "t:1", now_ms, SourceState.LIVE))
    rig.add(LATE)
    rig.recount()
    rig.count([twice], Move("test", "t:1", "t:6", now_ms, SourceState.LIVE))
    assert rig.total(LATE) == rig.total(EARLY) == 1


def test_a_span_that_the_workers_lost_is_filled_from_the_history(rig):
    posts, now_ms = stream(), NOW_S * 1000
    items = admitted(items_of(posts, NOW_S))
    kept = items.with_columns(input=pl.lit("test:t"), offset=pl.int_range(pl.len()))
    HistoryWriter(rig.history).append(kept, Progress((Move("test", None, "t:600", now_ms),)), now_ms=now_ms)
    since_ms, until_ms = items["time_ms"][200], items["time_ms"][400]
    lost = Gap("test", "expired", 200, until_ms, since_ms)
    progress = Progress((Move("test", None, "t:600", now_ms, SourceState.LIVE),), ("test",), (lost,))
    rig.counting.count(items_of(posts[:200] + posts[400:], NOW_S), progress)

    def covered():
        return rig.state().coverage_of(EARLY.key).share(since_ms // 1000, until_ms // 1000)

    assert covered() == 0
    rig.recount()
    assert (covered(), rig.total(EARLY)) == (1, sum("Zorvex" in each["text"] for each in posts))


def test_a_wiped_store_gets_back_its_counts_and_the_topics_made_on_the_page(rig):
    rig.add(LATE)
    rig.count(stream())
    rig.count([post("stray", "zorvex", (NOW_S - 80 * 86_400) * 1000), *stream(20, hours=0, seed=1)])
    before = rig.cells(EARLY)
    rig.redis.flushall()
    rig.start()
    rig.count([])
    recounter = rig.recounter()
    wait_until(lambda: recounter.catch_up(Event()) or rig.cells(LATE) == rig.cells(EARLY) == before, 20)
    coverage = rig.state().coverage_of(EARLY.key)
    assert coverage.share(NOW_S - 29 * 3600, NOW_S) == 1
    assert coverage.share(NOW_S - 79 * 86_400, NOW_S - 31 * 3600) == 0


def test_a_new_model_leaves_the_counts_from_before_the_history_alone(rig):
    rig.start(keeps=False, model="older")
    rig.count(stream(hours=5, until_s=HOUR_S - 50 * 3600))
    older = rig.cells(EARLY)
    rig.start()
    rig.count([])
    rig.recount()
    assert rig.cells(EARLY) == older
    assert [gap.reason for gap in rig.history.status().gaps] == ["not_kept"]


def test_an_archive_that_was_counted_with_the_history_off_is_not_recounted_away(rig):
    rig.start(model="older")
    rig.count(stream())
    rig.start(keeps=False, model="older")
    rig.count(stream(100, hours=5, until_s=HOUR_S - 3600, seed=1))
    counted = rig.cells(EARLY)
    rig.start()
    rig.count([])
    rig.recount()
    assert rig.cells(EARLY) == counted
    assert rig.state().due(EARLY.key).share(NOW_S - 29 * 3600, HOUR_S - 7 * 3600) == 0


def test_a_new_model_replaces_the_old_ones_verdicts(rig):
    rig.start(model="older")
    rig.count(stream())
    right = rig.cells(EARLY)
    for name in (f"bucket:3600:{HOUR_S - 7200}", "totals"):
        rig.redis.hincrby(f"moodwire:{name}:{EARLY.key}", "en-", 5)
    rig.recount()
    assert rig.cells(EARLY) != right, "a server with another model than the workers' must not recount"
    rig.start()
    rig.recount()
    assert rig.cells(EARLY) == right


def test_a_label_changes_the_counts_until_it_is_undone(rig):
    rig.count([post(1, "Zorvex is wonderful, I love it", NOW_S * 1000), *stream()])
    before, match = rig.cells(EARLY), found(rig.history, rig.classifier, EARLY).filter(id="1")
    rig.history.labels.put(match, EARLY, "negative", random=False, now_ms=1)
    rig.recount()
    changed = {name: fields for name, fields in rig.cells(EARLY).items() if fields != before[name]}
    assert len(changed) == 4, "the totals, and a bucket of each width"
    for name, fields in changed.items():
        assert fields["en-"] == before[name].get("en-", 0) + 1
        assert sum(fields.values()) == sum(before[name].values())
    assert not rig.recounter().step(Event())

    rig.history.labels.put(match, EARLY, None, random=False, now_ms=2)
    rig.recount()
    assert rig.cells(EARLY) == before


def test_counting_goes_on_while_the_history_is_down_and_it_then_says_what_it_missed(rig, monkeypatch):
    def fail(*_, **__):
        raise HistoryError("the disk is full")

    rig.count([post(1, "zorvex one", (HOUR_S - 9000) * 1000), post(2, "zorvex two", (HOUR_S - 9000) * 1000)])
    monkeypatch.setattr(HistoryTable, "commit", fail)
    for batch in range(3):
        rig.count([{"deletes": True, "source": "test", "id": f"{batch}-{n}"} for n in range(150)])
    rig.count([post(3, "zorvex", (HOUR_S - 60) * 1000), {"deletes": True, "source": "test", "id": "1"}])
    monkeypatch.undo()
    rig.start()  # The notices outlive the process.
    rig.count([post(4, "zorvex", (HOUR_S - 8000) * 1000)])
    assert rig.total(EARLY) == 4
    assert found(rig.history, rig.classifier)["id"].to_list() == ["4", "2"]
    assert sum(file.rows for file in rig.history.deletions.table.latest().files) == 451
    assert not any(held for key, held in rig.counting.join().items() if "unkept" in key)
    assert min(gap.start_ms for gap in rig.history.status().gaps) == (HOUR_S - 60) * 1000

    rig.add(LATE)
    rig.recount()
    assert rig.total(LATE) == 2
    assert rig.state().coverage_of(LATE.key).share(HOUR_S - 60, NOW_S) == 0
