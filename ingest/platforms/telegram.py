"""A chat as Telegram Desktop exports it, in JSON or in HTML."""

import re
from collections.abc import Iterator
from typing import Any, cast

from msgspec import Struct, ValidationError, convert, field

from ..markup import html_to_text
from ..posts import NOT_A_POST, Drop, RawItem, RawPost, total

SOURCE = "telegram"
HTML_MESSAGE = '<div class="message '

_RICH_PARTS = ("text", "content", "summary", "caption", "blocks", "items", "rows", "cells")
_HTML_TIME = re.compile(r'<div class="[^"]*\bdate details" title="([^"]*)"')
_HTML_SENDER = re.compile(r'<div class="from_name">([^<]*)')
_HTML_TEXT = re.compile(r'<div class="text">(.*?)</div>', re.DOTALL)


class _TextSpan(Struct, gc=False):
    text: str = ""


class _Reaction(Struct, gc=False):
    count: Any = None


class _Message(Struct, gc=False):
    id: int
    type: str
    text: str | list[str | _TextSpan] = ""
    rich_message: Any = None
    date: str | None = None
    date_unixtime: str | int | None = None
    sender: str | None = field(default=None, name="from")
    forwarded_from: str | None = ""  # Null when the first sender's account is gone.
    reactions: tuple[_Reaction, ...] = ()


class Chat(Struct):
    id: int
    type: str
    messages: list[Any]

    def items(self) -> list[RawItem]:
        link = "https://t.me/c/" if self.type.endswith(("channel", "supergroup")) else None
        try:
            return [_item(message, self.id, link) for message in convert(self.messages, list[_Message])]
        except ValidationError as error:
            if len(self.messages) == 1:
                return [Drop("malformed", str(error))]
        # One by one, so that an odd message does not take the chat with it.
        return [item for message in self.messages for item in Chat(self.id, self.type, [message]).items()]


def _item(message: _Message, chat_id: int, link: str | None) -> RawItem:
    if message.type != "message":
        return NOT_A_POST
    text = message.text
    if not isinstance(text, str):
        text = "".join([span if isinstance(span, str) else span.text for span in text])
    post_id = f"{chat_id}/{message.id}"  # Message ids restart in each chat.
    return RawPost(
        text or _rich_text(message.rich_message, "\n"),
        post_id,
        message.date_unixtime or message.date,  # `date` is the exporter's local time.
        SOURCE,
        message.sender,
        link and link + post_id,
        message.forwarded_from != "",
        total(*[reaction.count for reaction in message.reactions]) if message.reactions else None,
    )


def _rich_text(part: object, between: str) -> str:
    """A rich message is a tree of blocks, which take a line each, around spans of text."""
    if isinstance(part, list):
        return between.join(filter(None, (_rich_text(each, between) for each in cast(list[object], part))))
    if isinstance(part, dict):
        inner = ((key, value) for key, value in cast(dict[str, object], part).items() if key in _RICH_PARTS)
        texts = (_rich_text(value, "" if key in ("text", "content") else "\n") for key, value in inner)
        return "\n".join(filter(None, texts))
    return part if isinstance(part, str) else ""


def read_html(runs: Iterator[list[str]]) -> Iterator[list[RawItem]]:
    """The items of a page that has been cut at each `HTML_MESSAGE`. A page does not give its chat's id."""
    sender = None
    for blocks in runs:
        items: list[RawItem] = []
        for block in blocks:
            if block.startswith("service"):
                items.append(NOT_A_POST)
            elif block.startswith("default"):
                own, forwarded, _ = block.partition('<div class="forwarded body">')
                if named := _HTML_SENDER.search(own):  # Else the sender is that of the message before.
                    sender = html_to_text(named[1]).partition(" via @")[0]
                time, text = _HTML_TIME.search(own), _HTML_TEXT.search(block)
                words = html_to_text(text[1]) if text else ""
                items.append(RawPost(words, None, time and time[1], SOURCE, sender, None, bool(forwarded)))
        yield items
