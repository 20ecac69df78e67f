"""One member of the consumer group: Kafka in, counts out, exactly once."""

import logging
import math
import time
from contextlib import AbstractContextManager, closing, nullcontext
from functools import partial
from threading import Event

from ...ingest.kafka.consumer import GroupReader, TopicChanged
from ...ingest.kafka.outputs import DeadLetters, ScoredPosts
from ...ingest.kafka.settings import KafkaSettings, KafkaUnavailable
from ...ingest.kafka.topic import TopicProbe
from ...ingest.outage import Outage
from ..counts.connection import StaleWrite, StoreUnavailable
from .batches import BatchCounter
from .binding import Binder, Binding
from .process_metrics import WorkerMetrics

# A worker that has not been round its loop for this long is stuck on a server, even if no error says so yet.
STUCK_AFTER_S = 10

log = logging.getLogger(__name__)


class _Rebound(Exception):
    """The store has another binding than the reader was opened with."""


class Worker:
    def __init__(
        self,
        kafka: KafkaSettings,
        counting: BatchCounter,
        metrics: WorkerMetrics,
        *,
        binder: Binder,
        dead_letter_topic: str,
        scored_topic: str | None,
    ) -> None:
        self._kafka, self._binder = kafka, binder
        self._dead_letter_topic, self._scored_topic = dead_letter_topic, scored_topic
        self._counting, self._metrics = counting, metrics
        self._kafka_outage, self._store_outage = Outage("Kafka"), Outage("Redis")
        self._stepped_at_s = -math.inf

    def is_ready(self) -> bool:
        is_waiting = self._kafka_outage.is_on or self._store_outage.is_on
        return not is_waiting and time.monotonic() - self._stepped_at_s < STUCK_AFTER_S

    def run(self, stop: Event) -> None:
        """Counts until `stop` is set. After any failure it starts over from the stored positions."""
        while not stop.is_set():
            try:
                binding = self._join()
                positions = partial(self._positions, binding)
                with (
                    self._open_scored() as scored,
                    GroupReader(self._kafka, binding.group, positions, owner=binding.store_id) as reader,
                    closing(DeadLetters(self._kafka, self._dead_letter_topic)) as dead_letters,
                ):
                    while not stop.is_set():
                        self._step(reader, dead_letters, scored)
            except TopicChanged:
                log.info("topic %s was changed or removed; joining again", self._kafka.topic)
            except _Rebound:
                log.info("the store was made again by another worker; joining its group")
            except KafkaUnavailable as error:
                self._kafka_outage.wait(error, stop)
            except StoreUnavailable as error:
                self._stepped_at_s = -math.inf
                self._store_outage.wait(error, stop)

    def _join(self) -> Binding:
        self._binder.check()  # First, because joining can replace the store's topics and model.
        self._counting.join()
        self._store_outage.end()
        with closing(TopicProbe(self._kafka)) as probe:
            probe.existing()  # A misspelt topic must not claim a new store.
        return self._binder.bind()

    def _open_scored(self) -> AbstractContextManager[ScoredPosts | None]:
        return closing(ScoredPosts(self._kafka, self._scored_topic)) if self._scored_topic else nullcontext()

    def _positions(self, binding: Binding) -> dict[str, str]:
        if self._binder.bind() != binding:
            raise _Rebound
        return self._counting.join()

    def _step(self, reader: GroupReader, dead_letters: DeadLetters, scored: ScoredPosts | None) -> None:
        """One batch. A crash at any line replays it; the store refuses positions that it has passed."""
        fetched = reader.poll()
        self._kafka_outage.end()
        began_s = time.perf_counter()
        # Each output waits for its acks before the store moves on, which would bury what is not yet sent.
        letters = dead_letters.deliver(fetched.items)
        if scored:
            scored.deliver_deletes(fetched.items)
        try:
            books = self._counting.count(fetched.items, fetched.progress, scored and scored.deliver)
        except StaleWrite:
            self._metrics.refusals.inc()
            reader.rewind()
            return
        reader.confirm(fetched)

        self._stepped_at_s = time.monotonic()
        self._metrics.record(fetched, books, letters=letters, batch_s=time.perf_counter() - began_s)
        for gap in fetched.progress.gaps:
            missed = "an unknown number of" if gap.records is None else f"{gap.records:,}"
            log.warning("%s: %s records can no longer be read (%s)", gap.key, missed, gap.reason)
