"""Answers a question by running the pipeline over the kept posts that could match it."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from threading import Event

import polars as pl

from ...ingest.items import ITEM_SCHEMA
from ...model import Classifier
from ..pipeline import tally
from ..pipeline.frames import detached
from ..pipeline.sliced import SlicedPipeline
from ..topics.config import Topic
from ..topics.prefilter import could_match
from .annotations import corrected
from .store import POST_SCHEMA, History, overlapping
from .table import FILE_ROWS, DataFile, HistoryError, in_groups

# Batches grow by what has been scored. Up to the middle size, one does not wait to be full.
_FIRST_BATCH, _QUICK_BATCH, _LARGEST_BATCH = 500, 1000, 32_000

# Posts that wait in memory for their turn. Beyond this many, the older ones are read again later.
_MAX_WAITING = 2 * FILE_ROWS

# Fewer rows of a file are copied out of it, or a sample of a long time would hold every file in memory.
_SPARSE_ROWS = FILE_ROWS // 4

_PREFILTERS_HELD = 256  # Making one takes as long as searching an hour.
# How many hashes lie under a bound varies by chance, as a Poisson count. This much room nearly always does.
_SPARE_DEVIATIONS = 5
_HASHES = 1 << 64
_NO_END_MS = 1 << 62
_ORDER = ("time_ms", "hash")

# A place in the order of all posts: a time and a hash.
_Place = tuple[int, int]


class Cancelled(Exception):
    """Whoever asked no longer wants the answer."""


@dataclass(frozen=True, eq=False)
class Selection:
    """The matches of some topics in [start_ms, end_ms)."""

    topics: Sequence[Topic]
    start_ms: int | None = None
    end_ms: int | None = None
    within: Topic | None = None  # A query that the post must match too.
    before: pl.Expr = field(default_factory=lambda: pl.lit(True))  # A filter on the post, before scoring.
    after: pl.Expr = field(default_factory=lambda: pl.lit(True))  # One that may read the verdict too.


@dataclass(frozen=True)
class Sample:
    posts: pl.DataFrame
    share: float  # Of all the matches. 1 if none is left out.

    @property
    def total(self) -> int:
        return round(len(self.posts) / self.share)


class Search:
    """Gives matches beside their posts, as `tally.counted` does, with `model_label`. Threads may share it."""

    def __init__(self, history: History, classifier: Classifier) -> None:
        self._history, self._classifier = history, classifier

    def matches(self, selection: Selection, cancel: Event | None = None) -> Iterator[pl.DataFrame]:
        """All of them, by falling time and then falling hash. At least one frame, perhaps empty."""
        return self._matches(selection, cancel or Event(), lambda: pl.lit(True))

    def sample(
        self, selection: Selection, size: int, cancel: Event | None = None, *, expected: int = 0
    ) -> Sample:
        """All the matches or, if they are over `size`, those of lowest hash: a uniform sample.

        How many are `expected` changes only the cost: posts whose hash is then too high are not scored.
        """
        enough = size + _SPARE_DEVIATIONS * math.isqrt(size)
        if expected > enough:
            sample = self._sample(selection, size, cancel or Event(), _HASHES * enough // expected)
            if len(sample.posts) == size:
                return sample
        return self._sample(selection, size, cancel or Event(), _HASHES)

    def _sample(self, selection: Selection, size: int, cancel: Event, bound: int) -> Sample:
        held = list[pl.DataFrame]()

        def could_enter() -> pl.Expr:
            return pl.col("hash") <= pl.lit(bound - 1, pl.UInt64)

        for found in self._matches(selection, cancel, could_enter):
            held.append(found)
            if sum(map(len, held)) > size:
                posts = pl.concat(held, rechunk=True)
                bound = posts["hash"].sort()[size]
                held = [posts.filter(could_enter())]
        return Sample(pl.concat(held), bound / _HASHES)

    def _matches(
        self, selection: Selection, cancel: Event, narrowing: Callable[[], pl.Expr]
    ) -> Iterator[pl.DataFrame]:
        pipeline = SlicedPipeline(self._classifier, selection.topics)
        within = selection.within and SlicedPipeline(self._classifier, [selection.within])
        labels = self._history.labels.of(*selection.topics)
        wanted = selection.before & _could_match(*selection.topics)
        if selection.within:
            wanted &= _could_match(selection.within)
        candidates = self._newest_first(selection.start_ms, selection.end_ms, lambda: narrowing() & wanted)
        for batch in _in_batches(candidates, cancel):
            batch = batch.filter(narrowing())
            if within:
                batch = batch[within.matching(batch)["row"]]
            found = tally.counted(batch, pipeline.matches(batch)).drop("row")
            yield corrected(found, labels).filter(selection.after)

    def _newest_first(
        self, start_ms: int | None, end_ms: int | None, wanted: Callable[[], pl.Expr]
    ) -> Iterator[pl.DataFrame]:
        """A merge of the files, whose times may overlap in any way, in bounded memory.

        Files are read by falling newest post, and a post goes out once no unread file can hold a newer one.
        All from `ceiling` up has gone out, so the merge can start over from there: when too many posts
        were waiting and those under `floor` were let go, or when upkeep has replaced a file.
        """
        start: _Place = (-_NO_END_MS if start_ms is None else start_ms, 0)
        ceiling: _Place = (_NO_END_MS if end_ms is None else end_ms, 0)
        no_posts = as_items(pl.LazyFrame(schema=POST_SCHEMA)).collect()
        if ceiling <= start:
            yield no_posts
        while ceiling > start:
            floor, waiting = start, no_posts
            files = overlapping(self._history.posts.latest(), start[0], ceiling[0] + 1)
            for group, unread_ms in _by_newest_post(files):
                rows = self._read(group, _between(floor, ceiling) & wanted())
                if rows is None:
                    break
                waiting = pl.concat([waiting, rows])
                ceiling = min(ceiling, max(floor, (unread_ms + 1, 0)))
                is_ready = pl.col("time_ms") > unread_ms
                ready, waiting = waiting.filter(is_ready), waiting.filter(~is_ready)
                yield self._history.standing(ready).sort(_ORDER, descending=True)
                if ceiling == floor:
                    break
                if len(waiting) > _MAX_WAITING:
                    floor = waiting.select(_ORDER).sort(_ORDER, descending=True).row(_MAX_WAITING // 2)
                    waiting = waiting.filter(_between(floor, ceiling))

    def _read(self, files: Sequence[DataFile], wanted: pl.Expr) -> pl.DataFrame | None:
        """None if a file is gone because it has been replaced."""
        table = self._history.posts
        try:
            with table.failures():
                rows = as_items(table.scan(*files)).filter(wanted).collect()
        except HistoryError:
            if set(files) <= set(table.latest().files):
                raise
            return None
        return detached(rows) if len(rows) < _SPARSE_ROWS else rows


def _in_batches(frames: Iterable[pl.DataFrame], cancel: Event) -> Iterator[pl.DataFrame]:
    """At least one. The first posts go at once, for a first page. Later ones gather, to save work."""
    size, held = _FIRST_BATCH, pl.DataFrame()
    for frame in frames:
        held = pl.concat([held, frame]) if len(held) else frame
        while len(held) >= size or (len(held) and size < _QUICK_BATCH):
            if cancel.is_set():
                raise Cancelled
            batch, held = held[:size], held[size:]
            size = min(size + len(batch), _LARGEST_BATCH)
            yield batch
        if cancel.is_set():
            raise Cancelled
    yield held


@lru_cache(_PREFILTERS_HELD)
def _could_match(*topics: Topic) -> pl.Expr:
    return could_match(topics)


def as_items(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Rows of the table as the timed items that the pipeline takes."""
    absent = [pl.lit(None, kind).alias(name) for name, kind in ITEM_SCHEMA.items() if name not in POST_SCHEMA]
    return rows.with_columns(*absent, pl.col("hash").reinterpret(signed=False)).with_columns(deletes=False)


def _between(floor: _Place, ceiling: _Place) -> pl.Expr:
    time_ms, hash_ = pl.col("time_ms"), pl.col("hash")
    inside = time_ms.is_between(floor[0], ceiling[0], "both" if ceiling[1] else "left")
    if floor[1]:
        inside &= (time_ms > floor[0]) | (hash_ >= pl.lit(floor[1], pl.UInt64))
    if ceiling[1]:
        inside &= (time_ms < ceiling[0]) | (hash_ < pl.lit(ceiling[1], pl.UInt64))
    return inside


def _by_newest_post(files: Sequence[DataFile]) -> Iterable[tuple[list[DataFile], int]]:
    """Files to read together, newest first, each group with the time of the newest post after it."""
    groups = in_groups(sorted(files, key=lambda file: file.last_ms, reverse=True)) or [[]]
    return zip(groups, [*(group[0].last_ms for group in groups[1:]), -_NO_END_MS - 1], strict=True)
