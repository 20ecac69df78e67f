"""Coverage: the spans of time that were really counted. Outside them, no posts does not mean zero."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .buckets import DAY_S, MINUTE_S

_END_OF_TIME_S = 2**40
# A silence between posts is always believed up to the first length, and never beyond the second.
_SHORT_SILENCE_S, _LONG_SILENCE_S = 10 * MINUTE_S, 7 * DAY_S


@dataclass(frozen=True)
class Coverage:
    """Half-open spans in Unix seconds, sorted, that neither overlap nor touch. Make one with `of`."""

    spans: tuple[tuple[int, int], ...] = ()

    @classmethod
    def of(cls, spans: Iterable[tuple[int, int]]) -> "Coverage":
        merged: list[tuple[int, int]] = []
        for start_s, end_s in sorted(span for span in spans if span[0] < span[1]):
            if merged and start_s <= merged[-1][1]:
                merged[-1] = (merged[-1][0], max(merged[-1][1], end_s))
            else:
                merged.append((start_s, end_s))
        return cls(tuple(merged))

    def __bool__(self) -> bool:
        return bool(self.spans)

    def __or__(self, other: "Coverage") -> "Coverage":
        return Coverage.of(self.spans + other.spans)

    def __and__(self, other: "Coverage") -> "Coverage":
        return ~(~self | ~other)

    def __sub__(self, other: "Coverage") -> "Coverage":
        return ~(~self | other)

    def __invert__(self) -> "Coverage":
        edges = [-_END_OF_TIME_S, *(edge for span in self.spans for edge in span), _END_OF_TIME_S]
        return Coverage.of(zip(edges[::2], edges[1::2], strict=True))

    @property
    def start_s(self) -> int | None:
        return self.spans[0][0] if self.spans else None

    @property
    def end_s(self) -> int | None:
        return self.spans[-1][1] if self.spans else None

    @property
    def seconds(self) -> int:
        return sum(end_s - start_s for start_s, end_s in self.spans)

    def within(self, start_s: int = -_END_OF_TIME_S, end_s: int = _END_OF_TIME_S) -> "Coverage":
        return Coverage.of((max(first_s, start_s), min(last_s, end_s)) for first_s, last_s in self.spans)

    def share(self, start_s: float, end_s: float) -> float:
        """How much of a span is covered, from 0 to 1."""
        return float(self.shares([start_s], [end_s])[0])

    def shares(self, starts_s: ArrayLike, ends_s: ArrayLike) -> NDArray[np.float64]:
        """`share` for many spans. A span of no length has none."""
        starts, ends = np.asarray(starts_s, np.float64), np.asarray(ends_s, np.float64)
        covered_s = self._seconds_before(ends) - self._seconds_before(starts)
        return np.divide(covered_s, ends - starts, out=np.zeros_like(covered_s), where=ends > starts)

    def _seconds_before(self, times_s: NDArray[np.float64]) -> NDArray[np.float64]:
        if not self.spans:
            return np.zeros_like(times_s)
        edges = np.array(self.spans, np.float64)
        totals = np.cumsum(edges[:, 1] - edges[:, 0])
        return np.interp(times_s, edges.ravel(), np.concatenate([[0], np.repeat(totals, 2)[:-1]]))


NEVER = Coverage()
ALWAYS = ~NEVER


def inferred(posted: Coverage, followed: Coverage) -> Coverage:
    """The time that was `followed` live, and the time that a backlog or an archive speaks for.

    Nothing says when an archive was being collected, so its posts have to: `posted` runs from the first
    post of each hour to the last. A silence between them was counted if two others are at least a tenth as
    long, as nights are beside a weekend. The silence between a stray old post and the rest has no such peers.
    """
    silences = [(before[1], after[0]) for before, after in pairwise(posted.spans)]
    lengths_s = sorted((end_s - start_s for start_s, end_s in silences), reverse=True)
    longest_s = min(max(10 * sum(lengths_s[2:3]), _SHORT_SILENCE_S), _LONG_SILENCE_S)
    # An archive may also run up to the moment at which following began.
    silences += [(posted.within(end_s=start_s).end_s or 0, start_s) for start_s, _ in followed.spans]
    return posted | followed | Coverage.of(span for span in silences if span[1] - span[0] <= longest_s)
