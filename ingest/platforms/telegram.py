"""A chat in Telegram Desktop's JSON export."""

from typing import Any

from msgspec import Struct, ValidationError, convert, field

from .posts import NOT_A_POST, Drop, Item, Post

SOURCE = "telegram"


class _Span(Struct):
    text: str = ""


class _Message(Struct):
    id: int
    type: str
    text: str | list[str | _Span] = ""
    date: str | None = None
    date_unixtime: str | int | None = None
    sender: str | None = field(default=None, name="from")
    forwarded_from: str | None = ""  # Null when the first sender's account is gone.


class Chat(Struct):
    id: int
    type: str
    messages: list[Any]  # Checked one by one, so that an odd message does not take the chat with it.

    def items(self) -> list[Item]:
        return [self._item(message) for message in self.messages]

    def _item(self, written: object) -> Item:
        try:
            message = convert(written, _Message)
        except ValidationError as error:
            return Drop("malformed", str(error))
        if message.type != "message":
            return NOT_A_POST
        text = message.text
        if not isinstance(text, str):
            text = "".join(span if isinstance(span, str) else span.text for span in text)
        # Message ids restart in each chat. `date` is the exporter's local time.
        post_id, created_at = f"{self.id}/{message.id}", message.date_unixtime or message.date
        url = f"https://t.me/c/{post_id}" if self.type.endswith(("channel", "supergroup")) else None
        return Post(text, post_id, created_at, SOURCE, message.sender, url, message.forwarded_from != "")
