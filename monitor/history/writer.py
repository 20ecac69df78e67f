"""Adds posts to the history, each once, together with the positions that they were read up to."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ...ingest.progress import Progress
from ..pipeline.identity import among, notice_keys
from ..pipeline.schemas import IS_POST
from .store import POST_SCHEMA, History, HistoryLedger, MissingSpan
from .table import FILE_ROWS, DataFile, FileCache, Version

# A post is compared with this many kept ones: those of its own time, and then the latest. 8 bytes each.
KNOWN_POSTS = 5_000_000

# Older gaps are merged into one, so that the ledger stays small.
_MAX_GAPS = 100


class StaleAppend(Exception):
    """The history's positions are not those that the batch was read from."""


class HistoryWriter:
    """For one thread. Any number of them may write to one history."""

    def __init__(self, history: History) -> None:
        self._history, self._table = history, history.posts
        self._hashes = FileCache(self._table, _sorted_hashes)

    def append(self, items: pl.DataFrame | None, progress: Progress, *, now_ms: int) -> int:
        """Keeps the posts among `admitted` items, and returns how many were new.

        The small tables come first: a crash then repeats their rows, which does no harm.
        """
        self._table.create()
        posts = pl.DataFrame(schema=POST_SCHEMA) if items is None else self._posts_among(items, now_ms)
        files: list[DataFile] = []
        compared: set[DataFile] = set()
        while True:
            latest = self._table.latest()
            ledger = HistoryLedger.of(latest.note)
            if any(ledger.positions.get(move.key) != move.before for move in progress.moves):
                self._table.discard(files)
                raise StaleAppend
            is_known = self._known(posts, latest, compared)
            if is_known.any() or not files:
                self._table.discard(files)
                posts = self._without_duplicates(posts, is_known)
                files = [file for part in posts.iter_slices(FILE_ROWS) for file in self._table.write(part)]
            if self._table.commit(latest, files, note=_moved(ledger, progress)):
                return len(posts)

    def _posts_among(self, items: pl.DataFrame, now_ms: int) -> pl.DataFrame:
        self._history.deletions.add(notice_keys(items), now_ms=now_ms)
        repeats = items.filter(pl.col("dropped") == "duplicate")
        if len(repeats):
            self._history.duplicates.replace([], _as_rows(repeats, now_ms))
        return self._history.standing(_as_rows(items.filter(IS_POST), now_ms))

    def _without_duplicates(self, posts: pl.DataFrame, is_duplicate: pl.Series) -> pl.DataFrame:
        if not is_duplicate.any():
            return posts
        self._history.duplicates.replace([], posts.filter(is_duplicate))
        return posts.filter(~is_duplicate)

    def _known(self, posts: pl.DataFrame, latest: Version, compared: set[DataFile]) -> pl.Series:
        """Which posts the table holds already, in files that are not yet among the `compared`."""
        is_known = np.zeros(len(posts), np.bool_)
        if len(posts):
            files = _likeliest(latest.files, np.sort(posts["time_ms"].to_numpy()))
            order = posts["hash"].arg_sort().to_numpy()
            asked = posts["hash"].to_numpy()[order]  # In order, a binary search stays in the CPU's cache.
            for file, held in self._hashes.of(files).items():
                if file not in compared:
                    is_known[order[among(asked, held)]] = True
            compared.update(files)
        return pl.Series(is_known) & posts["id"].is_not_null()


def _sorted_hashes(rows: pl.LazyFrame) -> NDArray[np.int64]:
    return np.sort(rows.select("hash").collect().to_series().to_numpy())


def _as_rows(posts: pl.DataFrame, now_ms: int) -> pl.DataFrame:
    unplaced = [pl.lit(None).alias(name) for name in ("input", "offset") if name not in posts.columns]
    rows = posts.with_columns(*unplaced, pl.col("hash").reinterpret(signed=True), kept_at_ms=pl.lit(now_ms))
    return rows.select(POST_SCHEMA.names()).cast(POST_SCHEMA)


def _likeliest(files: Sequence[DataFile], times_ms: NDArray[np.int64]) -> list[DataFile]:
    """A post sent again has the time that it had before or, if it is undated, was sent lately."""

    def rank(file: DataFile) -> tuple[bool, int]:
        first, end = times_ms.searchsorted([file.first_ms, file.last_ms + 1])
        return first < end, file.last_kept_ms

    ranked = sorted(files, key=rank, reverse=True)
    return ranked[: np.cumsum([file.rows for file in ranked]).searchsorted(KNOWN_POSTS) + 1]


def _moved(ledger: HistoryLedger, progress: Progress) -> str:
    # A Kafka topic that is made again may have fewer partitions.
    inputs, moves = progress.inputs or ledger.read_until_ms, progress.moves
    read_until_ms = {key: ledger.read_until_ms.get(key, 0) for key in inputs}
    new_gaps: list[MissingSpan] = []
    for gap in progress.gaps:
        read_ms = read_until_ms.get(gap.key, ledger.kept_until_ms or 0)
        new_gaps.append(
            MissingSpan(read_ms if gap.since_ms is None else gap.since_ms, gap.until_ms, gap.reason)
        )
    for move in moves:
        read_until_ms[move.key] = max(read_until_ms.get(move.key, 0), move.counted_until_ms or 0)
    gaps = [gap for gap in (*ledger.gaps, *new_gaps) if gap.end_ms > ledger.expired_until_ms]
    if len(gaps) > _MAX_GAPS:
        old, gaps = gaps[: 1 - _MAX_GAPS], gaps[1 - _MAX_GAPS :]
        start_ms, end_ms = min(gap.start_ms for gap in old), max(gap.end_ms for gap in old)
        gaps.insert(0, MissingSpan(start_ms, end_ms, old[-1].reason))
    positions = ledger.positions | {move.key: move.after for move in moves if move.after}
    return ledger.amended(positions=positions, read_until_ms=read_until_ms, gaps=tuple(gaps))
