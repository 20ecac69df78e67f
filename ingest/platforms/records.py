"""Tell from its keys which platform wrote a JSON record."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, Protocol, cast

import msgspec
import polars as pl

from ..posts import NOT_A_POST, Drop, RawItem, RawPost, raw_frame, to_items
from . import bluesky, mastodon, reddit, slack, telegram, twitter, youtube

Record = dict[str, Any]

# All that reading a record of the wrong shape can raise.
BAD_RECORD = (ValueError, msgspec.MsgspecError, RecursionError)
# What the streams and APIs send besides posts.
NOTICE_KEYS = frozenset(
    {"limit", "scrub_geo", "status_withheld", "user_withheld", "warning", "disconnect", "friends"}
    | {"errors", "error", "meta", "__twarc", "pageInfo"}
)


class _Readable(Protocol):
    def items(self) -> list[RawItem]: ...


class RecordType(NamedTuple):
    platform: str
    keys: str  # That it always has.
    struct: type[_Readable]
    test: Callable[[Record], bool] = bool  # A closer look, where the keys are common words.
    list_key: str | None = None  # Where a record of many posts holds them, one for each item.

    def read(self, record: Record) -> list[RawItem]:
        return msgspec.convert(record, self.struct).items()


def _first(value: object) -> Record:
    """The object, or the first in a list of objects. Else an empty one."""
    first = next(iter(cast(list[object], value)), None) if isinstance(value, list) else value
    return cast(Record, first) if isinstance(first, dict) else {}


def _has(key: str, *inner_keys: str) -> Callable[[Record], bool]:
    return lambda record: not _first(record[key]).keys().isdisjoint(inner_keys)


def _is_tweet(record: Record) -> bool:
    return "screen_name" in _first(record["user"]) and "mid" not in record  # Weibo copied X's keys.


def _is_chat(record: Record) -> bool:
    return isinstance(record["messages"], list)


def _has_slack_time(record: Record) -> bool:
    return re.fullmatch(r"\d{10}\.\d{6}", str(record["ts"])) is not None


_X_MARKS = frozenset(
    {"includes", "matching_rules", "__twarc", "edit_history_tweet_ids", "referenced_tweets"}
    | {"edit_history_post_ids", "referenced_posts"}
)


def _is_x_response(record: Record) -> bool:
    """Other APIs have `data` too. X's has a tweet's id, and only the keys of a tweet if no more was asked."""
    if not {"id", "text"} <= (tweet := _first(record["data"])).keys():
        return False
    is_tweet_id = isinstance(tweet["id"], str) and tweet["id"].isdigit() and len(tweet["id"]) >= 17
    return is_tweet_id or not _X_MARKS.isdisjoint([*record, *tweet])


_RECORD_TYPES = (
    RecordType("Reddit", "id created_utc body", reddit.Thing),
    RecordType("Reddit", "id created_utc title", reddit.Thing),
    RecordType("X", "id_str text", twitter.Tweet),
    RecordType("X", "id_str full_text", twitter.Tweet),
    RecordType("X", "id retweeted_status", twitter.Tweet),
    RecordType("X", "id extended_tweet", twitter.Tweet),
    RecordType("X", "id text user", twitter.Tweet, _is_tweet),
    RecordType("X", "tweet", twitter.ArchivedTweet, _has("tweet", "id_str", "full_text")),
    RecordType("X", "delete", twitter.DeleteNotice, _has("delete", "status", "favorite")),
    RecordType("X", "data", twitter.XResponse, _is_x_response, "data"),
    *(
        RecordType("X", f"id text {key}", twitter.TweetV2)
        for key in (*sorted(_X_MARKS - {"includes"}), "note_tweet", "note_post", "author_id public_metrics")
    ),
    RecordType("Bluesky", "did time_us kind", bluesky.EventV1),
    RecordType("Bluesky", "$type payload", bluesky.EventV2),
    RecordType("Bluesky", "$type did seq", bluesky.PayloadV2),
    RecordType("Bluesky", "uri record author indexedAt", bluesky.PostView),
    RecordType("Mastodon", "uri content account", mastodon.Toot),
    RecordType("Mastodon", "event stream", mastodon.StreamEvent),
    RecordType("Mastodon", "event payload", mastodon.StreamEvent),
    RecordType(
        "YouTube",
        "id snippet",
        youtube.Comment,
        _has("snippet", "topLevelComment", "textDisplay", "textOriginal"),
    ),
    RecordType("YouTube", "cid text time", youtube.DownloadedComment),
    RecordType("Telegram", "id type messages", telegram.Chat, _is_chat, "messages"),
    RecordType("Slack", "type ts text", slack.SlackMessage, _has_slack_time),
)


@lru_cache(maxsize=1024)
def record_types(keys: tuple[str, ...]) -> Sequence[RecordType]:
    """The types that a record with these keys may be of. It is of the first whose test it passes."""
    return [each for each in _RECORD_TYPES if set(each.keys.split()).issubset(keys)]


def items_from_records(records: Iterable[object]) -> pl.DataFrame:
    """The items of a platform's records or the wire's posts: at least one each. Never raises on a bad one."""
    return to_items(raw_frame([item for record in records for item in _read(record) or [NOT_A_POST]]))


def _read(value: object) -> list[RawItem]:
    try:
        record = msgspec.convert(value, Record)
        for each in record_types(tuple(record)):
            if each.test(record):
                return each.read(record)
        return [msgspec.convert(record, RawPost)] if NOTICE_KEYS.isdisjoint(record) else []
    except BAD_RECORD as error:
        return [malformed(error)]


def malformed(error: Exception) -> Drop:
    return Drop("malformed", str(error)[:2000])
