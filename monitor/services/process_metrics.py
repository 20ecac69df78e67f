"""What one `worker` or `ingest` says about itself. The shared counts are `serve`'s to export."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Info, ProcessCollector
from prometheus_client.core import HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from ...ingest.clock import now_ms
from ...ingest.items import DROP_REASONS, Batch, Source, SourceKind, SourceState
from ...ingest.kafka.consumer import Fetched
from ..pipeline.schemas import IS_POST

AGE_BOUNDS_S = (0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300, 3600, 86_400, float("inf"))
_FILES = "files"


class _Ages(Collector):
    """A histogram filled from arrays: the client's own takes one Python call for each post."""

    def __init__(self) -> None:
        self._state = (np.zeros(len(AGE_BOUNDS_S), np.int64), 0.0)

    def observe(self, ages_s: pl.Series) -> None:
        counts, total_s = self._state
        more = np.bincount(np.searchsorted(AGE_BOUNDS_S, ages_s.to_numpy()), minlength=len(AGE_BOUNDS_S))
        self._state = (counts + more, total_s + float(ages_s.sum()))

    def collect(self) -> Iterator[Metric]:
        counts, total_s = self._state
        bounds = [*(str(float(bound)) for bound in AGE_BOUNDS_S[:-1]), "+Inf"]
        yield HistogramMetricFamily(
            "moodwire_worker_post_age_seconds",
            "Time from a post's own date to its being counted.",
            buckets=list(zip(bounds, counts.cumsum().tolist(), strict=True)),
            sum_value=total_s,
        )


class WorkerMetrics:
    def __init__(
        self,
        *,
        device: str,
        model: str,
        topics_are_broken: Callable[[], bool],
        topics_are_overruled: Callable[[], bool],
    ) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        own: dict[str, Any] = {"namespace": "moodwire_worker", "registry": registry}
        Info("runtime", "The device that the model really runs on.", **own).info(
            {"device": device, "model": model}
        )
        Gauge("topics_file_broken", "1 while an edit of the topics is refused.", **own).set_function(
            topics_are_broken
        )
        Gauge("topics_overruled", "1 while it counts another worker's topics.", **own).set_function(
            topics_are_overruled
        )
        self.refusals = Counter("refused_batches", "Batches that the store refused as stale.", **own)
        self._posts = Counter("posts", "Posts counted by this worker.", **own)
        self._dead_letters = Counter("dead_letters", "Items sent to the dead-letter topic.", **own)
        self._refused_letters = Counter("refused_dead_letters", "Those that Kafka would not take.", **own)
        self._lag = Gauge("lag_records", "Kafka records waiting in this worker's partitions.", **own)
        self._partitions = Gauge("partitions", "Partitions that this worker reads.", **own)
        self._batch = Histogram("batch_seconds", "Time to score and store a batch.", **own)
        drops = Counter("drops", "Items dropped by this worker.", ["reason"], **own)
        self._drops = {reason: drops.labels(reason) for reason in DROP_REASONS}
        self._ages = _Ages()
        registry.register(self._ages)

    def record(
        self, fetched: Fetched, books: Mapping[str, int], *, letters: tuple[int, int], batch_s: float
    ) -> None:
        self._lag.set(fetched.lag_records)
        self._partitions.set(len(fetched.progress.moves))
        if fetched.items.is_empty():
            return
        self._posts.inc(books["counted"])
        self._dead_letters.inc(letters[0])
        self._refused_letters.inc(letters[1])
        self._batch.observe(batch_s)
        for reason, counter in self._drops.items():
            counter.inc(books[f"dropped:{reason}"])
        dated_ms = pl.min_horizontal("created_at_ms", "arrived_at_ms").filter(IS_POST)
        self._ages.observe(fetched.items.select(((now_ms() - dated_ms) / 1000).clip(0)).to_series())


def _label(source: Source) -> str:
    """Pipes stand apart from files, because only a pipe's silence is a stall."""
    return {SourceKind.FILE: _FILES, SourceKind.PIPE: "pipe"}.get(source.kind, source.name)


class SourceMetrics:
    def __init__(self, sources: Sequence[Source]) -> None:
        self.registry = CollectorRegistry()
        own: dict[str, Any] = {
            "namespace": "moodwire_source",
            "labelnames": ["source"],
            "registry": self.registry,
        }
        # A file's key can still change, so every key that is not listed here is a file's.
        self._names = {s.key: _label(s) for s in sources if s.kind is not SourceKind.FILE}
        self._items = Counter("items", "Items read and, if they are posts, acknowledged by Kafka.", **own)
        self._last = Gauge("last_item_timestamp_seconds", "When the last item came, or reading began.", **own)
        self._down = Gauge("down", "1 while the source cannot be reached, or after it has failed.", **own)
        for name in map(_label, sources):
            self._down.labels(name)
            self._items.labels(name)
            self._last.labels(name).set_to_current_time()

    def record(self, batch: Batch) -> None:
        name = self._names.get(batch.source_key, _FILES)
        self._down.labels(name).set(batch.state is SourceState.DOWN)
        if len(batch.items):
            self._items.labels(name).inc(len(batch.items))
            self._last.labels(name).set_to_current_time()
