"""The forms in which scored items are printed."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import polars as pl

from ..ingest.items import kept_field
from ..model.labels import LABELS
from ..monitor.read.spreadsheets import AS_TEXT

_CONTROL_CODES = r"[\p{Cc}\p{Zl}\p{Zp}\u202a-\u202e\u2066-\u2069]+"


class Layout(NamedTuple):
    is_first: bool
    """Whether these are the first items, before which a CSV has its header."""
    kept_fields: Sequence[str]


def _jsonl(items: pl.DataFrame, _: Layout) -> str:
    probabilities = pl.when(pl.col("label").is_not_null()).then(pl.struct(LABELS)).alias("probabilities")
    fields = ["id", "lang", "label", "score", probabilities, *(["words"] if "words" in items.columns else [])]
    # As JSON. A line has each of these only if its item does.
    optional = {
        "engagement": pl.col("engagement").cast(pl.String),
        "fields": pl.col("fields"),
        "dropped": '"' + pl.col("dropped").cast(pl.String) + '"',
    }
    pairs = [f',"{key}":' + value for key, value in optional.items() if items[key].null_count() < len(items)]
    if not pairs:
        return items.select(fields).write_ndjson()
    opening = pl.struct(fields).struct.json_encode().str.strip_suffix("}")
    return _joined(items, pl.concat_str(opening, *pairs, pl.lit("}"), ignore_nulls=True))


def _csv(items: pl.DataFrame, layout: Layout) -> str:
    words = [_shares().alias("words")] if "words" in items.columns else []
    table = items.select("id", "lang", "label", "score", *LABELS, "dropped", "text", *words, "engagement")
    names = {f"field_{name}" if name.lower() in table.columns else name: name for name in layout.kept_fields}
    table = table.with_columns(items.select(kept_field(name).alias(column) for column, name in names.items()))
    return table.with_columns(AS_TEXT).write_csv(include_header=layout.is_first)


def _table(items: pl.DataFrame, _: Layout) -> str:
    verdict = pl.coalesce("dropped", pl.col("label").cast(pl.String), pl.lit("unscored")).str.pad_end(9)
    lang = pl.col("lang").cast(pl.String).fill_null("").str.pad_end(3)
    line = pl.concat_str(
        verdict, _signed(pl.col("score")).fill_null(" " * 5), lang, _safe(pl.col("text")), separator=" "
    )
    if "words" in items.columns:
        line = pl.concat_str(line, _safe(_shares()), separator="\n" + " " * 20)
    return _joined(items, line.str.strip_chars_end())


def _shares() -> pl.Expr:
    word = pl.element().struct
    return pl.col("words").list.eval(word.field("word") + " " + _signed(word.field("share"))).list.join("  ")


def _signed(number: pl.Expr) -> pl.Expr:
    return pl.when(number < 0).then(pl.lit("-")).otherwise(pl.lit("+")) + number.abs().cast(
        pl.Decimal(4, 2)
    ).cast(pl.String)


def _safe(text: pl.Expr) -> pl.Expr:
    """On one line, and with nothing that a terminal would obey."""
    return text.fill_null("").str.replace_all(_CONTROL_CODES, " ")


def _joined(items: pl.DataFrame, line: pl.Expr) -> str:
    return items.select((line + "\n").str.join()).item()


LINES: dict[str, Callable[[pl.DataFrame, Layout], str]] = {"jsonl": _jsonl, "csv": _csv, "table": _table}
