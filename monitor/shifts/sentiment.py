"""Alarms for falls and rises: windows whose net sentiment differs from that of the voices before them.

It is a scan statistic: a two-sample z-test on windows of many lengths. Real sentiment varies by more than
sampling explains, so each test's variance includes the topic's overdispersion, measured on its recent past.
"""

from dataclasses import dataclass

import numpy as np

from ..pipeline.buckets import DAY_S, HOUR_S, MINUTE_S
from .records import NO_ALARMS, Alarms, Flags, Floats, Ints, alarms_where, in_order
from .timeline import WEEK_HOURS, Timeline, Totals, running_total, trailing

# A smaller change is not worth an alert, however certain.
SMALLEST_CHANGE = 0.1
# Nor is a ripple, such as one long thread: a change must be worth this many voices, or on a smaller topic
# those that it usually has in this time.
_RIPPLE_VOICES, _RIPPLE_S = 100, 20 * MINUTE_S
# With fewer scored voices in a window or its baseline, the normal approximation fails.
FEWEST_VOICES = 20
# A floor on one voice's variance, so that a topic of one class does not make any other look impossible.
_LEAST_VARIANCE = 0.25
# A baseline has this many voices, for little sampling error, and this many times its window's length, so
# that a slow slide cannot drag it along.
_BASELINE_VOICES, _BASELINE_WINDOWS = 5000, 8
_WINDOW_MINUTES = (1, 2, 3, 4, 5, 7, 9, 13, 20, 30, 45, 65, 90)
# Windows of hours start on the hour and are tested this often, so that an alarm need not wait for the next.
_TESTED_EVERY_S = 10 * MINUTE_S

# Standard errors that a change must exceed, by its window's length in hours. A longer window gets fewer
# chances in a week, so its bar is lower. Tuned with benchmarks/shifts.py to under one false alarm a week.
_Z = {1 / 60: 4.4, 1 / 12: 3.95, 0.5: 3.5, 2: 3.15, 12: 3.05, 72: 2.75}
_Z_BY_LOG_HOURS = np.log(list(_Z)), np.array(list(_Z.values()))
# A window that is both this brief and this small only brings a large change a little sooner, and has the most
# chances to be wrong. Its bar rises with the log of how far it falls short.
_BRIEF_HOURS, _FEW_VOICES, _Z_A_LOG_SHORTFALL = 3, 700, 0.6
# A missed fall costs more than a missed rise, so falls get more of the false alarms.
_EXTRA_Z_FOR_A_RISE = 0.4
# Overdispersion is shrunk towards the standard deviation measured on a real brand, as if that had been seen
# in so many independent windows. Until a topic has a past of its own, a cautious one stands in.
_USUAL_SD, _USUAL_WINDOWS, _CAUTIOUS_SD = 0.035, 20, 0.07
# A larger deviation is an event, and is capped so that one crisis does not deafen the detector for a week.
_LARGEST_SD = 0.12
# Up to about this long, sentiment drifts like a random walk, whose variance grows with time.
_DRIFT_HOURS = 3


@dataclass(frozen=True)
class _Scale:
    """All in periods."""

    widths: Ints
    memory: int
    """How far back baselines reach and overdispersion is measured."""
    longest_measured: int
    """The memory holds too few longer windows to measure. In them, overdispersion averages out."""
    z_relief: float = 0
    """Taken off the bar, since windows of days are tested only once a day."""


_SCALES = {
    HOUR_S: _Scale(np.array([1, 2, 3, 4, 5, 6, 8, 12, 17, 24, 32, 42, 54, 72]), WEEK_HOURS, 12),
    DAY_S: _Scale(np.array([1, 2, 3, 5]), 14, 2, z_relief=0.7),
}


def longest_window(period_s: int) -> int:
    """In periods."""
    return int(_SCALES[period_s].widths[-1])


def alarms(timeline: Timeline) -> Alarms:
    periods, scale = timeline.periods, _SCALES[timeline.period_s]
    if timeline.fine.scored[-1] < 2 * FEWEST_VOICES:
        return NO_ALARMS
    # A row for each width, and a column for each period in which such a window ends.
    widths = scale.widths[:, None]
    starts = np.maximum(np.arange(1, len(periods.scored) + 1) - widths, 0)
    enough = np.maximum(periods.scored.searchsorted(periods.scored - _BASELINE_VOICES, "right") - 1, 0)
    baselines = np.minimum(enough[starts], starts - _BASELINE_WINDOWS * widths)
    baselines = np.maximum(baselines, _memory_starts(timeline, scale)[starts])
    overdispersion = _overdispersion(periods, baselines, starts, scale)
    return in_order(
        _minute_alarms(timeline, overdispersion[0]),
        _period_alarms(timeline, scale, baselines, starts, overdispersion),
    )


