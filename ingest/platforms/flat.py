"""A record of no known format: its keys are found as a table's columns are."""

import re
from collections.abc import Callable, Sequence
from typing import Any, cast

import msgspec

from .fields import YES, Fields, find_fields, missing_fields
from .posts import Drop, Item, Post, account_deletion, deletion

Record = dict[str, Any]

_LARGEST_EXACT_FLOAT = 2**53
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d")


def flat_reader(keys: Sequence[str], fields: Fields) -> Callable[[Record], Item]:
    """A reader for the records that have these keys."""
    if problem := missing_fields(keys, fields):
        return lambda record: Drop("malformed", problem)
    found = {part: keys[position] for part, position in find_fields(keys, fields).items()}
    text_key = found["text"]
    id_key, time_key, hour_key, source_key, author_key, url_key, repost_key = (
        found.get(part, "\0")
        for part in ("id", "created_at", "time_of_day", "source", "author", "url", "repost")
    )

    def read(record: Record) -> Item:
        text, created_at, hour = record[text_key], record.get(time_key), record.get(hour_key)
        if text is not None and type(text) is not str:
            return Drop("empty") if text != text else Drop("malformed", f"`{text_key[:40]}` is not a string")
        if created_at is not None and type(created_at) is not str:
            created_at = str(_unwrap(created_at))
        if type(hour) is str and created_at and ":" not in created_at and _TIME_OF_DAY.match(hour):
            created_at = f"{created_at} {hour}"
        post_id, source, url = record.get(id_key), record.get(source_key), record.get(url_key)
        author, repost = record.get(author_key), record.get(repost_key)
        return Post(
            text or "",
            post_id if post_id is None or type(post_id) is str else _id(_unwrap(post_id)),
            created_at,
            source if type(source) is str else None,
            author if author is None or type(author) is str else _handle(author),
            url if type(url) is str else None,
            repost is not None and bool(YES.match(str(repost))),
        )

    return read


def delete_notice(record: Record) -> Drop:
    source = record["source"] if isinstance(record.get("source"), str) else None
    if "id" in record:
        return deletion(source, _id(record["id"]))
    return account_deletion(source, msgspec.convert(record["author"], str))


def rows_of_columns(record: Record) -> list[Record]:
    """The rows of a table that pandas saved by column (its default) or split. Else none."""
    try:
        if "columns" in record and "data" in record:
            names, rows = msgspec.convert(
                (record["columns"], record["data"]), tuple[list[str], list[list[Any]]]
            )
            return [dict(zip(names, row, strict=False)) for row in rows]
        columns = msgspec.convert(record, dict[str, dict[int, Any]], strict=False)
    except msgspec.ValidationError:
        return []
    return [
        {name: cells.get(row) for name, cells in columns.items()} for row in next(iter(columns.values()), ())
    ]


def spread(record: Record, prefix: str = "") -> Record:
    """The record with its nested keys under dotted names, such as `post.body`."""
    spread_out: Record = {}
    for key, value in record.items():
        nested = isinstance(value, dict)
        spread_out |= spread(cast(Record, value), f"{prefix}{key}.") if nested else {f"{prefix}{key}": value}
    return spread_out


def _unwrap(value: object) -> object:
    """MongoDB exports write `{"$date": ...}` and `{"$numberLong": ...}`."""
    while isinstance(value, dict) and len(inner := cast(Record, value)) == 1:
        value = next(iter(inner.values()))
    return cast(object, value)


def _id(value: object) -> str:
    if value != value:  # NaN, which pandas writes for a missing id.
        return ""
    if isinstance(value, float) and value.is_integer() and abs(value) < _LARGEST_EXACT_FLOAT:
        return str(int(value))
    if type(value) not in (str, int):
        raise ValueError("the id is neither a string nor an exact integer")
    return str(value)


def _handle(author: object) -> str | None:
    if isinstance(author, dict):
        user = cast(Record, author)
        author = user.get("screen_name") or user.get("username") or user.get("handle") or user.get("name")
    return str(author) if isinstance(author, str | int) else None
