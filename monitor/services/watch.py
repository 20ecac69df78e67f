"""Counts straight from sources, with each one's cursor in the place of a Kafka offset."""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Event, Lock

import polars as pl

from ...errors import MoodwireError
from ...ingest.clock import now_ms
from ...ingest.items import ITEM_SCHEMA, Source, SourceError
from ...ingest.progress import Move, Progress
from ...ingest.sources import read_all
from ..counts.connection import StoreUnavailable
from ..counts.writer import StaleWrite
from .batches import BatchCounter

PULSE_EVERY_S = 0.5
_INPUT = "watch"

log = logging.getLogger(__name__)


class Watcher:
    def __init__(self, counting: BatchCounter) -> None:
        self._counting = counting
        self._positions = counting.join()
        self._turn = Lock()
        self._posts = 0

    def run(self, sources: Sequence[Source], stop: Event) -> None:
        """Counts until `stop` is set, and stays up after the sources end so that the page can be read."""
        with ThreadPoolExecutor(1) as pool:
            reading = pool.submit(self._read, sources, stop)
            try:
                while not stop.is_set() and not self._has_failed(
                    reading.exception() if reading.done() else None
                ):
                    self._count(pl.DataFrame(schema=ITEM_SCHEMA))  # Shows that silence is not a stall.
                    stop.wait(PULSE_EVERY_S)
            finally:
                stop.set()
            reading.result()

    def _has_failed(self, error: BaseException | None) -> bool:
        """What a cut-off file gave is worth showing. Its error still ends the command, later."""
        return error is not None and not (isinstance(error, SourceError) and self._posts)

    def _read(self, sources: Sequence[Source], stop: Event) -> None:
        cursors = {s.key: self._positions[_key(s.key)] for s in sources if _key(s.key) in self._positions}
        try:
            for batch in read_all(sources, cursors, stop):
                key = _key(batch.source_key)
                before = self._positions.get(key)
                self._count(batch.items, Move(key, before, batch.cursor or before))
                if batch.cursor:
                    self._positions[key] = batch.cursor
        except SourceError as error:
            if self._posts:
                log.error("%s", error)
            raise
        if not stop.is_set():
            log.info("the sources have ended after %s new posts; Ctrl-C stops the page", f"{self._posts:,}")

    def _count(self, items: pl.DataFrame, *moves: Move) -> None:
        with self._turn:
            arrived_at_ms = now_ms()
            progress = Progress((*moves, Move(_INPUT, None, None, arrived_at_ms)), inputs=(_INPUT,))
            try:
                books = self._counting.count(items.with_columns(arrived_at_ms=arrived_at_ms), progress)
            except (StoreUnavailable, StaleWrite) as error:
                raise MoodwireError(
                    "the private Redis stopped or was changed: start again to go on"
                ) from error
            self._posts += books["counted"]


def _key(source_key: str) -> str:
    return f"source:{source_key}"
