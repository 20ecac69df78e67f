"""What a batch adds up to: its books, its cells, and its example posts. Live counting and replay share it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields

import polars as pl

from ...ingest.items import SOURCE_NAME
from ..topics.config import Topic
from .buckets import HOUR_S
from .schemas import CELL, IS_POST

MAX_EXAMPLE_CHARACTERS = 1000
# A live stream has a few backdated posts, where an archive has little else.
_LATE_MS, _MOST_STRAY_SHARE = 600_000, 0.1


@dataclass(frozen=True)
class Example:
    """A sampled post. Its fields are columns of `counted`."""

    text: str
    time_ms: int
    source: str | None
    author: str | None
    url: str | None
    lang: str
    label: str
    score: float | None
    id: str | None = None
    engagement: int | None = None


EXAMPLE_COLUMNS = tuple(field.name for field in fields(Example))


def books(items: pl.DataFrame) -> Counter[str]:
    """`read` is `counted` plus each `dropped:REASON`. `undated` and `future` are among the counted."""
    totals = items.select(
        read=pl.len(),
        counted=IS_POST.sum(),
        undated=(IS_POST & pl.col("undated")).sum(),
        future=(IS_POST & pl.col("future")).sum(),
    )
    drops = {f"dropped:{reason}": n for reason, n in items["dropped"].drop_nulls().value_counts().iter_rows()}
    return +Counter(totals.row(0, named=True) | drops)


def counted(items: pl.DataFrame, matches: pl.DataFrame) -> pl.DataFrame:
    """The matches of the posts that still stand, each beside its post."""
    return matches.hstack(items[matches["row"]]).filter(IS_POST)


def with_names(rows: pl.DataFrame, topics: Sequence[Topic]) -> pl.DataFrame:
    """Replaces each topic's key by its name, and keeps the rows' order. Two names may share a key."""
    named = [(topic.key, topic.name) for topic in topics]
    names = pl.DataFrame(named, {"topic": rows.schema["topic"], "name": pl.String}, orient="row")
    return rows.join(names, "topic", maintain_order="left_right").drop("topic").rename({"name": "topic"})


def bucket_start(width_s: int) -> pl.Expr:
    return (pl.col("time_ms") // (width_s * 1000) * width_s).alias("start_s")


def posted_hours(posts: pl.DataFrame) -> list[tuple[int, int, int]]:
    """For `coverage.inferred`: each hour's start, with the span in seconds from its first post to its last.

    A few late posts among many fresh ones are left out: they do not show that their time was collected.
    """
    is_late, time_s = pl.col("time_ms") < pl.col("arrived_at_ms") - _LATE_MS, pl.col("time_ms") // 1000
    telling = posts.filter(~is_late | (is_late.mean() > _MOST_STRAY_SHARE))
    return telling.group_by(bucket_start(HOUR_S)).agg(first_s=time_s.min(), end_s=time_s.max() + 1).rows()


def cells(posts: pl.DataFrame, width_s: int) -> pl.DataFrame:
    return posts.group_by("topic", bucket_start(width_s), *CELL).agg(posts=pl.len().cast(pl.Int64))


def regroup(cells: pl.DataFrame, start_s: pl.Expr) -> pl.DataFrame:
    """The same posts in wider buckets."""
    return cells.group_by("topic", start_s.alias("start_s"), *CELL).agg(pl.col("posts").sum())


def as_examples(posts: pl.DataFrame) -> pl.DataFrame:
    return posts.with_columns(SOURCE_NAME, pl.col("text").str.head(MAX_EXAMPLE_CHARACTERS))
