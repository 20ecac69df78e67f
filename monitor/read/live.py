"""What is being counted now: Redis, and the history if there is one."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ...ingest.items import SourceState
from ...model import Classifier
from ..counts.class_counts import class_counts
from ..counts.connection import Connection
from ..counts.found import StoredShifts
from ..counts.plan import edit_topics
from ..counts.reader import Bucket, BucketCache, StoreReader
from ..counts.state import State
from ..counts.voices import CopyCache
from ..pipeline.buckets import DAY_S, FINEST_S, MAX_AGE_S, RETENTION_S, WINDOWS, floor_s, window_buckets
from ..pipeline.coverage import Coverage
from ..topics.config import Topic
from . import shapes
from .examples import SampledPosts
from .grid import Edges, in_buckets
from .questions import PostSource
from .reader import Reader
from .sentiment import with_copies
from .shapes import Span, moment
from .shift_board import ShiftBoard
from .snapshot import Snapshot, WindowCells, keys_of, of_keys

if TYPE_CHECKING:
    from ..history.store import History

STALE_AFTER_S = 15
# A longer window stays useful for longer: until this share of it may be missing.
STALE_SHARE = 0.05


def live_reader(
    connection: Connection,
    classifier: Classifier,
    *,
    history: "History | None" = None,
    clock: Callable[[], float] = time.time,
) -> Reader:
    keepers = [StoredShifts(connection), *([history.shifts] if history else [])]
    return Reader(LiveStore(connection, classifier, history, clock), classifier, keepers)


@dataclass(frozen=True)
class _Caches:
    """Of all the topics: the buckets of the rolling windows, and the copies."""

    buckets: BucketCache
    copies: CopyCache


class LiveStore:
    """A `Backend`. Any method may raise StoreUnavailable."""

    is_archive = False

    def __init__(
        self,
        connection: Connection,
        classifier: Classifier,
        history: "History | None",
        clock: Callable[[], float],
    ) -> None:
        self._connection, self._store, self._clock = connection, StoreReader(connection), clock
        self._caches = self._new_caches(())
        self.history = history
        self.posts: PostSource = SampledPosts(self._store, classifier, clock)
        self._keeping: Callable[[float | None], shapes.KeepingStatus | None] = lambda _: None
        if history:
            from .kept import KeptPosts  # Delta is slow to import.

            self.posts = KeptPosts(history, classifier, self.posts, self.snapshot)
            self._keeping = self.posts.status

    def about(self) -> shapes.About:
        return shapes.About(
            "live", None, None, None, self.posts.is_searchable, self.posts.field_names(), FINEST_S
        )

    def snapshot(self) -> "LiveSnapshot":
        state, caches, now_s = self._store.state(), self._caches, self._clock()
        if state.keys != caches.buckets.keys:
            self._caches = caches = self._new_caches(state.keys)
        caches.buckets.forget(now_s=now_s, max_age_s=DAY_S)
        caches.copies.forget(now_s - MAX_AGE_S)
        return LiveSnapshot(self._connection, self._store, state, caches, now_s, self._keeping)

    def follow_edits(self) -> None:
        """Labels reach the counts through the recount."""
        assert self.history
        edit_topics(self._connection, self.history.topics.all())

    def _new_caches(self, keys: tuple[str, ...]) -> _Caches:
        return _Caches(BucketCache(self._store, keys), CopyCache(self._connection, keys))


class LiveSnapshot(Snapshot):
    is_archive = False
    windows = tuple(WINDOWS)

    def __init__(
        self,
        connection: Connection,
        store: StoreReader,
        state: State,
        caches: _Caches,
        now_s: float,
        keeping: Callable[[float | None], shapes.KeepingStatus | None],
    ) -> None:
        self._connection = connection
        self._store, self._state, self._caches, self._keeping = store, state, caches, keeping
        self.topics, self.now_s, self.is_synthetic = state.topics, now_s, state.has_demo_posts
        self.until_s = state.counted_until_ms and min(state.counted_until_ms / 1000, now_s)
        self._behind_s = now_s - (self.until_s or 0)
        self.due_s = now_s if self._behind_s > STALE_AFTER_S else now_s - self._behind_s
        firsts_s = (state.first_post_ms and state.first_post_ms / 1000, state.coverage.start_s, now_s)
        self.first_s = int(max(min(filter(None, firsts_s)), now_s - MAX_AGE_S))
        self.model = state.models[-1].model if state.models else None
        self.usual_span = Span(int(now_s) - DAY_S, int(now_s) + 1)

    def status(self) -> shapes.Status:
        state, is_stale = self._state, self._behind_s > STALE_AFTER_S
        books, _ = self._store.totals(())
        return shapes.Status(
            now=moment(self.now_s),
            stale=is_stale,
            complete_since=moment(state.coverage.spans[-1][0] if state.coverage else None),
            counted_until=moment(_seconds(state.counted_until_ms)),
            last_post=moment(_seconds(state.last_counted_ms)),
            models=[shapes.ModelUse(change.model, moment(change.since_ms / 1000)) for change in state.models],
            losses=[
                shapes.Loss(gap.key, gap.reason, gap.records, moment(gap.until_ms / 1000))
                for gap in state.gaps
            ],
            # Inputs that were live when last heard of, and are heard of no more, have lost their worker.
            state=SourceState.DOWN if is_stale and state.state is SourceState.LIVE else state.state,
            unplaced=books["undated"] + books["future"],
            inputs=[shapes.InputStatus(i.name, i.state, moment(_seconds(i.until_ms))) for i in state.inputs],
            overruled=list(state.overruled),
            topics_error=state.topics_error,
            history=self._keeping(self.until_s),
            recounts=[
                shapes.RecountProgress(topic.name, round(state.recounts[topic.key], 3))
                for topic in state.topics
                if topic.key in state.recounts
            ],
        )

    def coverage(self, topic: Topic) -> Coverage:
        return self._state.coverage_of(topic.key)

    def finest_s(self, time_s: float) -> int:
        kept = (width_s for width_s, retention_s in RETENTION_S.items() if time_s >= self.now_s - retention_s)
        return next(kept, max(RETENTION_S))

    def cells_between(self, topics: Sequence[Topic], edges: Edges) -> pl.DataFrame:
        buckets = [bucket for span in pairwise(edges.tolist()) for bucket in _fewest_buckets(*span)]
        cells = BucketCache(self._store, keys_of(topics)).cells(buckets)
        return in_buckets(self._with_copies(cells, buckets, topics), edges)

    def window(self, name: str, topics: Sequence[Topic], *, copies: bool) -> WindowCells:
        buckets, keys = window_buckets(name, now_s=self.now_s), keys_of(topics)
        cells = of_keys(self._caches.buckets.cells(buckets), keys)
        span = None
        if self._behind_s <= max(STALE_AFTER_S, WINDOWS[name][0] * STALE_SHARE):
            span = Span(buckets[0][1], int(self.now_s - self._behind_s) + 1)
        elif self._state.state is SourceState.ENDED:  # No more is coming, so what was counted stands.
            span = Span(buckets[0][1], int(self.now_s))
        return WindowCells(self._with_copies(cells, buckets, topics) if copies else cells, span)

    def totals(self) -> tuple[Counter[str], pl.DataFrame]:
        return self._store.totals(self._state.keys)

    def find_shifts(self, board: ShiftBoard) -> None:
        board.refresh(self)

    def is_recounting(self, topic: Topic) -> bool:
        return topic.key in self._state.recounts

    def class_counts(self, buckets: Sequence[Bucket], keys: Sequence[str]) -> NDArray[np.void]:
        return class_counts(self._connection, buckets, keys)

    def copies(self, buckets: Sequence[Bucket]) -> pl.DataFrame:
        return self._caches.copies.copies(buckets)

    def versions(self, buckets: Sequence[Bucket]) -> Sequence[object]:
        return self._store.versions(buckets)

    def _with_copies(
        self, cells: pl.DataFrame, buckets: Sequence[Bucket], topics: Sequence[Topic]
    ) -> pl.DataFrame:
        cells = with_copies(cells, self.copies(buckets).filter(pl.col("topic").is_in(keys_of(topics))))
        return cells.with_columns(
            pl.when(pl.col("start_s") >= self._state.copies_since_ms // 1000).then("copies")
        )


def _fewest_buckets(start_s: int, end_s: int) -> list[Bucket]:
    buckets: list[Bucket] = []
    while start_s < end_s:
        width_s = max(w for w in RETENTION_S if start_s == floor_s(start_s, w) and start_s + w <= end_s)
        buckets.append((width_s, start_s))
        start_s += width_s
    return buckets


def _seconds(time_ms: int | None) -> float | None:
    return time_ms and time_ms / 1000
