"""Counts batches exactly once, for `worker` and `watch` alike."""

import logging
import time
from collections import Counter

import polars as pl

from ...ingest.clock import now_ms
from ...ingest.progress import Progress
from ...model import Classifier
from ..counts.layout import TopicSet
from ..counts.writer import AlreadyCounted, StoreWriter
from ..pipeline.buckets import MAX_AGE_S, warn_of_old_posts
from ..pipeline.identity import timed
from ..pipeline.match import Pipeline
from ..pipeline.schemas import HAS_ID, drop
from ..topics.config import TopicsConfig

RELOAD_EVERY_S = 1.0

log = logging.getLogger(__name__)


class BatchCounter:
    def __init__(
        self, store: StoreWriter, classifier: Classifier, config: TopicsConfig, *, defers: bool = False
    ) -> None:
        """With `defers`, the configured topics are used only if the store has none."""
        self._store, self._classifier, self._config = store, classifier, config
        self._topics = TopicSet.configured(config.topics, 0 if defers else now_ms())
        self._pipeline = Pipeline(classifier, config.topics)
        self._reloaded_at_s = time.monotonic()

    def join(self) -> dict[str, str]:
        """Agrees on the topics with the store, and returns its positions. Needed after any failure."""
        self._agree(self._topics)
        return self._store.positions()

    def count(self, items: pl.DataFrame, progress: Progress) -> Counter[str]:
        """Counts items that have an `arrived_at_ms`, and returns their books.

        After StaleWrite or StoreUnavailable, join again and read on from the stored positions.
        """
        self._follow_config()
        items = timed(items)
        items = drop(items, pl.col("time_ms") < pl.col("arrived_at_ms") - MAX_AGE_S * 1000, "too_old")
        items = drop(items, HAS_ID & ~pl.when(HAS_ID).then("hash").is_first_distinct(), "duplicate")
        matches = self._pipeline.matches(items)
        while True:
            try:
                books = self._store.apply(items, matches, progress, self._topics, now_s=time.time())
                break
            except AlreadyCounted as refusal:
                items = drop(items, pl.col("hash").is_in(refusal.hashes.implode()), "duplicate")
        if books["dropped:too_old"]:
            warn_of_old_posts()
        return books

    def _follow_config(self) -> None:
        if time.monotonic() - self._reloaded_at_s >= RELOAD_EVERY_S:
            self._reloaded_at_s = time.monotonic()
            if self._config.reload():
                self._offer_config()

    def _offer_config(self) -> None:
        # Later than any set seen so far, whatever the other machines' clocks say.
        at_ms = max(now_ms(), self._topics.configured_at_ms + 1)
        self._topics = TopicSet.configured(self._config.topics, at_ms)
        self._pipeline = Pipeline(self._classifier, self._config.topics)
        log.info("topics reloaded: now counting %d", len(self._config.topics))
        self._agree(self._topics)

    def _agree(self, offered: TopicSet) -> None:
        self._topics = self._store.join(offered)
        if self._topics.plain() != offered.plain():
            names = ", ".join(topic.name for topic in self._topics.topics)
            log.info("counting the topics that another worker gave the store: %.200s", names)
            self._pipeline = Pipeline(self._classifier, self._topics.plain())
