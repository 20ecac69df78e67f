"""From cells to windows and series, by each topic's coverage: time that was not counted is never a zero."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from ..pipeline.coverage import Coverage
from ..pipeline.tally import with_names
from ..topics.config import Topic
from .grid import Edges, Grid, fitting_width_s
from .questions import BadQuestion
from .sentiment import counted_once, moods
from .shapes import Points, Series, Span
from .snapshot import Snapshot, WindowCells, keys_of

MAX_POINTS = 2500
MAX_SERIES_LANGUAGES = 6

_POINTS = tuple(field.name for field in fields(Points))


def topic_rows(cells: pl.DataFrame) -> pl.DataFrame:
    """Every topic that the cells could name, with posts or not."""
    keys = cells.schema["topic"]
    assert isinstance(keys, pl.Enum)
    return keys.categories.cast(keys).to_frame("topic")


def in_order_of_names(rows: pl.DataFrame, topics: Sequence[Topic]) -> pl.DataFrame:
    """`with_names`, with `topic` as the first column and each name's rows together."""
    order = pl.col("topic").cast(pl.Enum([topic.name for topic in topics]))
    return with_names(rows, topics).select("topic", pl.exclude("topic")).sort(order, maintain_order=True)


def spans(coverage: Coverage) -> list[Span]:
    return [Span(*span) for span in coverage.spans]


def window_moods(snapshot: Snapshot, topics: Sequence[Topic], window: WindowCells) -> pl.DataFrame:
    """The mood of each topic that was counted in a window, and the share of it that was `covered`."""
    cells, span = window.cells, window.span

    @cache  # Most topics have the same coverage.
    def share(coverage: Coverage) -> float:
        return 1 if snapshot.is_archive else coverage.share(span.start_s, span.end_s) if span else 0

    shares = {topic.key: share(snapshot.coverage(topic)) for topic in topics}
    covered = pl.Series("covered", [shares[key] for key in keys_of(topics)], pl.Float64)
    found = moods(cells, topic_rows(cells)).with_columns(covered, partial=covered < 1)
    return found.filter((pl.col("covered") > 0) | (pl.col("posts") > 0), span is not None)


def language_moods(cells: pl.DataFrame, pairs: pl.DataFrame, counted: pl.DataFrame) -> pl.DataFrame:
    """Moods for the `pairs` of topic and language, of the topics that are among the `counted`."""
    rows = pairs.select("topic", "lang").drop_nulls().unique().join(counted, "topic", "semi")
    return moods(cells.drop("copies", strict=False), rows)


def chart_edges(
    snapshot: Snapshot, span: Span, every_s: int | None, points: int, timezone: str | None = None
) -> tuple[int, Edges]:
    """The buckets' width and edges, for the part of a span that the store can hold."""
    start_s, end_s = max(span.start_s, snapshot.first_s), min(span.end_s, snapshot.usual_span.end_s)
    finest_s = snapshot.finest_s(start_s)
    if every_s is None:
        every_s = fitting_width_s(end_s - start_s - 1, points, finest_s=max(finest_s, snapshot.least_every_s))
    elif every_s % finest_s or (end_s - start_s) / every_s > MAX_POINTS:
        raise BadQuestion(
            f"for this range, every_s must be a multiple of {finest_s} that gives at most {MAX_POINTS} points"
        )
    # Where only hours are stored, a day that starts on the half hour starts at the next whole one.
    return every_s, -(
        -Grid(every_s, timezone or snapshot.timezone).edges(start_s, end_s) // finest_s
    ) * finest_s


def of_topics(
    snapshot: Snapshot,
    topics: Sequence[Topic],
    every_s: int,
    edges: Edges,
    *,
    once: bool = False,
    by_language: bool = False,
) -> dict[str, Series]:
    """By name."""
    cells = snapshot.cells_between(topics, edges)
    coverage = {topic.key: snapshot.coverage(topic) for topic in topics}
    whole = topic_points(counted_once(cells) if once else cells, coverage, edges)
    languages = _language_points(cells, coverage, edges) if by_language else {}
    return {
        t.name: Series(t.name, every_s, whole[t.key], languages.get(t.key, {}), spans(coverage[t.key]))
        for t in topics
    }


def topic_points(
    cells: pl.DataFrame, coverage: Mapping[str, Coverage], edges: Edges, *, scale: float = 1
) -> dict[str, Points]:
    """A series for each topic key."""
    rows = topic_rows(cells)
    return {key: each for (key,), each in _points(cells, rows, coverage, edges, scale).items()}


def _language_points(
    cells: pl.DataFrame, coverage: Mapping[str, Coverage], edges: Edges
) -> dict[str, dict[str, Points]]:
    """By topic key, a series for each of its largest languages, and one for the `other` ones."""
    cells = cells.drop_nulls("lang").drop("copies").cast({"lang": pl.String})
    sizes = cells.group_by("topic", "lang").agg(pl.col("posts").sum())
    sizes = sizes.sort("posts", "lang", descending=[True, False])
    is_large = pl.int_range(pl.len()).over("topic") < MAX_SERIES_LANGUAGES
    shown = sizes.select("topic", "lang", shown=pl.when(is_large).then("lang").otherwise(pl.lit("other")))
    folded = cells.join(shown, ["topic", "lang"]).with_columns(lang="shown")
    rows = shown.select("topic", lang="shown").unique(maintain_order=True)
    found: dict[str, dict[str, Points]] = {key: {} for key in coverage}
    for (key, lang), each in _points(folded, rows, coverage, edges, 1).items():
        found[key][lang] = each
    return found


def _points(
    cells: pl.DataFrame, rows: pl.DataFrame, coverage: Mapping[str, Coverage], edges: Edges, scale: float
) -> dict[tuple[Any, ...], Points]:
    """A bucket outside a topic's coverage is left out, unless it holds posts all the same."""
    starts_s, ends_s = edges[:-1], edges[1:]
    shares = {each: each.shares(starts_s, ends_s) for each in set(coverage.values())}
    covered = pl.Series(np.concatenate([np.zeros(0), *(shares[coverage[key]] for key in rows["topic"])]))
    grid = rows.join(pl.DataFrame({"start_s": starts_s}), how="cross", maintain_order="left_right")
    found = moods(cells, grid, scale=scale).with_columns(
        end_s=np.tile(ends_s, len(rows)), partial=covered < 1
    )
    series = found.filter((covered > 0) | (pl.col("posts") > 0)).group_by(rows.columns).agg(_POINTS)
    by = len(rows.columns)
    filled = {row[:by]: Points(*row[by:]) for row in series.iter_rows()}
    return {row: filled.get(row) or Points(*(list[Any]() for _ in _POINTS)) for row in rows.iter_rows()}
