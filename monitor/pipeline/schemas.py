"""The frames that pass between the pipeline's stages: items, timed items, matches and cells."""

import polars as pl

from ...ingest.items import ITEM_SCHEMA
from ...model.labels import LABELS

CLASSES = (*LABELS, "unscored")
CLASS = pl.Enum(CLASSES)

TIMED_ITEM_SCHEMA = pl.Schema(
    {
        **ITEM_SCHEMA,
        "arrived_at_ms": pl.Int64,
        "time_ms": pl.Int64,  # When the post counts.
        "undated": pl.Boolean,  # It has no time of its own.
        "future": pl.Boolean,  # It is dated after its arrival.
        "hash": pl.UInt64,  # Its identity.
    }
)

# A cell is the number of `posts` that share a topic, a bucket's `start_s`, and these.
CELL = ("lang", "label", "repost")

IS_POST = pl.col("dropped").is_null()
HAS_ID = IS_POST & pl.col("id").is_not_null()


def match_schema(topics: pl.Enum) -> pl.Schema:
    """A row for each post and topic that it matches. `row` is the post's among the items."""
    verdict = {"lang": pl.Categorical(), "label": CLASS, "score": pl.Float32}
    return pl.Schema({"row": pl.UInt32, "topic": topics, **verdict, "fingerprint": pl.UInt64})


def cell_schema(topics: pl.Enum) -> pl.Schema:
    cell = {"lang": pl.Categorical(), "label": CLASS, "repost": pl.Boolean}
    return pl.Schema({"topic": topics, "start_s": pl.Int64, **cell, "posts": pl.Int64})


def drop(items: pl.DataFrame, where: pl.Expr, reason: str) -> pl.DataFrame:
    """An item keeps the first reason for which it was dropped."""
    return items.with_columns(pl.col("dropped").fill_null(pl.when(where).then(pl.lit(reason))))
