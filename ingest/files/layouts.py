"""Tell what a file holds from how it starts."""

import codecs
import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain

import polars as pl

from ..items import SourceError
from ..platforms.feeds import feed_encoding, read_feed
from ..platforms.fields import NO_FIELD, OPTION_OF, YES, Fields, find_fields, missing_fields
from ..platforms.lines import MAX_LINE_BYTES, read_lines
from ..platforms.markup import html_to_text
from ..platforms.posts import DRAFT_SCHEMA, Item, to_draft
from ..platforms.records import read_record
from .documents import Aside, Document
from .members import Member, Workbook
from .options import ReadOptions
from .streams import Unended, decoded, line_runs, peek
from .tables import SENTIMENT140, Table, text_table
from .workbooks import parquet_tables, workbook_tables

_BOMS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_XML = re.compile(r"\s*<(?:\?xml|rss\b|feed\b|rdf:RDF|!--)")
_HTML = re.compile(r"\s*<(?:!doctype html|html\b)", re.IGNORECASE)
_SCRIPT = re.compile(r"\s*(?:window\.YTD\.(\w+)\.part\d+|Grailbird\.data\.(tweets)_\w+)\s*=")
_COMMENTS = re.compile(r"(?:\s*(?://|#|```).*\n){1,20}")
_X_POSTS = ("tweet", "tweets", "community_tweet", "deleted_tweet", "deleted_tweets")
_OBJECT = re.compile(r'\s*\{\s*(?:["}]|\Z)')
_ARRAY = re.compile(r'\s*\[\s*(?:\[\s*)*(?:\{\s*["}]|"[^\n]*"\s*[,\]]|\{?\s*\Z|\]\s*\Z)')
_OBJECT_LINE = re.compile(r'\{\s*".*\}\s*')
_TABLE_NAME = re.compile(r"\.[ct]sv(?:\.\w+)?$", re.IGNORECASE)


@dataclass(frozen=True)
class JsonLines:
    runs: Iterator[list[bytes]]


@dataclass(frozen=True)
class JsonDocument:
    runs: Iterator[list[object]]


@dataclass(frozen=True)
class Feed:
    pieces: Iterator[str]


@dataclass(frozen=True)
class TextLines:
    runs: Iterator[list[str]]


Layout = JsonLines | JsonDocument | Feed | TextLines | Table


