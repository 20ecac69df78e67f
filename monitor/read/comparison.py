"""Figures for a range of time: beside the period before it, or for several topics side by side."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
import polars as pl

from ...ingest.items import SOURCE_NAME, kept_field
from ..pipeline.buckets import DAY_S, FINEST_S, HOUR_S, MINUTE_S, ceil_s, floor_s
from ..pipeline.coverage import Coverage
from ..topics.config import Topic
from .grid import Grid
from .questions import Answer, Question
from .sentiment import MOOD, counted_once, mood_of, moods
from .shapes import Day, FieldShare, Mood, Period, RangeFigures, Span
from .snapshot import Snapshot

MAX_FIELD_VALUES = 20
# A day with fewer scored posts is the worst only if the topic has no fuller one.
_FULL_DAY_POSTS = 20


def range_figures(snapshot: Snapshot, topic: Topic, asked: Span, *, once: bool) -> RangeFigures:
    period = _period(snapshot, topic, asked, once=once)
    length_s = period.span.end_s - period.span.start_s
    # Older buckets are wider. The period before is moved back to fit them, so that it is no longer.
    start_s = _edge_before(snapshot, period.span.start_s - length_s)
    before = _period(snapshot, topic, Span(start_s, start_s + length_s), once=once)
    return RangeFigures(period.span, period.mood, period.partial, topic.name, before if before.mood else None)


def counted_posts(snapshot: Snapshot, question: Question, kept: Coverage) -> int | None:
    """The size of an answer by the counts, if they can tell. `kept` is the time of which there are posts."""
    topic = question.topic
    plain = Question(topic, question.start_s, question.end_s, label=question.label, lang=question.lang)
    if replace(question, reposts=True) != plain or topic not in snapshot.topics:
        return None
    if topic.name in (recount.topic for recount in snapshot.status().recounts):
        return None
    span = stored_span(snapshot, Span(*question.clipped(kept.start_s or 0, snapshot.usual_span.end_s)))
    cells = snapshot.cells_between([topic], np.array([span.start_s, span.end_s]))
    return int(cells.filter(True, *question.on_post(), *question.on_verdict())["posts"].sum())


def stored_span(snapshot: Snapshot, span: Span) -> Span:
    """Widened to the edges of the stored buckets, and cut at now."""
    start_s = _edge_before(snapshot, span.start_s)
    end_s = max(min(span.end_s, snapshot.usual_span.end_s), start_s)
    # To end inside a minute or an hour takes the narrower buckets of all of it.
    for width_s in (FINEST_S, MINUTE_S, HOUR_S):
        if snapshot.finest_s(max(start_s, floor_s(end_s, width_s))) >= width_s:
            end_s = ceil_s(end_s, width_s)
    return Span(start_s, end_s)


def shared_time(snapshot: Snapshot, topics: Sequence[Topic], span: Span) -> Coverage:
    """The part of a span in which the topics can be fairly compared. One that has none of it is left out."""
    coverages = {snapshot.coverage(topic).within(span.start_s, span.end_s) for topic in topics} - {Coverage()}
    if len(coverages) <= 1:
        return Coverage.of([(max(span.start_s, _edge_before(snapshot, snapshot.first_s)), span.end_s)])
    # A bucket in which one topic began or stopped is left out, unless it is still filling for all of them.
    return Coverage.of(
        (
            _edge_after(snapshot, start_s),
            span.end_s if end_s >= snapshot.due_s else _edge_before(snapshot, end_s),
        )
        for start_s, end_s in reduce(Coverage.__and__, coverages).spans
    )


def daily_cells(snapshot: Snapshot, topics: Sequence[Topic], time: Coverage, timezone: str) -> pl.DataFrame:
    """The topics' cells in that time, each with the `start_s` and `end_s` of its local day."""
    midnights_s = Grid(DAY_S, timezone).edges(time.start_s or 0, time.end_s or 0).tolist()
    days = np.array([_edge_after(snapshot, time_s) for time_s in midnights_s], np.int64)
    frames = [snapshot.cells_between(topics, np.zeros(0, np.int64))]
    for start_s, end_s in time.spans:
        frames.append(
            snapshot.cells_between(topics, np.unique(np.append(days, [start_s, end_s]).clip(start_s, end_s)))
        )
    cells = pl.concat(frames)
    day = (days.searchsorted(cells["start_s"].to_numpy(), "right") - 1).clip(0)
    return cells.with_columns(start_s=days[day], end_s=days[day + 1])


def worst_day(cells: pl.DataFrame) -> Day | None:
    """From one topic's daily cells."""
    days = moods(cells, cells.select("start_s", "end_s").unique()).drop_nulls("net")
    is_thin = pl.col("posts") - pl.col("unscored") < _FULL_DAY_POSTS
    for start_s, end_s, *mood in days.sort(is_thin, "net", "start_s").head(1).iter_rows():
        return Day(start_s, end_s, Mood(*mood))
    return None


def splits(found: Mapping[Topic, Answer], field: str) -> dict[Topic, list[FieldShare]]:
    """Each topic's posts by the commonest values of a field: a kept one, `lang` or `source`."""
    value = {"lang": pl.col("lang").cast(pl.String), "source": SOURCE_NAME}.get(field, kept_field(field))
    by_topic: dict[Topic, dict[str | None, Mood]] = {}
    sizes = Counter[str | None]()
    for topic, each in found.items():
        cells = each.cells.with_columns(value=value.replace("", None))
        rows = moods(cells, cells.select("value").unique().sort("value"), scale=each.scale)
        by_topic[topic] = {key: Mood(*mood) for key, *mood in rows.select("value", *MOOD).iter_rows()}
        sizes.update({key: mood.posts for key, mood in by_topic[topic].items()})
    return {
        topic: [
            FieldShare(key, own[key], round(own[key].posts / posts, 4))
            for key, posts in sizes.most_common(MAX_FIELD_VALUES)
            if key in own
        ]
        for topic, own in by_topic.items()
    }


def _period(snapshot: Snapshot, topic: Topic, asked: Span, *, once: bool) -> Period:
    span = stored_span(snapshot, asked)
    start_s = max(span.start_s, _edge_before(snapshot, snapshot.first_s))
    cells = snapshot.cells_between([topic], np.array([start_s, max(start_s, span.end_s)]))
    covered = snapshot.coverage(topic).share(span.start_s, min(span.end_s, snapshot.due_s))
    mood = mood_of(counted_once(cells) if once else cells)
    return Period(span, mood if covered or mood.posts else None, partial=covered < 1)


def _edge_before(snapshot: Snapshot, time_s: int) -> int:
    return floor_s(time_s, snapshot.finest_s(time_s))


def _edge_after(snapshot: Snapshot, time_s: int) -> int:
    return ceil_s(time_s, snapshot.finest_s(time_s))
