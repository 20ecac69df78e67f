import tomllib
from threading import Event

import polars as pl
import pytest

from moodwire.ingest.demo import TOPICS_FILE, Demo
from moodwire.ingest.items import ITEM_SCHEMA
from moodwire.monitor.pipeline.copies import text_fingerprints

START_S = 1_800_000_300  # Five minutes past an hour, so that the outage straddles it.
ZORVEX = pl.col("text").str.contains("Zorvex|Зорвекс")
OUTAGE = pl.col("text").str.contains(r"(?i)outage|\bdown\b|login|сбо[йея]|істемейді")


class Ticks(Event):
    """A clock that moves to the next of `times_s` at each wait, and a stop that is set after the last."""

    def __init__(self, times_s):
        super().__init__()
        self._times_s = list(times_s)

    def now_s(self):
        return self._times_s[0]

    def wait(self, timeout=None):
        self._times_s.pop(0)
        if not self._times_s:
            self.set()


def run(*times_s, cursor=None, seed=0):
    ticks = Ticks(times_s)
    batches = list(Demo(seed, ticks.now_s).batches(cursor, ticks))
    return pl.concat(batch.items for batch in batches), batches[-1].cursor


@pytest.fixture(scope="module")
def posts():
    """Two days of history and the hour that follows."""
    return run(START_S, START_S + 3600)[0]


def minutes(posts, first, last):
    return posts.filter(((pl.col("created_at_ms") / 1000 - START_S) / 60).is_between(first, last))


def test_posts_are_labelled_synthetic_and_name_nobody(posts):
    assert posts.schema == ITEM_SCHEMA
    assert posts.select("source", "author", "url", "dropped").unique().rows() == [
        ("synthetic-demo", None, None, None)
    ]
    assert not posts["text"].str.contains(r"[@<>{}|]|http").any()
    assert posts["id"].is_unique().all()
    assert posts["text"].n_unique() > 5000
    assert 0.05 < posts["repost"].mean() < 0.12


def test_history_is_two_days_in_order_and_ends_now():
    times_ms = run(START_S)[0]["created_at_ms"]
    assert times_ms.is_sorted()
    assert 0 <= times_ms[0] / 1000 - (START_S - 48 * 3600) < 10
    assert 0 < START_S - times_ms[-1] / 1000 < 10


def test_the_rate_has_a_daily_rhythm_and_no_step_at_the_start(posts):
    others = posts.filter(~ZORVEX)
    assert minutes(others, 0, 20).height == pytest.approx(minutes(others, -20, 0).height, rel=0.15)
    hourly = [minutes(others, -60 * hour - 60, -60 * hour).height for hour in range(48)]
    assert max(hourly) > 1.5 * min(hourly)
    assert hourly[:24] == pytest.approx(hourly[24:], rel=0.1)


def test_one_outage_begins_before_the_start_and_fades(posts):
    zorvex = posts.filter(ZORVEX)
    before, during, after = (minutes(zorvex, first, first + 10) for first in (-23, -9, 35))
    assert during.height > 3 * max(before.height, after.height)
    assert during.filter(OUTAGE).height > 0.6 * during.height
    assert minutes(zorvex, -12, 33).filter(OUTAGE).height == posts.filter(OUTAGE).height


def test_a_restart_fills_the_gap_and_repeats_nothing(posts):
    first, cursor = run(START_S, START_S + 0.35, START_S + 7.2)
    second, _ = run(START_S + 900, START_S + 3600, cursor=cursor)
    assert pl.concat([first, second]).equals(posts)


def test_another_seed_gives_other_posts(posts):
    other, _ = run(START_S, seed=1)
    assert not other["text"].head(50).equals(posts["text"].head(50))
    assert not other["id"].is_in(posts["id"].implode()).any()


def test_every_post_names_one_topic_and_each_topic_is_written_both_ways(posts):
    topics = tomllib.loads(TOPICS_FILE.read_text(encoding="utf-8"))["topics"]
    texts = posts["text"].unique().str.to_lowercase()
    matches = [texts.str.contains(word).sum() for query in topics.values() for word in query.split(" OR ")]
    assert len(matches) == 6
    assert min(matches) > 100
    assert sum(matches) == len(texts)


def test_only_headlines_are_long_enough_to_count_as_copies(posts):
    texts = posts["text"].unique()
    copyable = texts.filter(text_fingerprints(texts) > 0)
    assert copyable.filter(~copyable.str.contains("will publish|looking into")).to_list() == []
    assert len(copyable) > 0
