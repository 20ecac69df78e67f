"""The messages in a Slack workspace's export."""

import re
from typing import Any

import msgspec
from msgspec import Struct

from ..markup import unescape
from ..posts import NOT_A_POST, RawItem, RawPost, total

SOURCE = "slack"
DAY_FILE = re.compile(r"\d{4}-\d\d-\d\d\.json")
USERS_FILE = "../users.json"

# Every other subtype is a notice, such as that someone has joined.
_WRITTEN_BY_SOMEONE = (None, "thread_broadcast", "file_share", "me_message", "bot_message")
_LINK = re.compile(r"<(?:!|(?=[@#]))?([^<>|]*)(?:\|([^<>]*))?>")


class _Member(Struct):
    id: str = ""
    name: str | None = None


class SlackMessage(Struct):
    ts: str  # Unique only within its channel, so it is no id.
    text: str = ""
    subtype: str | None = None
    user: str | None = None
    user_profile: _Member | None = None
    reactions: tuple[dict[str, Any], ...] = ()
    reply_count: Any = None

    def items(self) -> list[RawItem]:
        if self.subtype not in _WRITTEN_BY_SOMEONE:
            return [NOT_A_POST]
        text = unescape(_LINK.sub(lambda link: link[2] or link[1], self.text))
        author = (self.user_profile and self.user_profile.name) or self.user
        engagement = total(self.reply_count, *(reaction.get("count") for reaction in self.reactions))
        return [RawPost(text, None, self.ts, SOURCE, author, engagement=engagement)]


def user_names(users_file: bytes) -> dict[str, str]:
    """Each user's name by id. Without them the ids stand as the authors."""
    try:
        return {
            user.id: user.name for user in msgspec.json.decode(users_file, type=list[_Member]) if user.name
        }
    except (msgspec.DecodeError, ValueError):
        return {}
