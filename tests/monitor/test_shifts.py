from dataclasses import replace

import numpy as np
import pytest

from moodwire.monitor.pipeline.coverage import Coverage
from moodwire.monitor.shifts import Buckets, TopicCounts, find_shifts, find_shifts_in_days, midnight_s

ORIGIN_S = 1_704_067_200
HOUR, DAY, WEEK = 60, 1440, 10080  # In minutes.
NEGATIVE, NEUTRAL, COPIES = 0, 1, 4


def stream(posts_an_hour, minutes, *changes, seed=0):
    """Counts a minute with a daily cycle. A change is (start, length, move in mood, volume ratio)."""
    rate = posts_an_hour / 60 * (1 + 0.6 * np.sin(2 * np.pi * np.arange(minutes) / DAY))
    mood = np.zeros(minutes)
    for start, length, move, ratio in changes:
        mood[start : start + length] += move
        rate[start : start + length] *= ratio
    shares = np.column_stack([0.3 - mood / 2, np.full(minutes, 0.4), 0.3 + mood / 2, np.zeros((minutes, 2))])
    return np.random.default_rng(seed).poisson(rate[:, None] * shares)


def at(minute):
    return ORIGIN_S + 60 * minute


def topic_counts(counts, until=None, *, gaps=()):
    """Counting began with the first post, and missed the `gaps`, each a start and a length in minutes."""
    used, until_s = np.flatnonzero(counts.any(axis=1)), at(until or len(counts))
    coverage = Coverage.of([(at(int(used[0])) if len(used) else until_s, until_s)])
    coverage -= Coverage.of((at(start), at(start + length)) for start, length in gaps)
    return TopicCounts(Buckets(at(used), counts[used]), ORIGIN_S, coverage, until_s)


def replay(counts, until=None, *, gaps=(), known=()):
    return find_shifts(topic_counts(counts, until, gaps=gaps), known)


def kinds(shifts):
    return sorted(shift.kind for shift in shifts)


@pytest.mark.parametrize("hour", range(0, 24, 3))
def test_an_outage_twelve_minutes_old_is_a_fall_and_a_surge_after_two_days(hour):
    start = 2 * DAY + hour * HOUR + 55
    counts = stream(3000, start + 12, (start, 12, -0.5, 4.5))
    counts[: start - 2 * DAY] = 0
    shifts = {shift.kind: shift for shift in replay(counts, start + 12)}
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


def test_a_dozen_posts_on_a_dormant_topic_are_a_small_surge():
    counts = np.zeros((2 * WEEK, 5), np.int64)
    counts[0, NEUTRAL], counts[WEEK + 10, NEUTRAL] = 1, 14
    (shift,) = replay(counts)
    assert (shift.kind, shift.posts) == ("surge", 14)
    assert shift.size == 14
    assert shift.baseline < 0.1
    assert shift.strength < 25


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
    assert replay(counts, len(counts)) == []


def test_a_fresh_install_still_sees_an_outage():
    assert kinds(replay(stream(3000, 4 * HOUR, (230, 10, -0.5, 10)), 4 * HOUR)) == ["fall", "surge"]


@pytest.mark.parametrize("rate", [100, 10_000])
def test_stray_old_posts_are_not_a_baseline(rate):
    counts = stream(rate, WEEK + 3 * DAY)
    counts[: WEEK - 200] = 0
    counts[: WEEK - 200 : 1100, 2] = 1
    assert replay(counts, gaps=[(0, WEEK - 200)]) == []


@pytest.mark.parametrize("history", [5 * HOUR, DAY + HOUR, WEEK])
@pytest.mark.parametrize("down", [HOUR, 10 * HOUR, 3 * DAY, 8 * DAY])
def test_a_source_that_was_down_resumes_quietly(history, down):
    counts = stream(5000, history + down + 2 * DAY)
    counts[history : history + down] = 0
    assert replay(counts) == []
    assert replay(counts, gaps=[(history, down)]) == []


