"""The record by which `ingest` tells its readers of a time whose posts a source could no longer give."""

from contextlib import suppress

import msgspec
import polars as pl

from ..progress import Gap

_START = b'{"missed":'


class _Span(msgspec.Struct):
    source: str
    since_ms: int
    until_ms: int


class _Notice(msgspec.Struct):
    missed: _Span


def missed_record(source_name: str, since_ms: int, until_ms: int) -> bytes:
    return msgspec.json.encode(_Notice(_Span(source_name, since_ms, until_ms)))


def split_missed(items: pl.DataFrame) -> tuple[pl.DataFrame, list[Gap]]:
    """Fetched items without those records, which have no text and so came as malformed, and their gaps."""
    gaps: dict[int, Gap] = {}
    rows = items.select("raw", "arrived_at_ms").with_row_index().filter(pl.col("raw").bin.starts_with(_START))
    for row, raw, arrived_at_ms in rows.iter_rows():
        with suppress(msgspec.DecodeError):
            span = msgspec.json.decode(raw, type=_Notice).missed
            if 0 < span.since_ms < (until_ms := min(span.until_ms, arrived_at_ms)):
                gaps[row] = Gap(span.source[:200], "source_expired", None, until_ms, span.since_ms)
    if gaps:
        items = items.filter(~pl.int_range(pl.len()).is_in(list(gaps)))
    return items, list(gaps.values())
