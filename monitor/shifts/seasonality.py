"""How many voices to expect in each period, judged only from the counted periods before it.

It is a seasonal naive forecast, made robust by order statistics over the same hour of the past seven days.
"""

from dataclasses import dataclass

import numpy as np

from ..pipeline.buckets import HOUR_S
from .records import Flags, Floats, Ints
from .timeline import BUSY_HOUR_POSTS, DAY_HOURS, WEEK_HOURS, Timeline, running_total, trailing

# A period that was counted for less than this share says too little about its rate.
_LEAST_EXPOSURE = 0.25
# A busy ordinary day is the second busiest of the past seven, unless that is beyond this many times the
# median one: then the week was full of news.
_BUSY_DAY_RATIO = 1.35
# Five days always hold three weekdays.
_DAYS_TO_KNOW_THE_WEEK = 5
# Room for a Monday when only a weekend has been seen, and for a morning when only a night has.
_UNKNOWN_WEEK_RATIO, _UNKNOWN_DAY_RATIO = 1.25, 2.5
# The same weekday a week ago tells a weekend from a weekday. It is one noisy day, so it is given some room,
# and may lower what is expected only so far.
_WEEKDAY_ROOM, _QUIETEST_WEEKDAY = 1.3, 0.55
# An hour that has always been empty is still allowed this share of the topic's mean, and these voices.
_QUIETEST_HOUR, _LEAST_HIGH = 0.05, 0.25
# A dormant topic's usual rate: a post a week.
_LEAST_USUAL = 1 / WEEK_HOURS
# The hour of the day matters once this many voices stand behind its estimate. Below, the mean is better.
_VOICES_TO_SEE_A_SEASON = 10


@dataclass(frozen=True)
class Seasonality:
    """Voices a period, for every period, the one in progress included."""

    usual: Floats
    high: Floats
    """The most that an ordinary day brings. Infinite while there is too little to go by."""
    known: Flags
    """Whether `usual` comes from earlier days, or is only the recent rate."""


def seasonality(timeline: Timeline) -> Seasonality:
    is_seen = timeline.exposure >= _LEAST_EXPOSURE
    rates = np.diff(timeline.periods.voices) * is_seen / np.maximum(timeline.exposure, _LEAST_EXPOSURE)
    return (_by_hour if timeline.period_s == HOUR_S else _by_day)(rates, is_seen)


def _by_hour(rates: Floats, is_seen: Flags) -> Seasonality:
    total, seen = running_total(rates), running_total(is_seen)
    last_hour, last_day, seen_in_day = (
        trailing(total, 1),
        trailing(total, DAY_HOURS),
        trailing(seen, DAY_HOURS),
    )
    seen_in_week, day_mean = trailing(seen, WEEK_HOURS), last_day / np.maximum(seen_in_day, 1)
    recent = np.maximum(day_mean, trailing(total, WEEK_HOURS) / np.maximum(seen_in_week, 1))
    established = seen_in_week >= DAY_HOURS

    same_hour = _earlier(rates, DAY_HOURS, 7)
    padded = np.pad(rates, 1)
    around = _earlier(np.maximum(np.maximum(padded[:-2], rates), padded[2:]), DAY_HOURS, 7)
    days = _earlier(is_seen, DAY_HOURS, 7).sum(axis=0).astype(np.int64)
    known = established & (days > 0)
    *_, second, busiest = np.sort(around, axis=0)
    second = np.minimum(second, _BUSY_DAY_RATIO * _upper_median(around, days))
    weekday = np.clip(_WEEKDAY_ROOM * around[0] / np.maximum(second, 1), _QUIETEST_WEEKDAY, 1)
    weekday = np.where(days == 7, weekday, 1)
    high = np.select(
        [established & (days >= _DAYS_TO_KNOW_THE_WEEK), known],
        [
            # The busiest day may have been a crisis, but what happened a week ago may well be weekly.
            np.maximum(second * weekday, around[0]),
            _UNKNOWN_WEEK_RATIO * np.maximum(busiest, _QUIETEST_WEEKDAY * recent),
        ],
        _UNKNOWN_DAY_RATIO * np.maximum(recent, last_hour),
    )
    # A day that ran high throughout raises the bar: this is how a lasting change becomes the baseline.
    day_high = trailing(running_total(np.where(known[:-1], high[:-1], rates) * is_seen), DAY_HOURS)
    high = np.maximum(high, _LEAST_HIGH) * np.maximum(
        last_day / np.maximum(day_high, _LEAST_HIGH * DAY_HOURS), 1
    )
    # Nor is it news to keep up the last hour's pace, least of all if yesterday did the same.
    high = np.maximum(high, np.clip(around[-1], last_hour / 2, 1.5 * last_hour))
    high = np.maximum(high, _QUIETEST_HOUR * recent)
    # On the first day only a topic that is already busy can surge: others may just be starting to arrive.
    ready = established | (trailing(running_total(rates >= BUSY_HOUR_POSTS), 2) == 2)

    mean = _trimmed_mean(last_day, seen_in_day)
    seasonal = np.where(days > 1, _upper_median(same_hour, days) * weekday, busiest)
    weight = (mean * days) ** 2 / ((mean * days) ** 2 + _VOICES_TO_SEE_A_SEASON**2)
    usual = np.where(known, weight * seasonal + (1 - weight) * mean, recent)
    usual = np.maximum(usual, np.clip(_QUIETEST_HOUR * mean, _LEAST_USUAL, None))
    return Seasonality(usual, np.where(ready, high, np.inf), known)


def _by_day(rates: Floats, is_seen: Flags) -> Seasonality:
    last_week, days = _earlier(rates, 1, 7), _earlier(is_seen, 1, 7).sum(axis=0).astype(np.int64)
    median, weekly = _upper_median(last_week, days), _earlier(rates, 7, 2).min(axis=0)
    usual = np.maximum(np.maximum(median, weekly), _LEAST_USUAL * DAY_HOURS)
    # Half of a day that ran high is allowed again: this is how a lasting change becomes the baseline.
    high = np.maximum(usual, last_week[-1] / 2)
    high = np.where(
        days >= _DAYS_TO_KNOW_THE_WEEK, high, _UNKNOWN_WEEK_RATIO * np.maximum(last_week.max(axis=0), 1)
    )
    return Seasonality(usual, np.where(days >= 2, high, np.inf), days >= 2)


def _earlier(values: Floats | Flags, step: int, count: int) -> Floats:
    """For each period, and the one in progress: a row for `count` steps before it, and so on to one step."""
    padded = np.concatenate([np.zeros(step * count), values])
    return np.array([padded[step * row :][: len(values) + 1] for row in range(count)], np.float64)


def _upper_median(rows: Floats, seen: Ints) -> Floats:
    """Of the `seen` largest in each column: a period that was not seen holds zero."""
    return np.sort(rows, axis=0)[-1 - np.maximum(seen - 1, 0) // 2, np.arange(len(seen))]


def _trimmed_mean(last_day: Floats, seen_in_day: Floats) -> Floats:
    """Voices an hour over the past seven days, without the busiest if there are more than two."""
    voices, hours = (
        _earlier(np.append(each, np.zeros(DAY_HOURS - 1)), DAY_HOURS, 7)[:, DAY_HOURS:]
        for each in (last_day, seen_in_day)
    )
    kept = (np.arange(7)[:, None] != voices.argmax(axis=0)) | (hours.sum(axis=0) <= 2 * DAY_HOURS)
    return (voices * kept).sum(axis=0) / np.maximum((hours * kept).sum(axis=0), 1)
