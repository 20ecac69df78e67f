"""What every reader yields: a frame with one row for each item read, in order, posts and drops alike."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from functools import cache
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
        # Never null. A `not_a_post` notice that withdraws the posts with its `SOURCE_NAME` and id or,
        # where it has no id, all the posts with its `SOURCE_NAME` and author: a deleted account.
        "deletes": pl.Boolean,
        "engagement": pl.Int64,  # Likes, reposts and replies together. Null where the source does not say.
        "fields": pl.String,  # What the user asked to keep, as a JSON object of strings. See `kept_field`.
        "file": pl.String,  # The file that the item was read from. Not sent on the wire.
        "file_row": pl.Int64,  # Its row, line or entry there, from 1. A table's header is a row too.
    }
)

DROP_REASONS = ("not_a_post", "malformed", "empty", "too_large", "repost", "duplicate", "too_old")

DEMO_SOURCE = "synthetic-demo"

# The source as people know it, without the hash that makes an untrusted id unique.
SOURCE_NAME = pl.col("source").str.replace(r"#[0-9a-f]{8}$", "")


def kept_field(name: str) -> pl.Expr:
    """The value of a kept field, named in any case. Null for a post that has none."""
    key = pl.escape_regex(json.dumps(name, ensure_ascii=False))
    quoted = pl.col("fields").str.extract(rf'[{{,](?i:{key}):("(?:[^"\\]|\\.)*")')
    return quoted.str.json_decode(pl.String).alias(name)


def kept_field_names(fields: pl.Series) -> set[str]:
    """The names that occur in a `fields` column. Without their values, few objects differ."""
    shapes = fields.drop_nulls().str.replace_all(r'":"(?:[^"\\]|\\.)*"', '":0').unique()
    return {name for shape in shapes for name in json.loads(shape)}


class SourceKind(Enum):
    FILE = auto()  # Ends, and can be read again.
    PIPE = auto()  # May never end, and cannot be read again.
    LIVE = auto()  # Never ends: posts come as they are written.


class SourceState(StrEnum):
    CATCHING_UP = auto()
    LIVE = auto()
    DOWN = auto()
    ENDED = auto()


class SourceError(MoodwireError):
    """A source cannot be read, or read further. The text is one line that names the cause and the fix."""


@dataclass(frozen=True)
class Batch:
    """Items of one source. Once they are safe, reading may resume from `cursor`."""

    items: pl.DataFrame
    source_key: str
    cursor: str | None
    state: SourceState = SourceState.CATCHING_UP
    read_until_ms: int | None = None  # All that a live source published before then has been read.
    missed_ms: tuple[int, int] | None = None  # A span whose posts a live source can no longer give.


class Source(Protocol):
    @property
    def name(self) -> str:
        """What the user called it, for messages. Holds no secret."""
        ...

    @property
    def key(self) -> str:
        """What its cursor is saved under: the same for the same content or stream in every run."""
        ...

    @property
    def kind(self) -> SourceKind: ...

    def batches(self, cursor: str | None, stop: Event) -> Iterator[Batch]:
        """Read what follows `cursor`, until the source ends or `stop` is set."""
        ...


def no_items() -> pl.DataFrame:
    return ITEM_SCHEMA.to_frame()


def nulls(name: str, dtype: pl.DataType, length: int) -> pl.Series:
    """Many times quicker than `Series.clear`, which counts where Kafka's batches are small."""
    return _one_null(name, dtype).new_from_index(0, length)


@cache
def _one_null(name: str, dtype: pl.DataType) -> pl.Series:
    return pl.Series(name, [None], dtype)


def without_reposts(items: pl.DataFrame) -> pl.DataFrame:
    return items.with_columns(pl.col("dropped").fill_null(pl.when("repost").then(pl.lit("repost"))))
