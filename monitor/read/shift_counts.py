"""Cells and copies as the shift detector takes them: each topic's voices in a few compact arrays.

Marked reposts are left out: a burst of them is one opinion.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..pipeline.buckets import DAY_S, HOUR_S, MINUTE_S, ceil_s, floor_s
from ..pipeline.coverage import Coverage
from ..pipeline.schemas import CLASSES
from ..shifts import Buckets, TopicCounts
from ..topics.config import Topic

Bucket = tuple[int, int]  # Width and start, in seconds.

# Topics times buckets asked for at once. That keeps Redis from others for some milliseconds.
_BUCKETS_A_READ = 4000
# `order` packs the topic's number and the bucket's minute, so that one sort orders both. Minutes count from
# long ago, since an archive may be older than 1970.
_ROW = np.dtype([("order", np.int64), ("counts", np.int32, len(CLASSES))])
_MINUTES, _EPOCH_S = 2**34, 2**32 * MINUTE_S
Rows = NDArray[np.void]


class Counted(Protocol):
    """The counts at one moment. Cells are those of `cell_schema`, and copies those of `COPIES_SCHEMA`."""

    @property
    def topics(self) -> Sequence[Topic]: ...
    @property
    def now_s(self) -> float: ...
    @property
    def until_s(self) -> float | None: ...
    def coverage(self, topic: Topic) -> Coverage: ...


class ArchiveCounted(Counted, Protocol):
    def all_minutes(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Every minute's cells and copies."""
        ...


class LiveCounted(Counted, Protocol):
    def is_recounting(self, topic: Topic) -> bool: ...
    def class_counts(self, buckets: Sequence[Bucket], keys: Sequence[str]) -> NDArray[np.void]: ...
    def copies(self, buckets: Sequence[Bucket]) -> pl.DataFrame: ...
    def versions(self, buckets: Sequence[Bucket]) -> Sequence[object]: ...


class LiveCounts:
    """Some topics' minutes of the last day and the hours before them. Only what changed is read again."""

    def __init__(self, keys: Sequence[str], length_s: int) -> None:
        self.keys, self._length_s = tuple(keys), length_s
        self._versions: dict[Bucket, object] = {}
        self._rows = np.empty(0, _ROW)
        self.since_s = self._minutes_since_s = self._until_s = 0

    def update(self, counted: LiveCounted, until_s: int) -> bool:
        """Whether any count changed."""
        self._until_s, self.since_s = until_s, ceil_s(until_s - self._length_s, HOUR_S)
        self._minutes_since_s = ceil_s(counted.now_s - DAY_S, HOUR_S)
        hours_until_s = min(self._minutes_since_s, floor_s(until_s, HOUR_S))
        buckets = [
            *((HOUR_S, start_s) for start_s in range(self.since_s, hours_until_s, HOUR_S)),
            *((MINUTE_S, start_s) for start_s in range(self._minutes_since_s, until_s, MINUTE_S)),
        ]
        # Versions first: a write in between then only causes one more read.
        versions = {
            bucket: token for bucket, token in zip(buckets, counted.versions(buckets), strict=True) if token
        }
        if versions == self._versions:
            return False
        changed = [bucket for bucket, token in versions.items() if self._versions.get(bucket) != token]
        unchanged_s = [start_s for _, start_s in versions.keys() - changed]
        parts = [self._rows[np.isin(_starts_s(self._rows), unchanged_s)]]
        step = max(_BUCKETS_A_READ // len(self.keys), 1)
        for first in range(0, len(changed), step):
            some = changed[first : first + step]
            read = counted.class_counts(some, self.keys)
            parts.append(np.empty(len(read), _ROW))
            starts_s = np.array([start_s for _, start_s in some])[read["bucket"]]
            parts[-1]["order"], parts[-1]["counts"] = _order(read["topic"], starts_s), read["counts"]
        rows = np.concatenate(parts)
        del parts
        self._rows, self._versions = rows.take(rows["order"].argsort(kind="stable")), versions
        return True

    def by_topic(self, counted: LiveCounted, coverages: Mapping[str, Coverage]) -> "CountsByTopic":
        # Read after the cells, so that no flood is ever seen without its copies.
        copies = counted.copies(list(self._versions))
        within = {key: coverage.within(self.since_s) for key, coverage in coverages.items()}
        return CountsByTopic(self.keys, self._rows, copies, within, self._minutes_since_s, self._until_s)


class CountsByTopic:
    def __init__(
        self,
        keys: Sequence[str],
        rows: Rows,
        copies: pl.DataFrame,
        coverages: Mapping[str, Coverage],
        minutes_since_s: int,
        until_s: int,
    ) -> None:
        self._coverages, self._minutes_since_s, self._until_s = coverages, minutes_since_s, until_s
        self._parts = [
            dict(zip(keys, _split(each, len(keys)), strict=True))
            for each in (rows, _rows(copies, "copies", keys))
        ]

    @classmethod
    def of_archive(
        cls, cells: pl.DataFrame, copies: pl.DataFrame, coverages: Mapping[str, Coverage]
    ) -> "CountsByTopic":
        """From minute cells and minute copies."""
        keys = list(coverages)
        until_s = ceil_s(max((coverage.end_s or 0 for coverage in coverages.values()), default=0), MINUTE_S)
        posts = _rows(cells.filter(~pl.col("repost")), "posts", keys)
        return cls(keys, posts, copies, coverages, -_EPOCH_S, until_s)

    def of(self, key: str) -> TopicCounts:
        posts, copies = (parts[key] for parts in self._parts)
        counts = np.zeros((len(posts), len(CLASSES) + 1), np.int64)
        counts[:, :-1] = posts["counts"]
        if len(copies) and len(posts):
            # Copies that were read after a later write may have no posts here yet.
            at = posts["order"].searchsorted(copies["order"]).clip(max=len(posts) - 1)
            is_here = posts["order"][at] == copies["order"]
            at = at[is_here]
            copied = np.minimum(copies["counts"][is_here], counts[at, :-1])
            counts[at] += np.column_stack([-copied, copied.sum(axis=1)])
        buckets = Buckets(_starts_s(posts), counts)
        return TopicCounts(buckets, self._minutes_since_s, self._coverages[key], self._until_s)


def _rows(frame: pl.DataFrame, column: str, keys: Sequence[str]) -> Rows:
    topic = pl.col("topic").cast(pl.Enum(keys), strict=False).to_physical()
    frame = frame.select(topic, "start_s", pl.col("label").to_physical(), column).drop_nulls()
    orders, row = np.unique(
        _order(frame["topic"].to_numpy(), frame["start_s"].to_numpy()), return_inverse=True
    )
    counts = np.bincount(
        row * len(CLASSES) + frame["label"].to_numpy(), frame[column].to_numpy(), len(orders) * len(CLASSES)
    )
    rows = np.empty(len(orders), _ROW)
    rows["order"], rows["counts"] = orders, counts.reshape(-1, len(CLASSES))
    return rows


def _order(topics: NDArray[np.integer], starts_s: NDArray[np.int64]) -> NDArray[np.int64]:
    return topics.astype(np.int64) * _MINUTES + (starts_s + _EPOCH_S) // MINUTE_S


def _starts_s(rows: Rows) -> NDArray[np.int64]:
    return rows["order"] % _MINUTES * MINUTE_S - _EPOCH_S


def _split(rows: Rows, topics: int) -> list[Rows]:
    edges = rows["order"].searchsorted(np.arange(topics + 1) * _MINUTES)
    return [rows[start:end] for start, end in pairwise(edges)]
