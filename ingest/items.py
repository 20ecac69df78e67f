"""What every reader yields: a frame with one row for each item read, in order, posts and drops alike."""

from collections.abc import Iterator
from dataclasses import dataclass
from threading import Event
from typing import Protocol

import polars as pl

from ..errors import MoodwireError

ITEM_SCHEMA = pl.Schema(
    {
        "text": pl.String,
        "id": pl.String,  # As the source wrote it. A post is identified by source and id.
        "created_at_ms": pl.Int64,
        "source": pl.String,
        "author": pl.String,
        "url": pl.String,
        "repost": pl.Boolean,  # Never null.
        "dropped": pl.String,  # Null for a post, else one of DROP_REASONS.
        "detail": pl.String,  # For a drop that someone may have to mend: what was wrong, and where.
        "deletes": pl.Boolean,  # Never null. A `not_a_post` notice that withdraws the post of this id.
    }
)

DROP_REASONS = ("not_a_post", "malformed", "empty", "too_large", "repost", "duplicate", "too_old")

# The source as people know it, without the hash that makes an untrusted id unique.
SOURCE_NAME = pl.col("source").str.replace(r"#[0-9a-f]{8}$", "")


class SourceError(MoodwireError):
    """A source cannot be read, or read further. The text is one line that names the cause and the fix."""


@dataclass(frozen=True)
class Batch:
    """Items of one source. Once they are safe, reading may resume from `cursor`."""

    items: pl.DataFrame
    source_key: str
    cursor: str | None


class Source(Protocol):
    @property
    def name(self) -> str:
        """What the user called it, for messages. Holds no secret."""
        ...

    @property
    def key(self) -> str:
        """What its cursor is saved under: the same for the same content or stream in every run."""
        ...

    def batches(self, cursor: str | None, stop: Event) -> Iterator[Batch]:
        """Read what follows `cursor`, until the source ends or `stop` is set."""
        ...


def without_reposts(items: pl.DataFrame) -> pl.DataFrame:
    return items.with_columns(pl.col("dropped").fill_null(pl.when("repost").then(pl.lit("repost"))))
