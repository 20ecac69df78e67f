"""The topic metrics as Prometheus text, the same for a live scrape and for a replayed archive.

They are rendered from frames: 1,000 topics make some 100,000 series, too many to format one by one.
"""

from collections.abc import Iterator

import polars as pl

from ..pipeline.schemas import CLASSES

_GAUGES = {
    "volume": ("posts", "Posts in the rolling window."),
    "net_sentiment": ("net", "(positive - negative) / scored in the window. Absent if none was scored."),
    "net_sentiment_low": ("net_low", "The lower end of net sentiment's 95% interval."),
    "net_sentiment_high": ("net_high", "The upper end of net sentiment's 95% interval."),
}
_LABELS = ("job", "topic", "lang", "window", "label", "kind")


def window_metrics(by_topic: pl.DataFrame, by_language: pl.DataFrame) -> Iterator[str]:
    """From moods by `topic` and `window`, and by those and `lang`."""
    for level, moods in (("topic", by_topic), ("language", by_language)):
        for name, (column, about) in _GAUGES.items():
            yield from family(f"moodwire_{level}_{name}", "gauge", about, moods.rename({column: "value"}))
        index = [column for column in moods.columns if column in (*_LABELS, "time_s")]
        classes = moods.unpivot(CLASSES, index=index, variable_name="label")
        yield from family(
            f"moodwire_{level}_class_posts", "gauge", "Posts of one class in the window.", classes
        )


def shift_metrics(shifts: pl.DataFrame) -> Iterator[str]:
    """From rows of `topic`, `kind`, and a `size` that is null while no such shift is open."""
    is_open = shifts.with_columns(value=pl.col("size").is_not_null().cast(pl.Int8))
    yield from family("moodwire_shift_open", "gauge", "1 while a shift of this kind is open.", is_open)
    about = "An open shift's change in net sentiment, or for a surge its ratio of volume."
    yield from family(
        "moodwire_shift_size", "gauge", about, shifts.with_columns(value=pl.col("size").round(4))
    )


def family(name: str, kind: str, about: str, rows: pl.DataFrame) -> Iterator[str]:
    """A sample for each row that has a `value`, labelled by its columns, and dated if it has a `time_s`."""
    yield f"# HELP {name} {about}\n# TYPE {name} {kind}\n"
    escapes = {"\\": "\\\\", '"': '\\"', "\n": "\\n"}
    labels = [
        f'{label}="' + pl.col(label).cast(pl.String).str.replace_many(escapes) + '"'
        for label in _LABELS
        if label in rows.columns
    ]
    sample = pl.concat_str("value", *(["time_s"] if "time_s" in rows.columns else []), separator=" ")
    line = pl.concat_str(
        pl.lit(name + "{"), pl.concat_str(labels, separator=","), pl.lit("} "), sample, pl.lit("\n")
    )
    for part in rows.drop_nulls("value").iter_slices(200_000):
        yield part.select(line.str.join()).item()
