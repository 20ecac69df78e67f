"""An archive's posts and their matches, kept on disk so that they can be gone through again."""

import threading
import weakref
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from pathlib import Path
from tempfile import SpooledTemporaryFile

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ...ingest.items import ITEM_SCHEMA, SourceError, kept_field_names
from ...model import Classifier
from ..pipeline import tally
from ..pipeline.buckets import MINUTE_S
from ..pipeline.cores import on_every_core
from ..pipeline.frames import Fold, detached
from ..pipeline.identity import among, is_withdrawn, notice_keys, timed
from ..pipeline.match import Pipeline
from ..pipeline.schemas import HAS_ID, IS_POST, drop
from ..topics.config import Topic

# Each part has a fixed cost, but a large last one keeps the other cores waiting. So parts start at this many
# items and grow with the archive, to this share of what has been read, until they take this much memory.
_LEAST_PART_ITEMS, _PART_SHARE, _PART_BYTES = 8000, 1 / 16, 6_000_000
# Matches are narrow, so those of many parts are stored and read together.
_RUN_MATCHES = 250_000
_BYTES_IN_MEMORY = 16_000_000
# Packing halves a frame, but makes it three times as slow to read. So it starts after about a million posts.
_UNPACKED_BYTES = 400_000_000

_ROW_BITS = 32
_SERIAL = pl.col("serial")  # An item's part, then its row in the low bits.
# What a match carries of its post: all that counting and sampling need.
CARRIED = ("serial", "hash", "time_ms", "repost", "author")

Serials = NDArray[np.int64]


class FrameFile:
    """Frames in a file that has no name, so that nothing is left of it however the process ends."""

    def __init__(self, folder: Path | None) -> None:
        self._file = SpooledTemporaryFile(_BYTES_IN_MEMORY, dir=folder and str(folder))  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._offsets, self._turn = [0], threading.Lock()

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def encode(self, frame: pl.DataFrame) -> memoryview:
        """What `append` takes. It is a step of its own, so that many threads can do it at once."""
        is_large = self._offsets[-1] > _UNPACKED_BYTES
        return frame.write_ipc(None, compression="lz4" if is_large else "uncompressed").getbuffer()

    def append(self, encoded: memoryview) -> None:
        with self._turn:
            self._file.seek(self._offsets[-1])
            self._offsets.append(self._offsets[-1] + self._file.write(encoded))

    def read(self, number: int, columns: Sequence[str] | None = None) -> pl.DataFrame:
        with self._turn:
            self._file.seek(self._offsets[number])
            encoded = self._file.read(self._offsets[number + 1] - self._offsets[number])
        return pl.read_ipc(encoded, columns=list(columns) if columns else None)


class _MatchWriter:
    def __init__(self, classifier: Classifier, topics: Sequence[Topic], folder: Path | None) -> None:
        self._pipeline = Pipeline(classifier, topics)
        self._runs, self._held = FrameFile(folder), list[pl.DataFrame]()

    def score(self, items: pl.DataFrame) -> pl.DataFrame:
        """Any thread may call this."""
        matches = self._pipeline.matches(items)
        return matches.drop("row").hstack(items.select(CARRIED)[matches["row"]])

    def add(self, matches: pl.DataFrame) -> None:
        if sum(map(len, self._held)) >= _RUN_MATCHES:
            self.finish()
        self._held.append(matches)

    def finish(self) -> FrameFile:
        self._runs.append(self._runs.encode(pl.concat(self._held, rechunk=True)))
        self._held = []
        return self._runs


