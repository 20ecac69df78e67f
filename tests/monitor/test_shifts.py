import numpy as np
import polars as pl
import pytest

from moodwire.monitor.shifts import find_shifts

ORIGIN_S = 1_704_067_200
HOUR, DAY, WEEK = 60, 1440, 10080  # In minutes.


def stream(posts_an_hour, minutes, *changes, seed=0):
    """Counts a minute with a daily cycle. A change is (start, length, move in mood, volume ratio)."""
    rate = posts_an_hour / 60 * (1 + 0.6 * np.sin(2 * np.pi * np.arange(minutes) / DAY))
    mood = np.zeros(minutes)
    for start, length, move, ratio in changes:
        mood[start : start + length] += move
        rate[start : start + length] *= ratio
    shares = np.column_stack([0.3 - mood / 2, np.full(minutes, 0.4), 0.3 + mood / 2, np.zeros(minutes)])
    return np.random.default_rng(seed).poisson(rate[:, None] * shares)


def at(minute):
    return ORIGIN_S + 60 * minute


def buckets(counts, width):
    starts = np.arange(0, len(counts), width)
    frame = pl.DataFrame(
        np.add.reduceat(counts, starts), schema=["negative", "neutral", "positive", "unscored"], orient="row"
    )
    return frame.with_columns(start_s=at(starts)).filter(pl.sum_horizontal(frame.columns) > 0)


def replay(counts, until=None):
    until_s = at(until or len(counts))
    hours, minutes = buckets(counts, HOUR), buckets(counts, 1)
    return find_shifts(hours, minutes, since_s=ORIGIN_S, until_s=until_s, minutes_since_s=ORIGIN_S)


def live(counts, now):
    since_s, minutes_since_s = at(max(now - 2 * WEEK, 0)), at(max(now - DAY, 0))
    return find_shifts(
        buckets(counts[:now], HOUR).filter(pl.col("start_s") >= since_s),
        buckets(counts[:now], 1).filter(pl.col("start_s") >= minutes_since_s),
        since_s=since_s,
        until_s=at(now),
        minutes_since_s=minutes_since_s,
    )


def kinds(shifts):
    return sorted(shift.kind for shift in shifts)


def identities(shifts):
    return [(shift.kind, shift.start_s, shift.detected_s) for shift in shifts]


@pytest.mark.parametrize("hour", range(0, 24, 3))
def test_an_outage_twelve_minutes_old_is_a_fall_and_a_surge_after_two_days(hour):
    start = 2 * DAY + hour * HOUR + 55
    counts = stream(3000, start + 12, (start, 12, -0.5, 4.5))
    counts[: start - 2 * DAY] = 0
    shifts = {shift.kind: shift for shift in live(counts, start + 12)}
    assert sorted(shifts) == ["fall", "surge"]
    assert all(shift.end_s is None and abs(shift.start_s - at(start)) <= 180 for shift in shifts.values())
    assert shifts["fall"].size == pytest.approx(-0.5, abs=0.08)
    assert shifts["surge"].size == pytest.approx(4.5, rel=0.25)


