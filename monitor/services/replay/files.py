"""A replay's tables, as CSV and Parquet."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import polars as pl

from ....ingest.items import SOURCE_NAME
from ...read.sentiment import moods
from ...read.series import topic_rows, with_names
from ...read.spreadsheets import AS_TEXT
from ...topics.config import Topic
from .timeline import Timeline


def write_time_series(
    out: Path, minutes: pl.DataFrame, topics: Sequence[Topic], timeline: Timeline, width_s: int
) -> None:
    """Every bucket of the timeline has a row, and so has any other with posts. Undated ones have no start."""
    cells = timeline.cells(minutes, width_s).with_columns(pl.col("lang").cast(pl.String))
    every_bucket = topic_rows(cells).join(timeline.starts_s(width_s).to_frame(), how="cross")
    for name, rows in (
        ("timeseries", pl.concat([every_bucket, cells.select("topic", "start_s")])),
        ("timeseries_by_language", cells.select("topic", "start_s", "lang")),
    ):
        table = with_names(moods(cells, rows.unique().sort(rows.columns, nulls_last=True)), topics)
        table = table.with_columns(timeline.local(pl.col("start_s"))).rename({"start_s": "start"})
        _write_table(table.lazy(), out / name, is_ascii=all(topic.name.isascii() for topic in topics))


def write_scored_posts(
    out: Path, parts: Iterable[pl.DataFrame], topics: Sequence[Topic], timeline: Timeline, scratch: Path
) -> None:
    """A row for each post and topic that it matches, in the order read."""
    created_at = timeline.local(pl.col("created_at_ms") // 1000).alias("created_at")
    verdict = pl.col("lang", "label").cast(pl.String), pl.col("score").round(4)
    files: list[Path] = []
    for posts in parts:
        files.append(scratch / f"{len(files)}.posts")
        named = with_names(posts, topics).sort("row", maintain_order=True)
        table = named.select(
            "topic", "id", created_at, *verdict, "repost", SOURCE_NAME, "author", "url", "text"
        )
        table.write_ipc(files[-1], compression="lz4")
    _write_table(pl.scan_ipc(files), out / "scored_posts", is_ascii=False)


def _write_table(table: pl.LazyFrame, stem: Path, *, is_ascii: bool) -> None:
    table.sink_parquet(stem.with_suffix(".parquet"))
    # Excel reads UTF-8 only after a byte order mark, which some other readers trip over.
    table.with_columns(AS_TEXT).sink_csv(
        stem.with_suffix(".csv"), include_bom=not is_ascii, datetime_format="%Y-%m-%dT%H:%M:%S%:z"
    )
