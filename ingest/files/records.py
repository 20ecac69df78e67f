"""JSON records as raw items: a platform's own, a known export's, or any others that hold posts."""

import json
import logging
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from typing import Any, cast

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..platforms import reddit
from ..platforms.records import BAD_RECORD, NOTICE_KEYS, Record, RecordType, malformed, record_types
from ..posts import NOT_A_POST, Drop, RawItem, RawPost, account_deletion, deletion, raw_frame
from .columns import Columns, Header, announce
from .exports import Export
from .flat import as_text, exact_id, post_decoder, post_reader, value_at
from .options import NO_FIELD, ReadOptions
from .streams import MAX_LINE_BYTES
from .unknown import SAMPLE_ROWS, ColumnError, ColumnSample, Sample, parts_named

MAX_NESTING = 32
_LINES_A_RUN = 2048  # So that their Python objects stay in the CPU's cache.

# Under these keys an object with a text is a post. Under any other it must have a time too.
POST_KEYS = re.compile(
    r"(?i)messages?|(?:left_)?chats|list|items|data|children|posts?|tweets?|statuses|results?|records?|rows"
    r"|entries|feed|response|payload|edges|nodes?|hits|_source|fields|content|comment|review"
)
COMMENT_KEYS = re.compile(
    r"(?i)comments|comment_?list|reply_comment$|replies|answers|children|reviews|комментарии|ответы"
)
# What is under these keys is somebody else's post, or no post at all.
CONTEXT_KEYS = re.compile(
    r"(?i)^(?:includes|errors|meta|text|user|author|owner)$|quote|retweeted|parent|original|reply_?to|related"
)
_ELSEWHERE = "*"  # Stands for the keys that say nothing of what they hold.

_SERVICE_ERROR = Drop("not_a_post", "the service answered with an error")

log = logging.getLogger(__name__)

_Decoder = Callable[[bytes], RawItem]
_decode_post: _Decoder = msgspec.json.Decoder(RawPost).decode
_WIRE_KEYS = frozenset(RawPost.__struct_fields__)


class _RedditLine(reddit.Thing, gc=False):
    replies: str | None = None  # A list of them takes the slow way, which reads them.
    comments: None = None


_decode_reddit_line = msgspec.json.Decoder(_RedditLine).decode


def _decode_reddit(line: bytes) -> RawItem:
    """Most of a dump's keys are never used, and this way never become Python objects."""
    thing = _decode_reddit_line(line)
    if thing.body is None and thing.title is None:
        raise ValueError
    return thing.items()[0]


@dataclass(frozen=True)
class _Mapping:
    """How records with some keys are read as one export's, or as an unknown tool's."""

    columns: Columns | None
    read: Callable[[Record], RawItem]


@dataclass(frozen=True)
class _Shape:
    """What the keys alone say of a record. Most files have a handful of shapes."""

    header: Header
    types: Sequence[RecordType]
    may_be_export: bool
    comment_keys: Sequence[str]
    names_its_text: bool  # As something other than `message`, which may be a server's.
    wrapper_keys: Sequence[str]  # As in `{"message": "OK", "data": [...]}`.


