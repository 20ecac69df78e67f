"""Mastodon statuses, and the frames of its stream."""

from typing import Any

import msgspec
from msgspec import Struct

from .markup import html_to_text
from .posts import Item, Post, deletion

SOURCE = "mastodon"


class _Account(Struct):
    acct: str | None = None


class Status(Struct):
    uri: str  # The same on every server, which `id` is not.
    content: str | None = None
    spoiler_text: str | None = None
    created_at: str | None = None
    url: str | None = None
    account: _Account | None = None
    reblog: "Status | None" = None

    def items(self) -> list[Item]:
        shown = self.reblog or self
        text = "\n".join(filter(None, [shown.spoiler_text, html_to_text(shown.content or "")]))
        author = self.account.acct if self.account else None
        return [Post(text, self.uri, self.created_at, SOURCE, author, shown.url, self.reblog is not None)]


class Frame(Struct):
    event: str
    payload: Any = None

    def items(self) -> list[Item]:
        if self.event == "delete":
            # This is the server's own id, not the `uri`: only a reader that saw the status can pair them.
            return [deletion(SOURCE, str(self.payload))]
        if self.event != "update":
            return []
        status = msgspec.json.decode(self.payload) if isinstance(self.payload, str) else self.payload
        return msgspec.convert(status, Status).items()
