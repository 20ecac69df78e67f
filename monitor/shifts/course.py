"""Follows a shift from its first alarm to its end."""

from dataclasses import dataclass

import numpy as np

from ..pipeline.buckets import HOUR_S, MINUTE_S
from .counts import Counts, History, trailing
from .records import Alarms, Flags, Floats, Ints

# A shift that was found in minutes closes before they expire, and so keeps its start while it is open.
_LONGEST_S = 22 * HOUR_S
_LONGEST_AFTER_DETECTION_S = 20 * HOUR_S
_CALM_S = 30 * MINUTE_S
_ESCALATION_AFTER_S = HOUR_S
_ESCALATION_RATIO = 3.0


@dataclass(frozen=True)
class Ending:
    last: int
    """The shift's last edge, as an index into its course."""
    end_s: int | None
    closed_s: int
    """When the end became known. For an open shift, now."""
    lasting: bool = False
    """It closed by age, not because it was over."""

    def covers(self, alarms: Alarms) -> Flags:
        return (alarms["detected_s"] <= self.closed_s) | (alarms["start_s"] < (self.end_s or 0))


class Course:
    """The edges of a shift's buckets, from its start to now or to the longest that it may last."""

    def __init__(self, history: History, alarm: np.void) -> None:
        self.start_s, self.detected_s = int(alarm["start_s"]), int(alarm["detected_s"])
        self.counts: Counts = history.hours if alarm["bucket_s"] == HOUR_S else history.minutes
        self._limit_s = max(self.start_s + _LONGEST_S, self.detected_s + _LONGEST_AFTER_DETECTION_S)
        self._until_s = history.until_s
        self.edges_s: Ints = np.arange(
            self.start_s, min(self._limit_s, self._until_s) + 1, self.counts.bucket_s
        )

    def total(self, running: Floats) -> Floats:
        """One of the totals of `counts`, from the start to each edge."""
        at_edges = running[self.counts.index(self.edges_s)]
        return at_edges - at_edges[0]

    def ending(self, lead: Floats, allowance: float) -> Ending:
        """The shift ends where its `lead` over a halfway level peaked, once `allowance` of it is lost."""
        first = self._edge(self.detected_s)
        lead, edges_s = lead[first:], self.edges_s[first:]
        best = np.maximum.accumulate(lead)
        best_at = np.maximum.accumulate(np.where(lead == best, np.arange(len(lead)), 0))
        over = np.flatnonzero((best - lead >= allowance) & (edges_s - edges_s[best_at] >= _CALM_S))
        if not len(over) and self._until_s < self._limit_s:
            return Ending(len(self.edges_s) - 1, None, self._until_s)
        closed = over[0] if len(over) else -1
        last = int(best_at[closed])
        return Ending(first + last, int(edges_s[last]), int(edges_s[closed]), lasting=not len(over))

    def unless_escalated(self, ending: Ending, so_far: Floats, alarms: Alarms, least: Floats) -> Ending:
        """A mild shift gives way to a far larger one, which would otherwise hide inside it.

        `so_far` is the shift's size up to each edge, and `least` a cautious size for each alarm.
        """
        inside = np.flatnonzero(
            (alarms["start_s"] >= self.detected_s + _ESCALATION_AFTER_S)
            & (alarms["detected_s"] <= ending.closed_s)
        )
        edges = (alarms["start_s"][inside] - self.start_s) // self.counts.bucket_s
        larger = inside[least[inside] >= _ESCALATION_RATIO * so_far[edges]]
        if not len(larger):
            return ending
        end_s, detected_s = int(alarms["start_s"][larger[0]]), int(alarms["detected_s"][larger[0]])
        return Ending(self._edge(end_s), end_s, detected_s - 1)

    def peak_s(self, excess: Floats, ending: Ending) -> int:
        """The start of the stretch, an hour at most, that adds most to a running `excess`."""
        buckets = max(min(ending.last // 8, HOUR_S // self.counts.bucket_s), 1)
        return int(self.edges_s[np.argmax(trailing(excess[: ending.last + 1], buckets)[buckets:])])

    def _edge(self, time_s: int) -> int:
        return (time_s - self.start_s) // self.counts.bucket_s
