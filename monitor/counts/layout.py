"""The records that the store holds, shared by its writer and its reader."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import polars as pl

from ..pipeline.schemas import CLASS, CLASSES
from ..topics.config import Topic

MARKS = dict(zip(CLASSES, "-=+?", strict=True))

# A cell's field is its language, its class's mark, and "r" for reposts: `en+`, `kk-r`.
CELL_FIELD = pl.concat_str(
    pl.col("lang").cast(pl.String),
    pl.col("label").replace_strict(MARKS, return_dtype=pl.String),
    pl.when("repost").then(pl.lit("r")).otherwise(pl.lit("")),
).alias("field")

# The same field read back, once `buckets.lua` has cut it at the mark.
CELL_FROM_FIELD = (
    pl.col("mark")
    .replace_strict({mark: name for name, mark in MARKS.items()}, return_dtype=CLASS)
    .alias("label"),
    pl.col("repost").is_not_null(),
)


@dataclass(frozen=True)
class StoredTopic(Topic):
    since_ms: int = 0  # When it was added to a store that was already counting, else 0.
    origin: Literal["file", "api"] = "file"  # "file" stands for --topic too.


@dataclass(frozen=True)
class TopicEdit:
    """A change made through the API."""

    name: str
    query: str | None  # None removes the topic.
    at_ms: int


@dataclass(frozen=True)
class ModelChange:
    model: str
    since_ms: int


@dataclass(frozen=True)
class Trouble:
    """What is wrong with one process's topics. It lapses unless the process says it again."""

    LASTS_S: ClassVar[int] = 30

    at_s: int  # By Redis's clock.
    is_overruled: bool
    topics_error: str | None