def _memory_starts(timeline: Timeline, scale: _Scale) -> Ints:
    """For each period, where the memory before it starts. Time that was not counted does not use it up."""
    counted = running_total(timeline.exposure > 0)
    earliest = np.arange(len(counted)) - scale.memory * 3 // 2
    return np.maximum(counted.searchsorted(counted - scale.memory), earliest)


def _period_alarms(
    timeline: Timeline, scale: _Scale, baselines: Ints, starts: Ints, overdispersion: Floats
) -> Alarms:
    fine, periods = timeline.fine, timeline.periods
    due_s = -(-fine.end_s // _TESTED_EVERY_S) * _TESTED_EVERY_S
    ends = 1 + np.flatnonzero((np.diff(due_s, append=2**62) > 0) & (due_s <= timeline.until_s))
    period = timeline.period_of(fine.start_s[ends - 1])
    in_fine = fine.index(timeline.origin_s + timeline.period_s * np.arange(len(periods.scored)))

    window_starts = in_fine[starts][:, period]
    level = _mean(periods, baselines, starts)[:, period]
    scored = fine.scored[ends] - fine.scored[window_starts]
    excess = fine.net[ends] - fine.net[window_starts] - level * scored
    row, column = np.nonzero(
        _stands_out(excess, scored, _z(timeline, scale.widths[:, None] * (timeline.period_s // HOUR_S)))
    )
    at = row, period[column]
    windows = in_fine[baselines[at]], window_starts[row, column], ends[column]
    return _test(timeline, windows, due_s[ends[column] - 1], timeline.period_s, overdispersion[at])


def _minute_alarms(timeline: Timeline, hourly_overdispersion: Floats) -> Alarms:
    fine = timeline.fine
    if timeline.most_minute_voices < FEWEST_VOICES:
        return NO_ALARMS
    enough = np.maximum(fine.scored.searchsorted(fine.scored[:-1] - _BASELINE_VOICES, "right") - 1, 0)
    from_s = np.maximum(fine.start_s[enough], fine.start_s - WEEK_HOURS * HOUR_S)
    # A baseline that reaches far back starts on the hour, so that it stays the same when minutes expire.
    from_s = np.where(fine.start_s - from_s > HOUR_S, from_s // HOUR_S * HOUR_S, from_s)
    baselines = np.append(fine.index(from_s), 0)
    level = _mean(fine, baselines, np.arange(len(baselines)))

    def promising(_width: int, starts: slice, ends: slice) -> Flags:
        scored = fine.scored[ends] - fine.scored[starts]
        excess = fine.net[ends] - fine.net[starts] - level[starts] * scored
        return _stands_out(excess, scored, _Z[2])

    starts, ends = timeline.minute_windows(_WINDOW_MINUTES, promising)
    span_hours = (fine.end_s[ends - 1] - fine.start_s[baselines[starts]]) / HOUR_S
    overdispersion = hourly_overdispersion[timeline.period_of(fine.start_s[starts])] * np.minimum(
        span_hours / _DRIFT_HOURS, 1
    )
    return _test(timeline, (baselines[starts], starts, ends), fine.end_s[ends - 1], MINUTE_S, overdispersion)


def _z(timeline: Timeline, hours: Floats | Ints) -> Floats:
    return np.interp(np.log(hours), *_Z_BY_LOG_HOURS) - _SCALES[timeline.period_s].z_relief


def _stands_out(excess: Floats, scored: Floats, z: Floats | float) -> Flags:
    """A quick screen that every window which passes `_test` passes too."""
    least = np.maximum(SMALLEST_CHANGE**2 * scored, z**2 * _LEAST_VARIANCE) * scored
    return (excess**2 >= least) & (scored >= FEWEST_VOICES)


def _test(
    timeline: Timeline,
    windows: tuple[Ints, Ints, Ints],
    detected_s: Ints,
    every_s: int,
    overdispersion: Floats,
) -> Alarms:
    """`windows` are where in the fine totals each baseline starts, its window starts, and its window ends."""
    fine, (baselines, starts, ends) = timeline.fine, windows
    if not len(starts):
        return NO_ALARMS
    baseline, observed = _mean(fine, baselines, starts), _mean(fine, starts, ends)
    start_s, voices = fine.start_s[starts] // every_s * every_s, _scored(fine, starts, ends)
    hours = (detected_s - start_s) / HOUR_S
    shortfall = np.minimum(_BRIEF_HOURS / hours, _FEW_VOICES / voices).clip(min=1)
    z = (
        _z(timeline, hours)
        + _Z_A_LOG_SHORTFALL * np.log(shortfall)
        + _EXTRA_Z_FOR_A_RISE * (observed > baseline)
    )
    sampling = _sampling_variance(fine, baselines, starts, ends)
    margin = np.maximum(z * np.sqrt(sampling + overdispersion), SMALLEST_CHANGE)
    before = _scored(fine, baselines, starts)
    usual_voices = before * _RIPPLE_S / np.maximum(start_s - fine.start_s[baselines], 1)
    margin = np.maximum(margin, np.minimum(usual_voices, _RIPPLE_VOICES) / voices)
    passed = (np.abs(observed - baseline) >= margin) & (before >= FEWEST_VOICES)
    if passed.any():
        passed &= (
            np.sign(observed - baseline) * _change_of_opinion(timeline, baselines, starts, ends) >= margin
        )
    return alarms_where(
        passed,
        start_s=start_s,
        detected_s=detected_s,
        baseline_start_s=fine.start_s[baselines],
        baseline=baseline,
        observed=observed,
        margin=margin,
        voices=voices,
        strength=np.abs(observed - baseline) / np.sqrt(sampling),
    )


def _change_of_opinion(timeline: Timeline, baselines: Ints, starts: Ints, ends: Ints) -> Floats:
    """The change in net sentiment, less what neutral news caused by arriving or leaving.

    Net sentiment is the share of voices that hold an opinion times the balance of those opinions, so its
    change splits into a part for each (Kitagawa's decomposition). The share's part counts only if opinions
    were added: if they come faster than before, and their share is above both the baseline's and the usual.
    """
    fine, periods = timeline.fine, timeline.periods

    def opinions(first: Ints, last: Ints) -> tuple[Floats, Floats, Floats]:
        polar = fine.polar[last] - fine.polar[first]
        balance = (fine.net[last] - fine.net[first]) / np.maximum(polar, 1)
        return (
            polar / _scored(fine, first, last),
            balance,
            polar / np.maximum(fine.end_s[last - 1] - fine.start_s[first], 1),
        )

    old_share, old_balance, old_rate = opinions(baselines, starts)
    share, balance, rate = opinions(starts, ends)
    # Every period weighs the same in the usual share, so that a wave of news hardly moves it.
    scored = np.diff(periods.scored)
    totals = running_total(np.array([np.diff(periods.polar) / np.maximum(scored, 1), scored > 0], np.float64))
    shares, seen = trailing(totals, _SCALES[timeline.period_s].memory)[
        :, timeline.period_of(fine.start_s[starts])
    ]
    added = np.maximum(share - np.maximum(old_share, shares / np.maximum(seen, 1)), 0) * (rate > old_rate)
    return (share + old_share) / 2 * (balance - old_balance) + (balance + old_balance) / 2 * added


def _overdispersion(periods: Totals, baselines: Ints, starts: Ints, scale: _Scale) -> Floats:
    """For each window, the variance beyond sampling of the changes that windows of its width showed before.

    It is a weighted method-of-moments estimate (as DerSimonian and Laird's), shrunk towards a usual value.
    """
    measured = int(scale.widths.searchsorted(scale.longest_measured, "right"))
    widths, ends = scale.widths[:measured, None], np.arange(1, len(periods.scored))
    first, middle = baselines[:measured, :-1], starts[:measured, :-1]
    sampling = _sampling_variance(periods, first, middle, ends)
    change = _mean(periods, middle, ends) - _mean(periods, first, middle)
    excess = np.minimum(change**2, _LARGEST_SD**2 + 9 * sampling) - sampling
    seen = (periods.scored[first] < periods.scored[middle]) & (periods.scored[middle] < periods.scored[ends])
    # Neighbouring windows overlap and drift together, so each is worth only a part of an independent one.
    weight = seen * (_USUAL_SD**2 / (sampling / 2 + _USUAL_SD**2)) ** 2 / np.sqrt(widths)
    weights, excesses, windows = trailing(
        running_total(np.array([weight, weight * excess, seen], np.float64)), scale.memory
    )
    estimate = np.maximum(excesses + _USUAL_WINDOWS * _USUAL_SD**2, 0) / (weights + _USUAL_WINDOWS)
    estimate += _CAUTIOUS_SD**2 * np.maximum(1 - windows / (0.8 * scale.memory), 0)
    row = np.minimum(np.arange(len(scale.widths)), measured - 1)
    return estimate[row[:, None], starts] * np.minimum(scale.longest_measured / scale.widths, 1)[:, None]


def _mean(totals: Totals, starts: Ints, ends: Ints) -> Floats:
    return (totals.net[ends] - totals.net[starts]) / _scored(totals, starts, ends)


def _sampling_variance(totals: Totals, starts: Ints, middles: Ints, ends: Ints) -> Floats:
    """Of the difference in net sentiment between neighbouring stretches, were their voices independent."""
    polar_share = (totals.polar[ends] - totals.polar[starts]) / _scored(totals, starts, ends)
    of_a_voice = np.maximum(polar_share - _mean(totals, starts, ends) ** 2, _LEAST_VARIANCE)
    return of_a_voice * (1 / _scored(totals, starts, middles) + 1 / _scored(totals, middles, ends))


def _scored(totals: Totals, starts: Ints, ends: Ints) -> Floats:
    return np.maximum(totals.scored[ends] - totals.scored[starts], 1)
