"""From counted cells to what people read: volume, classes, and net sentiment with its interval."""

from collections.abc import Sequence
from dataclasses import fields

import polars as pl

from ..pipeline.schemas import CLASSES
from .shapes import Mood

COUNTS = ("posts", *CLASSES, "reposts")
MOOD = tuple(field.name for field in fields(Mood))
Z_95 = 1.959964

_VOICES = pl.col("posts") * ~pl.col("repost") - pl.col("copies").fill_null(0)


def with_copies(cells: pl.DataFrame, copies: pl.DataFrame) -> pl.DataFrame:
    """Cells that also have a `copies` column. Copies have no language, so they get rows of their own.

    A cell's `copies` may be set to null, to say that they are not known.
    """
    copies = copies.cast({"topic": cells.schema["topic"]}).with_columns(repost=False, posts=_whole(0))
    return pl.concat([cells.with_columns(copies=_whole(0)), copies], how="diagonal")


def counted_once(cells: pl.DataFrame) -> pl.DataFrame:
    """Cells that add up to the posts that are neither reposts nor copies."""
    return cells.with_columns(posts=_VOICES, repost=False, copies=_whole(0))


def class_counts(cells: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """Sums cells into the columns of COUNTS and, if they have them, `copies` and `net_once`."""
    posts, label = pl.col("posts"), pl.col("label")
    sums = {"posts": posts, **{name: posts * (label == name) for name in CLASSES}}
    sums["reposts"] = posts * pl.col("repost")
    if "copies" not in cells.columns:
        return cells.lazy().select(*by, **sums).group_by(by).sum().collect()
    lead = _VOICES * (label == "positive") - _VOICES * (label == "negative")
    voices, unknown = _VOICES * (label != "unscored"), pl.col("copies").is_null()
    wide = cells.lazy().select(*by, **sums, copies="copies", lead=lead, voices=voices, unknown=unknown)
    net_once = pl.when(pl.col("voices") > 0).then(pl.col("lead") / pl.col("voices")).round(4)
    known = pl.when(pl.col("unknown") == 0)
    return (
        wide.group_by(by)
        .sum()
        .select(*by, *sums, known.then("copies"), net_once=known.then(net_once))
        .collect()
    )


def moods(cells: pl.DataFrame, rows: pl.DataFrame, *, scale: float = 1) -> pl.DataFrame:
    """The columns of MOOD for each of `rows`, whose columns say what to group by.

    For cells of a sample, `scale` multiplies the counts. The interval stays that of the sample.
    """
    by = rows.columns
    counts = rows.join(class_counts(cells, by), by, "left", nulls_equal=True, maintain_order="left")
    additive = pl.col(*COUNTS, *(["copies"] if "copies" in counts.columns else []))
    found = with_sentiment(
        counts.with_columns(pl.when(pl.col("posts").is_not_null()).then(additive).otherwise(0))
    )
    if scale != 1:
        found = found.with_columns((additive * scale).round().cast(pl.Int64))
    if "copies" not in found.columns:
        found = found.with_columns(copies=_whole(None), net_once=pl.lit(None, pl.Float64))
    return found.select(*by, *MOOD)


def mood_of(cells: pl.DataFrame, *, scale: float = 1) -> Mood:
    """Of all the cells together."""
    whole = moods(cells.with_columns(whole=True), pl.DataFrame({"whole": [True]}), scale=scale)
    return Mood(*whole.select(MOOD).row(0))


def with_sentiment(counts: pl.DataFrame) -> pl.DataFrame:
    """Adds `net`, `net_low` and `net_high`. With no scored post they are null, never zero."""
    positive, negative = pl.col("positive"), pl.col("negative")
    scored = pl.col("posts") - pl.col("unscored")
    # Bonett and Price's interval for a difference of two shares of one sample: one more post on each side
    # keeps it honest when there are few posts, or all agree.
    up, down = (positive + 1) / (scored + 2), (negative + 1) / (scored + 2)
    margin = Z_95 * ((up + down - (up - down) ** 2) / (scored + 2)).sqrt()
    sentiment = {
        "net": (positive - negative) / scored,
        "net_low": (up - down - margin).clip(-1, 1),
        "net_high": (up - down + margin).clip(-1, 1),
    }
    return counts.with_columns(
        pl.when(scored > 0).then(value).round(4).alias(name) for name, value in sentiment.items()
    )


def _whole(number: int | None) -> pl.Expr:
    return pl.lit(number, pl.Int64)
