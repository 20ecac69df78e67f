"""Follows a shift from its first alarm to its end, and measures it."""

from dataclasses import dataclass, replace

import numpy as np

from ..pipeline.buckets import DAY_S, HOUR_S, MINUTE_S
from .records import Alarms, Floats, Ints, Kind, Shift
from .seasonality import Seasonality
from .sentiment import SMALLEST_CHANGE
from .timeline import EXACT_START_S, Timeline, running_total
from .volume import poisson_deviance

# By period: how long after its start, or its detection if that is later, a shift becomes the baseline. One
# that was found in minutes closes before they expire.
_LONGEST_S = {HOUR_S: (22 * HOUR_S, 20 * HOUR_S), DAY_S: (5 * DAY_S, 2 * DAY_S)}
# Counted time for which a topic must have stayed back, so that a lull does not end a shift.
_CALM_S = 30 * MINUTE_S
# A shift gives way to one this many times its size that starts this long after it was detected.
_ESCALATION_RATIO, _ESCALATION_AFTER_S = 3.0, HOUR_S
# A surge is over below this many times the usual rate, or on a small topic below a few voices a period. To be
# sure of that takes this many standard errors of a period's count.
_SURGE_OVER_RATIO, _SURGE_OVER_VOICES, _SURGE_OVER_Z = 1.5, 4.0, 3.0
# A fall or rise is over once it is within a third of its first size, which errs on the large side since it
# set off the alarm, and within 0.15. To be sure of that takes this log-likelihood ratio.
_OVER_SHARE, _OVER_CHANGE, _OVER_LOG_LIKELIHOOD = 1 / 3, 0.15, 6
# Shifts are ranked by their strongest stretch of this length, so that a long mild drift stays below news.
_RANKED_S = 6 * HOUR_S
# A surge's size and rank are measured against at least this many voices. On a dormant topic, a dozen would
# else be a thousand times the usual, and outrank real news.
_LEAST_USUAL_VOICES = 1.0
# Typical of real topics, where about half of the voices hold an opinion.
_VARIANCE_OF_A_VOICE = 0.5
# A few labels cannot date a fall well. If volume leapt by this factor too, that is worth this much
# log-likelihood in the choice of its start.
_LEAP_RATIO, _LEAP_WORTH = 4, 3


@dataclass(frozen=True)
class _End:
    edge: int
    """The shift's last edge so far."""
    end_s: int | None = None
    closed_s: int | None = None
    lasting: bool = False


def opened(timeline: Timeline, alarm: np.void, kind: Kind) -> Shift:
    """The shift that an alarm opens, not yet followed."""
    baseline, observed = float(alarm["baseline"]), float(alarm["observed"])
    start_s, every_s = _likeliest_start(timeline, alarm, kind)
    first_size = observed / baseline if kind == "surge" else observed - baseline
    return Shift(
        kind, start_s, int(alarm["detected_s"]), int(alarm["baseline_start_s"]), every_s, first_size, baseline
    )


def unfollowed(shift: Shift, until_s: int) -> Shift:
    """An open shift whose counts are lost keeps its figures, and stays open for as long as any shift may."""
    if shift.end_s is not None:
        return shift
    end_s = limit_s if (limit_s := _limit_s(shift, HOUR_S)) <= until_s else None
    return replace(shift, end_s=end_s, closed_s=end_s, incomplete=True)


def follow_sentiment(timeline: Timeline, shift: Shift, alarms: Alarms) -> Shift:
    track, direction = _Track(timeline, shift), np.sign(shift.first_size)
    scored, net = track.total(timeline.fine.scored), track.total(timeline.fine.net)
    excess = direction * (net - shift.baseline * scored)
    over = min(abs(shift.first_size) * _OVER_SHARE, _OVER_CHANGE)
    # Between no change and one of 2 * over, the log-likelihood ratio is this sum times 2 * over / variance.
    end = track.end(excess - over * scored, _OVER_LOG_LIKELIHOOD * _VARIANCE_OF_A_VOICE / (2 * over))
    alike = alarms[direction * (alarms["observed"] - alarms["baseline"]) > 0]
    so_far = np.maximum(excess / np.maximum(scored, 1), SMALLEST_CHANGE)
    least = direction * (alike["observed"] - shift.baseline) - alike["margin"] / 2
    end = track.unless_escalated(end, so_far, alike, least)
    observed = net[end.edge] / max(scored[end.edge], 1)
    stretch, voices = track.stretches(excess, end, _RANKED_S), track.stretches(scored, end, _RANKED_S)
    return replace(
        track.measured(end, excess),
        observed=float(observed),
        size=float(observed - shift.baseline),
        strength=float(_mean_deviance(stretch, voices).max()),
    )


