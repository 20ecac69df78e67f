import time
from threading import Event

import polars as pl
import pytest

from moodwire.ingest import pacing
from moodwire.ingest.items import ITEM_SCHEMA, Batch, SourceError, SourceKind
from moodwire.ingest.pacing import paced

START_S = 1_600_000_000


class Archive:
    """Posts whose ids are their positions, dated in seconds from START_S."""

    name = key = "archive"
    kind = SourceKind.FILE

    def __init__(self, times_s, *, batch_rows=2, cut_off=False):
        self._rows = [
            {"id": str(row), "created_at_ms": None if at_s is None else (START_S + at_s) * 1000}
            for row, at_s in enumerate(times_s)
        ]
        self._batch_rows, self._cut_off = batch_rows, cut_off

    def batches(self, cursor, stop):
        for first in range(int(cursor or 0), len(self._rows), self._batch_rows):
            rows = self._rows[first : first + self._batch_rows]
            yield Batch(pl.DataFrame(rows, schema=ITEM_SCHEMA), self.key, str(first + len(rows)))
        if self._cut_off:
            raise SourceError("cut off")


class FakeTime(Event):
    """Both the clock and the stop event, whose waits move the clock."""

    now_s = 0.0

    def __call__(self):
        return self.now_s

    def wait(self, timeout=None):
        self.now_s += timeout


@pytest.fixture
def clock():
    return FakeTime()


def releases(archive, clock, *, speed=10):
    """Each post's position, and the second of its release."""
    batches = paced(archive, speed=speed, retime=True, clock=clock).batches(None, clock)
    return [
        (int(id_), ms / 1000) for batch in batches for id_, ms in batch.items["id", "created_at_ms"].rows()
    ]


def ids(batches):
    return [int(id_) for batch in batches for id_ in batch.items["id"]]


@pytest.mark.parametrize(
    ("times_s", "expected"),
    [
        ([0, 10, 10, 600], [(0, 0), (1, 1), (2, 1), (3, 60)]),
        ([30, 20, 10, 0], [(3, 0), (2, 1), (1, 2), (0, 3)]),
        ([10, 30, 0, 20], [(2, 0), (0, 1), (3, 2), (1, 3)]),
        ([0, 10**9, 10, -START_S, 20], [(3, 0), (0, 0), (2, 1), (4, 2), (1, 2)]),
        ([None, 0, 10, None], [(0, 0), (1, 0), (2, 1), (3, 1)]),
    ],
    ids=["oldest first", "newest first", "unsorted", "absurd dates", "undated"],
)
def test_posts_are_played_in_the_order_and_at_the_pace_of_their_times(times_s, expected, clock, caplog):
    assert releases(Archive(times_s), clock) == expected
    assert not caplog.text


def test_the_pace_carries_from_one_sorted_part_to_the_next(clock, monkeypatch, caplog):
    monkeypatch.setattr(pacing, "SORTED_ROWS", 4)
    played = releases(Archive([0, 10**9, 10, 20, 40, 15, 50, 60]), clock)
    assert played == [(0, 0), (2, 1), (3, 2), (1, 2), (5, 2), (4, 4), (6, 5), (7, 6)]
    assert not caplog.text


def test_a_long_archive_that_runs_backwards_is_played_in_parts_and_says_so(clock, monkeypatch, caplog):
    monkeypatch.setattr(pacing, "SORTED_ROWS", 2)
    assert releases(Archive([50, 40, 30, 20, 10, 0]), clock) == [
        (1, 0),
        (0, 1),
        (3, 1),
        (2, 2),
        (5, 2),
        (4, 3),
    ]
    assert caplog.text.count("not oldest first") == 1


def test_an_archive_with_no_times_goes_at_once_and_says_so(clock, caplog):
    assert releases(Archive([None] * 3), clock) == [(0, 0), (1, 0), (2, 0)]
    assert "--time-field" in caplog.text


def test_every_cursor_resumes_with_exactly_the_rest(clock, monkeypatch):
    monkeypatch.setattr(pacing, "SORTED_ROWS", 4)
    times_s = [30, 0, 20, 10, 70, 40, 60, 50, 90, 80]
    source = paced(Archive(times_s), speed=1, retime=False, clock=clock)
    whole = list(source.batches(None, clock))
    assert len(whole) == 10
    for done, batch in enumerate(whole, 1):
        assert batch.source_key == source.key
        assert batch.items["created_at_ms"][0] == (START_S + times_s[ids([batch])[0]]) * 1000
        assert ids(source.batches(batch.cursor, clock)) == ids(whole[done:])
        cut_otherwise = paced(Archive(times_s, batch_rows=7), speed=1, retime=False, clock=clock)
        assert set(ids(cut_otherwise.batches(batch.cursor, clock))) >= set(ids(whole[done:]))


def test_what_precedes_a_cut_is_played_before_the_error(clock):
    played = []
    with pytest.raises(SourceError, match="cut off"):
        played.extend(
            paced(Archive([0, 1, 2], cut_off=True), speed=1, retime=False, clock=clock).batches(None, clock)
        )
    assert ids(played) == [0, 1, 2]


def test_a_stop_ends_a_long_wait():
    stop = Event()
    batches = paced(Archive([0, 3000]), speed=1, retime=False).batches(None, stop)
    assert ids([next(batches)]) == [0]
    stop.set()
    assert list(batches) == []


def test_retime_alone_keeps_order_and_cursors_and_dates_everything_now():
    began_ms = time.time_ns() // 10**6
    batches = list(paced(Archive([9, None, 0]), speed=None, retime=True).batches(None, Event()))
    assert (ids(batches), [batch.cursor for batch in batches]) == ([0, 1, 2], ["2", "3"])
    assert {batch.state for batch in batches} == {"live"}
    assert all(
        began_ms <= ms <= time.time() * 1000 for batch in batches for ms in batch.items["created_at_ms"]
    )


@pytest.mark.parametrize("speed", [0, -1, float("nan")])
def test_a_speed_must_be_positive(speed):
    with pytest.raises(SourceError, match="--speed"):
        paced(Archive([]), speed=speed, retime=False)
