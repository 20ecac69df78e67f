"""From cells to the tables and series that the API and a replay both give."""

from collections.abc import Mapping, Sequence

import polars as pl

from ..pipeline.schemas import CLASSES
from ..topics.config import Topic
from .sentiment import moods
from .shapes import Counts, Points, Series, ShiftStory, Status, Summary

MAX_SERIES_LANGUAGES = 6


def summary(
    books: Mapping[str, int],
    totals: pl.DataFrame,
    topics: Sequence[Topic],
    shifts: list[ShiftStory],
    status: Status,
) -> Summary:
    """`totals` has the topics' cells."""
    rows = moods(totals, topic_rows(totals)).select("topic", "posts", *CLASSES)
    counts = {key: Counts(*values) for key, *values in rows.iter_rows()}
    return Summary(
        read=books["read"],
        counted=books["counted"],
        dropped={
            name.removeprefix("dropped:"): count
            for name, count in sorted(books.items())
            if name.startswith("dropped:")
        },
        undated=books["undated"],
        future=books["future"],
        topics={topic.name: counts[topic.key] for topic in topics},
        queries={topic.name: topic.query for topic in topics},
        model=status.models[-1].model if status.models else None,
        shifts=shifts,
        status=status,
    )


def topic_rows(cells: pl.DataFrame) -> pl.DataFrame:
    """Every topic that the cells could name, with posts or not."""
    keys = cells.schema["topic"]
    assert isinstance(keys, pl.Enum)
    return keys.categories.cast(keys).to_frame("topic")


def points(cells: pl.DataFrame, rows: pl.DataFrame, starts_s: pl.Series) -> dict[str, Points]:
    """A series for each value in the one column of `rows`, from cells that are bucketed by `starts_s`."""
    grid = rows.join(starts_s.to_frame("start_s"), how="cross", maintain_order="left_right")
    series = moods(cells, grid).group_by(rows.columns).agg(pl.all())
    found = {name: Points(*columns) for name, *columns in series.iter_rows()}
    return {
        name: found.get(name) or Points(**series.clear().drop(rows.columns).to_dict(as_series=False))
        for name in rows.to_series()
    }


def series(name: str, cells: pl.DataFrame, starts_s: pl.Series, every_s: int) -> Series:
    """From one topic's cells."""
    lang = pl.col("lang").cast(pl.String)
    sizes = cells.group_by(lang).agg(pl.col("posts").sum()).sort("posts", "lang", descending=[True, False])
    shown = pl.when(lang.is_in(sizes["lang"].head(MAX_SERIES_LANGUAGES).implode())).then(lang)
    folded = shown.otherwise(pl.lit("other")).alias("lang")
    languages = points(cells.with_columns(folded), sizes.select(folded.unique(maintain_order=True)), starts_s)
    whole = points(cells.with_columns(topic=pl.lit(name)), pl.DataFrame({"topic": [name]}), starts_s)
    return Series(name, every_s, whole[name], languages)


def with_names(rows: pl.DataFrame, topics: Sequence[Topic]) -> pl.DataFrame:
    """Replaces each topic's key by its name. Two names may share a key."""
    names = pl.DataFrame(
        {"topic": [topic.key for topic in topics], "name": [topic.name for topic in topics]},
        schema={"topic": rows.schema["topic"], "name": pl.String},
    )
    return names.join(rows, "topic", maintain_order="left_right").drop("topic").rename({"name": "topic"})
