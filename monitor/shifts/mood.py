"""Windows whose net sentiment differs from the posts just before them by more than chance and wander."""

import numpy as np

from ..pipeline.buckets import HOUR_S
from .counts import WEEK_HOURS, Counts, History, running_total, trailing, windows_where
from .records import Alarms, Flags, Floats, Ints, alarms_where, in_order

SMALLEST_CHANGE = 0.1
_FEWEST_POSTS = 20
_LEAST_VARIANCE = 0.25
_BASELINE_POSTS = 3000
_BASELINE_WINDOWS = 4
_WINDOW_MINUTES = (1, 2, 3, 4, 6, 9, 13, 20, 30, 45)
_WINDOW_HOURS = (1, 2, 3, 5, 8, 12, 17, 24, 32, 42, 54, 72)
# Standard errors that a change must exceed. The shorter a window, the more chances it gets in a week.
_MINUTE_Z = 4.8
_ONE_HOUR_Z = 3.7
_WANDER_Z = 3.6
_COPY_RUN_HOURS = 2
_COPY_RUN_POSTS = 90
_WANDER_HOURS = (1, 4, 12)
# Stands in for the measurement at each of those scales, and fades as hours come in.
_ASSUMED_WANDER = np.array([[0.07], [0.09], [0.09]]) ** 2
_HOURS_TO_MEASURE_WANDER = 140


def mood_alarms(history: History) -> Alarms:
    wander = _wander(history.hours)
    return in_order(_minute_alarms(history, wander), _hour_alarms(history.hours, wander))


def _hour_alarms(hours: Counts, wander: Floats) -> Alarms:
    widths = np.array(_WINDOW_HOURS)[:, None]
    ends = np.arange(len(hours.scored))
    starts = np.maximum(ends - widths, 0)
    # A long baseline for a long window, so that a slow slide cannot drag its baseline along.
    baselines = np.minimum(_baseline_starts(hours)[starts], starts - _BASELINE_WINDOWS * widths)
    baselines = np.maximum(baselines, np.maximum(starts - WEEK_HOURS, 0))
    change = _mean(hours, starts, ends) - _mean(hours, baselines, starts)
    # Empty hours at either end are no part of a window: the source may have been down.
    row, ends = np.nonzero(
        (np.abs(change) >= SMALLEST_CHANGE) & (starts > 0) & (trailing(hours.scored, 1) > 0)
    )
    starts, baselines = (
        hours.scored.searchsorted(hours.scored[starts[row, ends]], "right") - 1,
        baselines[row, ends],
    )
    width = ends - starts
    drift = wander[np.searchsorted(_WANDER_HOURS[:-1], width / 1.5), starts]
    # Past the longest scale that is measured, wander averages out.
    drift *= np.minimum(_WANDER_HOURS[-1] / width, 1)
    return _test(hours, baselines, starts, ends, _ONE_HOUR_Z - np.log(width) / 4, drift)


def _minute_alarms(history: History, wander: Floats) -> Alarms:
    minutes = history.minutes
    baselines = _baseline_starts(minutes)
    level = _mean(minutes, baselines, np.arange(len(baselines)))

    def promising(_width: int, starts: slice, ends: slice) -> Flags:
        scored = minutes.scored[ends] - minutes.scored[starts]
        excess = minutes.net[ends] - minutes.net[starts] - level[starts] * scored
        return np.abs(excess) >= np.maximum(
            SMALLEST_CHANGE * scored, _MINUTE_Z * np.sqrt(_LEAST_VARIANCE * scored)
        )

    starts, ends = windows_where(minutes, _WINDOW_MINUTES, promising)
    # Mood wanders like a random walk at first, and levels off at its spread over hours.
    span_hours = (minutes.start_s[ends - 1] - minutes.start_s[baselines[starts]]) / HOUR_S
    hourly, longer, _ = wander[:, history.hour_of(minutes.start_s[starts])]
    drift = np.minimum(hourly * span_hours / 2, np.maximum(hourly, longer))
    return _test(minutes, baselines[starts], starts, ends, _MINUTE_Z, drift)