class Spool:
    """Reads and scores an archive, on every core. `time_ms` is null for a post that has no place in time.

    Unless it `keeps_all`, only the posts that match one of `topics` keep their text.
    """

    def __init__(
        self,
        batches: Iterable[pl.DataFrame],
        topics: Sequence[Topic],
        classifier: Classifier,
        folder: Path | None,
        *,
        now_ms: int,
        keeps_all: bool,
    ) -> None:
        self._classifier, self._folder, self._now_ms = classifier, folder, now_ms
        self._parts = FrameFile(folder)
        self._notices: list[pl.Series] = []
        self._field_names: set[str] = set()
        self.unread: str | None = None
        writer = _MatchWriter(classifier, topics, folder)

        def score(part: int, items: pl.DataFrame) -> tuple[memoryview, pl.DataFrame]:
            items = self._timed(part, items)
            matches = writer.score(items)
            if not keeps_all:
                items = items.with_columns(pl.when(_SERIAL.is_in(matches["serial"].implode())).then("text"))
            return self._parts.encode(items), matches

        def store(scored: tuple[memoryview, pl.DataFrame]) -> None:
            self._parts.append(scored[0])
            writer.add(scored[1])

        on_every_core(score, self._in_parts(batches), store)
        self.runs = writer.finish()
        self._dropped = {"duplicate": self._duplicates(), "deleted": self._deleted()}
        self._left_out = np.sort(np.concatenate(list(self._dropped.values())))
        self.field_names = sorted(self._field_names)

    def score(self, topics: Sequence[Topic], cancel: threading.Event) -> FrameFile:
        """The runs of matches of other topics."""
        writer = _MatchWriter(self._classifier, topics, self._folder)

        def parts() -> Iterator[pl.DataFrame]:
            for part in range(len(self._parts)):
                if cancel.is_set():
                    raise CancelledError
                yield self._parts.read(part)

        on_every_core(lambda _, items: writer.score(items), parts(), writer.add)
        return writer.finish()

    def matches(self, runs: FrameFile) -> Iterator[pl.DataFrame]:
        """The matches of the posts that stand, in the order read. At least one frame."""
        for run in range(len(runs)):
            matches = runs.read(run)
            yield matches.filter(~_among(matches["serial"], self._left_out))

    def beside_posts(self, matches: pl.DataFrame) -> Iterator[pl.DataFrame]:
        """The matches with all of their posts' columns, in the order read. At least one frame."""
        matches = matches.sort("serial", maintain_order=True)
        parts, rows = np.divmod(matches["serial"].to_numpy(), 1 << _ROW_BITS)
        firsts = np.flatnonzero(np.diff(parts, prepend=-1)).tolist() or [0]
        for first, end in zip(firsts, [*firsts[1:], len(matches)], strict=True):
            posts = self._parts.read(parts[first] if len(parts) else 0).drop(CARRIED)
            yield matches[first:end].hstack(posts[rows[first:end]])

    def with_posts(self, matches: pl.DataFrame) -> pl.DataFrame:
        """`beside_posts` as one frame, for a sample."""
        return pl.concat(map(detached, self.beside_posts(matches)), rechunk=True)

    def tally(self) -> tuple[Counter[str], pl.DataFrame]:
        """The books, and the `posts` of each minute's `start_s`."""
        books, minutes = Counter[str](), Fold(lambda posts: posts.group_by("start_s").sum())
        for items in self._columns("serial", "dropped", "undated", "future", "time_ms"):
            for reason, serials in self._dropped.items():
                items = drop(items, pl.lit(_among(items["serial"], serials)), reason)
            books += tally.books(items)
            minutes.add(items.filter(IS_POST).select(tally.bucket_start(MINUTE_S), posts=pl.lit(1, pl.Int64)))
        return books, minutes.result()

    def _in_parts(self, batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """At least one part, and none needlessly small however small the files are."""
        held = [pl.DataFrame(schema={**ITEM_SCHEMA, "arrived_at_ms": pl.Int64})]
        columns, read, size, size_bytes = held[0].columns, 0, 0, 0
        for items in self._until_failure(batches):
            if "arrived_at_ms" not in items.columns:
                items = items.with_columns(arrived_at_ms=pl.lit(None, pl.Int64))
            held.append(items.select(columns))
            read, size = read + len(items), size + len(items)
            size_bytes += int(items.estimated_size())
            if size >= _LEAST_PART_ITEMS and (size >= read * _PART_SHARE or size_bytes >= _PART_BYTES):
                yield pl.concat(held, rechunk=True)
                held, size, size_bytes = held[:1], 0, 0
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

    def _timed(self, part: int, items: pl.DataFrame) -> pl.DataFrame:
        if items["deletes"].any():
            self._notices.append(notice_keys(items))
        self._field_names.update(kept_field_names(items["fields"]))
        # A file's posts "arrive" now, which says nothing of when they were written.
        has_arrival = items["arrived_at_ms"].is_not_null()
        items = timed(items.with_columns(pl.col("arrived_at_ms").fill_null(self._now_ms)))
        return items.drop("detail").with_columns(
            pl.when(has_arrival | ~(pl.col("undated") | pl.col("future"))).then("time_ms"),
            serial=pl.int_range(pl.len()) + (part << _ROW_BITS),
            content=pl.struct("text", "repost", "author", "url").hash(),
        )

    def _columns(self, *names: str) -> Iterator[pl.DataFrame]:
        return (self._parts.read(part, names) for part in range(len(self._parts)))

    def _duplicates(self) -> Serials:
        """Of posts that share an id the earliest stands, so that the order of the files does not matter."""
        # Of two with the same time the first in its file stands, as it does in live counting.
        ids, order = ("hash", "id", "dropped"), ("time_ms", "file", "file_row", "content", "serial")
        hashes = np.concatenate([items.filter(HAS_ID)["hash"].to_numpy() for items in self._columns(*ids)])
        hashes.sort()
        repeated = hashes[1:][hashes[1:] == hashes[:-1]]
        if not len(repeated):
            return np.zeros(0, np.int64)
        rivals = pl.concat(
            items.filter(HAS_ID, _among(items["hash"], repeated)).drop("id", "dropped")
            for items in self._columns(*ids, *order)
        ).sort(order, nulls_last=True)
        return (
            rivals.select(_SERIAL.filter(~pl.col("hash").is_first_distinct()).sort()).to_series().to_numpy()
        )

    def _deleted(self) -> Serials:
        """The posts that a notice anywhere in the archive withdraws, by their id or with their account."""
        if not self._notices:
            return np.zeros(0, np.int64)
        keys = pl.concat(self._notices).sort().to_numpy()
        parts = self._columns("serial", "source", "id", "author")
        return np.concatenate([part["serial"].filter(is_withdrawn(part, keys)).to_numpy() for part in parts])


def _among(values: pl.Series, ordered: NDArray[np.integer]) -> pl.Series:
    return pl.Series(among(values.to_numpy(), ordered))