class RecordReader:
    """With `samples`, as for a file, the first records under each key help to choose an unknown tool's
    fields. Without, each record is read the same whatever its neighbours.
    """

    def __init__(self, options: ReadOptions, *, samples: bool) -> None:
        self._options = options
        self._samples: dict[str, Sample] | None = {} if samples else None
        self._shape = lru_cache(1024)(self._find_shape)
        self._mapping = lru_cache(1024)(self._find_mapping)
        self._decoder = lru_cache(256)(self._find_decoder)

    def read_lines(self, lines: Sequence[bytes]) -> pl.DataFrame:
        """Raw items, with the index in `lines` that each came from as `line`. A blank line gives none."""
        if self._samples is not None and "" not in self._samples:
            self._take_sample("", [_parsed_or_none(line) for line in lines[:SAMPLE_ROWS]])
        frames: list[pl.DataFrame] = []
        for start in range(0, max(len(lines), 1), _LINES_A_RUN):
            items, indices = self._read_run(lines[start : start + _LINES_A_RUN])
            frames.append(raw_frame(items).hstack([pl.Series("line", indices + start, dtype=pl.Int64)]))
        return pl.concat(frames, rechunk=True)

    def read_values(self, values: Sequence[object]) -> list[RawItem]:
        """At least one item for each. A string is a post."""
        self._take_sample("", values)
        return [
            item
            for value in values
            for item in ([RawPost(value)] if type(value) is str else self._read_value(value))
        ]

    def _read_run(self, lines: Sequence[bytes]) -> tuple[list[RawItem], NDArray[np.intp]]:
        # A decoder is only a quicker way to the same item. It follows the keys that repeat.
        decode = self._decoder(("text",)) if max(map(len, lines), default=0) <= MAX_LINE_BYTES else False
        if decode:
            with suppress(*BAD_RECORD):
                return list(map(decode, lines)), np.arange(len(lines))
        items: list[RawItem] = []
        counts = np.ones(len(lines), dtype=np.intp)
        last_keys = None
        for number, line in enumerate(lines):
            if decode:
                try:
                    items.append(decode(line))
                    continue
                except BAD_RECORD:
                    pass
            found, keys = self._read_line(line)
            if keys and keys == last_keys and decode is not False:
                decode = self._decoder(keys)
            last_keys = keys
            items += found
            if len(found) != 1:
                counts[number] = len(found)
        return items, np.repeat(np.arange(len(lines)), counts)

    def _read_line(self, line: bytes) -> tuple[list[RawItem], tuple[str, ...] | None]:
        """The items, and the keys if the line is an object."""
        if len(line) > MAX_LINE_BYTES:
            return [Drop("too_large", f"the line is over {MAX_LINE_BYTES:,} bytes")], None
        try:
            value = parse_line(line)
        except UnicodeDecodeError:
            problem = "the text is not UTF-8"
        except RecursionError:
            problem = "the JSON is nested too deeply"
        except BAD_RECORD as error:
            problem = f"not JSON: {getattr(error, 'msg', error)}"
        else:
            return self._read_value(value), tuple(cast(Record, value)) if type(value) is dict else None
        return [Drop("malformed", problem)] if line.strip() else [], None

    def _find_decoder(self, keys: tuple[str, ...]) -> _Decoder | None:
        options, shape = self._options, self._shape(keys)
        if options.keep_fields:
            return None
        if shape.types and shape.types[0].struct is reddit.Thing and not options.author_field:
            return _decode_reddit
        if shape.types or shape.may_be_export or shape.wrapper_keys or "deletes" in keys:
            return None
        if _WIRE_KEYS.issuperset(keys) and not options.named_fields():
            return _decode_post
        columns = self._mapping(keys, "", None).columns
        return columns and post_decoder(columns, keys, shape.comment_keys)

    def _read_value(self, value: object) -> list[RawItem]:
        if not isinstance(value, list):
            return self._read_each([value], "", 0) or [NOT_A_POST]
        items = self._read_each(cast(list[object], value), "", 0)
        return (items if _any_known(items) else items[:1]) or [NOT_A_POST]

    def _read_each(self, values: Sequence[object], under: str, depth: int) -> list[RawItem]:
        """`under` is the key that holds the values, or nothing at the top."""
        items: list[RawItem] = []
        for value in values:
            try:
                if not isinstance(value, dict) or depth >= MAX_NESTING:
                    raise ValueError("a post is a JSON object")
                record = cast(Record, value)
                found = self._read(record, under, depth)
                items += self._with_kept(found, record) if self._options.keep_fields else found
            except BAD_RECORD as error:
                items.append(malformed(error))
        return items

    def _read(self, record: Record, under: str, depth: int) -> list[RawItem]:
        keys = tuple(record)
        shape = self._shape(keys)
        for record_type in shape.types:
            if record_type.test(record):
                return self._of_platform(record, record_type) + self._comments(record, shape, depth)
        if record.get("deletes") is True and ("id" in record or "author" in record):
            return [_delete_notice(record)]
        export = shape.header.export_of(lambda path: value_at(record, path)) if shape.may_be_export else None
        if export and export.holds:
            self._announce(export.name)
            held = [item for key in export.holds for item in self._read_under(record, key, key, depth)]
            return held or [Drop("empty")]
        item = self._mapping(keys, under, export).read(record)
        is_sure = export or not (
            item.dropped or shape.wrapper_keys or shape.comment_keys or under == _ELSEWHERE
        )
        if not is_sure and (instead := self._in_place_of(item, record, under, depth)) is not None:
            return instead
        return [item, *self._comments(record, shape, depth)] if shape.comment_keys else [item]

    def _in_place_of(self, item: RawItem, record: Record, under: str, depth: int) -> list[RawItem] | None:
        """What an unknown tool's record gives if it is no post, though it may have been read as one."""
        shape = self._shape(tuple(record))
        # `{"message": "OK", "comments": [...]}` is an answer, and with a time it would be a post.
        is_answer = shape.comment_keys and not (shape.names_its_text or under or item.created_at)
        wraps = any(isinstance(record[key], list | dict) for key in shape.wrapper_keys)
        if item.dropped or wraps or is_answer:
            inner = self._read_inside(record, under, depth)
            if _any_known(inner):
                return inner
            if item.dropped and "text" not in record and not NOTICE_KEYS.isdisjoint(record):
                return inner[:1] or ([_SERVICE_ERROR] if {"error", "errors"} & record.keys() else [])
            if item.dropped == "malformed" and inner:
                return inner[:1]
        return [] if under == _ELSEWHERE and not (item.created_at or self._options.text_field) else None

    def _of_platform(self, record: Record, record_type: RecordType) -> list[RawItem]:
        self._announce(record_type.platform)
        items = record_type.read(record)
        if not (self._options.keep_fields or self._options.author_field):
            return items
        own: Any = record[record_type.list_key] if record_type.list_key else record
        for item, each in zip(items, cast(list[Any], own) if isinstance(own, list) else [own], strict=False):
            if isinstance(item, RawPost):
                self._with_kept([item], each)
                if name := self._options.author_field:
                    item.author = None if name == NO_FIELD else self._field(each, name) or item.author
        return items

    def _comments(self, record: Record, shape: _Shape, depth: int) -> list[RawItem]:
        comments: list[RawItem] = []
        for key in shape.comment_keys:
            if _any_known(found := self._read_under(record, key, "comments", depth)):
                comments += found
            elif self._samples is not None and isinstance(value_at(record, (key, "0")), dict) and found:
                _warn_of_unread(key[:60], cast(Drop, found[0]).detail)
        return comments

    def _read_inside(self, record: Record, under: str, depth: int) -> list[RawItem]:
        """The posts in a table that pandas saved, or inside a wrapper such as `{"items": [...]}`.

        If there are none, why what seemed to be posts could not be read.
        """
        if rows := _pandas_rows(record):
            self._take_sample("columns", rows)
            if _any_known(items := self._read_each(rows, "columns", depth + 1)):
                return items
        items, problems = list[RawItem](), list[RawItem]()
        for key, value in record.items():
            if isinstance(value, list | dict) and not CONTEXT_KEYS.search(key):
                label = key.lower() if under != _ELSEWHERE and POST_KEYS.fullmatch(key) else _ELSEWHERE
                found = self._read_under(
                    record, key, "comments" if COMMENT_KEYS.search(key) else label, depth
                )
                (items if _any_known(found) else problems).extend(found)
        return items or problems

    def _read_under(self, record: Record, key: str, under: str, depth: int) -> list[RawItem]:
        value = record.get(key)
        if not isinstance(value, list | dict):
            return []
        values = cast(list[object], value) if isinstance(value, list) else [cast(object, value)]
        if under == "comments" and any(type(each) is str and " " in each for each in values):  # Not ids.
            return [RawPost(each) for each in values if type(each) is str]
        self._take_sample(under, values)
        return self._read_each(values, under, depth + 1)

    def _take_sample(self, under: str, values: Sequence[object]) -> None:
        if self._samples is None or under in self._samples or under == _ELSEWHERE:
            return
        if records := [cast(Record, each) for each in islice(values, SAMPLE_ROWS) if type(each) is dict]:
            keys = islice(dict.fromkeys(chain(*records)), SAMPLE_ROWS)
            self._samples[under] = {key: ColumnSample(_cells(records, key)) for key in keys}

    def _find_shape(self, keys: tuple[str, ...]) -> _Shape:
        header, text_field = Header(keys, nested=True), self._options.text_field
        # The user's word outranks a platform's.
        types = () if text_field and header.find(text_field) else record_types(keys)
        comment_keys = [key for key in keys if COMMENT_KEYS.search(key)]
        other_keys = [key for key in keys if key != "message" and key not in comment_keys]
        names_its_text = bool(text_field) or "text" in parts_named(other_keys)
        wrapper_keys = [] if names_its_text else [key for key in other_keys if POST_KEYS.fullmatch(key)]
        return _Shape(header, types, bool(header.exports), comment_keys, names_its_text, wrapper_keys)

    def _find_mapping(self, keys: tuple[str, ...], under: str, export: Export | None) -> _Mapping:
        # A record in the wire format means what it says.
        sample: Sample = {} if _WIRE_KEYS.issuperset(keys) else (self._samples or {}).get(under, {})
        try:
            columns = self._shape(keys).header.columns(export, sample, self._options)
        except ColumnError as error:
            drop = malformed(error)
            return _Mapping(None, lambda _: drop)
        if export:
            self._announce(export.name)
        elif sample and not self._shape(keys).wrapper_keys and _has_text(columns, sample):
            columns.announce("JSON")
        return _Mapping(columns, post_reader(columns))

    def _announce(self, tool: str) -> None:
        if self._samples is not None:  # A file is being read, not Kafka's records.
            announce(f"JSON from {tool}")

    def _with_kept(self, items: list[RawItem], record: Record) -> list[RawItem]:
        """A post that lacks a field takes it from the record around it, as a comment does from its post."""
        kept = {name: value for name in self._options.keep_fields if (value := self._field(record, name))}
        for item in items:
            if kept and isinstance(item, RawPost):
                item.fields = kept | (item.fields or {})
        return items

    def _field(self, record: Record, name: str) -> str | None:
        path = self._shape(tuple(record)).header.find(name)
        return as_text(value_at(record, path)) if path else None


