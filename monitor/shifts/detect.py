"""Turns alarms into shifts: the first alarm opens one, and it is followed until it is over."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from .counts import HOUR_S, MINUTE_S, Counts, History, read_history, running_total, trailing
from .mood import mood_alarms
from .records import Alarms, Floats, Ints, Shift
from .volume import Rhythm, daily_rhythm, volume_alarms

# A shift that was found in minutes closes before they expire, and so keeps its start while it is open.
_LONGEST_S = 22 * HOUR_S
_LONGEST_AFTER_DETECTION_S = 20 * HOUR_S
_CALM_S = 30 * MINUTE_S
_SURGE_OVER_RATIO = 1.5


def find_shifts(
    hours: pl.DataFrame, minutes: pl.DataFrame, *, since_s: int, until_s: int, minutes_since_s: int
) -> list[Shift]:
    """One topic's shifts, in order of their start. None of them depends on posts after its detection.

    Both frames are sorted, may skip empty buckets, and have the columns `start_s`, `negative`, `neutral`,
    `positive` and `unscored`, reposts left out. Counts are complete from `since_s` (for minutes, from
    `minutes_since_s`) up to `until_s`, and only buckets that end by then are read.
    """
    history = read_history(hours, minutes, since_s=since_s, until_s=until_s, minutes_since_s=minutes_since_s)
    if history is None:
        return []
    return sorted(_mood_shifts(history) + _surges(history), key=lambda shift: shift.start_s)


@dataclass(frozen=True)
class _Course:
    """A shift's buckets, from its start to now or to the longest that it may last."""

    counts: Counts
    edges_s: Ints
    detected: int
    at_limit: bool

    def total(self, running: Floats) -> Floats:
        at_edges = running[self.counts.index(self.edges_s)]
        return at_edges - at_edges[0]

    def ending(self, lead: Floats, allowance: Floats | float) -> "_Ending":
        """A shift ends where its `lead` over the halfway level peaked, once `allowance` of it is lost."""
        lead, edges_s = lead[self.detected :], self.edges_s[self.detected :]
        best = np.maximum.accumulate(lead)
        best_at = np.maximum.accumulate(np.where(lead == best, np.arange(len(lead)), 0))
        over = np.flatnonzero((best - lead >= allowance) & (edges_s - edges_s[best_at] >= _CALM_S))
        closed = int(over[0]) if len(over) else len(lead) - 1
        is_open = not len(over) and not self.at_limit
        last = closed if is_open else int(best_at[closed])
        return _Ending(
            last=self.detected + last,
            end_s=None if is_open else int(edges_s[last]),
            closed_s=None if is_open else int(edges_s[closed]),
            lasting=not len(over) and self.at_limit,
        )

    def peak_s(self, excess: Floats, last: int) -> int:
        buckets = max(min(last // 8, HOUR_S // self.counts.bucket_s), 1)
        return int(self.edges_s[np.argmax(trailing(excess[: last + 1], buckets)[buckets:])])


@dataclass(frozen=True)
class _Ending:
    last: int
    end_s: int | None
    closed_s: int | None
    """When the end became known."""
    lasting: bool

    def covers(self, alarms: Alarms) -> np.typing.NDArray[np.bool_]:
        if self.end_s is None or self.closed_s is None:
            return np.ones(len(alarms), np.bool_)
        return (alarms["detected_s"] <= self.closed_s) | (alarms["start_s"] < self.end_s)


def _course(history: History, alarm: np.void) -> _Course:
    start_s, detected_s, bucket_s = (int(alarm[name]) for name in ("start_s", "detected_s", "bucket_s"))
    limit_s = max(start_s + _LONGEST_S, detected_s + _LONGEST_AFTER_DETECTION_S)
    return _Course(
        counts=history.hours if bucket_s == HOUR_S else history.minutes,
        edges_s=np.arange(start_s, min(limit_s, history.until_s) + 1, bucket_s),
        detected=(detected_s - start_s) // bucket_s,
        at_limit=limit_s <= history.until_s,
    )


def _mood_shifts(history: History) -> list[Shift]:
    shifts: list[Shift] = []
    alarms = mood_alarms(history)
    while len(alarms):
        shift, ending = _follow_mood(history, alarms[0])
        shifts.append(shift)
        direction = np.sign(alarms["observed"] - alarms["baseline"])
        alike = direction == direction[0]
        explained = alike & ending.covers(alarms)
        # Going back to how things were is not a shift the other way.
        recovering = direction * (alarms["observed"] - shift.baseline) < alarms["margin"]
        explained |= ~alike & recovering & (alarms["baseline_start_s"] < (ending.closed_s or history.until_s))
        if ending.lasting:
            no_further = direction * (alarms["observed"] - shift.observed) < alarms["margin"]
            explained |= alike & no_further & (alarms["baseline_start_s"] < shift.detected_s)
        alarms = alarms[~explained]
    return shifts


def _follow_mood(history: History, alarm: np.void) -> tuple[Shift, _Ending]:
    course = _course(history, alarm)
    baseline = float(alarm["baseline"])
    change = float(alarm["observed"]) - baseline
    scored, net = course.total(course.counts.scored), course.total(course.counts.net)
    excess = np.sign(change) * (net - baseline * scored)
    # The first estimate of the change is the one that set off the alarm, so it errs on the large side.
    halfway = min(abs(change) / 3, 0.15)
    ending = course.ending(excess - halfway * scored, allowance=1.5 / halfway)
    observed = float(net[ending.last] / scored[ending.last])
    shift = Shift(
        kind="rise" if change > 0 else "fall",
        start_s=int(alarm["start_s"]),
        detected_s=int(alarm["detected_s"]),
        end_s=ending.end_s,
        peak_s=course.peak_s(excess, ending.last),
        baseline=baseline,
        observed=observed,
        size=observed - baseline,
        posts=int(course.total(course.counts.posts)[ending.last]),
        excess_posts=0,
        baseline_start_s=int(alarm["baseline_start_s"]),
    )
    return shift, ending


def _surges(history: History) -> list[Shift]:
    shifts: list[Shift] = []
    rhythm = daily_rhythm(history.hours)
    alarms = volume_alarms(history, rhythm)
    while len(alarms):
        shift, ending = _follow_surge(history, alarms[0], rhythm)
        shifts.append(shift)
        alarms = alarms[~ending.covers(alarms)]
    return shifts


def _follow_surge(history: History, alarm: np.void, rhythm: Rhythm) -> tuple[Shift, _Ending]:
    course = _course(history, alarm)
    hour = history.hour_of(course.edges_s[:-1])
    # Without earlier days to go by, the rate before the surge holds: later rates include the surge itself.
    rate = np.where(rhythm.known[hour], rhythm.usual[hour], rhythm.usual[hour[0]])
    usual = running_total(rate * course.counts.bucket_s / HOUR_S)
    posts = course.total(course.counts.posts)
    ending = course.ending(posts - _SURGE_OVER_RATIO * usual, allowance=3 * float(np.sqrt(rate[0])))
    span_hours = ending.last * course.counts.bucket_s / HOUR_S
    counted, expected = float(posts[ending.last]), float(usual[ending.last])
    shift = Shift(
        kind="surge",
        start_s=int(alarm["start_s"]),
        detected_s=int(alarm["detected_s"]),
        end_s=ending.end_s,
        peak_s=course.peak_s(posts - usual, ending.last),
        baseline=expected / span_hours,
        observed=counted / span_hours,
        size=counted / expected,
        posts=int(counted),
        excess_posts=round(counted - expected),
        baseline_start_s=int(alarm["baseline_start_s"]),
    )
    return shift, ending