# Sentiment140 is ISO-8859-1 by definition, but holds UTF-8 too, and is often saved again as that.
def _as_latin1(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("latin-1"), error.end


codecs.register_error("sentiment140", _as_latin1)


def layouts(member: Member, options: ReadOptions) -> Iterator[Layout]:
    """One layout, or a table for each sheet. Each must be read before the next is asked for."""
    head, chunks = peek(member.chunks, _has_a_line)
    whole = replace(member, chunks=chunks)
    if isinstance(member, Workbook) or head.startswith(b"\xd0\xcf\x11\xe0"):
        yield from workbook_tables(whole, options.fields)
    elif head.startswith(b"PAR1\x15"):
        yield from parquet_tables(whole)
    elif head.strip() or len(head) > MAX_LINE_BYTES:
        yield _text_layout(whole, head, options)


def _has_a_line(head: bytes) -> bool:
    return b"\n" in head.lstrip() or len(head) > MAX_LINE_BYTES


def _text_layout(member: Member, head: bytes, options: ReadOptions) -> Layout:
    declared = next((name for bom, name in _BOMS.items() if head.startswith(bom)), None)
    encoding = declared or options.encoding or "utf-8"
    start = head.decode(encoding, errors="replace")
    if _HTML.match(start):
        raise SourceError("this is a web page, not posts: export them as JSON or CSV")
    if _XML.match(start):
        return Feed(decoded(member.chunks, declared or feed_encoding(head, options.encoding)))
    if (script := _SCRIPT.match(start)) and (kind := script[1] or script[2]) not in _X_POSTS:
        raise SourceError(f"this part of an X export holds '{kind}', not posts: give tweets.js or the zip")
    preamble = (script or _COMMENTS.match(start) or [""])[0]
    body = start[len(preamble) :]
    if not script and _is_json_lines(body):
        as_is = codecs.lookup(encoding).name.startswith("utf-8")  # Then a bad byte spoils one line only.
        chunks = member.chunks if as_is else (piece.encode() for piece in decoded(member.chunks, encoding))
        return JsonLines(line_runs(chunks, b"\n"))
    if script or _OBJECT.match(body) or _ARRAY.match(body):
        pieces = decoded(member.chunks, encoding)
        opening = next(pieces)[len(preamble.replace("\r\n", "\n")) :]
        return JsonDocument(Document(chain([opening], pieces)).runs())
    if start.count("\0", 0, 4096) > 2 + min(len(start), 4096) // 20:
        raise SourceError("this is not text or a known format; if it is UTF-16, say --encoding utf-16-le")
    errors = "sentiment140" if not options.encoding and SENTIMENT140.search(start, 0, 1000) else "strict"
    runs = line_runs(decoded(member.chunks, encoding, errors), "\n")
    first: list[str] = next(runs, list[str]())
    table = text_table(first, runs, options.fields, named_as_table=bool(_TABLE_NAME.search(member.name)))
    return table or TextLines(chain([first], runs))


def _is_json_lines(start: str) -> bool:
    """Whether the first line is an object, or is broken and the lines after it are."""
    *lines, _ = start.lstrip().split("\n", 4)
    if not lines or _ARRAY.match(start) or lines[0].rstrip().endswith(("{", "[")):
        return False
    return any(_OBJECT_LINE.fullmatch(line) for line in lines)


_HAS_HTML = r"(?i)&(?:amp|lt|gt|quot|apos|nbsp|#x?[0-9a-f]+);|<br\s*/?>|</(?:p|a|div|span|b|i|em|strong)>"

log = logging.getLogger(__name__)


def drafts(layout: Layout, fields: Fields) -> tuple[str, Iterator[pl.DataFrame]]:
    """What a place is called in this layout, and the drafts."""
    match layout:
        case JsonLines(runs):
            return "line", _json_lines(runs, fields)
        case JsonDocument(runs):
            return "item", _numbered(
                [item for record in run for item in _items(record, fields)] for run in runs
            )
        case Feed(pieces):
            return "entry", _numbered(read_feed(_whole_tags(pieces)))
        case TextLines(runs):
            return "line", _text_lines(runs)
        case Table():
            return "row", _table(layout, fields)


def _whole_tags(pieces: Iterator[str]) -> Iterator[str]:
    return (">".join(run) + ("" if isinstance(run, Unended) else ">") for run in line_runs(pieces, ">"))


def _json_lines(runs: Iterator[list[bytes]], fields: Fields) -> Iterator[pl.DataFrame]:
    passed = 0
    for lines in runs:
        yield read_lines(lines, fields).with_columns(pl.col("place") + passed + 1)
        passed += len(lines)


def _items(record: object, fields: Fields) -> list[Item]:
    if isinstance(record, Aside):
        items = read_record(record.record, fields)
        return items if any(item.dropped is None for item in items) else []
    return read_record({fields.text or "text": record} if isinstance(record, str) else record, fields)


def _numbered(runs: Iterator[list[Item]]) -> Iterator[pl.DataFrame]:
    passed = 0
    for items in runs:
        yield to_draft(items).with_columns(place=pl.int_range(pl.len()) + passed + 1)
        passed += len(items)


def _text_lines(runs: Iterator[list[str]]) -> Iterator[pl.DataFrame]:
    passed = 0
    for lines in runs:
        frame = pl.DataFrame({"text": lines}, {"text": pl.String}).with_row_index("place", passed + 1)
        yield _fill(frame.filter(pl.col("text").str.strip_chars() != ""))
        passed += len(lines)


def _table(table: Table, fields: Fields) -> Iterator[pl.DataFrame]:
    if problem := missing_fields(table.names, fields):
        raise SourceError(f"{problem}; with no header, give a column's number, or 'none' for one post a line")
    found = find_fields(table.names, fields)
    _say_once(", ".join(f"{option} {_name(table, found.get(part))!r}" for part, option in OPTION_OF.items()))
    cleaned = [pl.col(part).str.strip_chars().replace("", None) for part in found if part != "text"]
    steps = [pl.when(pl.col("problem").is_not_null()).then(pl.lit("malformed")).alias("dropped")]
    if "repost" in found:
        steps.append(pl.col("repost").str.contains(YES.pattern))
    if "created_at" in found and "time_of_day" in found:
        day, hour = pl.col("created_at"), pl.col("time_of_day")
        # A spreadsheet may show a date as its midnight.
        joined = day.str.replace(r"[T ]00:00(?::00)?$", "") + " " + hour
        apart = hour.str.contains(r"^\d\d?:\d\d") & (
            joined.str.count_matches(":") == hour.str.count_matches(":")
        )
        steps.append(pl.when(apart).then(joined).otherwise(day).alias("created_at"))
    for number, frame in enumerate(table.read(found)):
        if (
            number == 0
            and not fields.text
            and frame["text"].str.contains(r"^[0-9.,]+$").sum() == len(frame) > 1
        ):
            name = table.names[found["text"]]
            raise SourceError(f"the column '{name}' holds numbers: name the text's column with --text-field")
        frame = frame.with_columns(cleaned).with_columns(*steps, _without_html(frame["text"]))
        yield _fill(frame.rename({"row": "place", "problem": "detail"}))


def _name(table: Table, position: int | None) -> str:
    return NO_FIELD if position is None else table.names[position][:60]


@lru_cache(maxsize=1)
def _say_once(columns: str) -> None:
    log.info("reading a table with %s", columns)


def _without_html(texts: pl.Series) -> pl.Series:
    """Tables of tweets keep their `&amp;`, and tables of reviews their `<br />`."""
    rows = texts.str.contains(_HAS_HTML).arg_true()
    return (
        texts.clone().scatter(rows, [html_to_text(text) for text in texts.gather(rows)])
        if len(rows)
        else texts
    )


def _fill(frame: pl.DataFrame) -> pl.DataFrame:
    columns = (
        pl.col(name) if name in frame else pl.lit(None, kind).alias(name)
        for name, kind in DRAFT_SCHEMA.items()
    )
    return frame.select(*columns, pl.col("place").cast(pl.Int64))
