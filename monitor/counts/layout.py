"""The records that the store holds, shared by its writer and its reader."""

from dataclasses import dataclass

import msgspec
import polars as pl

from ..pipeline.schemas import CLASS, CLASSES
from ..topics.config import Topic

_MARKS = dict(zip(CLASSES, "-=+?", strict=True))

# A cell's field is its language, its class's mark, and "r" for reposts: `en+`, `kk-r`.
CELL_FIELD = pl.concat_str(
    pl.col("lang").cast(pl.String),
    pl.col("label").replace_strict(_MARKS, return_dtype=pl.String),
    pl.when("repost").then(pl.lit("r")).otherwise(pl.lit("")),
).alias("field")

# The same field read back, once `buckets.lua` has cut it at the mark.
CELL_FROM_FIELD = (
    pl.col("mark")
    .replace_strict({mark: name for name, mark in _MARKS.items()}, return_dtype=CLASS)
    .alias("label"),
    pl.col("repost").is_not_null(),
)


@dataclass(frozen=True)
class StoredTopic(Topic):
    since_ms: int = (
        0  # When it was added to a store that was already counting; 0 if it was there at the start.
    )


class TopicSet(msgspec.Struct, frozen=True):
    """The topics that all workers count. The set that was configured last wins."""

    configured_at_ms: int
    topics: tuple[StoredTopic, ...]

    @classmethod
    def configured(cls, topics: tuple[Topic, ...], now_ms: int) -> "TopicSet":
        return cls(now_ms, tuple(StoredTopic(topic.name, topic.query) for topic in topics))

    def plain(self) -> tuple[Topic, ...]:
        return tuple(Topic(topic.name, topic.query) for topic in self.topics)


class ModelChange(msgspec.Struct, frozen=True):
    model: str
    since_ms: int
