"""The messages in a Slack workspace's export."""

import re
from collections.abc import Callable
from typing import Any

import msgspec
import polars as pl
from msgspec import Struct

from ..markup import unescape
from ..posts import NOT_A_POST, RawItem, RawPost, total

SOURCE = "slack"
DAY_FILE = re.compile(r"\d{4}-\d\d-\d\d\.json")

# Every other subtype is a notice, such as that someone has joined.
_WRITTEN_BY_SOMEONE = (None, "thread_broadcast", "file_share", "me_message", "bot_message")
_LINK = re.compile(r"<(?:!|(?=[@#]))?([^<>|]*)(?:\|([^<>]*))?>")


class _SlackUser(Struct):
    id: str = ""
    name: str | None = None


class SlackMessage(Struct):
    ts: str  # Unique only within its channel, so it is no id.
    text: str = ""
    subtype: str | None = None
    user: str | None = None
    user_profile: _SlackUser | None = None
    reactions: tuple[dict[str, Any], ...] = ()
    reply_count: Any = None

    def items(self) -> list[RawItem]:
        if self.subtype not in _WRITTEN_BY_SOMEONE:
            return [NOT_A_POST]
        text = unescape(_LINK.sub(lambda link: link[2] or link[1], self.text))
        author = (self.user_profile and self.user_profile.name) or self.user
        engagement = total(self.reply_count, *(reaction.get("count") for reaction in self.reactions))
        return [RawPost(text, None, self.ts, SOURCE, author, engagement=engagement)]


def with_user_names(items: pl.DataFrame, read_file: Callable[[str], bytes | None]) -> pl.DataFrame:
    """Older exports give an author's id alone. Without a readable list of users, it stays."""
    if not items["author"].str.contains(r"^[UW][A-Z0-9]+$").any():
        return items
    try:
        users = msgspec.json.decode(read_file("../users.json") or b"", type=list[_SlackUser])
    except (msgspec.DecodeError, ValueError):
        return items
    return items.with_columns(pl.col("author").replace({user.id: user.name for user in users if user.name}))
