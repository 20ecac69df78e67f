"""Scores an archive on every core, and keeps the result on disk so that it can be gone through again."""

import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from ....ingest.items import ITEM_SCHEMA, SourceError
from ...pipeline.cores import on_every_core
from ...pipeline.identity import timed
from ...pipeline.match import Pipeline
from ...pipeline.schemas import HAS_ID, drop

PART_ITEMS = 8000

_ROW_BITS = 32
_SERIAL = pl.col("serial")  # An item's part, then its row in the low bits.


class Spool:
    def __init__(self, folder: Path, make_pipeline: Callable[[], Pipeline], *, now_ms: int) -> None:
        self._folder, self._make_pipeline, self._now_ms = folder, make_pipeline, now_ms
        self._threads = threading.local()
        self._parts = 0
        self.unread: str | None = None
        self._duplicates = np.zeros(0, np.int64)

    def fill(self, batches: Iterable[pl.DataFrame]) -> None:
        on_every_core(self._score, self._in_parts(batches), self._add_part)
        self._duplicates = self._find_duplicates().to_numpy()

    def parts(self) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        """Placed items and their matches. `time_ms` is null for a post that has no place in time."""
        for part in range(self._parts):
            items = pl.read_ipc(self._file(part, "items"))
            first, last = np.searchsorted(self._duplicates, [part << _ROW_BITS, (part + 1) << _ROW_BITS])
            items = drop(items, _SERIAL.is_in(pl.Series(self._duplicates[first:last]).implode()), "duplicate")
            yield items, pl.read_ipc(self._file(part, "matches"))

    def _in_parts(self, batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """At least one part, and none needlessly small however small the files are."""
        held = [pl.DataFrame(schema={**ITEM_SCHEMA, "arrived_at_ms": pl.Int64})]
        columns, size = held[0].columns, 0
        for items in self._until_failure(batches):
            if "arrived_at_ms" not in items.columns:
                items = items.with_columns(arrived_at_ms=pl.lit(None, pl.Int64))
            held.append(items.select(columns))
            size += len(items)
            if size >= PART_ITEMS:
                yield pl.concat(held, rechunk=True)
                held, size = held[:1], 0
        yield pl.concat(held, rechunk=True)

    def _until_failure(self, batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """What a cut-off file gave is worth a report."""
        read = 0
        try:
            for items in batches:
                read += len(items)
                yield items
        except SourceError as error:
            if not read:
                raise
            self.unread = str(error)

    def _score(self, part: int, items: pl.DataFrame) -> None:
        if not hasattr(self._threads, "pipeline"):
            self._threads.pipeline = self._make_pipeline()
        # A file's posts "arrive" now, which says nothing of when they were written.
        has_arrival = items["arrived_at_ms"].is_not_null()
        items = timed(items.with_columns(pl.col("arrived_at_ms").fill_null(self._now_ms)))
        matches: pl.DataFrame = self._threads.pipeline.matches(items)
        items.with_columns(
            pl.when(pl.int_range(pl.len(), dtype=pl.UInt32).is_in(matches["row"].implode())).then("text"),
            pl.when(has_arrival | ~(pl.col("undated") | pl.col("future"))).then("time_ms"),
            serial=pl.int_range(pl.len()) + (part << _ROW_BITS),
            content=pl.struct("text", "repost", "author", "url").hash(),
        ).drop("detail").write_ipc(self._file(part, "items"), compression="lz4")
        matches.write_ipc(self._file(part, "matches"))

    def _add_part(self, _: None) -> None:
        self._parts += 1

    def _find_duplicates(self) -> pl.Series:
        """Of posts that share an id the earliest stands, so that the order of the files does not matter."""
        posts = pl.scan_ipc([self._file(part, "items") for part in range(self._parts)]).filter(HAS_ID)
        hashes = np.sort(posts.select("hash").collect().to_series().to_numpy())
        repeated = pl.Series(np.unique(hashes[1:][hashes[1:] == hashes[:-1]]))
        rivals = posts.filter(pl.col("hash").is_in(repeated.implode())).sort(
            "time_ms", "content", nulls_last=True
        )
        return rivals.select(_SERIAL.filter(~pl.col("hash").is_first_distinct()).sort()).collect().to_series()

    def _file(self, part: int, kind: str) -> Path:
        return self._folder / f"{part}.{kind}"
