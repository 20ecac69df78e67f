"""Surges, which are windows with far more voices than an ordinary day brings, and floods of copies."""

import numpy as np

from ..pipeline.buckets import DAY_S, HOUR_S, MINUTE_S
from .records import NO_ALARMS, Alarms, Flags, Floats, Ints, Shift, alarms_where, in_order
from .seasonality import Seasonality
from .timeline import WEEK_HOURS, Timeline, Totals, trailing

# Times the volume of a busy ordinary day, tuned with benchmarks/shifts.py. Whole days vary less than hours.
_SMALLEST_RATIO = {HOUR_S: 2.1, DAY_S: 1.6}
_WINDOW_MINUTES = (1, 2, 4, 8, 15, 30)
WINDOW_PERIODS = {HOUR_S: (1, 2, 4, 8), DAY_S: (1,)}
# Poisson standard errors, plus some voices: small counts have long tails, and one conversation is no surge.
_POISSON_Z, FEWEST_EXCESS_VOICES = 5.0, 10
# However short a window, its excess must be this many standard errors of a whole hour: feeds post in clumps.
_CLUMP_Z = 9.0
# A flood has this many copies in a period, more than it has voices, and this many times the topic's usual.
_FLOOD_COPIES, _FLOOD_RATIO = 30, 4


def alarms(timeline: Timeline, expected: Seasonality) -> Alarms:
    return in_order(_minute_alarms(timeline, expected), _period_alarms(timeline, expected))


def _minute_alarms(timeline: Timeline, expected: Seasonality) -> Alarms:
    fine = timeline.fine
    if timeline.most_minute_voices < FEWEST_EXCESS_VOICES:
        return NO_ALARMS
    high = np.append(expected.high[timeline.period_of(fine.start_s)], np.inf)

    def promising(width: int, starts: slice, ends: slice) -> Flags:
        ordinary = high[starts] * (width * MINUTE_S / HOUR_S)
        return fine.voices[ends] - fine.voices[starts] >= ordinary + np.maximum(
            ordinary, FEWEST_EXCESS_VOICES
        )

    return _test(timeline, expected, fine, *timeline.minute_windows(_WINDOW_MINUTES, promising))


def _period_alarms(timeline: Timeline, expected: Seasonality) -> Alarms:
    periods, widths = timeline.periods, np.array(WINDOW_PERIODS[timeline.period_s])[:, None]
    ends = np.arange(len(periods.voices))
    starts = np.maximum(ends - widths, 0)
    row, ends = np.nonzero(
        periods.voices - periods.voices[starts] > widths * expected.high[starts] + FEWEST_EXCESS_VOICES
    )
    return _test(timeline, expected, periods, starts[row, ends], ends)


def poisson_deviance(voices: Floats, usual: Floats) -> Floats:
    """The log-likelihood ratio of a count's own rate against the usual one, or 0 if it is no higher."""
    voices = np.maximum(voices, usual)
    return voices * np.log(np.maximum(voices, 1e-9) / np.maximum(usual, 1e-9)) - voices + usual


def floods(timeline: Timeline, expected: Seasonality) -> list[Shift]:
    """Runs of whole periods that are mostly copies."""
    periods, period_s = timeline.periods, timeline.period_s
    if periods.copies[-1] < _FLOOD_COPIES:
        return []
    copies, voices = np.diff(periods.copies), np.diff(periods.voices)
    memory = WEEK_HOURS * HOUR_S // period_s
    usual_copies = (trailing(periods.copies, memory) / np.clip(np.arange(len(periods.copies)), 1, memory))[
        :-1
    ]
    is_flood = (copies >= np.maximum(_FLOOD_COPIES, _FLOOD_RATIO * usual_copies)) & (copies > voices)
    found: list[Shift] = []
    for first, last in np.flatnonzero(np.diff(is_flood, prepend=False, append=False)).reshape(-1, 2).tolist():
        start_s, end_s = int(periods.start_s[first]), int(periods.end_s[last - 1])
        copied, posts = int(copies[first:last].sum()), int((copies + voices)[first:last].sum())
        usual = float(expected.usual[first:last].sum() + usual_copies[first] * (last - first))
        hours, is_over = (end_s - start_s) / HOUR_S, last < len(is_flood)
        flood = Shift(
            "flood",
            start_s,
            detected_s=start_s + period_s,
            baseline_start_s=max(start_s - memory * period_s, timeline.origin_s),
            every_s=period_s,
            first_size=float((copies + voices)[first] / (expected.usual[first] + usual_copies[first])),
            baseline=usual / hours,
            observed=posts / hours,
            size=posts / usual,
            peak_s=start_s + period_s * int(copies[first:last].argmax()),
            end_s=end_s if is_over else None,
            closed_s=end_s + period_s if is_over else None,
            posts=posts,
            copies=copied,
            excess_posts=max(round(posts - usual), 0),
        )
        found.append(flood)
    return found


def _test(timeline: Timeline, expected: Seasonality, totals: Totals, starts: Ints, ends: Ints) -> Alarms:
    if not len(starts):
        return NO_ALARMS
    start_s, detected_s = totals.start_s[starts], totals.end_s[ends - 1]
    first, last = timeline.period_of(start_s), timeline.period_of(detected_s - 1)
    span = (detected_s - start_s) / timeline.period_s
    voices = totals.voices[ends] - totals.voices[starts]
    high = np.maximum(
        expected.high[first], np.maximum(expected.high[(first + last + 1) // 2], expected.high[last])
    )
    chance = np.maximum(
        _POISSON_Z * np.sqrt(high * span) + FEWEST_EXCESS_VOICES,
        _CLUMP_Z * np.sqrt(high * HOUR_S / timeline.period_s),
    )
    margin = np.maximum((_SMALLEST_RATIO[timeline.period_s] - 1) * high * span, chance)
    return alarms_where(
        voices >= high * span + margin,
        start_s=start_s,
        detected_s=detected_s,
        baseline_start_s=np.maximum(
            timeline.origin_s + timeline.period_s * first - 7 * DAY_S, timeline.origin_s
        ),
        baseline=expected.usual[first],
        observed=voices / span,
        margin=margin / span,
        voices=voices,
        strength=poisson_deviance(voices, expected.usual[first] * span),
    )
