"""How many posts to expect in each hour, judged only from the hours before it."""

from dataclasses import dataclass

import numpy as np

from .counts import DAY_HOURS, WEEK_HOURS, Counts, running_total, trailing
from .records import Flags, Floats

_DAYS_TO_KNOW_THE_WEEK = 5
# Room for a Monday when only a weekend has been seen, and for a morning when only a night has.
_UNKNOWN_WEEK_RATIO = 1.25
_UNKNOWN_DAY_RATIO = 2.5
_BUSY_HOUR_POSTS = 10


@dataclass(frozen=True)
class Rhythm:
    """An item for every hour, the one in progress included."""

    usual: Floats
    high: Floats
    """The most that an ordinary day brings. Infinite while there is too little to go by."""
    known: Flags
    """Whether `usual` comes from earlier days, or is only the recent rate."""


def daily_rhythm(hours: Counts) -> Rhythm:
    posts = np.diff(hours.posts)
    last_hour, last_day, last_week = (trailing(hours.posts, span) for span in (1, DAY_HOURS, WEEK_HOURS))
    # An empty hour may be a source that was down, so rates leave such hours out.
    active = running_total(posts > 0)
    active_day, active_week = trailing(active, DAY_HOURS), trailing(active, WEEK_HOURS)
    recent = np.maximum(last_day / np.maximum(active_day, 1), last_week / np.maximum(active_week, 1))
    # A few stray old posts are not a history.
    established = active_week >= DAY_HOURS

    same_hour, around = _earlier_days(posts)
    days = np.count_nonzero(around > recent / 20, axis=0)
    known = established & (days > 0)
    *_, second, busiest = np.sort(around, axis=0)
    # The same day a week ago tells a weekend from a weekday, within limits, since it is a single day.
    whole_week = established & (days == 7)
    weekday = np.where(whole_week, np.clip(1.3 * around[0] / np.maximum(second, 1), 0.55, 1), 1)
    high = np.select(
        [established & (days >= _DAYS_TO_KNOW_THE_WEEK), known],
        # The busiest day may have been a crisis, but what happened a week ago may well be weekly.
        [np.maximum(second * weekday, around[0]), _UNKNOWN_WEEK_RATIO * np.maximum(busiest, 0.55 * recent)],
        _UNKNOWN_DAY_RATIO * np.maximum(recent, last_hour),
    )
    # A day that ran high throughout raises the bar: this is how a lasting change becomes the baseline.
    day_high = trailing(running_total(np.where(known[:-1], high[:-1], posts)), DAY_HOURS)
    high *= np.maximum(last_day / np.maximum(day_high, 1), 1)
    # Nor is it news to keep up the last hour's pace, least of all if yesterday did the same.
    high = np.maximum(high, np.clip(around[-1], last_hour / 2, 1.5 * last_hour)).clip(min=1)
    ready = established | (trailing(running_total(posts >= _BUSY_HOUR_POSTS), 2) == 2)

    median = np.sort(same_hour, axis=0)[-1 - np.maximum(days - 1, 0) // 2, np.arange(len(days))]
    usual = np.select([known & (days > 1), known], [median * weekday, busiest], recent)
    # A tiny topic's median hour is empty.
    usual = np.maximum(usual, np.clip(last_week / WEEK_HOURS, 1 / WEEK_HOURS, 1))
    return Rhythm(usual, np.where(ready, high, np.inf), known)


def _earlier_days(posts: Floats) -> tuple[Floats, Floats]:
    """A row a day, from a week ago to yesterday: the same hour, and the busiest of it and its neighbours."""
    padded = np.concatenate([np.zeros(WEEK_HOURS + 1), posts])
    same_hour = np.arange(len(posts) + 1) + DAY_HOURS * np.arange(7)[:, None]
    around = np.maximum(np.maximum(padded[:-2], padded[1:-1]), padded[2:])
    return padded[1:][same_hour], around[same_hour]
