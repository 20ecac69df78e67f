"""Tell a file's format from how it starts, and read it as raw items."""

import codecs
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

import polars as pl

from ..items import SourceError, nulls
from ..platforms import telegram, whatsapp, wordpress
from ..platforms.feeds import read_xml, xml_encoding
from ..posts import RAW_SCHEMA, RawItem, raw_frame
from .checks import NoPosts
from .columns import announce
from .documents import JsonStream, Unasked
from .options import NO_FIELD, ReadOptions
from .records import RecordReader
from .streams import MAX_LINE_BYTES, decoded, line_runs, peek
from .tables import SENTIMENT140, Table, table_items, text_table
from .unpack import Member, Workbook
from .workbooks import parquet_tables, workbook_tables

# A file's raw items also say where each is, and whether its id alone may not tell it from other posts.
FILE_RAW_SCHEMA = pl.Schema({**RAW_SCHEMA, "file_row": pl.Int64, "doubtful_id": pl.Boolean})

_BOMS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_XML = re.compile(r"\s*<(?:\?xml|rss\b|feed\b|rdf:RDF|disqus\b|!--)")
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
class Entries:
    """A format that its platform's module reads."""

    runs: Iterator[list[RawItem]]


@dataclass(frozen=True)
class TextLines:
    runs: Iterator[list[str]]


Content = JsonLines | JsonDocument | Entries | TextLines | Table

ROW_NAMES = {JsonLines: "line", JsonDocument: "item", Entries: "entry", TextLines: "line", Table: "row"}


