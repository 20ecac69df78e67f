"""Mastodon statuses, and the frames of its stream."""

from typing import Any

import msgspec
from msgspec import Struct

from ..markup import html_to_text
from ..posts import RawItem, RawPost, deletion, total

SOURCE = "mastodon"


class _Poster(Struct):
    acct: str | None = None


class Toot(Struct):
    """What the API calls a status."""

    uri: str  # The same on every server, which `id` is not.
    content: str | None = None
    spoiler_text: str | None = None
    created_at: str | None = None
    url: str | None = None
    account: _Poster | None = None
    reblog: "Toot | None" = None
    favourites_count: Any = None
    reblogs_count: Any = None
    replies_count: Any = None

    def items(self) -> list[RawItem]:
        shown = self.reblog or self
        text = "\n".join(filter(None, [shown.spoiler_text, html_to_text(shown.content or "")]))
        author = self.account.acct if self.account else None
        repost = self.reblog is not None
        engagement = total(self.favourites_count, self.reblogs_count, self.replies_count)
        return [RawPost(text, self.uri, self.created_at, SOURCE, author, shown.url, repost, engagement)]


class StreamEvent(Struct):
    event: str
    payload: Any = None

    def items(self) -> list[RawItem]:
        if self.event == "delete":
            # This is the server's own id, not the `uri`: only a reader that saw the status can pair them.
            return [deletion(SOURCE, str(self.payload))]
        if self.event != "update":
            return []
        status = msgspec.json.decode(self.payload) if isinstance(self.payload, str) else self.payload
        return msgspec.convert(status, Toot).items()