def _test(
    counts: Counts, baselines: Ints, starts: Ints, ends: Ints, z: Floats | float, wander: Floats
) -> Alarms:
    before = counts.scored[starts] - counts.scored[baselines]
    during = counts.scored[ends] - counts.scored[starts]
    baseline, observed = _mean(counts, baselines, starts), _mean(counts, starts, ends)
    sampling = _sampling_variance(counts, baselines, starts, ends)
    margin = np.maximum(np.sqrt(z**2 * sampling + _WANDER_Z**2 * wander), SMALLEST_CHANGE)
    # One headline pasted many times is not a mood, so a change must be worth more posts than such a run.
    baseline_hours = np.maximum(counts.start_s[starts] - counts.start_s[baselines], 1) / HOUR_S
    copies = np.minimum(_COPY_RUN_HOURS * before / baseline_hours, _COPY_RUN_POSTS)
    margin = np.maximum(margin, copies / np.maximum(during, 1))
    change = np.abs(observed - baseline)
    return alarms_where(
        (change >= margin) & (np.minimum(before, during) >= _FEWEST_POSTS),
        start_s=counts.start_s[starts],
        detected_s=counts.start_s[ends - 1] + counts.bucket_s,
        baseline_start_s=counts.start_s[baselines],
        bucket_s=np.full(len(starts), counts.bucket_s),
        baseline=baseline,
        observed=observed,
        margin=margin,
        posts=during,
        strength=change / np.sqrt(sampling),
    )


def _baseline_starts(counts: Counts) -> Ints:
    """For a window that starts at each bucket: where enough posts before it begin, a week back at most."""
    enough = np.maximum(counts.scored.searchsorted(counts.scored[:-1] - _BASELINE_POSTS, "right") - 1, 0)
    from_s = np.maximum(counts.start_s[enough], counts.start_s - WEEK_HOURS * HOUR_S)
    # A baseline that reaches far back starts on the hour, so that it stays the same when minutes expire.
    from_s = np.where(counts.start_s - from_s > HOUR_S, from_s // HOUR_S * HOUR_S, from_s)
    return np.append(counts.index(from_s), 0)


def _wander(hours: Counts) -> Floats:
    """Overdispersion, as measured over the week before each hour, with a row for each of `_WANDER_HOURS`.

    It is the variance of the step in net sentiment from one block of hours to the next, beyond sampling.
    """
    widths = np.array(_WANDER_HOURS)[:, None]
    ends = np.arange(1, len(hours.scored))
    middles, starts = np.maximum(ends - widths, 0), np.maximum(ends - 2 * widths, 0)
    sampling = _sampling_variance(hours, starts, middles, ends)
    step = _mean(hours, middles, ends) - _mean(hours, starts, middles)
    # Capped, so that one crisis does not deafen the detector for a week.
    excess = np.minimum(step**2, 0.25**2 + 9 * sampling) - sampling
    seen = (hours.scored[starts] < hours.scored[middles]) & (hours.scored[middles] < hours.scored[ends])
    weight = seen / (sampling + 0.02) ** 2
    terms = np.array([weight, weight * excess, 2 * widths * (weight * sampling) ** 2, seen], np.float64)
    weights, excesses, noise, blocks = trailing(running_total(terms), WEEK_HOURS)
    # Less its own error: on a small topic the estimate is mostly noise.
    measured = np.maximum(excesses - 1.3 * np.sqrt(np.abs(noise)), 0) / np.maximum(weights, 1e-3)
    return measured + _ASSUMED_WANDER * np.maximum(1 - blocks / _HOURS_TO_MEASURE_WANDER, 0)


def _mean(counts: Counts, starts: Ints, ends: Ints) -> Floats:
    return (counts.net[ends] - counts.net[starts]) / _scored(counts, starts, ends)


def _sampling_variance(counts: Counts, starts: Ints, middles: Ints, ends: Ints) -> Floats:
    """Of the difference in net sentiment between two neighbouring stretches, were their posts independent."""
    polar_share = (counts.polar[ends] - counts.polar[starts]) / _scored(counts, starts, ends)
    of_a_post = np.maximum(polar_share - _mean(counts, starts, ends) ** 2, _LEAST_VARIANCE)
    return of_a_post * (1 / _scored(counts, starts, middles) + 1 / _scored(counts, middles, ends))


def _scored(counts: Counts, starts: Ints, ends: Ints) -> Floats:
    return np.maximum(counts.scored[ends] - counts.scored[starts], 1)