def test_a_monitor_that_runs_in_office_hours_is_quiet():
    counts = stream(5000, 2 * WEEK)
    minute = np.arange(len(counts))
    opens = np.where(minute < WEEK, 9 * HOUR, 5 * HOUR)
    is_off = (minute % DAY < opens) | (minute % DAY > 17 * HOUR) | (minute % WEEK > 5 * DAY)
    counts[is_off] = 0
    assert replay(counts, gaps=[(int(start), 1) for start in minute[is_off]]) == []


def test_weekly_rhythm_is_not_a_surge():
    weekends = [(week * WEEK + 5 * DAY, 2 * DAY, 0, 0.3) for week in range(3)]
    show = [(week * WEEK + 2 * DAY, 2 * HOUR, 0, 6) for week in range(3)]
    shifts = replay(stream(2000, 3 * WEEK, *weekends, *show))
    assert [shift.start_s for shift in shifts] == [pytest.approx(at(2 * DAY), abs=120)]


def test_a_feed_that_posts_on_the_hour_is_not_a_surge():
    counts = stream(10, WEEK)
    counts[::HOUR, 1] += 80
    assert "surge" not in kinds(replay(counts))


def test_one_pasted_headline_is_a_flood_and_not_a_fall_or_a_surge():
    counts = stream(40, WEEK + DAY)
    counts[WEEK : WEEK + 10, COPIES] += 60
    counts[WEEK, NEGATIVE] += 1
    (flood,) = replay(counts)
    assert (flood.kind, flood.start_s, flood.end_s, flood.copies) == ("flood", at(WEEK), at(WEEK + HOUR), 600)
    assert flood.posts == counts[WEEK : WEEK + HOUR].sum()


def test_a_weekend_surge_is_judged_against_the_last_weekend():
    weekends = [(week * WEEK + 5 * DAY, 2 * DAY, 0, 0.4) for week in range(2)]
    crisis = (WEEK + 5 * DAY + 6 * HOUR, 2 * HOUR, 0, 5)
    assert kinds(replay(stream(2000, 2 * WEEK, *weekends, crisis))) == ["surge"]


@pytest.mark.parametrize("mood", [-0.4, 0.4])
def test_neutral_news_that_dilutes_opinion_is_a_surge_and_no_more(mood):
    counts = stream(500, WEEK + 3 * DAY, (0, 2 * WEEK, mood, 1))
    counts[WEEK : WEEK + 10 * HOUR, NEUTRAL] += 50
    assert kinds(replay(counts)) == ["surge"]


def test_complaints_on_a_topic_that_has_no_praise_are_a_fall():
    counts = stream(500, WEEK + DAY, (0, 2 * WEEK, -0.6, 1))
    counts[:, NEUTRAL] += stream(9000, WEEK + DAY, seed=1)[:, NEUTRAL]
    counts[WEEK : WEEK + HOUR, NEGATIVE] += 15
    assert kinds(replay(counts)) == ["fall"]


@pytest.mark.parametrize("seed", range(5))
def test_a_surge_on_ten_posts_a_day_has_its_true_start_and_usual_rate(seed):
    counts, start = stream(10 / 24, 2 * WEEK + DAY, seed=seed), 2 * WEEK + 200
    counts[start : start + 3 * HOUR : 2, NEGATIVE] += 1
    shifts = {shift.kind: shift for shift in replay(counts) if shift.detected_s > at(start)}
    assert all(shift.start_s == pytest.approx(at(start), abs=2 * 3600) for shift in shifts.values())
    assert shifts["surge"].start_s == pytest.approx(at(start), abs=900)
    assert shifts["surge"].baseline * 24 == pytest.approx(10, abs=4)
    assert shifts["surge"].end_s == pytest.approx(at(start + 3 * HOUR), abs=3600)


def test_a_dormant_topic_surges_but_the_start_of_collection_does_not():
    counts = np.zeros((WEEK + 2 * HOUR, 5), np.int64)
    counts[WEEK:, NEUTRAL] = 1
    started = topic_counts(counts)
    assert find_shifts(started) == []
    (surge,) = find_shifts(replace(started, coverage=Coverage.of([(ORIGIN_S, started.until_s)])))
    assert (surge.kind, surge.start_s, surge.posts) == ("surge", at(WEEK), 120)
    assert surge.detected_s <= at(WEEK + 15)