def follow_surge(timeline: Timeline, shift: Shift, alarms: Alarms, expected: Seasonality) -> Shift:
    track = _Track(timeline, shift)
    period = timeline.period_of(track.edges_s[:-1])
    # Without earlier days to go by, the rate before the surge holds: later rates include the surge itself.
    rate = np.where(expected.known[period], expected.usual[period], expected.usual[period[0]])
    periods = np.diff(track.counted_s) / timeline.period_s
    usual, voices = running_total(rate * periods), track.total(timeline.fine.voices)
    over = np.maximum(
        _SURGE_OVER_RATIO * rate, min(shift.first_size * rate[0] * _OVER_SHARE, _SURGE_OVER_VOICES)
    )
    end = track.end(voices - running_total(over * periods), _SURGE_OVER_Z * float(np.sqrt(over[0])))
    so_far = np.maximum(voices / np.maximum(usual, 1e-9), _SURGE_OVER_RATIO)
    end = track.unless_escalated(
        end, so_far, alarms, (alarms["observed"] - alarms["margin"] / 2) / alarms["baseline"]
    )
    hours = track.counted_s[end.edge] / HOUR_S
    if not hours:
        return unfollowed(shift, timeline.until_s)
    usual_stretches = track.stretches(usual, end, _RANKED_S).clip(min=_LEAST_USUAL_VOICES)
    ranked = poisson_deviance(track.stretches(voices, end, _RANKED_S), usual_stretches)
    return replace(
        track.measured(end, voices - usual),
        baseline=float(usual[end.edge] / hours),
        observed=float(voices[end.edge] / hours),
        size=float(voices[end.edge] / max(usual[end.edge], _LEAST_USUAL_VOICES)),
        excess_posts=round(voices[end.edge] - usual[end.edge]),
        strength=float(ranked.max()),
    )


