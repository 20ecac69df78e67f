"""Which time the store says was counted."""

import time

import pytest

from moodwire.ingest.items import SourceState
from moodwire.ingest.progress import Gap, Move, Progress
from moodwire.monitor.pipeline.buckets import DAY_S, HOUR_S
from moodwire.monitor.pipeline.coverage import Coverage
from support.monitors import Monitor, items_of
from support.streams import make_posts

NOW_S = int(time.time())


@pytest.fixture
def monitor(redis_server, shipped_classifier):
    return Monitor(redis_server.url, shipped_classifier, counting_clock=lambda: NOW_S)


def dated(*ages_s):
    return [{"id": f"aged {age_s}", "text": "ok", "created_at": NOW_S - age_s} for age_s in ages_s]


def read_to(monitor, records=(), gaps=(), **untils_s):
    """Each batch has a post, dated when it was read."""
    records = [*records, {"text": "ok", "created_at": max(untils_s.values())}]
    moves = tuple(
        Move(key, None, None, until_s * 1000, SourceState.LIVE) for key, until_s in untils_s.items()
    )
    monitor.counting.count(items_of(records, NOW_S), Progress(moves, ("a", "b"), gaps))


def ages(coverage):
    return [(NOW_S - start_s, NOW_S + 1 - end_s) for start_s, end_s in coverage.spans]


@pytest.mark.parametrize("strays_s", [[80 * DAY_S], [5000], [80 * DAY_S, 3 * DAY_S]])
def test_old_posts_cover_only_their_own_second(monitor, strays_s):
    for age_s in [*strays_s, 0]:
        monitor.count(dated(age_s))
    assert ages(monitor.state().coverage) == [(age_s, age_s) for age_s in [*strays_s, 0]]


def test_a_live_streams_trickle_of_backdated_posts_covers_nothing(monitor):
    for hour in range(2, 30):
        monitor.count(make_posts(20, start_s=NOW_S, end_s=NOW_S, seed=hour) + dated(hour * HOUR_S))
    assert ages(monitor.state().coverage) == [(0, 0)]


@pytest.mark.parametrize("order", [1, -1])
def test_an_archive_covers_its_own_timeline_in_any_order(monitor, order):
    monday_s = 40 * DAY_S
    office_s = [monday_s - day * DAY_S - n * 600 for day in range(26) if day % 7 < 5 for n in range(48)]
    records = dated(80 * DAY_S, *office_s)[::order]
    for first in range(0, len(records), 100):
        monitor.count(records[first : first + 100])
    assert ages(monitor.state().coverage) == [(80 * DAY_S, 80 * DAY_S), (monday_s, min(office_s)), (0, 0)]


def test_six_posts_over_eight_days_cover_eight_days(monitor):
    monitor.count(dated(*(int(days * DAY_S) for days in (8, 6.5, 5, 2, 1.5, 0.2))))
    assert ages(monitor.state().coverage) == [(8 * DAY_S, 0)]


def test_coverage_ends_with_the_slowest_input_and_no_timestamp_takes_it_back(monitor):
    read_to(monitor, a=NOW_S - 500)
    assert (monitor.state().coverage, monitor.state().state) == (Coverage(), SourceState.CATCHING_UP)
    read_to(monitor, a=NOW_S, b=NOW_S - 100)
    read_to(monitor, b=0)
    assert (ages(monitor.state().coverage), monitor.state().state) == ([(500, 100)], SourceState.LIVE)


@pytest.mark.parametrize("arrived_s", [0, NOW_S - 80 * DAY_S], ids=["zero", "80 days ago"])
def test_a_record_with_an_old_timestamp_harms_no_other(monitor, arrived_s):
    read_to(monitor, a=NOW_S - 500, b=NOW_S - 500)
    monitor.counting.count(items_of([{"text": "undated"}], arrived_s), Progress(()))
    read_to(monitor, dated(10), a=NOW_S, b=NOW_S)
    assert monitor.state().coverage.seconds <= 502
    assert monitor.state().coverage.share(NOW_S - 500, NOW_S) == 1


def test_a_worker_that_waits_for_the_first_post_covers_nothing(monitor):
    for time_s in (NOW_S - 5000, NOW_S - 10):
        moves = tuple(Move(key, None, None, time_s * 1000, SourceState.LIVE) for key in "ab")
        monitor.counting.count(items_of([], time_s), Progress(moves, ("a", "b")))
    read_to(monitor, a=NOW_S, b=NOW_S)
    assert ages(monitor.state().coverage) == [(0, 0)]


def test_a_loss_cuts_only_its_own_span(monitor):
    read_to(monitor, a=NOW_S - 5000, b=NOW_S - 5000)
    read_to(monitor, a=NOW_S - 70, b=NOW_S - 20)
    read_to(monitor, gaps=(Gap("a", "expired", 1, (NOW_S - 60) * 1000),), a=NOW_S, b=NOW_S)
    state = monitor.state()
    assert state.coverage.spans == ((NOW_S - 5000, NOW_S - 70), (NOW_S - 60, NOW_S + 1))
    assert state.due(state.keys[0]).spans == ((NOW_S - 70, NOW_S - 60),)


def test_a_topic_added_later_covers_only_its_own_time(redis_server, shipped_classifier):
    first = Monitor(redis_server.url, shipped_classifier, ["old"], counting_clock=lambda: NOW_S - 300)
    first.count(dated(300))
    second = Monitor(redis_server.url, shipped_classifier, ["old", "new"], counting_clock=lambda: NOW_S - 100)
    second.counting.count(items_of([], NOW_S), Progress((Move("test", None, None, NOW_S * 1000),)))
    state = second.state()
    assert [ages(state.coverage_of(key)) for key in state.keys] == [[(300, 0)], [(100, 0)]]
    assert [state.due(key).end_s for key in state.keys] == [None, NOW_S - 100]
