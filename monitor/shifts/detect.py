"""Turns alarms into shifts: the first alarm opens one, and it is followed until it is over."""

import numpy as np
import polars as pl

from ..pipeline.buckets import HOUR_S
from .counts import Counts, History, read_history, running_total
from .course import Course, Ending
from .mood import SMALLEST_CHANGE, mood_alarms
from .records import Alarms, Flags, Shift
from .rhythm import Rhythm, daily_rhythm
from .volume import volume_alarms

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


def _mood_shifts(history: History) -> list[Shift]:
    shifts: list[Shift] = []
    alarms = mood_alarms(history)
    while len(alarms):
        shift, ending = _follow_mood(history, alarms)
        shifts.append(shift)
        direction = np.sign(alarms["observed"] - alarms["baseline"])
        alike = direction == direction[0]
        explained = alike & ending.covers(alarms)
        # Going back to how things were is not a shift the other way.
        recovering = direction * (alarms["observed"] - shift.baseline) < alarms["margin"]
        explained |= ~alike & recovering & (alarms["baseline_start_s"] < ending.closed_s)
        if ending.lasting:
            stale = alarms["baseline_start_s"] < shift.detected_s
            explained |= alike & stale & ~_beyond_new_level(history.hours, shift, alarms)
        alarms = alarms[~explained]
    return shifts


def _beyond_new_level(hours: Counts, shift: Shift, alarms: Alarms) -> Flags:
    """Whether each alarm holds when its baseline is only the hours since a lasting shift began."""
    first, last = hours.index(np.array([shift.start_s])), hours.index(alarms["start_s"] - HOUR_S + 1)
    scored = np.maximum(hours.scored[last] - hours.scored[first], 1)
    level = (hours.net[last] - hours.net[first]) / scored
    margin = alarms["margin"] * np.sqrt(1 + alarms["posts"] / scored)
    return np.sign(alarms["observed"] - alarms["baseline"]) * (alarms["observed"] - level) >= margin


def _follow_mood(history: History, alarms: Alarms) -> tuple[Shift, Ending]:
    alarm = alarms[0]
    course = Course(history, alarm)
    baseline = float(alarm["baseline"])
    change = float(alarm["observed"]) - baseline
    scored, net = course.total(course.counts.scored), course.total(course.counts.net)
    excess = np.sign(change) * (net - baseline * scored)
    # The first estimate of the change is the one that set off the alarm, so it errs on the large side.
    halfway = min(abs(change) / 3, 0.15)
    ending = course.ending(excess - halfway * scored, allowance=1.5 / halfway)
    alike = alarms[(alarms["observed"] - alarms["baseline"]) * change > 0]
    depth = np.sign(change) * (alike["observed"] - baseline)
    so_far = np.maximum(excess / np.maximum(scored, 1), SMALLEST_CHANGE)
    ending = course.unless_escalated(ending, so_far, alike, depth - alike["margin"] / 2)
    observed = float(net[ending.last] / scored[ending.last])
    shift = Shift(
        kind="rise" if change > 0 else "fall",
        start_s=course.start_s,
        detected_s=course.detected_s,
        end_s=ending.end_s,
        peak_s=course.peak_s(excess, ending),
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
        shift, ending = _follow_surge(history, alarms, rhythm)
        shifts.append(shift)
        alarms = alarms[~ending.covers(alarms)]
    return shifts


def _follow_surge(history: History, alarms: Alarms, rhythm: Rhythm) -> tuple[Shift, Ending]:
    alarm = alarms[0]
    course = Course(history, alarm)
    hour = history.hour_of(course.edges_s[:-1])
    # Without earlier days to go by, the rate before the surge holds: later rates include the surge itself.
    rate = np.where(rhythm.known[hour], rhythm.usual[hour], rhythm.usual[hour[0]])
    usual = running_total(rate * course.counts.bucket_s / HOUR_S)
    posts = course.total(course.counts.posts)
    ending = course.ending(posts - _SURGE_OVER_RATIO * usual, allowance=3 * float(np.sqrt(rate[0])))
    so_far = np.maximum(posts / np.maximum(usual, usual[1]), _SURGE_OVER_RATIO)
    ending = course.unless_escalated(
        ending, so_far, alarms, (alarms["observed"] - alarms["margin"] / 2) / alarms["baseline"]
    )
    span_hours = ending.last * course.counts.bucket_s / HOUR_S
    counted, expected = float(posts[ending.last]), float(usual[ending.last])
    shift = Shift(
        kind="surge",
        start_s=course.start_s,
        detected_s=course.detected_s,
        end_s=ending.end_s,
        peak_s=course.peak_s(posts - usual, ending),
        baseline=expected / span_hours,
        observed=counted / span_hours,
        size=counted / expected,
        posts=int(counted),
        excess_posts=round(counted - expected),
        baseline_start_s=int(alarm["baseline_start_s"]),
    )
    return shift, ending
