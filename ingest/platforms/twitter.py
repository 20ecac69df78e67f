"""Twitter v1.1, the personal X archive, and X API v2 as twarc saves it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

import msgspec
import polars as pl
from msgspec import Struct

from ..items import SourceError
from ..markup import unescape
from ..posts import RawItem, RawPost, deletion, total

SOURCE = "twitter"
NOTES_FILE = "note-tweet.js"  # Where the personal archive keeps the long posts that it cuts in tweets.js.

_METRICS = ("like_count", "retweet_count", "repost_count", "reply_count", "quote_count")
_OPENING_CHARS = 20


def _post(
    text: str,
    tweet_id: str | int,
    created_at: str | int | None,
    author: str | None,
    counts: Iterable[object],
    *,
    repost: bool,
) -> RawPost:
    url = f"https://x.com/{author or 'i'}/status/{tweet_id}"
    engagement = None if repost else total(*counts)  # A retweet carries its original's counts.
    return RawPost(unescape(text), tweet_id, created_at, SOURCE, author, url, repost, engagement)


class _User(Struct):
    id: str | int | None = None
    screen_name: str | None = None
    username: str | None = None


class _Extended(Struct):
    full_text: str


class _Edits(Struct):
    """The three ways in which v1.1 and the archive name an edited tweet's first version."""

    initial_tweet_id: str | None = None
    initialTweetId: str | None = None
    editTweetIds: tuple[str, ...] = ()

    def first_id(self) -> str | None:
        return self.initial_tweet_id or self.initialTweetId or next(iter(self.editTweetIds), None)


class Tweet(Struct):
    id_str: str | int | None = None
    id: str | int | float | None = None
    text: str | None = None
    full_text: str | None = None
    created_at: str | int | None = None
    timestamp_ms: str | int | None = None
    user: _User | str | None = None
    extended_tweet: _Extended | None = None
    retweeted_status: "Tweet | None" = None
    edit_history: _Edits | None = None
    edit_info: dict[str, _Edits] | None = None
    favorite_count: Any = None
    retweet_count: Any = None
    reply_count: Any = None
    quote_count: Any = None

    def whole_text(self) -> str:
        return self.extended_tweet.full_text if self.extended_tweet else self.full_text or self.text or ""

    def items(self) -> list[RawItem]:
        # An edit gets a new id. Under the first one, all versions are one post.
        edits = self.edit_history or next(iter((self.edit_info or {}).values()), None)
        tweet_id = (edits.first_id() if edits else None) or self.id_str or self.id
        if not isinstance(tweet_id, str | int):
            raise ValueError("the tweet has no exact id")
        author = self.user.screen_name if isinstance(self.user, _User) else self.user
        text = (self.retweeted_status or self).whole_text()
        created_at = self.created_at or self.timestamp_ms
        counts = self.favorite_count, self.retweet_count, self.reply_count, self.quote_count
        return [_post(text, tweet_id, created_at, author, counts, repost=self.retweeted_status is not None)]


class ArchivedTweet(Struct):
    tweet: Tweet

    def items(self) -> list[RawItem]:
        return self.tweet.items()


class _Deleted(Struct):
    status: Tweet | None = None


class DeleteNotice(Struct):
    delete: _Deleted

    def items(self) -> list[RawItem]:
        status = self.delete.status
        tweet_id = (status.id_str or status.id) if status else None
        return [deletion(SOURCE, tweet_id)] if isinstance(tweet_id, str | int) else []


class _Note(Struct):
    text: str


class _Text(Struct):
    """X has renamed tweets to posts in its keys, but not in its streams, so both names are read."""

    id: str | int
    text: str | None = None
    note_tweet: _Note | None = None
    note_post: _Note | None = None

    def whole_text(self) -> str | None:
        return (self.note_tweet or self.note_post or self).text


class _Reference(_Text):
    type: str = ""


class TweetV2(_Text):
    created_at: str | int | None = None
    author_id: str | int | None = None
    author: _User | str | None = None
    referenced_tweets: tuple[_Reference, ...] | None = None
    referenced_posts: tuple[_Reference, ...] | None = None
    edit_history_tweet_ids: tuple[str | int, ...] | None = None
    edit_history_post_ids: tuple[str | int, ...] | None = None
    public_metrics: dict[str, Any] | None = None

    def post(self, context: Mapping[str | int, _Text], users: Mapping[str | int | None, _User]) -> RawPost:
        text = self.whole_text()
        references = self.referenced_tweets or self.referenced_posts or ()
        retweeted = next((each for each in references if each.type in ("retweeted", "reposted")), None)
        if retweeted:
            text = context.get(retweeted.id, retweeted).whole_text() or text
        user = self.author or users.get(self.author_id)
        author = user.username if isinstance(user, _User) else user
        first_id = next(iter(self.edit_history_tweet_ids or self.edit_history_post_ids or ()), self.id)
        counts = map((self.public_metrics or {}).get, _METRICS)
        return _post(text or "", first_id, self.created_at, author, counts, repost=retweeted is not None)

    def items(self) -> list[RawItem]:
        return [self.post({}, {})]


class _Includes(Struct, frozen=True):
    tweets: Sequence[_Text] = ()
    posts: Sequence[_Text] = ()
    users: Sequence[_User] = ()


class XResponse(Struct):
    """A page or a line of the stream. What it includes is context, not posts."""

    data: list[TweetV2] | TweetV2
    includes: _Includes = _Includes()

    def items(self) -> list[RawItem]:
        context = {tweet.id: tweet for tweet in (*self.includes.tweets, *self.includes.posts)}
        users = {user.id: user for user in self.includes.users}
        tweets = self.data if isinstance(self.data, list) else [self.data]
        return [tweet.post(context, users) for tweet in tweets]


class _Core(msgspec.Struct):
    text: str


class _ArchivedNote(msgspec.Struct, rename="camel"):
    created_at: datetime
    core: _Core


def with_long_texts(frames: Iterator[pl.DataFrame], notes_script: bytes) -> Iterator[pl.DataFrame]:
    """A note does not name its tweet. It is the one written within a second that holds the note's opening."""
    try:
        entries = msgspec.json.decode(notes_script.partition(b"=")[2], type=list[dict[str, _ArchivedNote]])
    except (msgspec.DecodeError, ValueError) as error:
        yield from frames
        raise SourceError(f"long posts stay cut, as {NOTES_FILE} cannot be read ({error})") from None
    by_second: dict[int, list[str]] = {}
    for note in (note for entry in entries for note in entry.values()):
        for slack_s in (-1, 0, 1):
            by_second.setdefault(int(note.created_at.timestamp()) + slack_s, []).append(
                unescape(note.core.text)
            )

    def whole(text: str | None, created_at_ms: int | None) -> str | None:
        notes = by_second.get((created_at_ms or 0) // 1000, [])
        return next((note for note in notes if text and "…" in text and note[:_OPENING_CHARS] in text), text)

    for frame in frames:
        texts = [whole(*row) for row in frame.select("text", "created_at_ms").iter_rows()]
        yield frame.with_columns(text=pl.Series(texts, dtype=pl.String))
