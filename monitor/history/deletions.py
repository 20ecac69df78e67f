"""Delete notices. They hide posts from every answer until upkeep has taken those out of the files.

A notice stays for `Retention.days`, and at least until that purge, in case its post is sent again.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..pipeline.identity import is_withdrawn
from .table import FileCache, HistoryTable

# `key` is one of `identity.notice_keys`, read as signed.
_SCHEMA = pl.Schema({"key": pl.Int64, "time_ms": pl.Int64, "kept_at_ms": pl.Int64})
_NO_KEYS = np.zeros(0, np.uint64)


class Deletions:
    def __init__(self, location: str) -> None:
        self.table = HistoryTable(f"{location}/_deletes", _SCHEMA)
        self._by_file = FileCache(self.table, _keys)
        self._cached = -1, _NO_KEYS

    def add(self, keys: pl.Series, *, now_ms: int) -> None:
        """A notice that is noted twice does no harm."""
        if len(keys):
            notices = keys.reinterpret(signed=True).to_frame("key")
            self.table.replace([], notices.with_columns(time_ms=now_ms, kept_at_ms=now_ms))

    def among(self, posts: pl.DataFrame) -> pl.Series:
        """Which of the posts are deleted, by their `source`, `id` and `author`."""
        latest, (number, keys) = self.table.latest(), self._cached
        if latest.number != number:
            keys = np.sort(np.concatenate([_NO_KEYS, *self._by_file.of(latest.files).values()]))
            self._cached = latest.number, keys
        return is_withdrawn(posts, keys)

    def without(self, posts: pl.DataFrame) -> pl.DataFrame:
        return posts.filter(~self.among(posts))


def _keys(notices: pl.LazyFrame) -> NDArray[np.uint64]:
    return notices.select(pl.col("key").reinterpret(signed=False)).collect().to_series().to_numpy()
