"""All topics at a glance: their totals, their windows and their trends."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from ..counts.layout import StoredTopic
from ..pipeline.schemas import CLASSES
from . import series, shapes
from .sentiment import MOOD, moods
from .snapshot import Snapshot

_TREND_POINTS, _ARCHIVE_TREND_POINTS = 25, 90
# The table's queries share so many characters, which keeps it under 200 KB with 1,000 topics.
_TABLE_QUERY_CHARACTERS = 60_000
_TABLE_COLUMNS = ("posts", *CLASSES, "net", "net_low", "net_high", "partial")


def totals(snapshot: Snapshot, cells: pl.DataFrame) -> dict[str, shapes.Counts]:
    rows = moods(cells, series.topic_rows(cells)).select("topic", "posts", *CLASSES)
    counts = {key: shapes.Counts(*values) for key, *values in rows.iter_rows()}
    return {topic.name: counts[topic.key] for topic in snapshot.topics}


def windows(snapshot: Snapshot) -> dict[str, dict[str, shapes.Window | None]]:
    found: dict[str, dict[str, Any]] = {t.key: dict.fromkeys(snapshot.windows) for t in snapshot.topics}
    for name in snapshot.windows:
        window = snapshot.window(name, snapshot.topics, copies=True)
        whole = series.window_moods(snapshot, snapshot.topics, window)
        for key, *mood in whole.select("topic", *MOOD, "partial").iter_rows():
            found[key][name] = shapes.Window(*mood, languages={})
        for key, lang, *mood in series.language_moods(window.cells, window.cells, whole).iter_rows():
            found[key][name].languages[lang] = shapes.Mood(*mood)
    return {topic.name: found[topic.key] for topic in snapshot.topics}


def table_columns(snapshot: Snapshot, window: str) -> dict[str, list[Any]]:
    topics = snapshot.topics
    figures = series.window_moods(snapshot, topics, snapshot.window(window, topics, copies=False))
    keys = pl.DataFrame({"topic": [topic.key for topic in topics]}, {"topic": figures.schema["topic"]})
    columns = keys.join(figures, "topic", "left", maintain_order="left").select(_TABLE_COLUMNS)
    longest = _TABLE_QUERY_CHARACTERS // max(len(topics), 1)
    queries = [t.query if len(t.query) <= longest else t.query[:longest] + "…" for t in topics]
    return {"name": [topic.name for topic in topics], "query": queries, **columns.to_dict(as_series=False)}


def glances(snapshot: Snapshot, topics: Sequence[StoredTopic], *, trends: bool) -> list[shapes.TopicGlance]:
    figures: dict[tuple[str, str], shapes.WindowMood] = {}
    for name in snapshot.windows:
        counted = series.window_moods(snapshot, topics, snapshot.window(name, topics, copies=True))
        for key, *mood in counted.select("topic", *MOOD, "partial").iter_rows():
            figures[key, name] = shapes.WindowMood(*mood)
    lines: dict[str, shapes.Series] = {}
    if trends:
        points = _ARCHIVE_TREND_POINTS if snapshot.is_archive else _TREND_POINTS
        every_s, edges = series.chart_edges(snapshot, snapshot.usual_span, None, points)
        lines = series.of_topics(snapshot, topics, every_s, edges)
    found: list[shapes.TopicGlance] = []
    for topic in topics:
        coverage = series.spans(snapshot.coverage(topic))
        since = shapes.moment(coverage[-1].start_s if coverage else topic.since_ms // 1000 or None)
        own = {name: figures.get((topic.key, name)) for name in snapshot.windows}
        trend = lines[topic.name].points if trends else None
        found.append(shapes.TopicGlance(topic.name, topic.query, topic.origin, since, coverage, own, trend))
    return found
