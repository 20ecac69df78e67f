"""Each layout as drafts of items. A draft here has one more column, `place`: the line, row or entry."""

import logging
from collections.abc import Iterator
from functools import lru_cache

import polars as pl

from ..items import SourceError
from ..platforms.feeds import read_feed
from ..platforms.fields import NO_FIELD, OPTION_OF, YES, Fields, find_fields, missing_fields
from ..platforms.lines import read_lines
from ..platforms.markup import html_to_text
from ..platforms.posts import DRAFT_SCHEMA, Item, to_draft
from ..platforms.records import read_record
from .documents import Aside
from .layouts import Feed, JsonDocument, JsonLines, Layout, TextLines
from .streams import Unended, line_runs
from .tables import Table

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
