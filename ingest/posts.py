"""Raw items, which are what a reader makes of a record, and the rules that turn them into items."""

import json
import re
from collections.abc import Sequence
from typing import Annotated, ClassVar

import msgspec
import polars as pl

from .items import ITEM_SCHEMA, nulls
from .times import Times, parse_times

# Escaped at six bytes for one, a post at all three limits still fits Kafka's default record of 1 MB.
MAX_TEXT_BYTES = 128 * 1024
MAX_FIELD_BYTES = 4 * 1024
MAX_KEPT_BYTES = 32 * 1024
MAX_COUNT = 10**12

# Items as they were written: the time is still text, and no rule has been applied.
RAW_SCHEMA = pl.Schema(
    {name: kind for name, kind in ITEM_SCHEMA.items() if name not in ("created_at_ms", "file", "file_row")}
    | {"created_at": pl.String}
)

Count = Annotated[int, msgspec.Meta(ge=0, le=MAX_COUNT)]

_WRITTEN_COUNT = re.compile(r"(\d{1,3}(?:[,.\s]\d{3}){1,3})|(\d{1,12}(?:[.,]\d+)?(?:e\+?\d\d?)?)\s?([km]?)")
_encode_fields = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class RawPost(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    """A post in the wire format, into which every other format is turned."""

    text: str
    id: str | int | None = None
    created_at: str | int | float | None = None
    source: str | None = None
    author: str | None = None
    url: str | None = None
    repost: bool | None = None
    engagement: Count | None = None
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


RawItem = RawPost | Drop
NOT_A_POST = Drop("not_a_post")


def deletion(source: str | None, post_id: str | int) -> Drop:
    return Drop("not_a_post", source=source, id=post_id, deletes=True)


def account_deletion(source: str | None, author: str) -> Drop:
    return Drop("not_a_post", source=source, deletes=True, author=author)


def total(*counts: object) -> int | None:
    """The sum of the values that are counts, or None if none is. Sites write -1 for a hidden count."""
    found = None
    for count in counts:
        number = count if count is None or type(count) is int else _written_count(count)
        if number is not None and 0 <= number <= MAX_COUNT:
            found = number if found is None else found + number
    return found


def _written_count(count: object) -> int | None:
    """Such as `12`, `12.0`, `1,234` or `1.2K`."""
    written = _WRITTEN_COUNT.fullmatch(str(count).lower()) if isinstance(count, str | float) else None
    if not written:
        return None
    if written[1]:
        return int(re.sub(r"\D", "", written[1]))
    return round(float(written[2].replace(",", ".")) * {"": 1, "k": 10**3, "m": 10**6}[written[3]])


def raw_frame(items: Sequence[RawItem]) -> pl.DataFrame:
    drops = {row: item for row, item in enumerate(items) if type(item) is Drop}

    def of_drops(name: str) -> pl.Series:
        column = nulls(name, RAW_SCHEMA[name], len(items))
        if drops:
            column.scatter(list(drops), _column(name, [getattr(drop, name) for drop in drops.values()]))
        return column

    return pl.DataFrame(
        [
            _column("text", [item.text for item in items]),
            _column("id", [item.id for item in items]),
            _column("source", [item.source for item in items]),
            _column("author", [item.author for item in items]),
            _column("url", [item.url for item in items]),
            _column("repost", [item.repost for item in items]),
            of_drops("dropped"),
            of_drops("detail"),
            of_drops("deletes"),
            _column("engagement", [item.engagement for item in items]),
            _column("fields", [_encode_fields(item.fields) if item.fields else None for item in items]),
            _column("created_at", [item.created_at for item in items]),
        ]
    )


def _column(name: str, values: list[str | float | None]) -> pl.Series:
    if not values or (values[0] is None and values.count(None) == len(values)):
        return nulls(name, RAW_SCHEMA[name], len(values))
    try:
        return pl.Series(name, values, dtype=RAW_SCHEMA[name])
    except TypeError:
        return _column(name, [None if value is None else str(value) for value in values])
    except UnicodeEncodeError:  # Half of a surrogate pair is what cutting a post inside an emoji leaves.
        return _column(name, [each and str(each).encode(errors="ignore").decode() for each in values])


def _rules() -> list[pl.Expr]:
    text, written, dropped = pl.col("text"), pl.when("unreadable").then("created_at"), pl.col("dropped")
    too_large = (
        (text.str.len_bytes() > MAX_TEXT_BYTES)
        | (pl.max_horizontal(pl.col("id", "source", "author", "url").str.len_bytes()) > MAX_FIELD_BYTES)
        | (pl.col("fields").str.len_bytes() > MAX_KEPT_BYTES)
    )
    limits = (
        f"the text is over {MAX_TEXT_BYTES:,} bytes, the kept fields are over {MAX_KEPT_BYTES:,}, "
        f"or another field is over {MAX_FIELD_BYTES:,}"
    )
    empty = text.str.contains(r"^\s*(?:\[deleted\]|\[removed\])?\s*$").fill_null(True)
    judged = {
        "dropped": pl.when(too_large)
        .then(pl.lit("too_large"))
        .when(dropped.is_not_null())
        .then(dropped)
        .when(empty)
        .then(pl.lit("empty"))
        .when("unreadable")
        .then(pl.lit("malformed")),
        "detail": pl.when(too_large)
        .then(pl.lit(limits))
        .when(pl.col("unreadable") & ~empty)
        .then(pl.lit("cannot read the time '") + written.str.head(60).str.replace_all(r"\s", " ") + "'")
        .otherwise("detail"),
        "id": pl.when(pl.col("id") != "").then("id"),
        "repost": (pl.col("repost") | text.str.contains(r"^RT @\w+:")).fill_null(False),
        "deletes": (pl.col("deletes") & ~too_large.fill_null(False)).fill_null(False),
    }
    return [rule.alias(name) for name, rule in judged.items()]


_RULES = _rules()


def to_items(raw: pl.DataFrame, times: Times | None = None) -> pl.DataFrame:
    """Apply the rules that hold for every format. Each row is judged alone. Times are UTC unless given."""
    times = times or parse_times(raw["created_at"])
    timed = raw.hstack([times.unix_ms.alias("created_at_ms"), times.unreadable.alias("unreadable")])
    columns = {each.name: each for each in (*timed.get_columns(), *timed.select(_RULES).get_columns())}
    return pl.DataFrame(
        [
            columns[name] if name in columns else nulls(name, kind, len(raw))
            for name, kind in ITEM_SCHEMA.items()
        ]
    )
