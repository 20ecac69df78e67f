"""Counts batches exactly once, for `worker` and `watch` alike."""

import logging
import math
import os
import socket
import time
from collections import Counter
from collections.abc import Callable

import polars as pl

from ...ingest.progress import Progress
from ...model import Classifier
from ..counts import voices
from ..counts.plan import Configuration, Plan
from ..counts.purging import purge
from ..counts.writer import AlreadyCounted, StoreWriter, as_duplicates
from ..pipeline import tally
from ..pipeline.buckets import HOUR_S, MINUTE_S, warn_of_old_posts
from ..pipeline.identity import admitted
from ..pipeline.match import Pipeline
from ..topics.config import TopicsConfig

RELOAD_EVERY_S = 1.0
TIDY_EVERY_S = MINUTE_S
# A rewrite of Redis's files costs seconds, and a busy source deletes posts all the time.
PURGE_AFTER_S = HOUR_S

log = logging.getLogger(__name__)


class BatchCounter:
    def __init__(
        self,
        store: StoreWriter,
        classifier: Classifier,
        config: TopicsConfig,
        *,
        defers: bool = False,
        clock: Callable[[], float] = time.time,
    ) -> None:
        """With `defers`, the configured topics are used only if the store has none."""
        self._store, self._classifier, self._config = store, classifier, config
        self._defers, self._clock = defers, clock
        self._offer = Configuration.of(config.topics, 0 if defers else self._now_ms())
        self._plan = Plan()
        self._revision: str = ""
        self._pipeline: Pipeline | None = None
        self._process = f"{socket.gethostname()}:{os.getpid()}"
        self._reloaded_at_s = self._tidied_at_s = -math.inf
        self._was_troubled = False
        self.is_overruled = False  # The store counts the topics of a process that was configured later.

    def join(self) -> dict[str, str]:
        """Agrees on the plan with the store, and returns its positions. Needed after any failure."""
        self._agree()
        return self._store.positions()

    def count(
        self,
        items: pl.DataFrame,
        progress: Progress,
        before_write: Callable[[pl.DataFrame], None] | None = None,
    ) -> Counter[str]:
        """Counts items that have an `arrived_at_ms`, and returns their books.

        After StaleWrite or StoreUnavailable, join again and read on from the stored positions.
        `before_write` is given the matches beside their posts, with each topic's name for its key.
        """
        self._do_chores()
        assert self._pipeline, "join first"
        items = self._store.without_duplicates(admitted(items))
        matches = self._pipeline.matches(items)
        if before_write:
            before_write(tally.with_names(tally.counted(items, matches), self._plan.topics))
        while True:
            try:
                books = self._store.apply(items, matches, progress, self._revision, now_s=self._clock())
                break
            except AlreadyCounted as refusal:
                items = as_duplicates(items, refusal.hashes)
        if books["dropped:too_old"]:
            warn_of_old_posts()
        return books

    def _do_chores(self) -> None:
        now_s = self._clock()
        if abs(now_s - self._reloaded_at_s) >= RELOAD_EVERY_S:  # A clock may also be set back.
            self._reloaded_at_s = now_s
            if self._config.reload():
                # Later than any configuration seen so far, whatever the other machines' clocks say.
                at_ms = max(self._now_ms(), (self._plan.configuration or self._offer).at_ms + 1)
                self._offer = Configuration.of(self._config.topics, at_ms)
                log.info("topics reloaded: now counting %d", len(self._config.topics))
                self._agree()
            self._report()
        if abs(now_s - self._tidied_at_s) >= TIDY_EVERY_S:
            self._tidied_at_s = now_s
            voices.settle(self._store.connection, now_s)
            purge(self._store.connection, deleted_before_s=now_s - PURGE_AFTER_S)

    def _agree(self) -> None:
        plan = self._store.join(self._offer, self._now_ms())
        if plan.revision != self._revision:
            self._pipeline, self._revision = Pipeline(self._classifier, plan.topics), plan.revision
        self._plan = plan
        if plan.configuration and plan.configuration != self._offer:
            if plan.configuration.queries != self._offer.queries:
                names = ", ".join(plan.configuration.queries)
                log.info("counting the topics that another worker gave the store: %.200s", names)
            self._offer = plan.configuration  # So that a wiped store gets the latest back, from any worker.
        own = Configuration.of(self._config.topics, 0).queries
        self.is_overruled = not self._defers and self._offer.queries != own
        self._report()

    def _report(self) -> None:
        error = self._config.error
        is_troubled = self.is_overruled or error is not None
        if is_troubled or self._was_troubled:
            self._store.report(self._process, is_overruled=self.is_overruled, topics_error=error)
        self._was_troubled = is_troubled

    def _now_ms(self) -> int:
        return int(self._clock() * 1000)
