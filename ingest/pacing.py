"""Playing an archive as if it were live."""

import logging
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from threading import Event

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from .items import Batch, Source, SourceError
from .live import is_live
from .sources import Altered

log = logging.getLogger(__name__)

SORTED_ROWS = 250_000  # How much of a file is put in time order at once.
RELEASED_ROWS = 10_000
TICK_S = 0.05
# A lull longer than both is a stray date or a hole in the archive, and is not waited for.
LULL_MS = 24 * 3600 * 1000
LULL_WAIT_S = 10


def paced(source: Source, *, speed: float | None, retime: bool) -> Source:
    """Play posts by their own times, `speed` times faster than life; `retime` dates each at its release.

    A live source sets its own pace, so `speed` leaves it alone.
    """
    if speed is not None and not speed > 0:
        raise SourceError("--speed must be above 0: 1 is the pace of life, and 60 plays an hour in a minute.")
    if speed is not None and not is_live(source):
        source = _Played(source, speed)
    return Altered(source, _dated_now) if retime else source


def _dated_now(items: pl.DataFrame) -> pl.DataFrame:
    return items.with_columns(created_at_ms=pl.lit(time.time_ns() // 10**6, pl.Int64))


class _Place(msgspec.Struct, frozen=True):
    """Of the items between the source's own cursors `after` and `until`, the earliest `played` are out."""

    after: str | None = None
    until: str | None = None
    played: int = 0


@dataclass(frozen=True)
class _Played:
    source: Source
    speed: float

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def key(self) -> str:
        return f"{self.source.key}:played"  # Its cursors mean nothing to the source itself.

    def batches(self, cursor: str | None, stop: Event) -> Iterator[Batch]:
        place = msgspec.json.decode(cursor, type=_Place) if cursor else _Place()
        clock = _Clock(self.name, self.speed)
        for stretch in _stretches(self.source.batches(place.after, stop)):
            items, times_ms = _in_time_order(stretch.items)
            # Cut differently, a stretch sorts differently: play it again rather than skip the wrong rows.
            played = place.played if place.until == stretch.cursor else 0
            end = _Place(stretch.cursor)
            for count in _releases(clock.due_s(times_ms[played:]), stop):
                part, played = items.slice(played, count), played + count
                reached = end if played == items.height else _Place(place.after, stretch.cursor, played)
                yield Batch(part, self.key, stretch.cursor and msgspec.json.encode(reached).decode())
            if stop.is_set():
                return
            place = end


def _stretches(batches: Iterator[Batch]) -> Iterator[Batch]:
    """Join batches up to `SORTED_ROWS`. A pipe, which has no cursor, may pause: it is not held back."""
    held: list[Batch] = []
    failure = None
    try:
        for batch in batches:
            held.append(batch)
            if batch.cursor is None or sum(part.items.height for part in held) >= SORTED_ROWS:
                yield _joined(held)
                held = []
    except SourceError as error:
        failure = error  # What came before the cut is still played.
    if held:
        yield _joined(held)
    if failure:
        raise failure


def _joined(batches: list[Batch]) -> Batch:
    return replace(batches[-1], items=pl.concat(batch.items for batch in batches))


def _in_time_order(items: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series]:
    """An item with no time stays beside its neighbour."""
    play_ms = pl.col("created_at_ms").forward_fill().backward_fill()
    ordered = items.with_columns(play_ms=play_ms).sort("play_ms", maintain_order=True)
    return ordered.drop("play_ms"), ordered["play_ms"]


class _Clock:
    """Turns the posts' own times into moments on the monotonic clock."""

    def __init__(self, name: str, speed: float) -> None:
        self._name, self._speed = name, speed
        self._last: tuple[float, float] | None = None  # The latest post's own time in ms, and its moment.
        self._said: set[str] = set()

    def due_s(self, sorted_ms: pl.Series) -> NDArray[np.float64]:
        if sorted_ms.null_count() == sorted_ms.len():
            if sorted_ms.len():
                self._say_once("has posts with no times, which --speed cannot pace. See --time-field.")
            return np.zeros(sorted_ms.len())
        times_ms = sorted_ms.cast(pl.Float64).to_numpy()
        last_ms, last_s = self._last or (times_ms[0], time.monotonic())
        if np.median(times_ms) < last_ms:
            self._say_once("is not oldest first, and cannot be sorted whole: it is played in sorted parts.")
            last_ms = times_ms[0]
        times_ms = np.maximum(times_ms, last_ms)  # Stragglers go at once.
        gaps_ms = np.diff(times_ms, prepend=last_ms)
        waits_s = gaps_ms / 1000 / self._speed
        lulls = (gaps_ms > LULL_MS) & (waits_s > LULL_WAIT_S)
        due_s = last_s + np.cumsum(np.where(lulls, 0, waits_s))
        # A stray date at the end must not make all that follows look late.
        strays = np.flatnonzero(lulls[len(lulls) // 2 + 1 :])
        self._last = (times_ms[len(lulls) // 2 + strays[0] if len(strays) else -1], due_s[-1])
        return due_s

    def _say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            log.warning("%s %s", self._name, message)


def _releases(due_s: NDArray[np.float64], stop: Event) -> Iterator[int]:
    """Wait for rows to fall due, and yield how many more have."""
    while len(due_s) and not stop.is_set():
        now_s = time.monotonic()
        if count := int(np.searchsorted(due_s[:RELEASED_ROWS], now_s, side="right")):
            yield count
            due_s = due_s[count:]
        if count < RELEASED_ROWS and len(due_s):
            stop.wait(min(max(due_s[0], now_s + TICK_S) - time.monotonic(), 3600))
