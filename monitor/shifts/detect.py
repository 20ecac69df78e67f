"""Turns alarms into shifts: the first alarm opens one, which explains those that follow until it is over."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ..pipeline.buckets import DAY_S, HOUR_S
from ..pipeline.coverage import Coverage
from . import sentiment, volume
from .records import Alarms, Buckets, Flags, Ints, Kind, Shift, TopicCounts
from .seasonality import seasonality
from .timeline import Timeline, read_timeline, running_total
from .tracker import follow_sentiment, follow_surge, opened, unfollowed

# Posts have dates but no times if this share of them falls at two times of day: midnight, winter and summer.
_DATED_SHARE, _FEWEST_DATES = 0.9, 4


def find_shifts(counts: TopicCounts, known: Sequence[Shift] = ()) -> list[Shift]:
    """One topic's shifts and floods, in order of their start. None depends on posts after its detection.

    Those `known` from earlier looks stay as they were found: an open one is followed on, and none is doubled.
    """
    return _find(counts, HOUR_S, known)


def midnight_s(start_s: Ints, posts: Ints) -> int | None:
    """If the posts of these minutes have dates but no times: the second of a UTC day at which dates begin."""
    times_s, which = np.unique(start_s % DAY_S, return_inverse=True)
    totals = np.bincount(which, posts)
    commonest = totals.argsort()[::-1][:2]
    if np.ptp(times_s[commonest] if len(commonest) else 0) not in (HOUR_S, DAY_S - HOUR_S):
        commonest = commonest[:1]
    dates = len(np.unique(start_s[np.isin(which, commonest)]))
    if dates < _FEWEST_DATES or totals[commonest].sum() < _DATED_SHARE * totals.sum():
        return None
    return int(times_s[commonest[0]])


def find_shifts_in_days(counts: TopicCounts, midnight_s: int) -> list[Shift]:
    """`find_shifts` for an archive with dates but no times."""
    minutes, coverage = counts.buckets, counts.coverage
    if not len(minutes.start_s):
        return []

    def day_s(times_s: Ints) -> Ints:  # Summer time may put midnight an hour early.
        return (times_s - midnight_s + HOUR_S) // DAY_S * DAY_S

    days_s, firsts = np.unique(day_s(minutes.start_s), return_index=True)
    days = Buckets(days_s, np.add.reduceat(minutes.counts, firsts))
    # An archive's last day is whole, though its coverage ends at that day's midnight, with its last post.
    firsts_s, ends_s = np.array(coverage.spans, np.int64).reshape(-1, 2).T
    spans_s = zip(day_s(firsts_s).tolist(), (day_s(ends_s - HOUR_S - 1) + DAY_S).tolist(), strict=True)
    whole_days = Coverage.of([*spans_s, (int(days_s[-1]), int(days_s[-1]) + DAY_S)])
    until_s = whole_days.end_s or 0
    midnights_s = dict(zip(days_s.tolist(), minutes.start_s[firsts].tolist(), strict=True))

    def local_s(time_s: int) -> int:
        usual_s = time_s + midnight_s
        return seen_s if abs((seen_s := midnights_s.get(time_s, usual_s)) - usual_s) == HOUR_S else usual_s

    times = ("start_s", "detected_s", "baseline_start_s", "peak_s", "end_s", "closed_s")
    return [
        replace(
            shift, **{name: local_s(time_s) for name in times if (time_s := getattr(shift, name)) is not None}
        )
        for shift in _find(TopicCounts(days, until_s, whole_days, until_s), DAY_S, ())
    ]


def _find(counts: TopicCounts, period_s: int, known: Sequence[Shift]) -> list[Shift]:
    if not known and _is_too_thin(counts.buckets, period_s):
        return []
    timeline = read_timeline(counts, period_s)
    if timeline is None:
        return [unfollowed(shift, counts.until_s) for shift in known]

    def of(*kinds: Kind) -> list[Shift]:
        return sorted((shift for shift in known if shift.kind in kinds), key=lambda shift: shift.start_s)

    expected = seasonality(timeline)
    follow_volume = partial(follow_surge, expected=expected)
    shifts = [
        *_shifts(timeline, sentiment.alarms(timeline), of("fall", "rise"), follow_sentiment, surges=False),
        *_shifts(timeline, volume.alarms(timeline, expected), of("surge"), follow_volume, surges=True),
        *_floods(volume.floods(timeline, expected), of("flood"), timeline.until_s),
    ]
    return sorted(shifts, key=lambda shift: shift.start_s)


def _is_too_thin(buckets: Buckets, period_s: int) -> bool:
    """Whether even its fullest windows could raise no alarm. Most of many topics need no closer look."""
    posts, firsts = running_total(buckets.counts.sum(axis=1)), np.arange(len(buckets.start_s))

    def most(periods: int) -> float:
        ends = buckets.start_s.searchsorted(buckets.start_s + periods * period_s)
        return float((posts[ends] - posts[firsts]).max(initial=0))

    return (
        most(sentiment.longest_window(period_s)) < sentiment.FEWEST_VOICES
        and most(max(volume.WINDOW_PERIODS[period_s])) <= volume.FEWEST_EXCESS_VOICES
    )


def _shifts(
    timeline: Timeline,
    alarms: Alarms,
    known: list[Shift],
    follow: Callable[[Timeline, Shift, Alarms], Shift],
    *,
    surges: bool,
) -> list[Shift]:
    shifts: list[Shift] = []
    while known or len(alarms):
        if known and (not len(alarms) or known[0].start_s < alarms["detected_s"][0]):
            shift = known.pop(0)
            if shift.end_s is None:
                has_counts = timeline.origin_s <= shift.start_s and shift.detected_s <= timeline.until_s
                followed = follow(timeline, shift, alarms) if has_counts else None
                shift = followed if followed and followed.posts else unfollowed(shift, timeline.until_s)
            shifts.append(shift)
        else:
            first = alarms[0]
            kind = "surge" if surges else "rise" if first["observed"] > first["baseline"] else "fall"
            shift = follow(timeline, opened(timeline, first, kind), alarms)
            if not _overlaps(shift, known):
                shifts.append(shift)
            alarms = alarms[1:]
        if len(alarms):
            alarms = alarms[~_explained(timeline, shift, alarms)]
    return shifts


def _floods(found: list[Shift], known: list[Shift], until_s: int) -> list[Shift]:
    closed = [flood for flood in known if flood.end_s is not None]
    current = closed + [flood for flood in found if not _overlaps(flood, closed)]
    return current + [unfollowed(flood, until_s) for flood in known if not _overlaps(flood, current)]


def _overlaps(shift: Shift, others: Sequence[Shift]) -> bool:
    return any(
        other.kind == shift.kind
        and other.start_s < (shift.end_s or np.inf)
        and shift.start_s < (other.end_s or np.inf)
        for other in others
    )


def _explained(timeline: Timeline, shift: Shift, alarms: Alarms) -> Flags:
    closed_s = shift.closed_s or timeline.until_s
    during = (alarms["detected_s"] <= closed_s) | (alarms["start_s"] < (shift.end_s or 0))
    if shift.kind == "surge":
        return during
    direction = np.sign(alarms["observed"] - alarms["baseline"])
    alike = direction == np.sign(shift.first_size)
    # Going back to how things were is not a shift the other way.
    recovering = direction * (alarms["observed"] - shift.baseline) < alarms["margin"]
    explained = np.where(alike, during, recovering & (alarms["baseline_start_s"] < closed_s))
    if shift.lasting:
        explained |= (
            alike
            & (alarms["baseline_start_s"] < shift.detected_s)
            & ~_beyond_new_level(timeline, shift, alarms)
        )
    return explained


def _beyond_new_level(timeline: Timeline, shift: Shift, alarms: Alarms) -> Flags:
    """Whether each alarm holds when its baseline is only the periods since a lasting shift began."""
    periods = timeline.periods
    first, last = periods.index(shift.start_s), periods.index(alarms["start_s"] - timeline.period_s + 1)
    scored = np.maximum(periods.scored[last] - periods.scored[first], 1)
    level = (periods.net[last] - periods.net[first]) / scored
    margin = alarms["margin"] * np.sqrt(1 + alarms["voices"] / scored)
    return np.sign(alarms["observed"] - alarms["baseline"]) * (alarms["observed"] - level) >= margin
