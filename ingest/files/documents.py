"""JSON documents of any size, a record at a time."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ..items import SourceError
from ..platforms.records import CONTEXT_KEYS, MAX_NESTING
from .streams import cut_off

MAX_VALUE_CHARS = 8 * 1024 * 1024

_decode = json.JSONDecoder(strict=False).raw_decode
_NEXT = re.compile(r"[^\s,;`]")
# Some versions of Telegram Desktop wrote `\x0C`, and a `document_id` with no quotes.
_TELEGRAM_SLIP = re.compile(
    r'\\\\|\\x(?=[0-9a-fA-F]{2})|"document_id": *(?=[^\s"\d])(?!null\b)[^\n]*?(?=,?\n)'
)
_LISTS_OF_POSTS = frozenset(
    {"messages", "chats", "left_chats", "list", "items", "data", "children", "posts", "tweets", "statuses"}
    | {"comments", "reviews", "results", "records", "rows", "entries", "feed"}
)

Wrap = Callable[[object], object]


@dataclass(frozen=True)
class Aside:
    """A member of a large object. It may hold posts, and is nothing amiss if it does not."""

    record: object


class _NotWhole(Exception):
    def __init__(self, error: SourceError, *, too_large: bool = False) -> None:
        self.error, self.too_large = error, too_large


class Document:
    """Yields each top-level value, or each element of a top-level array.

    A value that is too large to hold, or is cut off, is entered instead. Each element of its lists comes out
    alone in a copy of the objects around it, so `{"id": 1, "messages": [a, b]}` gives `{"id": 1,
    "messages": [a]}` and then the same with `b`, which the formats read as they would the whole.
    """

    def __init__(self, pieces: Iterator[str]) -> None:
        self._pieces = pieces
        self._text = ""
        self._at = 0
        self._lines_passed = 0
        self._reads = 0
        self._failure: SourceError | None = None

    def runs(self) -> Iterator[list[object]]:
        """The records, in runs that end wherever reading on might have to wait."""
        run: list[object] = []
        reads = 0
        try:
            for record in self._records():
                run.append(record)
                if reads != self._reads or not _NEXT.search(self._text, self._at):
                    yield run
                    run, reads = [], self._reads
        except _NotWhole as problem:
            self._failure = self._failure or problem.error
        if run:
            yield run
        if self._failure:
            raise self._failure

    def _records(self) -> Iterator[object]:
        while opening := self._peek():
            if opening == "[":
                yield from self._elements(lambda element: element, 0)
            else:
                yield from self._whole_or_parts(lambda record: record, 0)

    def _whole_or_parts(self, wrap: Wrap, depth: int) -> Iterator[object]:
        try:
            yield wrap(self._value())
        except _NotWhole as problem:
            yield from self._parts(problem, wrap, depth)

    def _parts(self, problem: _NotWhole, wrap: Wrap, depth: int) -> Iterator[object]:
        if depth >= MAX_NESTING or self._peek() not in ("[", "{"):
            raise problem
        if self._peek() == "[":
            yield from self._elements(lambda element: wrap([element]), depth + 1)
        else:
            yield from self._members(wrap, depth + 1, any_key=problem.too_large)

    def _elements(self, wrap: Wrap, depth: int) -> Iterator[object]:
        self._at += 1
        while self._peek() != "]":
            yield from self._whole_or_parts(wrap, depth)
        self._at += 1

    def _members(self, wrap: Wrap, depth: int, *, any_key: bool) -> Iterator[object]:
        self._at += 1
        chat: dict[str, object] = {}  # A Telegram message is nothing without its chat's id and type.
        while self._peek() != "}":
            key = str(self._value())
            if self._peek() != ":":
                raise self._broken("a colon is missing", self._at)
            self._at += 1
            # Any other list in a small object may be a post's own, such as its hashtags.
            may_hold_posts = key in _LISTS_OF_POSTS or (any_key and key not in CONTEXT_KEYS)

            def wrap_member(value: object, key: str = key) -> object:
                return wrap({**chat, key: value})

            try:
                value = self._value()
            except _NotWhole as problem:
                yield from filter(
                    lambda _, keep=may_hold_posts: keep, self._parts(problem, wrap_member, depth)
                )
                continue
            if key in ("id", "type"):
                chat[key] = value
            elif may_hold_posts and isinstance(value, list | dict):
                yield Aside(wrap_member(value))  # pyright: ignore[reportUnknownArgumentType]
        self._at += 1

    def _peek(self) -> str:
        """The next character that matters, or nothing at the end."""
        while not (found := _NEXT.search(self._text, self._at)):
            self._at = len(self._text)
            if not self._read_more():
                return ""
        self._at = found.start()
        return found[0]

    def _value(self) -> object:
        self._peek()
        while True:
            try:
                value, end = _decode(self._text, self._at)
            except json.JSONDecodeError as error:
                self._recover(error)
                continue
            except (RecursionError, ValueError):
                raise self._broken("it is nested too deeply, or a number is too long", self._at) from None
            number_may_go_on = isinstance(value, int | float) and len(self._text) - end < 3
            if not (number_may_go_on and self._read_more()):
                self._at = end
                return value

    def _recover(self, error: json.JSONDecodeError) -> None:
        """Mend the text or read more of it, so that the value can be tried again."""
        rest = self._text[self._at :]
        may_go_on = error.msg.startswith("Unterminated") or self._text.find("\n", error.pos) < 0
        if not error.msg.startswith("Unterminated") and (mended := _TELEGRAM_SLIP.sub(_mend, rest)) != rest:
            self._text = self._text[: self._at] + mended
        elif not may_go_on:
            raise self._broken(error.msg.lower(), error.pos)
        elif len(rest) > MAX_VALUE_CHARS:
            limit = f"a JSON value is broken or is over {MAX_VALUE_CHARS:,} characters: mend or remove it"
            raise _NotWhole(SourceError(limit), too_large=True)
        elif not self._read_more():
            raise self._broken(error.msg.lower(), error.pos)

    def _broken(self, cause: str, at: int) -> _NotWhole:
        line = self._lines_passed + self._text.count("\n", 0, at) + 1
        return _NotWhole(cut_off(f"the JSON breaks at line {line:,}: {cause}"))

    def _read_more(self) -> bool:
        try:
            piece = next(self._pieces, None)
        except SourceError as error:  # Kept for the end: the text in hand may still hold records.
            piece, self._failure = None, error
        if piece is None:
            return False
        self._lines_passed += self._text.count("\n", 0, self._at)
        self._text, self._at = self._text[self._at :] + piece, 0
        self._reads += 1
        return True


def _mend(slip: re.Match[str]) -> str:
    return {"\\\\": "\\\\", "\\x": "\\u00"}.get(slip[0], '"document_id": null')
