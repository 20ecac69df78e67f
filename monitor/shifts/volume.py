"""Windows with far more posts than the same time of day had in the past week."""

from dataclasses import dataclass

import numpy as np

from .counts import DAY_HOURS, HOUR_S, WEEK_HOURS, Counts, History, running_total, trailing
from .records import Alarms, Floats, Ints, alarms_where, in_order

_SMALLEST_RATIO = 2.0
_WINDOW_MINUTES = (1, 2, 4, 8, 15, 30)
_WINDOW_HOURS = (1, 2, 4, 8)
_Z = 8.0
_FEWEST_EXCESS_POSTS = 10
_DAYS_TO_KNOW_THE_WEEK = 5
_UNKNOWN_WEEK = 1.3
_UNKNOWN_DAY = 2.5
_BUSY_HOUR_POSTS = 10


@dataclass(frozen=True)
class Rhythm:
    """Posts to expect in each hour, the one in progress included, judged from the hours before it."""

    usual: Floats
    high: Floats
    """The most that an ordinary day brings. Infinite while there is too little to go by."""
    known: Floats
    """1 where `usual` comes from earlier days, 0 where it is only the recent rate."""


def daily_rhythm(hours: Counts) -> Rhythm:
    posts = np.diff(hours.posts)
    padded = np.concatenate([np.zeros(WEEK_HOURS + 1), posts, [0, 0]])
    same_hour = np.arange(len(hours.posts)) + DAY_HOURS * np.arange(7)[:, None]
    around = np.maximum(np.maximum(padded[:-2], padded[1:-1]), padded[2:])[same_hour]
    ranked = np.sort(around, axis=0)
    # An empty hour may be a source that was down, so it says nothing about the usual rate.
    days = np.count_nonzero(around, axis=0)
    active = running_total((posts > 0).astype(np.int64))
    recent = trailing(hours.posts, DAY_HOURS) / np.maximum(trailing(active, DAY_HOURS), 1)
    last_hour = trailing(hours.posts, 1)

    # The second busiest day, since the busiest may have been a crisis; or this weekday, a week ago.
    high = np.where(
        days >= _DAYS_TO_KNOW_THE_WEEK,
        np.maximum(ranked[-2], around[0]),
        _UNKNOWN_WEEK * np.maximum(ranked[-1], 0.7 * recent),
    )
    # A few stray old posts are not a history.
    known = (days > 0) & (trailing(active, WEEK_HOURS) >= DAY_HOURS)
    high = np.where(known, high, _UNKNOWN_DAY * np.maximum(recent, last_hour))
    # A day that ran high throughout raises the bar: this is how a lasting change becomes the baseline.
    day_high = trailing(running_total(np.where(known[:-1], high[:-1], posts)), DAY_HOURS)
    high *= np.maximum(trailing(hours.posts, DAY_HOURS) / np.maximum(day_high, 1), 1)
    busy_hours = trailing(running_total((posts >= _BUSY_HOUR_POSTS).astype(np.int64)), 2)
    ready = (trailing(active, WEEK_HOURS) >= DAY_HOURS) | (busy_hours == 2)
    high = np.where(ready, np.maximum(high, np.maximum(last_hour / 2, 1)), np.inf)

    middle = np.sort(padded[1:-1][same_hour], axis=0)[np.minimum(6 - days // 2, 6), same_hour[0]]
    usual = np.where(known & (days > 1), middle, np.where(known, ranked[-1], recent))
    return Rhythm(np.maximum(usual, 1 / DAY_HOURS), high, known.astype(np.float64))


def volume_alarms(history: History, rhythm: Rhythm) -> Alarms:
    return in_order(
        _alarms(history, history.minutes, _WINDOW_MINUTES, rhythm),
        _alarms(history, history.hours, _WINDOW_HOURS, rhythm),
    )


def _alarms(history: History, counts: Counts, widths: tuple[int, ...], rhythm: Rhythm) -> Alarms:
    hour = history.hour_of(counts.start_s)
    high = rhythm.high[hour]
    # However short the window, its excess must stand out in a whole hour: feeds post in clumps.
    least_excess = _Z * np.sqrt(high) + _FEWEST_EXCESS_POSTS
    all_starts: list[Ints] = []
    for width in widths:
        posts = counts.posts[counts.first + width :] - counts.posts[counts.first : -width]
        rate = high[counts.first :][: len(posts)]
        least = least_excess[counts.first :][: len(posts)]
        ordinary = rate * (width * counts.bucket_s / HOUR_S)
        all_starts.append(counts.first + np.flatnonzero(posts >= ordinary + np.maximum(ordinary, least)))
    starts = np.concatenate(all_starts)
    ends = starts + np.repeat(widths, [len(found) for found in all_starts])

    start_s, detected_s = counts.start_s[starts], counts.start_s[ends - 1] + counts.bucket_s
    span_hours = (detected_s - start_s) / HOUR_S
    posts = counts.posts[ends] - counts.posts[starts]
    rate = np.maximum(high[starts], np.maximum(high[(starts + ends) // 2], high[ends - 1]))
    ordinary = rate * span_hours
    margin = np.maximum(
        (_SMALLEST_RATIO - 1) * ordinary, _Z * np.sqrt(np.maximum(ordinary, rate)) + _FEWEST_EXCESS_POSTS
    )
    usual = rhythm.usual[hour[starts]]
    return alarms_where(
        (posts >= ordinary + margin) & ((span_hours <= 1) | (counts.bucket_s == HOUR_S)),
        start_s=start_s,
        detected_s=detected_s,
        baseline_start_s=np.maximum(start_s // HOUR_S * HOUR_S - WEEK_HOURS * HOUR_S, history.origin_s),
        bucket_s=np.full(len(starts), counts.bucket_s),
        baseline=usual,
        observed=posts / span_hours,
        margin=margin / span_hours,
        strength=posts * np.log(posts / (usual * span_hours)) - posts + usual * span_hours,
    )
