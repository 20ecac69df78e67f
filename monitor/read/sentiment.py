"""From counted cells to what people read: volume, classes, and net sentiment with its interval."""

from collections.abc import Sequence

import polars as pl

from ..pipeline.schemas import CLASSES

COUNTS = ("posts", *CLASSES, "reposts")

_Z_95 = 1.959964


def class_counts(cells: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """Sums cells into the columns of COUNTS."""
    posts = pl.col("posts")
    wide = cells.lazy().select(
        *by,
        posts,
        *((posts * (pl.col("label") == name)).alias(name) for name in CLASSES),
        reposts=posts * pl.col("repost"),
    )
    return wide.group_by(by).sum().collect()


def moods(cells: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """COUNTS and sentiment for each of `rows`, whose columns say what to group by."""
    counts = rows.join(
        class_counts(cells, rows.columns), rows.columns, "left", nulls_equal=True, maintain_order="left"
    )
    return with_sentiment(counts.with_columns(pl.col(COUNTS).fill_null(0)))


def with_sentiment(counts: pl.DataFrame) -> pl.DataFrame:
    """Adds `net`, `net_low` and `net_high`. With no scored post they are null, never zero."""
    positive, negative = pl.col("positive"), pl.col("negative")
    scored = pl.col("posts") - pl.col("unscored")
    # Bonett and Price's interval for a difference of two shares of one sample: one more post on each side
    # keeps it honest when there are few posts, or all agree.
    up, down = (positive + 1) / (scored + 2), (negative + 1) / (scored + 2)
    margin = _Z_95 * ((up + down - (up - down) ** 2) / (scored + 2)).sqrt()
    sentiment = {
        "net": (positive - negative) / scored,
        "net_low": (up - down - margin).clip(-1, 1),
        "net_high": (up - down + margin).clip(-1, 1),
    }
    return counts.with_columns(
        pl.when(scored > 0).then(value).round(4).alias(name) for name, value in sentiment.items()
    )
