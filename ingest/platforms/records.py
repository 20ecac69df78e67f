"""Tell a JSON record's format from its keys, and read it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Protocol, cast

import msgspec
import polars as pl

from . import bluesky, mastodon, reddit, telegram, twitter, youtube
from .fields import USUAL_FIELDS, Fields, missing_fields
from .flat import Record, delete_notice, flat_reader, rows_of_columns, spread
from .posts import NOT_A_POST, Drop, Item, to_frame

MAX_NESTING = 32


class _Format(Protocol):
    def items(self) -> list[Item]: ...


def _has(key: str, *inner_keys: str) -> Callable[[Record], bool]:
    """Whether `key` holds an object with one of the inner keys, or a list that starts with one."""

    def test(record: Record) -> bool:
        value: Any = record[key]
        inner: Any = cast(list[Any], value)[0] if isinstance(value, list) and value else cast(Any, value)
        return isinstance(inner, dict) and any(each in inner for each in inner_keys)

    return test


def _always(record: Record) -> bool:
    return True


def _is_response(record: Record) -> bool:
    """Other APIs have `data` too. X's has a tweet's id, and only the keys of a tweet if no more was asked."""
    data: Any = record["data"]
    first: Any = next(iter(cast(list[Any], data)), None) if isinstance(data, list) else data
    if not isinstance(first, dict) or not {"id", "text"} <= (tweet := cast(Record, first)).keys():
        return False
    marks = {"includes", "matching_rules", "__twarc", "edit_history_tweet_ids", "referenced_tweets"}
    is_tweet_id = isinstance(tweet["id"], str) and tweet["id"].isdigit() and len(tweet["id"]) >= 17
    return is_tweet_id or not marks.isdisjoint([*record, *tweet])


# The keys that a format always has, a closer look where those are common words, and its shape.
_FORMATS: Sequence[tuple[str, Callable[[Record], bool], type[_Format]]] = (
    ("id_str text", _always, twitter.Tweet),
    ("id_str full_text", _always, twitter.Tweet),
    ("id retweeted_status", _always, twitter.Tweet),
    ("id extended_tweet", _always, twitter.Tweet),
    ("id text user", _has("user", "screen_name"), twitter.Tweet),
    ("tweet", _has("tweet", "id_str", "full_text"), twitter.ArchivedTweet),
    ("delete", _has("delete", "status", "favorite"), twitter.DeleteNotice),
    ("data", _is_response, twitter.Response),
    ("id text edit_history_tweet_ids", _always, twitter.TweetV2),
    ("id text referenced_tweets", _always, twitter.TweetV2),
    ("id text note_tweet", _always, twitter.TweetV2),
    ("id text __twarc", _always, twitter.TweetV2),
    ("id text author_id public_metrics", _always, twitter.TweetV2),
    ("did time_us kind", _always, bluesky.EventV1),
    ("$type payload", _always, bluesky.EventV2),
    ("$type did seq", _always, bluesky.PayloadV2),
    ("uri record author indexedAt", _always, bluesky.PostView),
    ("uri content account", _always, mastodon.Status),
    ("event stream", _always, mastodon.Frame),
    ("event payload", _always, mastodon.Frame),
    ("id created_utc body", _always, reddit.Entry),
    ("id created_utc title", _always, reddit.Entry),
    ("id snippet", _has("snippet", "topLevelComment", "textDisplay", "textOriginal"), youtube.Comment),
    ("cid text time", _always, youtube.DownloadedComment),
    ("id type messages", lambda record: isinstance(record["messages"], list), telegram.Chat),
)
# What the streams and APIs send besides posts.
_NOTICES = frozenset(
    {"limit", "scrub_geo", "status_withheld", "user_withheld", "warning", "disconnect", "friends"}
    | {"errors", "error", "meta", "__twarc", "pageInfo"}
)
CONTEXT_KEYS = frozenset({"includes", "errors", "meta"})


@dataclass(frozen=True)
class _Shape:
    """What the keys alone say of a record. Most files have a handful of shapes."""

    formats: Sequence[tuple[Callable[[Record], bool], type[_Format]]]
    read_flat: Callable[[Record], Item]
    may_wrap: bool  # As in `{"message": "OK", "data": [...]}`.


@lru_cache(maxsize=1024)
def _shape(keys: tuple[str, ...], fields: Fields) -> _Shape:
    read_flat = flat_reader(keys, fields)
    if fields.text and not missing_fields(keys, fields):  # The user's word outranks a format's.
        return _Shape((), read_flat, may_wrap=False)
    formats = [(test, shape) for marks, test, shape in _FORMATS if set(marks.split()).issubset(keys)]
    return _Shape(formats, read_flat, "message" in keys and not {"data", "items", "results"}.isdisjoint(keys))


def is_plain(keys: tuple[str, ...], fields: Fields) -> bool:
    """Whether a record with these keys is a post with no format, whatever their values."""
    shape = _shape(keys, fields)
    return not (shape.formats or shape.may_wrap or "deletes" in keys or missing_fields(keys, fields))


def items_from_records(records: Iterable[object]) -> pl.DataFrame:
    """The items of parsed JSON values, at least one for each. Never raises on a bad record."""
    return to_frame([item for record in records for item in read_record(record)])


def read_record(record: object, fields: Fields = USUAL_FIELDS) -> list[Item]:
    if not isinstance(record, list):
        return _read_each([record], fields, 0) or [NOT_A_POST]
    items = _read_each(cast(list[object], record), fields, 0)
    return (items if _any_known(items) else items[:1]) or [NOT_A_POST]


def _read_each(values: Sequence[object], fields: Fields, depth: int) -> list[Item]:
    items: list[Item] = []
    for value in values:
        try:
            if not isinstance(value, dict) or depth >= MAX_NESTING:
                raise ValueError("a post is a JSON object")
            items += _read(cast(Record, value), fields, depth)
        except (ValueError, msgspec.MsgspecError, RecursionError) as error:
            items.append(Drop("malformed", str(error)[:2000]))
    return items


def _read(record: Record, fields: Fields, depth: int) -> list[Item]:
    shape = _shape(tuple(record), fields)
    for test, layout in shape.formats:
        if test(record):
            return msgspec.convert(record, layout).items()
    if record.get("deletes") is True and ("id" in record or "author" in record):
        return [delete_notice(record)]
    item = shape.read_flat(record)
    if item.dropped is None and not shape.may_wrap:
        return [item]
    is_notice = item.dropped and "text" not in record and not _NOTICES.isdisjoint(record)
    return _read_inner(record, fields, depth + 1) or ([] if is_notice else [item])


def _read_inner(record: Record, fields: Fields, depth: int) -> list[Item]:
    """The posts under a dotted name, in columns, or inside a wrapper such as `{"items": [...]}`."""
    if any("." in name for name in fields.named().values()):
        spread_out = spread(record)
        if (item := _shape(tuple(spread_out), fields).read_flat(spread_out)).dropped is None:
            return [item]
    if _any_known(rows := _read_each(rows_of_columns(record), fields, depth)):
        return rows
    items: list[Item] = []
    for key, value in record.items():
        if key not in CONTEXT_KEYS and key != "text" and isinstance(value, list | dict):
            inner = cast(list[object], value) if isinstance(value, list) else [cast(object, value)]
            if _any_known(found := _read_each(inner, fields, depth)):
                items += found
    return items


def _any_known(items: Sequence[Item]) -> bool:
    return any(item.dropped != "malformed" for item in items)
