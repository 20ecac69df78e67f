"""Shifts as people get them: from posts, through a real Redis or a replay."""

import random
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import moodwire
from moodwire.monitor.counts.connection import PREFIX
from moodwire.monitor.history.store import History
from moodwire.monitor.read.live import live_reader
from support.monitors import Monitor

MINUTE, HOUR, DAY = 60, 3600, 86_400
# Ahead of the real clock, by which Redis expires buckets.
START_S = (int(time.time()) // DAY + 1) * DAY
EARLIER_S = 400 * DAY
TOPICS = {"Zorvex": "zorvex", "Plinvek": "plinvek"}
EVERYDAY = (
    "I love {}, wonderful",
    "{} is great, thanks",
    "{} opens on Monday",
    "the {} report is due",
    "I hate {}, awful",
)
OUTAGE = ("terrible {} outage, login broken", "awful {} outage, I hate it", "worst {} login error ever")
RECALL = ("horrible {} battery recall", "I hate this {} recall, disgusting")
SYLLABLES = ("bo", "ka", "mi", "ru", "ze", "fa", "lan", "tor")


def chatter(posts_an_hour, start, length, texts=EVERYDAY, brand="Zorvex", **fields):
    """Times are in seconds from `START_S`. The texts are short, so each post is a voice."""
    rng = random.Random(f"{brand}{start}{texts}")
    times_s = sorted(START_S + start + rng.randrange(length) for _ in range(posts_an_hour * length // HOUR))
    return [
        {
            "id": f"{rng.getrandbits(60)}",
            "text": rng.choice(texts).format(brand),
            "created_at": time_s,
            **fields,
        }
        for time_s in times_s
    ]


def replayed(posts):
    """The shifts and floods of the same posts as an archive, which must lie in the past, moved back again."""
    frame = pl.DataFrame(posts, infer_schema_length=None).with_columns(pl.col("created_at") - EARLIER_S)
    summary = moodwire.replay(frame, TOPICS).summary

    def moved(shift):
        times = {name: getattr(shift, name) for name in ("start", "detected", "peak", "end")}
        return replace(
            shift, **{name: at and at + timedelta(seconds=EARLIER_S) for name, at in times.items()}
        )

    return replace(summary, shifts=list(map(moved, summary.shifts)), floods=list(map(moved, summary.floods)))


class Live:
    """A worker and a server on one clock, which `until` moves."""

    def __init__(self, redis_server, classifier, posts, history=None):
        self._posts, self.now_s = sorted(posts, key=lambda post: post["created_at"]), START_S
        self._classifier, self._history = classifier, history
        topics = [f"{name}={query}" for name, query in TOPICS.items()]
        self.monitor = Monitor(redis_server.url, classifier, topics, counting_clock=lambda: self.now_s)
        self.restart()

    def restart(self):
        self.reader = live_reader(
            self.monitor.connection, self._classifier, history=self._history, clock=lambda: self.now_s
        )

    def until(self, seconds):
        self.now_s = START_S + seconds
        due = int(np.searchsorted([post["created_at"] for post in self._posts], self.now_s))
        self.monitor.count(self._posts[:due])
        del self._posts[:due]
        return self.look()

    def look(self):
        self.reader.snapshot().find_shifts(self.reader.board)
        return self.reader.shifts()


@pytest.fixture
def live(redis_server, shipped_classifier):
    return lambda posts, **options: Live(redis_server, shipped_classifier, posts, **options)


def identities(shifts):
    return sorted((shift.topic, shift.kind, shift.start, shift.detected) for shift in shifts)


def figures(shifts):
    return sorted(
        (shift.kind, shift.start, shift.end, shift.posts, shift.size, shift.rank) for shift in shifts
    )


def outage(at, length=2 * HOUR):
    return chatter(100, 0, at + 2 * DAY) + chatter(600, at, length, OUTAGE)


@pytest.mark.parametrize(("rate", "days"), [(20, 16), (200, 3)])
def test_live_shifts_match_replay(live, rate, days):
    start = days * DAY + 333 * MINUTE
    posts = chatter(rate, 0, start + 30 * HOUR) + chatter(4 * rate, start, 30 * HOUR, OUTAGE)

    def watched(shifts):
        return [shift for shift in shifts if shift.detected.timestamp() > START_S + start - 12 * HOUR]

    whole, monitor = watched(replayed(posts).shifts), live(posts)
    assert sorted(shift.kind for shift in whole) == ["fall", "surge"]
    for now in [
        *range(start, start + HOUR, 7 * MINUTE),
        *range(start + HOUR, start + 30 * HOUR, 167 * MINUTE),
    ]:
        shifts = watched(monitor.until(now))
        assert identities(shifts) == identities(s for s in whole if s.detected.timestamp() <= START_S + now)
    assert figures(shifts) == figures(whole)
    assert all(shift.lasting for shift in shifts)


def test_a_shift_is_kept_as_it_was_found_by_every_server_and_for_weeks(live):
    at = 2 * DAY + 17 * MINUTE
    monitor = live(outage(at))
    opened = monitor.until(at + 20 * MINUTE)
    assert [(shift.end, shift.live) for shift in opened] == [(None, True)] * 2
    assert {"outage", "login"} <= {word for term in opened[0].words for word in term.split()}
    assert len({shift.event for shift in opened}) == 1
    monitor.restart()
    assert monitor.look() == opened
    closed = monitor.until(at + 4 * HOUR)
    assert [shift.id for shift in closed] == [shift.id for shift in opened]
    assert all(shift.end and shift.live and not shift.lasting for shift in closed)
    monitor.restart()
    later = monitor.until(at + 30 * DAY)
    assert (identities(later), figures(later)) == (identities(closed), figures(closed))
    assert [(shift.event, shift.words) for shift in later] == [(shift.event, shift.words) for shift in closed]
    assert monitor.until(at + 91 * DAY) == []


def test_found_shifts_outlive_a_wiped_redis(live, redis_server, tmp_path):
    monitor = live(outage(2 * DAY), history=History(str(tmp_path / "history")))
    found = monitor.until(2 * DAY + 4 * HOUR)
    assert len(found) == 2
    redis_server.client.flushdb()
    monitor.monitor.counting.join()
    monitor.restart()
    assert figures(monitor.look()) == figures(found)
    assert redis_server.client.hlen(PREFIX + "shifts") == 2


def test_a_past_that_nobody_watched_has_its_shifts_and_they_are_not_live(live):
    shifts = live(chatter(30, 0, 25 * DAY) + chatter(300, 3 * DAY, 3 * HOUR, OUTAGE)).until(25 * DAY)
    crash = [shift for shift in shifts if shift.start.timestamp() == START_S + 3 * DAY]
    assert sorted((shift.kind, shift.live) for shift in crash) == [("fall", False), ("surge", False)]


def test_when_counting_stops_a_surge_stays_open_and_is_incomplete(live):
    monitor = live(outage(2 * DAY))
    opened = monitor.until(2 * DAY + HOUR)
    assert [shift.incomplete for shift in opened] == [False] * 2
    monitor.now_s += 3 * DAY
    stopped = monitor.look()
    assert [(shift.end, shift.incomplete) for shift in stopped] == [(None, True)] * 2
    assert [shift.size for shift in stopped] == pytest.approx([shift.size for shift in opened], rel=0.1)


def test_the_first_posts_after_a_worker_has_waited_for_days_are_no_surge(live):
    monitor = live(chatter(300, 3 * DAY, 3 * HOUR))
    for seconds in (1, DAY, 2 * DAY, 3 * DAY, 3 * DAY + HOUR, 3 * DAY + 3 * HOUR):
        assert monitor.until(seconds) == []


def test_a_dormant_topic_surges_with_words(live):
    monitor = live(chatter(20, 0, 4 * DAY) + chatter(200, 3 * DAY, HOUR, RECALL, "Plinvek"))
    (surge,) = [shift for shift in monitor.until(3 * DAY + HOUR) if shift.topic == "Plinvek"]
    assert (surge.kind, surge.posts) == ("surge", pytest.approx(200, abs=10))
    assert "recall" in " ".join(surge.words)


@pytest.mark.parametrize("by_author", [False, True])
def test_a_flood_is_told_as_a_flood_and_hides_no_fall(live, by_author):
    rng = random.Random(0)
    spam = "{} is a horrible scam and everyone who works there should be ashamed"
    flood = chatter(150, 3 * DAY, HOUR, ("I hate {}",) if by_author else (spam,))
    for number, post in enumerate(flood):
        post["text"] += " " + "".join(rng.choices(SYLLABLES, k=4))
        post["author"] = "spammer" if by_author else f"account{number}"
    posts = chatter(40, 0, 6 * DAY) + flood + chatter(25, 5 * DAY, DAY, OUTAGE)
    summary, monitor = replayed(posts), live(posts)
    assert identities(monitor.until(5 * DAY + 6 * HOUR)) == identities(summary.shifts)
    (fall,) = summary.shifts
    assert (fall.kind, fall.start.timestamp()) == ("fall", pytest.approx(START_S + 5 * DAY, abs=2 * HOUR))
    (told,) = summary.floods
    assert told.posts == sum(0 <= post["created_at"] - START_S - 3 * DAY < HOUR for post in posts)
    assert (told.flood.posts, told.copies) == (150, pytest.approx(148, abs=3))
    assert (
        told.flood.author == "spammer"
        if by_author
        else told.flood.text.startswith("Zorvex is a horrible scam")
    )


def test_one_event_on_two_topics_is_one_and_two_events_at_once_are_two():
    def events(texts):
        posts = [
            *outage(2 * DAY),
            *chatter(100, 0, 3 * DAY, brand="Plinvek"),
            *chatter(600, 2 * DAY, HOUR, texts, "Plinvek"),
        ]
        shifts = [
            shift for shift in replayed(posts).shifts if shift.start.timestamp() < START_S + 2 * DAY + HOUR
        ]
        assert len(shifts) == 4
        return len({shift.event for shift in shifts})

    assert (events(OUTAGE), events(RECALL)) == (1, 2)


def test_a_rise_long_after_a_surge_began_is_an_event_of_its_own():
    praise = chatter(500, 2 * DAY + 19 * HOUR, 2 * HOUR, EVERYDAY[:2])
    shifts = replayed(chatter(100, 0, 3 * DAY) + chatter(400, 2 * DAY, 21 * HOUR) + praise).shifts
    assert sorted(shift.kind for shift in shifts) == ["rise", "surge"]
    assert len({shift.event for shift in shifts}) == 2


def test_an_archive_of_dates_says_that_it_works_in_days(caplog):
    posts = chatter(10, 0, 20 * DAY) + chatter(30, 15 * DAY, DAY, OUTAGE)
    dated = [
        post | {"created_at": f"{datetime.fromtimestamp(post['created_at'] - EARLIER_S, UTC):%Y-%m-%d}"}
        for post in posts
    ]
    shifts = moodwire.replay(pl.DataFrame(dated), TOPICS).summary.shifts
    assert sorted((shift.kind, shift.start.timestamp(), shift.every_s) for shift in shifts) == [
        (kind, START_S - EARLIER_S + 15 * DAY, DAY) for kind in ("fall", "surge")
    ]
    assert "whole days" in caplog.text
