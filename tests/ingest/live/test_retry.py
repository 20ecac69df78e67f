import time
from datetime import UTC, datetime
from email.utils import formatdate
from threading import Event

import pytest

from moodwire.ingest.demo import Demo
from moodwire.ingest.items import Batch, SourceState, no_items
from moodwire.ingest.live.retry import Recent, Timing, Unavailable, http_failure, reconnecting


class CountedWaits(Event):
    """A stop that notes each wait instead of sleeping, and is set after nine."""

    def __init__(self):
        super().__init__()
        self.waits_s = []

    def wait(self, timeout=None):
        self.waits_s.append(timeout)
        if len(self.waits_s) == 9:
            self.set()


@pytest.mark.parametrize("answers_first", [False, True])
def test_waits_double_with_jitter_up_to_a_minute(answers_first):
    def attempt():
        yield from [Batch(no_items(), "demo", None, SourceState.LIVE)] * answers_first
        raise Unavailable("closed")

    stop = CountedWaits()
    states = [batch.state for batch in reconnecting(Demo(), attempt, Timing(), stop)]
    assert states == (["live"] * answers_first + ["down"]) * 9
    for wait_s, ceiling_s in zip(stop.waits_s, [1, 2, 4, 8, 16, 32, 60, 60, 60], strict=True):
        assert ceiling_s / 2 <= wait_s <= ceiling_s
    assert len(set(stop.waits_s)) == 9


def test_every_way_of_asking_for_a_wait_is_understood():
    later_s = time.time() + 600
    for headers in (
        {"retry-after": "600"},
        {"retry-after": formatdate(later_s, usegmt=True)},
        {"x-ratelimit-reset": datetime.fromtimestamp(later_s, UTC).isoformat()},
    ):
        assert http_failure(429, headers, fix="").wait_s == pytest.approx(600, abs=30)
    assert http_failure(429, {"retry-after": "soon"}, fix="").wait_s == 0
    assert http_failure(503, {"retry-after": "9" * 400}, fix="").wait_s == 24 * 3600


def test_recent_forgets_what_was_seen_longest_ago():
    recent = Recent(2)
    assert [recent.remember(key, None) for key in "abacb"] == [True, True, False, True, True]
    assert list(recent) == ["c", "b"]
