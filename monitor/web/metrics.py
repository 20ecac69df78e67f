"""The /metrics of `serve`: the store's shared counts, read when scraped."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import get_args

import polars as pl
from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily, Metric

from ...errors import MoodwireError
from ...ingest.items import DROP_REASONS
from ...ingest.progress import GapReason
from ..pipeline.schemas import CLASSES
from ..read.exposition import family, shift_metrics, window_metrics
from ..read.reader import Reader
from ..read.sentiment import class_counts
from ..read.snapshot import STALE_AFTER_S, Snapshot


@dataclass(frozen=True)
class _Collected:
    metrics: list[Metric]

    def collect(self) -> list[Metric]:
        return self.metrics


def scrape(view: Reader) -> bytes:
    """With Redis down there is only `moodwire_store_up 0`: old numbers are never repeated."""
    try:
        snapshot = view.snapshot()
        books, totals = view.reader.totals(snapshot.state.keys)
        topics = "".join(_topic_metrics(view, snapshot, totals))
        metrics = [*_books(books), *_freshness(snapshot)]
    except MoodwireError:
        topics, metrics = "", list[Metric]()
    up = GaugeMetricFamily("moodwire_store_up", "1 if the store can be read.", bool(metrics))
    return generate_latest(_Collected([up, *metrics])) + topics.encode()


def _topic_metrics(view: Reader, snapshot: Snapshot, totals: pl.DataFrame) -> Iterator[str]:
    lifetime = snapshot.named(class_counts(totals, ["topic", "lang"]))
    classes = lifetime.unpivot(CLASSES, index=["topic", "lang"], variable_name="label")
    yield from family("moodwire_matched_posts_total", "counter", "Posts counted for a topic, ever.", classes)
    yield from window_metrics(*snapshot.windows(languages=totals))

    checked, shifts = set(view.shifts.checked_keys), view.shifts.open_shifts(snapshot)
    sizes = [
        (topic.name, kind, shifts[topic.name, kind].size if (topic.name, kind) in shifts else None)
        for topic in snapshot.state.topics
        if topic.key in checked
        for kind in ("fall", "rise", "surge")
    ]
    schema = {"topic": pl.String, "kind": pl.String, "size": pl.Float64}
    yield from shift_metrics(pl.DataFrame(sizes, schema, orient="row"))


def _books(books: Mapping[str, int]) -> Iterator[Metric]:
    yield CounterMetricFamily(
        "moodwire_items_read", "Items read: the counted plus the dropped.", books["read"]
    )
    yield CounterMetricFamily(
        "moodwire_posts_counted", "Posts counted, in a topic or in none.", books["counted"]
    )
    for name, about, prefix, reasons in (
        ("items_dropped", "Items that were not counted.", "dropped:", DROP_REASONS),
        (
            "posts_placed_at_arrival",
            "Posts counted at their arrival, not their date.",
            "",
            ("undated", "future"),
        ),
        ("gaps", "Times that Kafka records were gone before they were read.", "gaps:", get_args(GapReason)),
        ("missed_records", "Kafka records in those gaps, where it is known.", "missed:", get_args(GapReason)),
    ):
        counter = CounterMetricFamily(f"moodwire_{name}", about, labels=["reason"])
        for reason in reasons:
            counter.add_metric([reason], books[prefix + reason])
        yield counter


def _freshness(snapshot: Snapshot) -> Iterator[Metric]:
    state = snapshot.state
    yield GaugeMetricFamily(
        "moodwire_stale", "1 while the counts lag behind now.", snapshot.behind_s > STALE_AFTER_S
    )
    for name, about, time_ms in (
        ("counted_until", "All that arrived before this is counted.", state.counted_until_ms),
        (
            "complete_since",
            "Nothing that arrived after this is missing.",
            (snapshot.counted_since_s() or 0) * 1000,
        ),
        ("last_post", "When a post was last counted.", state.last_counted_ms),
        (
            "model_since",
            "When the model in use took over.",
            state.models[-1].since_ms if state.models else None,
        ),
    ):
        if time_ms:
            yield GaugeMetricFamily(f"moodwire_{name}_timestamp_seconds", about, time_ms / 1000)
    if state.models:
        yield InfoMetricFamily("moodwire_model", "The model in use.", {"model": state.models[-1].model})
