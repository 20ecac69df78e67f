"""A replay's tables, as frames and as CSV and Parquet."""

from collections.abc import Callable, Iterator, Sequence
from typing import IO

import polars as pl
from polars.io.plugins import register_io_source

from ...read.archive import ArchiveStore
from ...read.grid import Grid, local_time
from ...read.posts import post_table
from ...read.sentiment import moods
from ...read.series import in_order_of_names, topic_rows
from ...read.shapes import ExplainedShift
from ...read.spreadsheets import csv_chunks


def time_series(store: ArchiveStore, grid: Grid, *, by_language: bool) -> pl.DataFrame:
    """Every bucket of the timeline has a row, and so has any other with posts. Undated ones have no start."""
    snapshot, timeline = store.snapshot(), store.timeline
    cells = snapshot.minutes.with_columns(
        grid.bucket_start(pl.col("start_s")), pl.col("lang").cast(pl.String)
    )
    if by_language:
        cells = cells.drop_nulls("lang").drop("copies")
        rows = cells.select("topic", "start_s", "lang")
    else:
        starts_s = pl.DataFrame({"start_s": grid.edges(timeline.start_s, timeline.end_s)[:-1]})
        rows = pl.concat([topic_rows(cells).join(starts_s, how="cross"), cells.select("topic", "start_s")])
    table = in_order_of_names(
        moods(cells, rows.unique().sort(rows.columns, nulls_last=True)), snapshot.topics
    )
    table = table.drop("copies", "net_once") if by_language else table
    return table.with_columns(local_time(pl.col("start_s"), grid.timezone)).rename({"start_s": "start"})


def scored_posts(store: ArchiveStore) -> Iterator[pl.DataFrame]:
    """A row for each post and topic that it matches, in the order read."""
    snapshot = store.snapshot()
    more = pl.col("copy"), pl.col("file"), pl.col("file_row").alias("row")
    for posts in store.scored_posts(snapshot.topics):
        named = in_order_of_names(posts, snapshot.topics).sort("serial", maintain_order=True)
        yield post_table(named, snapshot.timezone, store.field_names(), more)


def write_table(
    create: Callable[[str], IO[bytes]],
    stem: str,
    tables: Callable[[], Iterator[pl.DataFrame]],
    *,
    is_ascii: bool,
) -> None:
    create(f"{stem}.csv").writelines(csv_chunks(tables(), is_ascii=is_ascii))

    def source(*_: object) -> Iterator[pl.DataFrame]:
        return tables()

    stream = register_io_source(source, schema=next(tables()).schema)
    try:
        stream.sink_parquet(create(f"{stem}.parquet"))
    except pl.exceptions.ComputeError as error:  # How polars reports a full disk.
        raise OSError(str(error).rpartition(": ")[2]) from error


def shift_table(shifts: Sequence[ExplainedShift], timezone: str) -> pl.DataFrame:
    schema = {
        **dict.fromkeys(("topic", "kind", "event"), pl.String),
        **dict.fromkeys(("start", "detected", "peak", "end"), pl.Datetime("ms", "UTC")),
        **dict.fromkeys(("baseline", "observed", "size", "rank"), pl.Float64),
        **dict.fromkeys(("posts", "excess_posts", "copies"), pl.Int64),
        "lasting": pl.Boolean,
        "words": pl.List(pl.String),
    }
    table = pl.DataFrame({name: [getattr(shift, name) for shift in shifts] for name in schema}, schema)
    return table.with_columns(pl.selectors.datetime().dt.convert_time_zone(timezone))
