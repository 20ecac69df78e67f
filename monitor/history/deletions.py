"""Delete notices. They hide posts from every answer until upkeep has taken those out of the files."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ...ingest.items import SOURCE_NAME
from .table import FileCache, HistoryTable

_SCHEMA = pl.Schema(
    {"source": pl.String, "id": pl.String, "author": pl.String, "time_ms": pl.Int64, "kept_at_ms": pl.Int64}
)


@dataclass(frozen=True)
class Deleted:
    """Sorted keys, which are polars' own hashes and so must never be stored."""

    posts: NDArray[np.uint64]
    accounts: NDArray[np.uint64]

    def among(self, posts: pl.DataFrame) -> pl.Series:
        """Which of the posts are deleted, by their `source`, `id` and `author`."""
        found = np.zeros(len(posts), np.bool_)
        for column, keys in (("id", self.posts), ("author", self.accounts)):
            if len(keys):
                asked = _keys(posts, column)
                found |= keys.take(keys.searchsorted(asked), mode="clip") == asked
        return pl.Series(found)

    def without(self, posts: pl.DataFrame) -> pl.DataFrame:
        return posts.filter(~self.among(posts))


_NONE = Deleted(np.zeros(0, np.uint64), np.zeros(0, np.uint64))


class Deletions:
    def __init__(self, location: str) -> None:
        self.table = HistoryTable(f"{location}/_deletes", _SCHEMA)
        self._by_file = FileCache(self.table, _deleted_by)
        self._cached = -1, _NONE

    def add(self, items: pl.DataFrame, *, now_ms: int) -> None:
        """Notes the delete notices among timed items. A notice that is noted twice does no harm."""
        notices = items.filter("deletes").select(
            SOURCE_NAME,
            "id",
            pl.when(pl.col("id").is_null()).then("author"),
            "time_ms",
            kept_at_ms=pl.lit(now_ms),
        )
        if len(notices):
            self.table.replace([], notices)

    def current(self) -> Deleted:
        latest, (number, deleted) = self.table.latest(), self._cached
        if latest.number != number:
            parts = [_NONE, *self._by_file.of(latest.files).values()]
            deleted = Deleted(
                np.sort(np.concatenate([part.posts for part in parts])),
                np.sort(np.concatenate([part.accounts for part in parts])),
            )
            self._cached = latest.number, deleted
        return deleted


def _deleted_by(notices: pl.LazyFrame) -> Deleted:
    rows = notices.collect()
    return Deleted(*(_keys(rows.drop_nulls(column), column) for column in ("id", "author")))


def _keys(rows: pl.DataFrame, column: str) -> NDArray[np.uint64]:
    return rows.select(pl.struct(SOURCE_NAME, column).hash()).to_series().to_numpy()
