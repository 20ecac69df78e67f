"""A topic's counted past as running totals, so that any window is one subtraction."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..pipeline.buckets import DAY_S, HOUR_S, MINUTE_S, floor_s
from ..pipeline.coverage import Coverage
from .records import Flags, Floats, Ints, TopicCounts

DAY_HOURS = 24
WEEK_HOURS = 168
# At this rate an hour is empty by chance once in 22,000.
BUSY_HOUR_POSTS = 10
# A window of minutes is at most this long, and so a start is a minute only this long before its detection.
# The shift then closes before its minutes expire.
EXACT_START_S = 2 * HOUR_S
# No test looks further back than this.
LOOKBACK_S = 14 * DAY_S


@dataclass(frozen=True)
class Totals:
    """Buckets in order of time. Each total is one longer: item `i` sums the buckets before `i`."""

    start_s: Ints
    end_s: Ints
    voices: Floats
    scored: Floats
    net: Floats
    """Positive less negative voices."""
    polar: Floats
    """Positive and negative voices."""
    copies: Floats

    @classmethod
    def of(cls, start_s: Ints, end_s: Ints, counts: Ints) -> "Totals":
        negative, neutral, positive, unscored, copies = running_total(counts.T)
        polar = positive + negative
        return cls(
            start_s, end_s, polar + neutral + unscored, polar + neutral, positive - negative, polar, copies
        )

    def between(self, edges_s: Ints) -> "Totals":
        """The same in wider buckets."""
        at = self.index(edges_s)
        return Totals(
            edges_s[:-1],
            edges_s[1:],
            self.voices[at],
            self.scored[at],
            self.net[at],
            self.polar[at],
            self.copies[at],
        )

    def index(self, times_s: Ints | int) -> Ints:
        """Where to read a total to get everything before each time."""
        return self.start_s.searchsorted(times_s)


@dataclass(frozen=True)
class Timeline:
    """Whole buckets only: one that is still filling could raise an alarm and then take it back."""

    period_s: int
    """An hour, or a day for posts that have dates but no times."""
    periods: Totals
    """Every period from `origin_s` on, empty ones included."""
    exposure: Floats
    """The share of each period that was counted."""
    fine: Totals
    """The buckets that have posts: minutes from `minutes_since_s` on, and periods before that."""
    minutes_since_s: int
    coverage: Coverage
    origin_s: int
    until_s: int

    def period_of(self, times_s: Ints) -> Ints:
        return (times_s - self.origin_s) // self.period_s

    @cached_property
    def most_minute_voices(self) -> float:
        """No window of minutes holds more. Most of many topics are too quiet to be tested by the minute."""
        first = int(self.fine.index(self.minutes_since_s))
        ends = self.fine.index(self.fine.start_s[first:] + EXACT_START_S)
        return float((self.fine.voices[ends] - self.fine.voices[first:-1]).max(initial=0))

    def minute_windows(
        self, widths: tuple[int, ...], promising: Callable[[int, slice, slice], Flags]
    ) -> tuple[Ints, Ints]:
        """The starts and ends in `fine` of the windows, of so many minutes with posts, that pass a screen.

        Nearly every window fails, so the screen works on slices of the totals and the full test on the rest.
        """
        first = int(self.fine.index(self.minutes_since_s))
        found = [
            np.flatnonzero(promising(width, slice(first, -width), slice(first + width, None)))
            for width in widths
        ]
        starts = first + np.concatenate(found)
        ends = starts + np.repeat(widths, [len(some) for some in found])
        # Empty minutes are skipped, so such a window could span hours. Those have windows of their own.
        brief = self.fine.end_s[ends - 1] - self.fine.start_s[starts] <= EXACT_START_S
        return starts[brief], ends[brief]


def read_timeline(counts: TopicCounts, period_s: int) -> Timeline | None:
    """None if no post lies in counted time."""
    until_s = floor_s(counts.until_s, MINUTE_S)
    coverage, start_s = counts.coverage.within(end_s=until_s), counts.buckets.start_s
    end_s = start_s + np.where(start_s < counts.minutes_since_s, period_s, MINUTE_S)
    kept = np.flatnonzero((coverage.shares(start_s, end_s) > 0) & (end_s <= until_s))
    if not len(kept):
        return None
    fine = Totals.of(start_s[kept], end_s[kept], counts.buckets.counts.take(kept, axis=0))
    origin_s = floor_s(max(coverage.start_s or 0, int(fine.start_s[0]) - LOOKBACK_S), period_s)
    periods = fine.between(np.arange(origin_s, until_s + 1, period_s))
    if period_s == HOUR_S:
        coverage -= _silences(periods, fine, coverage, until_s)
    exposure = coverage.shares(periods.start_s, periods.end_s)
    return Timeline(period_s, periods, exposure, fine, counts.minutes_since_s, coverage, origin_s, until_s)


def running_total(values: Floats | Ints | Flags) -> Floats:
    """Along the last axis, starting from zero."""
    total = np.zeros((*values.shape[:-1], values.shape[-1] + 1))
    np.cumsum(values, axis=-1, out=total[..., 1:])
    return total


def trailing(total: Floats, buckets: int) -> Floats:
    """For each index of a running total, the sum of the `buckets` before it, or of as many as there are."""
    sums = total.copy()
    sums[..., buckets:] -= total[..., :-buckets]
    return sums


def _silences(hours: Totals, fine: Totals, coverage: Coverage, until_s: int) -> Coverage:
    """When a topic that is busy in most hours has no post at all, its source is down, whatever was counted.

    A worker cannot know that: to it, a producer that has stopped is a quiet one.
    """
    posts = np.diff(hours.voices + hours.copies)
    busy = trailing(running_total(posts >= BUSY_HOUR_POSTS), WEEK_HOURS)
    if not busy.any():
        return Coverage()
    counted = trailing(running_total(coverage.shares(hours.start_s, hours.end_s)), WEEK_HOURS)
    from_s, to_s = fine.end_s, np.append(fine.start_s[1:], until_s)
    hour = hours.end_s.searchsorted(from_s, "right")
    is_silent = -(-from_s // HOUR_S) < to_s // HOUR_S  # It holds a whole hour.
    # The silence that is going on counts sooner, so that a surge does not seem to calm in it.
    last_hour_posts = posts[hour[-1] - 1] if hour[-1] else 0
    is_silent[-1] |= (to_s[-1] - from_s[-1]) / HOUR_S * last_hour_posts >= BUSY_HOUR_POSTS
    is_silent &= busy[hour] > counted[hour] / 2
    return Coverage.of(zip(from_s[is_silent].tolist(), to_s[is_silent].tolist(), strict=True))