# Sentiment140 is ISO-8859-1 by definition, but holds UTF-8 too, and is often saved again as that.
def _as_latin1(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("latin-1"), error.end


codecs.register_error("sentiment140", _as_latin1)


def contents(member: Member, options: ReadOptions) -> Iterator[Content]:
    """The file's content, or a table for each sheet. Each must be read before the next is asked for."""
    head, chunks = peek(member.chunks, lambda head: b"\n" in head.lstrip() or len(head) > MAX_LINE_BYTES)
    whole = replace(member, chunks=chunks)
    if isinstance(member, Workbook) or head.startswith(b"\xd0\xcf\x11\xe0"):
        yield from workbook_tables(whole, options)
    elif head.startswith(b"PAR1\x15"):
        yield from parquet_tables(whole)
    elif head.strip() or len(head) > MAX_LINE_BYTES:
        declared = next((name for bom, name in _BOMS.items() if head.startswith(bom)), None)
        encoding = declared or options.encoding or "utf-8"
        start = head.decode(encoding, errors="replace")
        if _HTML.match(start):
            yield _web_page(start, decoded(chunks, encoding))
        elif _XML.match(start):
            tool = "WordPress" if wordpress.NAMESPACE in start else "Disqus" if "<disqus" in start else None
            announce(f"comments from {tool}" if tool else "a feed")
            yield Entries(read_xml(decoded(chunks, declared or xml_encoding(head, options.encoding))))
        else:
            yield _json(start, chunks, encoding) or _text(start, whole, encoding, options)


def _web_page(start: str, pieces: Iterator[str]) -> Content:
    if telegram.HTML_MESSAGE not in start or 'class="history"' not in start:
        raise NoPosts("this is a web page, not posts: export them as JSON or CSV")
    announce("HTML from Telegram Desktop")
    return Entries(telegram.read_html(line_runs(pieces, telegram.HTML_MESSAGE)))


def _json(start: str, chunks: Iterator[bytes], encoding: str) -> Content | None:
    if (script := _SCRIPT.match(start)) and (kind := script[1] or script[2]) not in _X_POSTS:
        raise SourceError(f"this part of an X export holds '{kind}', not posts: give tweets.js or the zip")
    preamble = (script or _COMMENTS.match(start) or [""])[0]
    body = start[len(preamble) :]
    if not script and _is_json_lines(body):
        as_is = codecs.lookup(encoding).name.startswith("utf-8")  # Then a bad byte spoils one line only.
        utf8 = chunks if as_is else (piece.encode() for piece in decoded(chunks, encoding))
        return JsonLines(line_runs(utf8, b"\n"))
    if script or _OBJECT.match(body) or _ARRAY.match(body):
        pieces = decoded(chunks, encoding)
        opening = next(pieces)[len(preamble.replace("\r\n", "\n")) :]
        return JsonDocument(JsonStream(chain([opening], pieces)).runs())
    return None


def _is_json_lines(start: str) -> bool:
    """Whether the first line is an object, or is broken and the lines after it are."""
    *lines, _ = start.lstrip().split("\n", 4)
    if not lines or _ARRAY.match(start) or lines[0].rstrip().endswith(("{", "[")):
        return False
    return any(_OBJECT_LINE.fullmatch(line) for line in lines)


def _text(start: str, member: Member, encoding: str, options: ReadOptions) -> Content:
    if start.count("\0", 0, 4096) > 2 + min(len(start), 4096) // 20:
        raise SourceError("this is not text or a known format; if it is UTF-16, say --encoding utf-16-le")
    if _is_settings(start):
        raise NoPosts("this holds settings, not posts: a file of topics goes after --topics")
    errors = "sentiment140" if not options.encoding and SENTIMENT140.search(start, 0, 1000) else "strict"
    runs = line_runs(decoded(member.chunks, encoding, errors), "\n")
    first: list[str] = next(runs, list[str]())
    if options.text_field != NO_FIELD and whatsapp.is_chat(first):
        announce("a WhatsApp chat")
        return Entries(whatsapp.read_chat(chain([first], runs)))
    table = text_table(first, runs, options, named_as_table=bool(_TABLE_NAME.search(member.name)))
    return table or TextLines(chain([first], runs))


def _is_settings(start: str) -> bool:
    """Whether it is TOML with a table in it, as a file of topics is."""
    try:
        return any(type(value) is dict and value != {} for value in tomllib.loads(start).values())
    except (tomllib.TOMLDecodeError, RecursionError):
        return False


def raw_frames(content: Content, options: ReadOptions) -> Iterator[pl.DataFrame]:
    """Frames of `FILE_RAW_SCHEMA`."""
    reader = RecordReader(options, samples=True)
    match content:
        case JsonLines(runs):
            frames = _json_lines(runs, reader)
        case JsonDocument(runs):
            frames = _numbered(_document_items(run, reader) for run in runs)
        case Entries(runs):
            frames = _numbered(runs)
        case TextLines(runs):
            frames = _text_lines(runs)
        case Table():
            frames = table_items(content, options)
    for frame in frames:
        yield pl.DataFrame(
            frame[name].cast(kind) if name in frame else nulls(name, kind, len(frame))
            for name, kind in FILE_RAW_SCHEMA.items()
        )


def _json_lines(runs: Iterator[list[bytes]], reader: RecordReader) -> Iterator[pl.DataFrame]:
    passed = 0
    for lines in runs:
        yield reader.read_lines(lines).with_columns(file_row=pl.col("line") + passed + 1)
        passed += len(lines)


def _document_items(run: list[object], reader: RecordReader) -> list[RawItem]:
    if not isinstance(run, Unasked):
        return reader.read_values(run)
    items = reader.read_values(run)
    return items if any(item.dropped is None for item in items) else []


def _numbered(runs: Iterator[list[RawItem]]) -> Iterator[pl.DataFrame]:
    passed = 0
    for items in runs:
        yield raw_frame(items).with_row_index("file_row", passed + 1)
        passed += len(items)


def _text_lines(runs: Iterator[list[str]]) -> Iterator[pl.DataFrame]:
    passed = 0
    for lines in runs:
        frame = pl.DataFrame({"text": lines}, {"text": pl.String}).with_row_index("file_row", passed + 1)
        yield frame.filter(pl.col("text").str.strip_chars() != "")
        passed += len(lines)
