"""The personal X archive cuts long posts in tweets.js, and keeps them whole in note-tweet.js."""

from collections.abc import Iterator
from datetime import datetime

import msgspec
import polars as pl

from ..items import SourceError
from ..platforms.markup import unescape

NOTES_FILE = "note-tweet.js"
_OPENING_CHARS = 20


class _Core(msgspec.Struct):
    text: str


class _Note(msgspec.Struct, rename="camel"):
    created_at: datetime
    core: _Core


def with_long_texts(frames: Iterator[pl.DataFrame], notes_script: bytes) -> Iterator[pl.DataFrame]:
    """A note does not name its tweet. It is the one written within a second that holds the note's opening."""
    try:
        entries = msgspec.json.decode(notes_script.partition(b"=")[2], type=list[dict[str, _Note]])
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