def test_news_outranks_a_long_mild_drift():
    drift, news = (WEEK, 20 * HOUR, -0.15, 1), (WEEK + 4 * DAY, 2 * HOUR, 0, 4)
    ranked = sorted(replay(stream(300, WEEK + 5 * DAY, drift, news)), key=lambda shift: -shift.strength)
    assert [shift.kind for shift in ranked] == ["surge", "fall"]
    assert ranked[0].posts < ranked[1].posts


def crisis(minutes):
    return stream(2000, WEEK + minutes, (WEEK, DAY, -0.4, 5))


def test_a_gap_leaves_open_shifts_open_and_incomplete_and_restarts_no_baseline():
    counts = crisis(3 * HOUR)
    whole, gapped = replay(counts), replay(counts, gaps=[(WEEK + 2 * HOUR, 50)])
    assert [(shift.end_s, shift.incomplete) for shift in whole] == [(None, False)] * 2
    assert [(shift.end_s, shift.incomplete) for shift in gapped] == [(None, True)] * 2
    for one, other in zip(whole, gapped, strict=True):
        assert (one.kind, one.start_s, one.baseline_start_s) == (
            other.kind,
            other.start_s,
            other.baseline_start_s,
        )
        assert other.size == pytest.approx(one.size, rel=0.05)


@pytest.mark.parametrize("resumes", [False, True])
def test_a_source_that_goes_silent_does_not_calm_a_surge(resumes):
    counts = crisis(6 * HOUR)
    counts[WEEK + 80 : WEEK + (5 if resumes else 6) * HOUR] = 0
    assert [(shift.end_s, shift.incomplete) for shift in replay(counts)] == [(None, True)] * 2


def test_a_known_shift_keeps_its_start_whatever_the_counts_say_later():
    known = replay(crisis(HOUR))
    earlier = stream(2000, WEEK + 2 * HOUR, (WEEK - 30, DAY, -0.4, 5))
    followed = replay(earlier, known=known)
    assert [(s.kind, s.start_s, s.detected_s) for s in followed] == [
        (s.kind, s.start_s, s.detected_s) for s in known
    ]
    assert all(new.posts > old.posts for new, old in zip(followed, known, strict=True))


def test_a_known_shift_whose_counts_are_lost_keeps_its_figures_and_closes_in_the_end():
    known, lost = replay(crisis(HOUR)), [(0, WEEK + 2 * HOUR)]
    assert replay(crisis(2 * HOUR), gaps=lost, known=known) == [
        replace(shift, incomplete=True) for shift in known
    ]
    assert all(shift.end_s for shift in replay(crisis(DAY), gaps=[(0, WEEK + DAY)], known=known))


@pytest.mark.parametrize("midnight", [0, 19 * HOUR])
def test_dates_without_times_are_judged_in_days(midnight):
    changes = (20 * DAY, 2 * DAY, -0.3, 1), (30 * DAY, DAY, 0, 4), (41 * DAY, DAY, -0.4, 3)
    days = np.add.reduceat(stream(40, 42 * DAY, *changes), np.arange(0, 42 * DAY, DAY))
    starts_s = at(DAY * np.arange(42) + midnight)
    starts_s[25:] -= 3600  # Summer time.
    counts = TopicCounts(
        Buckets(starts_s, days), 0, Coverage.of([(starts_s[0], starts_s[-1] + 60)]), starts_s[-1] + 60
    )
    shifts = find_shifts_in_days(counts, midnight_s(starts_s, days.sum(axis=1)))
    assert sorted((shift.start_s, shift.kind, shift.end_s, shift.every_s) for shift in shifts) == [
        (starts_s[20], "fall", starts_s[22], 86_400),
        (starts_s[30], "surge", starts_s[31], 86_400),
        (starts_s[41], "fall", None, 86_400),
        (starts_s[41], "surge", None, 86_400),
    ]


def test_posts_with_times_are_not_taken_for_dates():
    minutes = topic_counts(stream(1, WEEK)).buckets
    assert midnight_s(minutes.start_s, minutes.counts.sum(axis=1)) is None
