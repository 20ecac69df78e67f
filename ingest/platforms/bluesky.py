"""Bluesky: the events of Jetstream v1 and v2, and the posts that its API returns."""

from typing import Any

from msgspec import Struct, convert

from ..posts import RawItem, RawPost, account_deletion, deletion, total

SOURCE = "bluesky"
_POSTS = "app.bsky.feed.post"


class _PostRecord(Struct):
    text: str = ""


class _Commit(Struct):
    operation: str = ""
    collection: str = ""
    rkey: str = ""
    record: Any = None  # Its shape depends on the collection.

    def changes(self, did: str, seen_at: str | int | None) -> list[RawItem]:
        """The time is when the server saw the post: its own is whatever the client wrote."""
        uri = f"at://{did}/{_POSTS}/{self.rkey}"
        if self.collection != _POSTS or self.operation not in ("create", "delete"):
            return []
        if self.operation == "delete":
            return [deletion(SOURCE, uri)]
        return [
            RawPost(convert(self.record, _PostRecord).text, uri, seen_at, SOURCE, did, _url(did, self.rkey))
        ]


def _url(author: str, rkey: str) -> str:
    return f"https://bsky.app/profile/{author}/post/{rkey}"


class _Account(Struct):
    status: str | None = None

    def changes(self, did: str) -> list[RawItem]:
        """An account that is only deactivated or suspended may come back, with its posts."""
        return [account_deletion(SOURCE, did)] if self.status in ("deleted", "takendown") else []


class EventV1(Struct):
    did: str
    time_us: int
    commit: _Commit | None = None
    account: _Account | None = None

    def items(self) -> list[RawItem]:
        if self.account:
            return self.account.changes(self.did)
        return self.commit.changes(self.did, self.time_us) if self.commit else []


class PayloadV2(_Commit):
    did: str = ""
    time: str | None = None
    account: _Account | None = None

    def items(self) -> list[RawItem]:
        return self.account.changes(self.did) if self.account else self.changes(self.did, self.time)


class EventV2(Struct):
    payload: PayloadV2

    def items(self) -> list[RawItem]:
        return self.payload.items()


class _Author(Struct):
    handle: str


class PostView(Struct, rename="camel"):
    uri: str
    record: _PostRecord
    author: _Author
    indexed_at: str
    like_count: Any = None
    repost_count: Any = None
    reply_count: Any = None
    quote_count: Any = None

    def items(self) -> list[RawItem]:
        url = _url(self.author.handle, self.uri.rpartition("/")[2])
        post = RawPost(self.record.text, self.uri, self.indexed_at, SOURCE, self.author.handle, url)
        post.engagement = total(self.like_count, self.repost_count, self.reply_count, self.quote_count)
        return [post]