@lru_cache(maxsize=16)
def _warn_of_unread(key: str, detail: str | None) -> None:
    log.warning("the comments under '%s' are not read (%s)", key, detail)


def _cells(records: list[Record], key: str) -> Iterator[str]:
    return (as_text(record.get(key)) or "" for record in records)


def _has_text(columns: Columns, sample: Sample) -> bool:
    column = sample.get(columns.parts["text"][0].paths[0][0])
    return column is not None and bool(column.cells)


def _any_known(items: Sequence[RawItem]) -> bool:
    return any(item.dropped != "malformed" for item in items)


def _delete_notice(record: Record) -> Drop:
    source = record["source"] if isinstance(record.get("source"), str) else None
    if "id" in record:
        return deletion(source, exact_id(record["id"]))
    return account_deletion(source, msgspec.convert(record["author"], str))


def _pandas_rows(record: Record) -> list[Record]:
    """The rows of a table that pandas saved by column (its default) or split. Else none."""
    try:
        if "columns" in record and "data" in record:
            names, rows = msgspec.convert(
                (record["columns"], record["data"]), tuple[list[str], list[list[Any]]]
            )
            return [dict(zip(names, row, strict=False)) for row in rows]
        columns = msgspec.convert(record, dict[str, dict[int, Any]], strict=False)
    except msgspec.ValidationError:
        return []
    return [
        {name: cells.get(row) for name, cells in columns.items()} for row in next(iter(columns.values()), ())
    ]


def parse_line(line: bytes) -> object:
    try:
        return msgspec.json.decode(line)
    except msgspec.DecodeError:
        # What scripts write though JSON forbids it: NaN, half of a surrogate pair, a BOM, a comma at the end.
        return json.loads(line.decode("utf-8-sig").rstrip().removesuffix(","))


def _parsed_or_none(line: bytes) -> object:
    with suppress(*BAD_RECORD):
        return parse_line(line) if len(line) <= MAX_LINE_BYTES else None
    return None
