"""The forms in which scored items are printed."""

from collections.abc import Callable

import polars as pl

from ..model.labels import LABELS
from ..monitor.read.spreadsheets import AS_TEXT

_CONTROL_CODES = r"[\p{Cc}\p{Zl}\p{Zp}\u202a-\u202e\u2066-\u2069]+"


def _jsonl(items: pl.DataFrame, _: bool) -> str:
    probabilities = pl.when(pl.col("label").is_not_null()).then(pl.struct(LABELS)).alias("probabilities")
    fields = ["id", "lang", "label", "score", probabilities, *(["words"] if "words" in items.columns else [])]
    if items["dropped"].null_count() == len(items):
        return items.select(fields).write_ndjson()
    whole, dropped = (
        pl.struct(fields).struct.json_encode(),
        pl.struct(*fields, "dropped").struct.json_encode(),
    )
    return _joined(items, pl.when(pl.col("dropped").is_null()).then(whole).otherwise(dropped))


def _csv(items: pl.DataFrame, is_first: bool) -> str:
    words = [_shares().alias("words")] if "words" in items.columns else []
    table = items.select("id", "lang", "label", "score", *LABELS, "dropped", "text", *words)
    return table.with_columns(AS_TEXT).write_csv(include_header=is_first)


def _table(items: pl.DataFrame, _: bool) -> str:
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


LINES: dict[str, Callable[[pl.DataFrame, bool], str]] = {"jsonl": _jsonl, "csv": _csv, "table": _table}
