"""What a format makes of a record, and the rules that turn a run of them into a frame of items."""

from collections.abc import Sequence
from typing import Annotated, ClassVar

import msgspec
import polars as pl

from ..items import ITEM_SCHEMA
from .times import ISO_CLOCK, Clock, parse_times

# Escaped at six bytes for one, a post at both limits still fits Kafka's default record of 1 MB.
MAX_TEXT_BYTES = 128 * 1024
MAX_FIELD_BYTES = 4 * 1024
UNREADABLE_TIME = "cannot read the time"

# A draft is a frame of items as they were written: the time is still text, and no rule has been applied.
DRAFT_SCHEMA = pl.Schema(
    {name: kind for name, kind in ITEM_SCHEMA.items() if name not in ("created_at_ms", "file", "file_row")}
    | {"created_at": pl.String}
)


class Post(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    """A post in the wire format, into which every other format is turned."""

    text: str
    id: str | int | None = None
    created_at: str | int | float | None = None
    source: str | None = None
    author: str | None = None
    url: str | None = None
    repost: bool | None = None
    engagement: Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)] | None = None
    fields: dict[str, str] | None = None
    lang: str | None = None  # Often wrong, so never used. Named only to keep such posts on the quick path.

    dropped: ClassVar[None] = None


class Drop(msgspec.Struct, frozen=True, gc=False):
    """An item that is no post."""

    dropped: str
    detail: str | None = None
    source: str | None = None
    id: str | int | None = None
    deletes: bool = False
    author: str | None = None

    text: ClassVar[None] = None
    created_at: ClassVar[None] = None
    url: ClassVar[None] = None
    repost: ClassVar[None] = None
    engagement: ClassVar[None] = None
    fields: ClassVar[None] = None


Item = Post | Drop
NOT_A_POST = Drop("not_a_post")


def deletion(source: str | None, post_id: str | int) -> Drop:
    return Drop("not_a_post", source=source, id=post_id, deletes=True)


def account_deletion(source: str | None, author: str) -> Drop:
    return Drop("not_a_post", source=source, deletes=True, author=author)


def to_frame(items: Sequence[Item]) -> pl.DataFrame:
    return finish(to_draft(items), ISO_CLOCK)


def to_draft(items: Sequence[Item]) -> pl.DataFrame:
    drops = {row: item for row, item in enumerate(items) if type(item) is Drop}

    def of_drops(name: str) -> pl.Series:
        column = pl.Series(name, dtype=DRAFT_SCHEMA[name]).clear(len(items))
        values = [getattr(drop, name) for drop in drops.values()]
        if drops:
            column.scatter(list(drops), _strings(name, values) if column.dtype == pl.String else values)
        return column

    return pl.DataFrame(
        [
            _strings("text", [item.text for item in items]),
            _strings("id", [item.id for item in items]),
            _strings("source", [item.source for item in items]),
            _strings("author", [item.author for item in items]),
            _strings("url", [item.url for item in items]),
            pl.Series("repost", [item.repost for item in items], dtype=pl.Boolean),
            of_drops("dropped"),
            of_drops("detail"),
            of_drops("deletes"),
            pl.Series("engagement", [item.engagement for item in items], dtype=pl.Int64),
            _strings("fields", [msgspec.json.encode(i.fields).decode() if i.fields else None for i in items]),
            _strings("created_at", [item.created_at for item in items]),
        ]
    )


def _strings(name: str, values: Sequence[str | float | None]) -> pl.Series:
    try:
        return pl.Series(name, values, dtype=pl.String)
    except TypeError:
        return _strings(name, [None if value is None else str(value) for value in values])
    except UnicodeEncodeError:  # Half of a surrogate pair is what cutting a post inside an emoji leaves.
        return _strings(name, [each and str(each).encode(errors="ignore").decode() for each in values])


def _rules() -> list[pl.Expr]:
    text, written, dropped = pl.col("text"), pl.when("unreadable").then("created_at"), pl.col("dropped")
    longest_field = pl.max_horizontal(pl.col("id", "source", "author", "url").str.len_bytes())
    too_large = (text.str.len_bytes() > MAX_TEXT_BYTES) | (longest_field > MAX_FIELD_BYTES)
    limits = f"the text is over {MAX_TEXT_BYTES:,} bytes, or another field is over {MAX_FIELD_BYTES:,}"
    empty = text.str.contains(r"^\s*(?:\[deleted\]|\[removed\])?\s*$").fill_null(True)
    return [
        pl.when(too_large)
        .then(pl.lit("too_large"))
        .when(dropped.is_not_null())
        .then(dropped)
        .when(empty)
        .then(pl.lit("empty"))
        .when("unreadable")
        .then(pl.lit("malformed"))
        .alias("dropped"),
        pl.when(too_large)
        .then(pl.lit(limits))
        .when(pl.col("unreadable") & ~empty)
        .then(pl.lit(f"{UNREADABLE_TIME} '") + written.str.head(60).str.replace_all(r"\s", " ") + "'")
        .otherwise("detail")
        .alias("detail"),
        pl.when(pl.col("id") != "").then("id"),
        (pl.col("repost") | text.str.contains(r"^RT @\w+:")).fill_null(False),
        (pl.col("deletes") & ~too_large.fill_null(False)).fill_null(False),
        pl.lit(None, pl.String).alias("file"),
        pl.lit(None, pl.Int64).alias("file_row"),
    ]


_RULES = _rules()


def finish(draft: pl.DataFrame, clock: Clock) -> pl.DataFrame:
    """Read the times and apply the rules that hold for every format. Each row is judged alone."""
    created_at_ms, unreadable = parse_times(draft["created_at"], clock)
    timed = draft.hstack([created_at_ms.alias("created_at_ms"), unreadable.alias("unreadable")])
    return timed.with_columns(_RULES).select(ITEM_SCHEMA.names())
