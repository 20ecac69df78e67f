"""Counts straight from sources, with each one's cursor in the place of a Kafka offset."""

import logging
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, Full, Queue
from threading import Event

import msgspec
import polars as pl

from ...errors import MoodwireError
from ...ingest.items import Batch, Source, SourceError, SourceKind, no_items
from ...ingest.outage import Outage
from ...ingest.progress import Move, Progress
from ...ingest.sources import read_all, recognise_files
from ..counts.connection import StaleWrite, StoreUnavailable
from ..counts.format1 import UPGRADED
from ..counts.writer import StoreWriter
from .batches import BatchCounter
from .inputs import Inputs

# What the sources give is gathered for this long, or up to this size: each write has a fixed cost.
PULSE_EVERY_S = 0.5
BATCH_ITEMS = 40_000
_OPTIONS = "options"  # Among the positions, as cursors hold only for the options that they were read with.

# Is given a batch before it is counted, with the stored positions and the time, and adds to its progress.
Keep = Callable[[pl.DataFrame, Progress, Mapping[str, str], int], Progress]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Options:
    """Any texts that stand for how the sources are read."""

    identifying: str = ""  # Those that choose what a post is known by. With others it would count again.
    other: str = ""


class Watcher:
    def __init__(
        self,
        store: StoreWriter,
        counting: BatchCounter,
        keep: Keep,
        explain: Callable[[StoreUnavailable], Exception],
        clock: Callable[[], float] = time.time,
    ) -> None:
        """`explain` gives the reason to wait for Redis, or raises if waiting cannot help."""
        self._store, self._counting, self._keep, self._explain = store, counting, keep, explain
        self._clock = clock
        self._positions = counting.join()
        self._outage = Outage("Redis")
        self._posts = 0

    def run(
        self, sources: Sequence[Source], options: Options, stop: Event, *, from_start: bool = False
    ) -> None:
        """Counts until `stop` is set, and stays up after the sources end so that the page can be read."""
        recognise_files(sources, self._positions.values())
        inputs = Inputs(sources)
        inputs.go_on_from(self._store.name_inputs(inputs.names, resumed=inputs.resumable))
        self._count(
            no_items(), inputs.progress(self._first_moves(sources, options, from_start), self._now_ms()), stop
        )
        cursors = {s.key: cursor for s in sources if (cursor := self._positions.get(_key(s.key)))}
        arrivals: Queue[Batch] = Queue(1)
        with ThreadPoolExecutor(1) as pool:
            reading = pool.submit(_hand_over, read_all(sources, cursors, stop), arrivals, stop)
            try:
                while not (stop.is_set() or reading.done()) or not arrivals.empty():
                    self._step(arrivals, inputs, stop)
                error = reading.exception()
                # What a cut-off file gave is worth showing. Its error still ends the command, later.
                if isinstance(error, SourceError) and self._posts:
                    log.error("%s", error)
                elif error:
                    raise error
                elif not stop.is_set():
                    log.info(
                        "the sources have ended after %s new posts; Ctrl-C stops the page", f"{self._posts:,}"
                    )
                while not stop.is_set():  # Topics may still be edited.
                    self._step(arrivals, inputs, stop)
            finally:
                stop.set()
            reading.result()

    def _first_moves(self, sources: Sequence[Source], options: Options, from_start: bool) -> list[Move]:
        """Notes the options of the first run that counts, and forgets the cursors of what is read again."""
        stored, given = self._positions.get(_OPTIONS), msgspec.json.encode(options).decode()
        first = msgspec.json.decode(stored or given, type=Options)
        counted, remembered = self._store.counted()
        if not counted:
            from_start |= first != options  # New options are an answer to the old ones' giving nothing.
        elif from_start and (cause := self._why_unknown(remembered < counted, first, options)):
            raise MoodwireError(
                f"--from-start would count this folder's posts twice, as {cause}: choose another --data-dir"
            )
        elif first != options and not from_start:
            log.warning(
                "what was read before with other options stays as it was counted: "
                "to count it afresh, choose another --data-dir"
            )
        again = [_key(s.key) for s in sources if from_start and s.kind is SourceKind.FILE]
        forgotten = (Move(key, self._positions.get(key), "") for key in again)
        return [Move(_OPTIONS, stored, stored if stored and counted else given), *forgotten]

    def _why_unknown(self, has_forgotten: bool, first: Options, options: Options) -> str | None:
        """Why the posts that were counted might not be known if they were read again."""
        if has_forgotten:
            return "it has forgotten the oldest"
        if UPGRADED in self._positions:
            return "an earlier version gave them other ids"
        return None if first.identifying == options.identifying else "it read other fields of them"

    def _step(self, arrivals: Queue[Batch], inputs: Inputs, stop: Event) -> None:
        """One write. With no posts it still shows that silence is not a stall."""
        batches, size, deadline_s = list[Batch](), 0, time.monotonic() + PULSE_EVERY_S
        with suppress(Empty):
            while size < BATCH_ITEMS and (left_s := deadline_s - time.monotonic()) > 0:
                batches.append(arrivals.get(timeout=left_s))
                size += len(batches[-1].items)
        now_ms = self._now_ms()
        for batch in batches:
            inputs.note(batch, now_ms)
        cursors = {_key(batch.source_key): batch.cursor for batch in batches if batch.cursor}
        moves = [Move(key, self._positions.get(key), cursor) for key, cursor in cursors.items()]
        items = pl.concat([no_items(), *(batch.items for batch in batches)], rechunk=True)
        self._count(items, inputs.progress(moves, now_ms), stop)

    def _count(self, items: pl.DataFrame, progress: Progress, stop: Event) -> None:
        """Holds the batch until it is stored, since a pipe could not give it again."""
        now_ms = self._now_ms()
        items = items.with_columns(arrived_at_ms=pl.lit(now_ms, pl.Int64))
        progress = self._keep(items, progress, self._positions, now_ms)
        moved = {move.key: move.after for move in progress.moves if move.after not in (None, move.before)}
        must_join = False
        while True:
            try:
                if must_join and self._was_applied(moved):
                    break
                self._posts += self._counting.count(items, progress)["counted"]
                break
            except StaleWrite:  # The topics were edited.
                pass
            except StoreUnavailable as error:
                self._outage.wait(self._explain(error), stop)
                if stop.is_set():
                    raise MoodwireError(
                        "stopped while Redis was not answering: start again to go on"
                    ) from error
            must_join = True
        self._outage.end()
        self._positions |= {key: after or "" for key, after in moved.items()}

    def _was_applied(self, moved: Mapping[str, str | None]) -> bool:
        """Joins again, and tells whether the write went through with only its reply lost."""
        stored = self._counting.join()
        if stored not in (self._positions, {**self._positions, **moved}):
            raise MoodwireError("the private Redis was changed by something else: start again to go on")
        return stored != self._positions

    def _now_ms(self) -> int:
        return int(self._clock() * 1000)


def _hand_over(batches: Iterable[Batch], arrivals: Queue[Batch], stop: Event) -> None:
    for batch in batches:
        while True:
            try:
                arrivals.put(batch, timeout=PULSE_EVERY_S)
                break
            except Full:
                if stop.is_set():
                    return


def _key(source_key: str) -> str:
    return f"source:{source_key}"
