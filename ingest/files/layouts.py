"""Tell what a file holds from how it starts."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

from ..items import SourceError
from ..platforms.feeds import feed_encoding
from ..platforms.lines import MAX_LINE_BYTES
from .documents import Document
from .members import Member, Workbook
from .options import ReadOptions
from .parquet import parquet_tables
from .streams import decoded, line_runs, peek
from .tables import SENTIMENT140, Table, text_table
from .workbooks import workbook_tables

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
