"""Answers the API's questions from the store."""

import logging
import time
from collections.abc import Callable
from dataclasses import fields
from threading import Event
from typing import Any

import polars as pl

from ...errors import MoodwireError
from ...ingest.outage import Outage
from ...model import Classifier
from ..counts.layout import StoredTopic
from ..counts.reader import BucketCache, StoreReader
from ..pipeline.buckets import DAY_S, HOUR_S, RETENTION_S, SERIES_WIDTHS_S, WINDOWS, starts_s
from ..pipeline.tally import regroup
from . import series, shapes
from .examples import sampled_posts
from .shift_board import ShiftBoard
from .snapshot import Snapshot
from .stories import highlighted, shown

USUAL_POINTS = 200
MAX_POINTS = 2500
SHIFTS_EVERY_S = 2.0

_MOOD = [field.name for field in fields(shapes.Mood)]

log = logging.getLogger(__name__)


class UnknownTopic(Exception):
    pass


class BadRange(Exception):
    pass


class Reader:
    """Any method may raise StoreUnavailable. Threads may share it."""

    def __init__(
        self, reader: StoreReader, classifier: Classifier, clock: Callable[[], float] = time.time
    ) -> None:
        self.reader, self._classifier, self._clock = reader, classifier, clock
        self.shifts = ShiftBoard(reader)
        self._buckets = BucketCache(reader, ())

    def snapshot(self) -> Snapshot:
        state, buckets = self.reader.state(), self._buckets
        if state.keys != buckets.keys:
            self._buckets = buckets = BucketCache(self.reader, state.keys)
        return Snapshot(state, buckets, self._clock())

    def follow_shifts(self, stop: Event) -> None:
        """Keeps the shifts fresh until `stop` is set, in at most a fifth of a core."""
        outage = Outage("Redis")
        while not stop.is_set():
            began_s = time.thread_time()
            try:
                self.shifts.refresh(self.snapshot())
                outage.end()
            except MoodwireError as error:
                outage.begin(error)
            except Exception:  # If this thread ended, every alert would fall silent for good.
                log.exception("looking for shifts failed")
            stop.wait(max(SHIFTS_EVERY_S, 4 * (time.thread_time() - began_s)))

    def summary(self) -> shapes.Summary:
        snapshot = self.snapshot()
        books, totals = self.reader.totals(snapshot.state.keys)
        return series.summary(
            books, totals, snapshot.state.topics, self.shifts.stories(snapshot), snapshot.status()
        )

    def windows(self) -> shapes.Windows:
        snapshot = self.snapshot()
        by_topic, by_language = snapshot.windows()
        topics: dict[str, dict[str, Any]] = {t.name: dict.fromkeys(WINDOWS) for t in snapshot.state.topics}
        for name, window, *mood in by_topic.select("topic", "window", *_MOOD).iter_rows():
            topics[name][window] = shapes.Window(*mood, languages={})
        for name, window, lang, *mood in by_language.select("topic", "window", "lang", *_MOOD).iter_rows():
            topics[name][window].languages[lang] = shapes.Mood(*mood)
        return shapes.Windows(snapshot.status(), topics)

    def overview(self) -> shapes.Overview:
        snapshot = self.snapshot()
        rows = snapshot.windows()[0].select("topic", "window", *_MOOD).iter_rows()
        windows = {(name, window): shapes.Mood(*mood) for name, window, *mood in rows}
        width_s, every_s, starts = _grid(snapshot, snapshot.now_s - DAY_S, snapshot.now_s, None, points=25)
        cells = snapshot.buckets.cells(_buckets(starts, width_s))
        trends = series.points(
            _widened(cells, every_s), series.topic_rows(cells), pl.Series(starts, dtype=pl.Int64)
        )
        topics = [
            shapes.TopicGlance(
                name=topic.name,
                query=topic.query,
                counted_since=shapes.moment(snapshot.counted_since_s(topic)),
                windows={window: windows.get((topic.name, window)) for window in WINDOWS},
                trend=trends[topic.key],
            )
            for topic in snapshot.state.topics
        ]
        return shapes.Overview(
            snapshot.status(), snapshot.state.has_demo_posts, topics, self.shifts.stories(snapshot)
        )

    def series(
        self,
        name: str,
        start_s: int | None,
        end_s: int | None,
        every_s: int | None,
        points: int = USUAL_POINTS,
    ) -> shapes.Series:
        """By default the last 24 hours, at the finest usual width that gives about `points` or fewer."""
        snapshot = self.snapshot()
        end = snapshot.now_s if end_s is None else end_s
        start = end - DAY_S if start_s is None else start_s
        width_s, every_s, starts = _grid(snapshot, start, end, every_s, points=points)
        cells = BucketCache(self.reader, (_topic(snapshot, name).key,)).cells(_buckets(starts, width_s))
        return series.series(name, _widened(cells, every_s), pl.Series(starts, dtype=pl.Int64), every_s)

    def examples(self, name: str, start_s: int, end_s: int, limit: int) -> list[shapes.Post]:
        """A uniform sample of the span's posts, newest first."""
        snapshot = self.snapshot()
        sample = sampled_posts(
            self.reader, _topic(snapshot, name).key, (start_s, end_s), now_s=snapshot.now_s
        )
        posts = [
            shown(post) for post in sorted(list(sample.values())[:limit], key=lambda post: -post.time_ms)
        ]
        # Another model's reasons would not be those behind the stored score.
        is_same_model = snapshot.state.models[-1].model == self._classifier.model_id
        return highlighted(posts, self._classifier) if is_same_model else posts


def _topic(snapshot: Snapshot, name: str) -> StoredTopic:
    for topic in snapshot.state.topics:
        if topic.name == name:
            return topic
    raise UnknownTopic("there is no such topic: /api/summary lists them")


def _grid(
    snapshot: Snapshot, start_s: float, end_s: float, every_s: int | None, *, points: int
) -> tuple[int, int, range]:
    """The stored width to read, the width to show, and its buckets. Time that was never counted has none."""
    if start_s >= end_s:
        raise BadRange("the range must start before it ends")
    now_s = snapshot.now_s
    first_s = (snapshot.state.first_post_ms or now_s * 1000) / 1000
    start_s, end_s = max(start_s, first_s, now_s - RETENTION_S[HOUR_S]), min(end_s, now_s)
    kept = [width_s for width_s, retention_s in RETENTION_S.items() if start_s >= now_s - retention_s]
    if every_s is None:
        fitting = (w for w in SERIES_WIDTHS_S if w >= kept[0] and (end_s - start_s) / w <= points)
        every_s = next(fitting, DAY_S)
    if every_s % kept[0] or (end_s - start_s) / every_s > MAX_POINTS:
        raise BadRange(
            f"for this range, every_s must be a multiple of {kept[0]} that gives at most {MAX_POINTS} points"
        )
    starts = starts_s(start_s, end_s, every_s) if start_s < end_s else range(0, 0, every_s)
    return max(width_s for width_s in kept if every_s % width_s == 0), every_s, starts


def _buckets(starts: range, width_s: int) -> list[tuple[int, int]]:
    return [(width_s, start_s) for start_s in range(starts.start, starts.stop, width_s)]


def _widened(cells: pl.DataFrame, every_s: int) -> pl.DataFrame:
    return regroup(cells, pl.col("start_s") // every_s * every_s)
