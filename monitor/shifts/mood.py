"""Windows whose net sentiment differs from the posts just before them by more than chance and wander."""

import numpy as np

from .counts import HOUR_S, WEEK_HOURS, Counts, History, running_total, trailing
from .records import Alarms, Floats, Ints, alarms_where, in_order

SMALLEST_CHANGE = 0.1
_FEWEST_POSTS = 20
_LEAST_VARIANCE = 0.25
_BASELINE_POSTS = 3000
_BASELINE_WINDOWS = 4
_WINDOW_MINUTES = (1, 2, 3, 4, 6, 9, 13, 20, 30, 45)
_WINDOW_HOURS = (1, 2, 3, 5, 8, 12, 17, 24, 32, 42, 54, 72)
# Standard errors that a change must exceed. Minutes get sixty times as many chances as hours.
_MINUTE_Z = 4.8
_HOUR_Z = 3.1
_WANDER_Z = 3.3
_WANDER_HOURS = (1, 4, 12)
_ASSUMED_WANDER = 0.06**2


def mood_alarms(history: History) -> Alarms:
    wander = _wander(history.hours)
    return in_order(_minute_alarms(history, wander), _hour_alarms(history, wander))


def _hour_alarms(history: History, wander: Floats) -> Alarms:
    hours = history.hours
    widths = np.array(_WINDOW_HOURS)[:, None]
    ends = np.arange(len(hours.scored))
    starts = np.maximum(ends - widths, 0)
    # A long baseline for a long window, so that a slow slide cannot drag its baseline along.
    baselines = np.minimum(_baseline_starts(hours)[starts], starts - _BASELINE_WINDOWS * widths)
    baselines = np.maximum(baselines, np.maximum(starts - WEEK_HOURS, 0))
    change = _mean(hours, starts, ends) - _mean(hours, baselines, starts)
    row, ends = np.nonzero(np.abs(change) >= SMALLEST_CHANGE)
    starts, baselines = starts[row, ends], baselines[row, ends]
    scale = np.searchsorted(_WANDER_HOURS[:-1], widths[row, 0] / 1.5)
    return _test(hours, baselines, starts, ends, _HOUR_Z, wander[scale, starts])


def _minute_alarms(history: History, wander: Floats) -> Alarms:
    minutes = history.minutes
    baselines = _baseline_starts(minutes)
    level = _mean(minutes, baselines, np.arange(len(baselines)))
    # A quick screen, since nearly every window fails: its excess is within noise at the lowest variance.
    all_starts: list[Ints] = []
    for width in _WINDOW_MINUTES:
        before, after = slice(minutes.first, -width), slice(minutes.first + width, None)
        scored = minutes.scored[after] - minutes.scored[before]
        excess = minutes.net[after] - minutes.net[before] - level[before] * scored
        least = np.maximum(SMALLEST_CHANGE * scored, _MINUTE_Z * np.sqrt(_LEAST_VARIANCE * scored))
        all_starts.append(minutes.first + np.flatnonzero(np.abs(excess) >= least))
    starts = np.concatenate(all_starts)
    ends = starts + np.repeat(_WINDOW_MINUTES, [len(found) for found in all_starts])
    brief = minutes.start_s[ends - 1] - minutes.start_s[starts] < HOUR_S
    starts, ends = starts[brief], ends[brief]

    # Mood wanders like a random walk at first, and levels off at its spread over hours.
    span_hours = (minutes.start_s[ends - 1] - minutes.start_s[baselines[starts]]) / HOUR_S
    hourly, longer, _ = wander[:, history.hour_of(minutes.start_s[starts])]
    drift = np.minimum(hourly * span_hours / 2, np.maximum(hourly, longer))
    return _test(minutes, baselines[starts], starts, ends, _MINUTE_Z, drift)


def _test(counts: Counts, baselines: Ints, starts: Ints, ends: Ints, z: float, wander: Floats) -> Alarms:
    before = counts.scored[starts] - counts.scored[baselines]
    during = counts.scored[ends] - counts.scored[starts]
    baseline, observed = _mean(counts, baselines, starts), _mean(counts, starts, ends)
    error = _variance(counts, baselines, ends) * (1 / np.maximum(before, 1) + 1 / np.maximum(during, 1))
    margin = np.maximum(np.sqrt(z**2 * error + _WANDER_Z**2 * wander), SMALLEST_CHANGE)
    change = np.abs(observed - baseline)
    return alarms_where(
        (change >= margin) & (np.minimum(before, during) >= _FEWEST_POSTS),
        start_s=counts.start_s[np.minimum(starts, ends - 1)],
        detected_s=counts.start_s[ends - 1] + counts.bucket_s,
        baseline_start_s=counts.start_s[baselines],
        bucket_s=np.full(len(starts), counts.bucket_s),
        baseline=baseline,
        observed=observed,
        margin=margin,
        strength=change / np.sqrt(error),
    )


def _baseline_starts(counts: Counts) -> Ints:
    """For a window that starts at each bucket: where enough posts before it begin, a week back at most."""
    enough = np.maximum(counts.scored.searchsorted(counts.scored[:-1] - _BASELINE_POSTS, "right") - 1, 0)
    from_s = np.maximum(counts.start_s[enough], counts.start_s - WEEK_HOURS * HOUR_S)
    # Minutes expire, so a baseline that reaches far back starts on the hour, and stays the same when they do.
    from_s = np.where(counts.start_s - from_s > HOUR_S, from_s // HOUR_S * HOUR_S, from_s)
    return np.append(counts.index(from_s), 0)


def _wander(hours: Counts) -> Floats:
    """Overdispersion, as measured over the week before each hour, with a row for each of `_WANDER_HOURS`.

    It is the variance of the step in net sentiment from one block of hours to the next, beyond sampling.
    """
    widths = np.array(_WANDER_HOURS)[:, None]
    ends = np.arange(1, len(hours.scored))
    middles, starts = np.maximum(ends - widths, 0), np.maximum(ends - 2 * widths, 0)
    first, second = hours.scored[middles] - hours.scored[starts], hours.scored[ends] - hours.scored[middles]
    sampling = _variance(hours, starts, ends) * (1 / np.maximum(first, 1) + 1 / np.maximum(second, 1))
    step = _mean(hours, middles, ends) - _mean(hours, starts, middles)
    # Capped, so that one crisis does not deafen the detector for a week.
    excess = np.minimum(step**2, 0.25**2 + 9 * sampling) - sampling
    seen = np.minimum(first, second) > 0
    weight = seen / (sampling + 0.02) ** 2
    terms = np.array([weight, weight * excess, 2 * widths * (weight * sampling) ** 2, seen])
    weights, excesses, noise, blocks = trailing(running_total(terms), WEEK_HOURS)
    # Less a standard error: on a small topic the estimate is mostly noise.
    measured = np.maximum(excesses - np.sqrt(np.abs(noise)), 0) / np.maximum(weights, 1e-3)
    return measured + _ASSUMED_WANDER * np.maximum(1 - blocks / 36, 0)


def _mean(counts: Counts, starts: Ints, ends: Ints) -> Floats:
    return (counts.net[ends] - counts.net[starts]) / np.maximum(
        counts.scored[ends] - counts.scored[starts], 1
    )


def _variance(counts: Counts, starts: Ints, ends: Ints) -> Floats:
    """Of one post's sentiment: -1, 0 or 1."""
    scored = np.maximum(counts.scored[ends] - counts.scored[starts], 1)
    polar, net = counts.polar[ends] - counts.polar[starts], counts.net[ends] - counts.net[starts]
    return np.maximum(polar / scored - (net / scored) ** 2, _LEAST_VARIANCE)
