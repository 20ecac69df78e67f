"""JSON documents of any size, some records at a time.

ijson is no substitute: it stops at the NaN and the raw control characters that real exports have.
"""

import json
import re
from collections.abc import Callable, Iterator

import msgspec

from ..items import SourceError
from .records import COMMENT_KEYS, CONTEXT_KEYS, MAX_NESTING, POST_KEYS
from .streams import cut_off

MAX_VALUE_CHARS = 8 * 1024 * 1024
_RUN_CHARS = 256 * 1024  # Of elements that are parsed in one call.

_decode = json.JSONDecoder(strict=False).raw_decode
_NEXT = re.compile(r"[^\s,;`]")
_OBJECT_OPENING = re.compile(r'\{\s*"[^"]*"')
# Some versions of Telegram Desktop wrote `\x0C`, and a `document_id` with no quotes.
_TELEGRAM_SLIP = re.compile(
    r'\\\\|\\x(?=[0-9a-fA-F]{2})|"document_id": *(?=[^\s"\d])(?!null\b)[^\n]*?(?=,?\n)'
)

Run = list[object]
_Wrap = Callable[[object], object]


class Unasked(Run):
    """A member of a large object. It may hold posts, and is nothing amiss if it does not."""


class _NotWhole(Exception):
    def __init__(self, error: SourceError, *, too_large: bool = False) -> None:
        self.error, self.too_large = error, too_large


class JsonStream:
    """Yields each top-level value, or each element of a top-level array.

    A value that is too large to hold, or is cut off, is entered instead. The elements of its lists come out
    in copies of the objects around them, so `{"id": 1, "messages": [a, b]}` may give `{"id": 1, "messages":
    [a]}` and then the same with `b`, which are read as the whole would be.
    """

    def __init__(self, pieces: Iterator[str]) -> None:
        self._pieces = pieces
        self._text = ""
        self._at = 0
        self._singly_until = 0
        self._lines_passed = 0
        self._reads = 0
        self._failure: SourceError | None = None

    def runs(self) -> Iterator[Run]:
        """The records, in runs that end wherever reading on might have to wait."""
        run: Run = []
        reads = 1
        try:
            for records in self._top():
                if isinstance(records, Unasked):
                    yield from (run, records)
                    run = []
                    continue
                run += records
                if reads != self._reads or not _NEXT.search(self._text, self._at):
                    yield run
                    run, reads = [], self._reads
        except _NotWhole as problem:
            self._failure = self._failure or problem.error
        if run:
            yield run
        if self._failure:
            raise self._failure

    def _top(self) -> Iterator[Run]:
        while opening := self._peek():
            if opening == "[":
                yield from self._elements(None, 0)
            else:
                yield from self._whole_or_parts(lambda record: record, 0)

    def _whole_or_parts(self, wrap: _Wrap, depth: int) -> Iterator[Run]:
        try:
            yield [wrap(self._value())]
        except _NotWhole as problem:
            yield from self._parts(problem, wrap, depth)

    def _parts(self, problem: _NotWhole, wrap: _Wrap, depth: int) -> Iterator[Run]:
        if depth >= MAX_NESTING or self._peek() not in ("[", "{"):
            raise problem
        if self._peek() == "[":
            yield from self._elements(wrap, depth + 1)
        else:
            yield from self._members(wrap, depth + 1, any_key=problem.too_large)

    def _elements(self, wrap_list: _Wrap | None, depth: int) -> Iterator[Run]:
        self._at += 1
        while self._peek() != "]":
            if elements := self._many_elements():
                yield [wrap_list(elements)] if wrap_list else elements
            else:
                yield from self._whole_or_parts(lambda each: wrap_list([each]) if wrap_list else each, depth)
        self._at += 1

    def _many_elements(self) -> Run:
        """The elements up to a later object that opens as the next one does, or none.

        That object may be a nested one. Then the brackets before it do not balance, and nothing is taken.
        """
        start = self._at
        if start < self._singly_until or not (opening := _OBJECT_OPENING.match(self._text, start)):
            return []
        self._singly_until = end = min(start + _RUN_CHARS, len(self._text))
        for _ in range(3):
            if (end := self._text.rfind(opening[0], start + 1, end)) < 0:
                break
            elements = self._text[start:end].rstrip()
            try:
                run = msgspec.json.decode(f"[{elements[:-1]}]", type=Run) if elements.endswith(",") else None
            except (msgspec.DecodeError, ValueError, RecursionError):
                continue
            if run:
                self._at, self._singly_until = end, 0
                return run
        return []

    def _members(self, wrap: _Wrap, depth: int, *, any_key: bool) -> Iterator[Run]:
        self._at += 1
        chat: dict[str, object] = {}  # A Telegram message is nothing without its chat.
        while self._peek() != "}":
            key = str(self._value())
            if self._peek() != ":":
                raise self._broken("a colon is missing", self._at)
            self._at += 1
            # Any other list in a small object may be a post's own, such as its hashtags.
            may_hold_posts = POST_KEYS.fullmatch(key) or COMMENT_KEYS.search(key)
            may_hold_posts = may_hold_posts or (any_key and not CONTEXT_KEYS.search(key))

            def wrap_member(value: object, key: str = key) -> object:
                return wrap({**chat, key: value})

            try:
                value = self._value()
            except _NotWhole as problem:
                for run in self._parts(problem, wrap_member, depth):
                    yield run if may_hold_posts else []
                continue
            if key in ("id", "type", "name"):
                chat[key] = value
            elif may_hold_posts and isinstance(value, list | dict):
                yield Unasked([wrap_member(value)])  # pyright: ignore[reportUnknownArgumentType]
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
        is_in_string = error.msg.startswith("Unterminated")
        may_go_on = is_in_string or self._text.find("\n", error.pos) < 0
        near = self._text[max(self._at, error.pos - 40) : error.pos + 2]
        if not is_in_string and ("\\x" in near or "document_id" in near):
            rest = self._text[self._at :]
            if (mended := _TELEGRAM_SLIP.sub(_mend, rest)) != rest:
                self._text = self._text[: self._at] + mended
                return
        if may_go_on and len(self._text) - self._at > MAX_VALUE_CHARS:
            limit = f"a JSON value is broken or is over {MAX_VALUE_CHARS:,} characters: mend or remove it"
            raise _NotWhole(SourceError(limit), too_large=True)
        is_large = len(self._text) - self._at > _RUN_CHARS
        if not (may_go_on and self._read_more()):
            raise self._broken(error.msg.lower(), error.pos)
        # Each try parses from the value's start, so a large one is read up to the limit before the next.
        while is_large and len(self._text) <= MAX_VALUE_CHARS and self._read_more():
            pass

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
        self._text, self._at, self._singly_until = self._text[self._at :] + piece, 0, 0
        self._reads += 1
        return True


def _mend(slip: re.Match[str]) -> str:
    return {"\\\\": "\\\\", "\\x": "\\u00"}.get(slip[0], '"document_id": null')
