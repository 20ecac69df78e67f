"""A topic's buckets as running totals, so that any window is one subtraction."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from ..pipeline.buckets import HOUR_S, MINUTE_S
from .records import Flags, Floats, Ints

DAY_HOURS = 24
WEEK_HOURS = 168


@dataclass(frozen=True)
class Counts:
    """Buckets in order of time. Each total is one longer: item `i` sums the buckets before `i`."""

    bucket_s: int
    first: int
    """The first bucket that is `bucket_s` wide. Those before it are hours, there to serve as baseline."""
    start_s: Ints
    posts: Floats
    scored: Floats
    net: Floats
    """Positive less negative posts."""
    polar: Floats
    """Positive and negative posts."""

    def index(self, times_s: Ints) -> Ints:
        """Where to read a total to get everything before each time."""
        return self.start_s.searchsorted(times_s)


@dataclass(frozen=True)
class History:
    """Whole buckets only: a bucket that is still filling could raise an alarm and then take it back."""

    hours: Counts
    """Every hour from `origin_s` on, empty ones included."""
    minutes: Counts
    """The minutes that have posts."""
    origin_s: int
    until_s: int

    def hour_of(self, times_s: Ints) -> Ints:
        return (times_s - self.origin_s) // HOUR_S


def read_history(
    hours: pl.DataFrame, minutes: pl.DataFrame, *, since_s: int, until_s: int, minutes_since_s: int
) -> History | None:
    """None if there is nothing to go by."""
    hour_rows = _rows(hours, since_s // HOUR_S * HOUR_S, until_s)
    if not hour_rows.size:
        return None
    origin_s = int(hour_rows[0, 0])
    every_hour = np.zeros((5, (until_s - origin_s) // HOUR_S + 1), np.int64)
    every_hour[:, (hour_rows[0] - origin_s) // HOUR_S] = hour_rows
    every_hour = every_hour[:, :-1]
    every_hour[0] = origin_s + HOUR_S * np.arange(every_hour.shape[1])

    handover_s = origin_s if minutes_since_s <= since_s else -(-minutes_since_s // HOUR_S) * HOUR_S
    older = every_hour[:, : every_hour[0].searchsorted(handover_s)]
    minute_rows = _rows(minutes, max(handover_s, origin_s), until_s // MINUTE_S * MINUTE_S)
    return History(
        hours=_counts(every_hour, HOUR_S, 0),
        minutes=_counts(np.hstack([older, minute_rows]), MINUTE_S, older.shape[1]),
        origin_s=origin_s,
        until_s=until_s,
    )


def windows_where(
    counts: Counts, widths: tuple[int, ...], promising: Callable[[int, slice, slice], Flags]
) -> tuple[Ints, Ints]:
    """The starts and ends of the windows of each width, in buckets, that pass a quick screen.

    Nearly every window fails, so the screen works on slices of the totals and the full test on what is left.
    """
    found = [
        np.flatnonzero(promising(width, slice(counts.first, -width), slice(counts.first + width, None)))
        for width in widths
    ]
    starts = counts.first + np.concatenate(found)
    ends = starts + np.repeat(widths, [len(some) for some in found])
    # Empty minutes are skipped, so a window of minutes could span hours, and outlive its first minutes.
    brief = counts.start_s[ends - 1] - counts.start_s[starts] < 60 * counts.bucket_s
    return starts[brief], ends[brief]


def running_total(values: Floats | Ints | Flags) -> Floats:
    """Along the last axis, starting from zero."""
    total = np.zeros((*values.shape[:-1], values.shape[-1] + 1))
    np.cumsum(values, axis=-1, out=total[..., 1:])
    return total


def trailing(total: Floats, buckets: int) -> Floats:
    """For each place in a running total, the sum of the `buckets` before it, or of as many as there are."""
    sums = total.copy()
    sums[..., buckets:] -= total[..., :-buckets]
    return sums


def _rows(frame: pl.DataFrame, from_s: int, to_s: int) -> Ints:
    names = ("start_s", "negative", "neutral", "positive", "unscored")
    rows = np.array([frame.get_column(name).to_numpy() for name in names], np.int64)
    return rows[:, rows[0].searchsorted(from_s) : rows[0].searchsorted(to_s)]


def _counts(rows: Ints, bucket_s: int, first: int) -> Counts:
    negative, neutral, positive, unscored = running_total(rows[1:])
    polar = positive + negative
    scored = polar + neutral
    return Counts(bucket_s, first, rows[0], scored + unscored, scored, positive - negative, polar)
