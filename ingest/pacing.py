"""Playing an archive as if it were live."""

import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from threading import Event

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from .items import Batch, Source, SourceError, SourceKind, SourceState
from .sources import Wrapper

log = logging.getLogger(__name__)

SORTED_ROWS = 250_000  # A file is sorted by time in chunks of this size, which bounds the memory.
RELEASED_ROWS = 10_000  # The largest batch, so that a burst does not hold up the other sources.
TICK_S = 0.05  # Posts that fall due within this time go out together.
# A pause between two posts that is this long, both in the archive and when played, is skipped.
SKIPPED_PAUSE_MS = 24 * 3600 * 1000
SKIPPED_WAIT_S = 10


def paced(
    source: Source, *, speed: float | None, retime: bool, clock: Callable[[], float] = time.time
) -> Source:
    """Play posts by their own times, `speed` times faster than life; `retime` dates each at its release.

    A live source sets its own pace, so `speed` leaves it alone.
    """
    if speed is not None and not speed > 0:
        raise SourceError("--speed must be above 0: 1 is the pace of life, and 60 plays an hour in a minute.")
    if speed is not None and source.kind is not SourceKind.LIVE:
        source = _Played(source, speed, clock)
    return _Retimed(source, clock) if retime else source


@dataclass(frozen=True)
class _Retimed(Wrapper):
    clock: Callable[[], float]

    def batches(self, cursor: str | None, stop: Event) -> Iterator[Batch]:
        for batch in self.source.batches(cursor, stop):
            items = batch.items.with_columns(created_at_ms=pl.lit(int(self.clock() * 1000), pl.Int64))
            # With every post dated now, there is no backlog to be behind on.
            state = SourceState.LIVE if batch.state is SourceState.CATCHING_UP else batch.state
            yield Batch(items, batch.source_key, batch.cursor, state)


class _Cursor(msgspec.Struct, frozen=True):
    """The source's own cursors around the chunk being played, and how many of its rows have gone out."""

    after: str | None = None
    until: str | None = None
    played: int = 0


@dataclass(frozen=True)
class _Played(Wrapper):
    speed: float
    clock: Callable[[], float]

    @property
    def key(self) -> str:
        return f"{self.source.key}:played"  # Its cursors mean nothing to the source itself.

    def batches(self, cursor: str | None, stop: Event) -> Iterator[Batch]:
        saved = msgspec.json.decode(cursor, type=_Cursor) if cursor else _Cursor()
        schedule = _Schedule(self.name, self.speed, self.clock)
        for chunk in _chunks(self.source.batches(saved.after, stop)):
            items, times_ms = _in_time_order(chunk.items)
            # If the chunk now ends elsewhere, `played` counts other rows. Play it all: repeats count once.
            played = saved.played if saved.until == chunk.cursor else 0
            end = _Cursor(chunk.cursor)
            for count in _releases(schedule.due_s(times_ms[played:]), self.clock, stop):
                part, played = items.slice(played, count), played + count
                reached = end if played == items.height else _Cursor(saved.after, chunk.cursor, played)
                yield Batch(part, self.key, chunk.cursor and msgspec.json.encode(reached).decode())
            if stop.is_set():
                return
            saved = end


def _chunks(batches: Iterator[Batch]) -> Iterator[Batch]:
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
        failure = error  # What was read before the error is still played.
    if held:
        yield _joined(held)
    if failure:
        raise failure


def _joined(batches: list[Batch]) -> Batch:
    return replace(batches[-1], items=pl.concat(batch.items for batch in batches))


def _in_time_order(items: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series]:
    """The sorted items, and their times. An item with no time takes that of the one before it."""
    play_ms = pl.col("created_at_ms").forward_fill().backward_fill()
    ordered = items.with_columns(play_ms=play_ms).sort("play_ms", maintain_order=True)
    return ordered.drop("play_ms"), ordered["play_ms"]


class _Schedule:
    """Turns the posts' own times into the moments at which they are released."""

    def __init__(self, name: str, speed: float, clock: Callable[[], float]) -> None:
        self._name, self._speed, self._clock = name, speed, clock
        self._last: tuple[float, float] | None = None  # The latest post's own time in ms, and its moment.
        self._said: set[str] = set()

    def due_s(self, sorted_ms: pl.Series) -> NDArray[np.float64]:
        if sorted_ms.null_count() == sorted_ms.len():
            if sorted_ms.len():
                self._say_once("has posts with no times, which --speed cannot pace. See --time-field.")
            return np.zeros(sorted_ms.len())
        times_ms = sorted_ms.cast(pl.Float64).to_numpy()
        last_ms, last_s = self._last or (times_ms[0], self._clock())
        if np.median(times_ms) < last_ms:
            self._say_once("is not oldest first, and cannot be sorted whole: it is played in sorted parts.")
            last_ms = times_ms[0]
        times_ms = np.maximum(times_ms, last_ms)  # Posts older than the last chunk's end go at once.
        gaps_ms = np.diff(times_ms, prepend=last_ms)
        waits_s = gaps_ms / 1000 / self._speed
        skipped = (gaps_ms > SKIPPED_PAUSE_MS) & (waits_s > SKIPPED_WAIT_S)
        due_s = last_s + np.cumsum(np.where(skipped, 0, waits_s))
        # The next chunk goes on from before any skipped pause in this one's second half. Otherwise one date
        # far in the future, which sorts last, would make every later post overdue.
        strays = np.flatnonzero(skipped[len(skipped) // 2 + 1 :])
        self._last = (times_ms[len(skipped) // 2 + strays[0] if len(strays) else -1], due_s[-1])
        return due_s

    def _say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            log.warning("%s %s", self._name, message)


def _releases(due_s: NDArray[np.float64], clock: Callable[[], float], stop: Event) -> Iterator[int]:
    """Wait for rows to fall due, and yield how many more have."""
    while len(due_s) and not stop.is_set():
        now_s = clock()
        if count := int(np.searchsorted(due_s[:RELEASED_ROWS], now_s, side="right")):
            yield count
            due_s = due_s[count:]
        if count < RELEASED_ROWS and len(due_s):
            stop.wait(min(max(due_s[0], now_s + TICK_S) - clock(), 3600))
