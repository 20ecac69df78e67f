"""Posts as Kafka carries them: a record holds one JSON post, or many as JSON lines.

A post has `text`, and optionally `id` (a string or an integer), `created_at` (ISO 8601 or a Unix time),
`source`, `author`, `url`, `repost`, `engagement` and `fields`. `{"deletes": true, "source": ..., "id": ...}`
withdraws one, and with `author` in the place of `id`, all of an account's.
"""

from collections.abc import Sequence
from itertools import pairwise

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from .files.options import ReadOptions
from .files.records import RecordReader
from .items import nulls
from .platforms.records import BAD_RECORD
from .posts import Drop, to_items

# Once unpacked. Compression lets a record within the broker's limit be far larger than these.
MAX_RECORD_BYTES = 16 * 1024 * 1024
MAX_RECORD_LINES = 50_000

_SHORT_RECORD_BYTES = 16 * 1024
_LIMITS = f"the record is over {MAX_RECORD_BYTES:,} bytes or {MAX_RECORD_LINES:,} lines"
_REJECTED = pl.col("dropped").is_in(["malformed", "too_large"])
_reader = RecordReader(ReadOptions(), samples=False)
_check_json = msgspec.json.Decoder(msgspec.Raw).decode


def decode(values: Sequence[bytes | None]) -> pl.DataFrame:
    """The items of Kafka records, at least one for each. Never raises on bad input.

    Beside `ITEM_SCHEMA`, `record` is the item's index in `values`, and `raw` is the line that a `malformed`
    or `too_large` item came from (empty if an earlier item has it already).
    """
    lines, ends, refused = _lines(values)
    raw_items = _reader.read_lines(lines)
    line_of_item = raw_items["line"].to_numpy()
    if refused:
        rows = np.searchsorted(line_of_item, list(refused))
        raw_items = raw_items.with_columns(
            raw_items[name].scatter(rows, [getattr(drop, name) for drop, _ in refused.values()])
            for name in ("dropped", "detail")
        )
        for line, (_, value) in refused.items():
            lines[line] = value
    frame = to_items(raw_items)

    raw = nulls("raw", pl.Binary(), len(frame))
    if frame["dropped"].null_count() < len(frame):
        rejected = frame.select(_REJECTED.arg_true()).to_series()
        bad_lines: list[int] = line_of_item[rejected.to_numpy()].tolist()
        # A line of a thousand bad items must not become a thousand copies of itself.
        copies = [b"" if line == before else lines[line] for before, line in pairwise([-1, *bad_lines])]
        raw = raw.scatter(rejected, pl.Series(copies, dtype=pl.Binary))
    record = pl.Series("record", np.searchsorted(ends, line_of_item, side="right"), dtype=pl.UInt32)
    return frame.hstack([record, raw])


def _lines(
    values: Sequence[bytes | None],
) -> tuple[list[bytes], NDArray[np.intp], dict[int, tuple[Drop, bytes]]]:
    """The records' lines, where each record's lines end, and the records that are refused, by line."""
    whole = list(filter(None, values))
    is_plain = len(whole) == len(values) and max(map(len, whole), default=0) <= _SHORT_RECORD_BYTES
    if is_plain and b"\n" not in b"".join(whole) and not any(map(bytes.isspace, whole)):
        return whole, np.arange(1, len(whole) + 1), {}  # One post a record, told with no loop in Python.
    lines: list[bytes] = []
    ends: list[int] = []
    refused: dict[int, tuple[Drop, bytes]] = {}
    for value in values:
        if not value or value.isspace():
            refused[len(lines)] = Drop("malformed", "the record has no value"), b""
            lines.append(b"null")
        elif (own := _lines_of(value)) is None:
            refused[len(lines)] = Drop("too_large", _LIMITS), value
            lines.append(b"null")
        else:
            lines += own
        ends.append(len(lines))
    return lines, np.array(ends, np.intp), refused


def _lines_of(value: bytes) -> list[bytes] | None:
    """None if the record is too large."""
    if len(value) > MAX_RECORD_BYTES:
        return None
    lines = value.split(b"\n", MAX_RECORD_LINES + 1)
    if len(lines) > MAX_RECORD_LINES + 1:
        return None
    if len(lines) == 1 or _is_one_document(value):
        return [value]
    return lines if lines[-1] else lines[:-1]


def _is_one_document(value: bytes) -> bool:
    """Whether the lines are one pretty-printed value. For JSON lines this stops after the first."""
    try:
        _check_json(value)
    except BAD_RECORD:
        return False
    return True


def encode(items: pl.DataFrame) -> pl.Series:
    """One line of JSON, with no newline, for each post and each delete notice. Other drops are left out."""

    def member(name: str, value: pl.Expr) -> pl.Expr:
        written = pl.struct(value.alias(name)).struct.json_encode().str.slice(1).str.strip_suffix("}")
        return pl.when(value.is_not_null()).then(written)

    created_at = pl.col("created_at_ms").cast(pl.Datetime("ms")).dt.to_string("%Y-%m-%dT%H:%M:%S%.3fZ")
    members = [
        member("text", pl.col("text")),
        member("id", pl.col("id")),
        member("created_at", created_at),
        *(member(name, pl.col(name)) for name in ("source", "author", "url", "engagement")),
        '"fields":' + pl.col("fields"),
        *(pl.when(name).then(pl.lit(f'"{name}":true')) for name in ("repost", "deletes")),
    ]
    line = pl.concat_str(pl.lit("{"), pl.concat_str(members, separator=",", ignore_nulls=True), pl.lit("}"))
    return (
        items.filter(pl.col("dropped").is_null() | pl.col("deletes")).select(line.alias("line")).to_series()
    )