class _Track:
    """The edges of a shift's buckets, from its start to now or to the longest that it may last."""

    def __init__(self, timeline: Timeline, shift: Shift) -> None:
        self._timeline, self._shift = timeline, shift
        self._limit_s = _limit_s(shift, timeline.period_s)
        last_s, period_s = min(self._limit_s, timeline.until_s), timeline.period_s
        first_s = (
            shift.start_s
            if shift.start_s >= timeline.minutes_since_s
            else shift.start_s // period_s * period_s
        )
        in_minutes_s = max(timeline.minutes_since_s, first_s)
        self.edges_s: Ints = np.concatenate(
            [
                np.arange(first_s, min(in_minutes_s, last_s + 1), period_s),
                np.arange(in_minutes_s, last_s + 1, MINUTE_S),
            ]
        )
        spans_s = np.diff(self.edges_s)
        self.counted_s = running_total(
            timeline.coverage.shares(self.edges_s[:-1], self.edges_s[1:]) * spans_s
        )

    def total(self, running: Floats) -> Floats:
        """One of the timeline's fine totals, from the start to each edge."""
        at_edges = running[self._timeline.fine.index(self.edges_s)]
        return at_edges - at_edges[0]

    def stretches(self, total: Floats, end: _End, length_s: int) -> Floats:
        """What a total gains in the stretch up to each edge of the shift. A stretch is at least a bucket."""
        edges = np.arange(end.edge + 1)
        firsts = np.minimum(
            self.edges_s.searchsorted(self.edges_s[edges] - length_s), np.maximum(edges - 1, 0)
        )
        return total[edges] - total[firsts]

    def end(self, lead: Floats, allowance: float) -> _End:
        """A one-sided CUSUM (Page 1954). `lead` sums the topic's excess over a level most of the way back.

        The shift ended where that sum peaked, once it has sunk by `allowance` since.
        """
        first = min(int(self.edges_s.searchsorted(self._shift.detected_s)), len(lead) - 1)
        lead, edges_s, counted_s = lead[first:], self.edges_s[first:], self.counted_s[first:]
        best = np.maximum.accumulate(lead)
        best_at = np.maximum.accumulate(np.where(np.diff(best, prepend=-np.inf) > 0, np.arange(len(lead)), 0))
        over = np.flatnonzero((best - lead >= allowance) & (counted_s - counted_s[best_at] >= _CALM_S))
        if not len(over) and self._timeline.until_s < self._limit_s:
            return _End(len(self.edges_s) - 1)
        closed = over[0] if len(over) else -1
        last = int(best_at[closed])
        return _End(first + last, int(edges_s[last]), int(edges_s[closed]), lasting=not len(over))

    def unless_escalated(self, end: _End, so_far: Floats, alarms: Alarms, least: Floats) -> _End:
        """A mild shift gives way to a far larger one, which would otherwise hide inside it.

        `so_far` is the shift's size up to each edge, and `least` a cautious size for each alarm.
        """
        inside = np.flatnonzero(
            (alarms["start_s"] >= self._shift.detected_s + _ESCALATION_AFTER_S)
            & (alarms["detected_s"] <= (end.closed_s or self._timeline.until_s))
        )
        edges = self.edges_s.searchsorted(alarms["start_s"][inside], "right") - 1
        larger = np.flatnonzero(least[inside] >= _ESCALATION_RATIO * so_far[edges])
        if not len(larger):
            return end
        alarm, edge = alarms[inside[larger[0]]], int(edges[larger[0]])
        return _End(edge, int(alarm["start_s"]), int(alarm["detected_s"]) - 1)

    def measured(self, end: _End, excess: Floats) -> Shift:
        """The shift with its end and its posts. Its peak is the stretch that adds most to `excess`."""
        fine, span_s = self._timeline.fine, int(self.edges_s[end.edge] - self.edges_s[0])
        peak_length_s = min(span_s // 8, HOUR_S)
        peak = int(self.stretches(excess, end, peak_length_s).argmax())
        peak_edge = max(
            min(int(self.edges_s.searchsorted(int(self.edges_s[peak]) - peak_length_s)), peak - 1), 0
        )
        copies = int(self.total(fine.copies)[end.edge])
        # A gap just after its end may hide more of it.
        known = int(self.edges_s.searchsorted(end.closed_s or self._timeline.until_s, "right")) - 1
        return replace(
            self._shift,
            peak_s=max(int(self.edges_s[peak_edge]), self._shift.start_s),
            end_s=end.end_s,
            closed_s=end.closed_s,
            lasting=end.lasting,
            posts=int(self.total(fine.voices)[end.edge]) + copies,
            copies=copies,
            incomplete=bool(self.counted_s[known] < self.edges_s[known] - self.edges_s[0] - 0.5),
        )


def _limit_s(shift: Shift, period_s: int) -> int:
    after_start_s, after_detection_s = _LONGEST_S[period_s]
    return max(shift.start_s + after_start_s, shift.detected_s + after_detection_s)


def _likeliest_start(timeline: Timeline, alarm: np.void, kind: Kind) -> tuple[int, int]:
    """The maximum-likelihood change point within an alarm's window, and how exact it is."""
    start_s, detected_s, period_s = int(alarm["start_s"]), int(alarm["detected_s"]), timeline.period_s
    fine = timeline.fine
    exact_s = max(detected_s - EXACT_START_S, timeline.minutes_since_s)
    last = int(fine.index(detected_s))
    starts_s = fine.start_s[fine.index(start_s) : last]
    starts_s = np.where(starts_s >= exact_s, starts_s, starts_s // period_s * period_s)
    firsts = fine.index(starts_s)
    voices, spans_s = fine.voices[last] - fine.voices[firsts], detected_s - starts_s
    if kind == "surge":
        likelihood = poisson_deviance(voices, alarm["baseline"] * spans_s / period_s)
    else:
        scored = fine.scored[last] - fine.scored[firsts]
        excess = np.sign(alarm["observed"] - alarm["baseline"]) * (
            fine.net[last] - fine.net[firsts] - alarm["baseline"] * scored
        )
        earlier = fine.voices[firsts[0]] - fine.voices[fine.index(alarm["baseline_start_s"])]
        leap = poisson_deviance(
            voices, _LEAP_RATIO * earlier / (start_s - alarm["baseline_start_s"]) * spans_s
        )
        likelihood = _mean_deviance(excess, scored) + _LEAP_WORTH * leap / max(leap.max(), _LEAP_WORTH)
    start_s = int(starts_s[likelihood.argmax()])
    return start_s, MINUTE_S if start_s >= exact_s else period_s


def _mean_deviance(excess: Floats, scored: Floats) -> Floats:
    """The log-likelihood ratio of some voices' own net sentiment against the baseline."""
    return excess.clip(min=0) ** 2 / (2 * _VARIANCE_OF_A_VOICE * np.maximum(scored, 1))