@pytest.mark.parametrize(("move", "kind"), [(-0.3, "fall"), (0.3, "rise")])
def test_a_passing_change_is_one_shift_and_its_recovery_is_none(move, kind):
    counts = stream(5000, WEEK + 2 * DAY, (WEEK + 17, 3 * HOUR, move, 1))
    (shift,) = replay(counts)
    assert shift.kind == kind
    assert shift.start_s == pytest.approx(at(WEEK + 17), abs=300)
    assert shift.end_s == pytest.approx(at(WEEK + 17 + 3 * HOUR), abs=300)
    assert shift.baseline_start_s < shift.start_s <= shift.peak_s < shift.end_s
    assert shift.size == pytest.approx(move, abs=0.04)
    assert shift.posts == counts[(shift.start_s - ORIGIN_S) // 60 : (shift.end_s - ORIGIN_S) // 60].sum()


def test_a_surge_counts_its_excess_posts_and_finds_its_peak():
    start = WEEK + 5 * HOUR
    changes = (start, 4 * HOUR, 0, 4), (start + 2 * HOUR, 30, 0, 2)
    counts = stream(1000, WEEK + DAY, *changes)
    (shift,) = replay(counts)
    assert shift.excess_posts == pytest.approx(counts.sum() - stream(1000, WEEK + DAY).sum(), rel=0.06)
    assert shift.peak_s == pytest.approx(at(start + 2 * HOUR), abs=300)


def test_unscored_posts_count_as_volume_and_not_as_mood():
    counts = stream(1000, WEEK + DAY, (0, WEEK + DAY, 0.4, 1))
    counts[WEEK : WEEK + HOUR, 3] = 100
    assert kinds(replay(counts)) == ["surge"]


@pytest.mark.parametrize("rate", [30, 300, 10_000])
@pytest.mark.parametrize(("move", "ratio", "kind"), [(-0.4, 1, "fall"), (0, 6, "surge")])
def test_a_lasting_change_is_reported_once_and_becomes_the_baseline(rate, move, ratio, kind):
    shifts = replay(stream(rate, 2 * WEEK, (WEEK + 100, WEEK, move, ratio)))
    (shift,) = [shift for shift in shifts if shift.kind == kind]
    assert shift.end_s <= shift.detected_s + 22 * 3600


def test_a_slow_slide_is_found():
    steps = [(WEEK + 20 * step, DAY, -0.01, 1) for step in range(30)]
    assert kinds(replay(stream(10_000, WEEK + 12 * HOUR, *steps))) == ["fall"]


def test_a_small_topic_is_judged_over_days():
    shifts = replay(stream(10, WEEK + 3 * DAY, (WEEK, 3 * DAY, -0.25, 1)))
    assert [shift.kind for shift in shifts if shift.detected_s > at(WEEK)] == ["fall"]


def test_a_crisis_does_not_hide_inside_a_mild_shift():
    crisis = WEEK + 6 * HOUR
    mild, grave = replay(stream(10_000, WEEK + 8 * HOUR, (WEEK, DAY, -0.13, 1), (crisis, DAY, -0.45, 1)))
    assert mild.end_s == grave.start_s == pytest.approx(at(crisis), abs=120)
    assert grave.end_s is None


def test_a_relapse_is_a_second_shift():
    changes = [(WEEK + after, HOUR, -0.4, 5) for after in (0, 4 * HOUR)]
    assert kinds(replay(stream(5000, WEEK + DAY, *changes))) == ["fall", "fall", "surge", "surge"]


@pytest.mark.parametrize("rate", [40, 5000])
def test_live_shifts_match_replay_for_as_long_as_they_are_open(rate):
    start = 2 * WEEK + 333
    counts = stream(rate, start + 2 * DAY, (start, 2 * DAY, -0.4, 6))
    whole = [shift for shift in replay(counts) if shift.detected_s > at(start)]
    assert kinds(whole) == ["fall", "surge"]
    for now in range(start, start + 2 * DAY, 47):
        shifts = [shift for shift in live(counts, now) if shift.detected_s > at(start)]
        assert kinds(shifts) == kinds(shift for shift in whole if shift.detected_s <= at(now))
        if now < start + 22 * HOUR - 10:
            assert set(identities(shifts)) <= set(identities(whole))
            assert all(shift.end_s is None for shift in shifts)


def test_nothing_after_the_given_time_is_read():
    counts = stream(5000, WEEK + DAY, (WEEK + 20, HOUR, -0.4, 5))
    assert replay(counts, until=WEEK + 20) == []
    for until in (WEEK + 30, WEEK + 70, WEEK + 300):
        assert replay(counts, until=until) == replay(counts[:until]) != []


@pytest.mark.parametrize("minutes", [1, 5, 59, 61, 3 * HOUR, 13 * HOUR, DAY + 5, 3 * DAY])
@pytest.mark.parametrize("rate", [0.2, 100, 10_000])
def test_a_fresh_install_is_quiet(rate, minutes):
    counts = stream(rate, 18 * HOUR + minutes)
    counts[: 18 * HOUR] = 0  # It starts at the trough, so the volume only grows.
    assert live(counts, len(counts)) == []


def test_a_fresh_install_still_sees_an_outage():
    assert kinds(live(stream(3000, 4 * HOUR, (230, 10, -0.5, 10)), 4 * HOUR)) == ["fall", "surge"]


@pytest.mark.parametrize("rate", [100, 10_000])
def test_stray_old_posts_are_not_a_baseline(rate):
    counts = stream(rate, WEEK + 3 * DAY)
    counts[: WEEK - 200] = 0
    counts[: WEEK - 200 : 1100, 2] = 1
    assert replay(counts) == []


@pytest.mark.parametrize("history", [5 * HOUR, DAY + HOUR, WEEK])
@pytest.mark.parametrize("down", [HOUR, 10 * HOUR, 3 * DAY, 8 * DAY])
def test_a_source_that_was_down_resumes_quietly(history, down):
    counts = stream(5000, history + down + 2 * DAY)
    counts[history : history + down] = 0
    assert replay(counts) == []


def test_a_monitor_that_runs_in_office_hours_is_quiet():
    counts = stream(5000, 2 * WEEK)
    minute = np.arange(len(counts))
    opens = np.where(minute < WEEK, 9 * HOUR, 5 * HOUR)
    counts[(minute % DAY < opens) | (minute % DAY > 17 * HOUR) | (minute % WEEK > 5 * DAY)] = 0
    assert replay(counts) == []


def test_weekly_rhythm_is_not_a_surge():
    weekends = [(week * WEEK + 5 * DAY, 2 * DAY, 0, 0.3) for week in range(3)]
    show = [(week * WEEK + 2 * DAY, 2 * HOUR, 0, 6) for week in range(3)]
    shifts = replay(stream(2000, 3 * WEEK, *weekends, *show))
    assert [shift.start_s for shift in shifts] == [pytest.approx(at(2 * DAY), abs=120)]


def test_a_feed_that_posts_on_the_hour_is_not_a_surge():
    counts = stream(10, WEEK)
    counts[::HOUR, 1] += 80
    assert "surge" not in kinds(replay(counts))


def test_one_pasted_headline_is_not_a_fall():
    counts = stream(100, WEEK + DAY)
    counts[WEEK : WEEK + 10, 0] += 6
    assert replay(counts) == []


def test_a_weekend_surge_is_judged_against_the_last_weekend():
    weekends = [(week * WEEK + 5 * DAY, 2 * DAY, 0, 0.4) for week in range(2)]
    crisis = (WEEK + 5 * DAY + 6 * HOUR, 2 * HOUR, 0, 5)
    assert kinds(replay(stream(2000, 2 * WEEK, *weekends, crisis))) == ["surge"]
