"""Coverage: the spans of time that were really counted. Outside them, no posts does not mean zero."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

_END_OF_TIME_S = 2**40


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


ALWAYS = ~Coverage()
