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
from ..pipeline.tally import with_names
from ..read.exposition import family, shift_metrics, window_metrics
from ..read.reader import Reader
from ..read.sentiment import class_counts
from ..read.series import language_moods, window_moods
from ..read.shapes import Status
from ..read.snapshot import Snapshot


@dataclass(frozen=True)
class _Collected:
    metrics: list[Metric]

    def collect(self) -> list[Metric]:
        return self.metrics


def scrape(reader: Reader, server: Mapping[str, str] | None = None) -> bytes:
    """With Redis down there is only `moodwire_store_up 0`: old numbers are never repeated.

    `server` has the labels of `moodwire_server_info`.
    """
    try:
        snapshot = reader.snapshot()
        books, totals = snapshot.totals()
        topics = "".join(_topic_metrics(reader, snapshot, totals))
        metrics = [*_books(books), *_freshness(snapshot.status())]
    except MoodwireError:
        topics, metrics = "", list[Metric]()
    up = GaugeMetricFamily("moodwire_store_up", "1 if the store can be read.", bool(metrics))
    info = (
        [InfoMetricFamily("moodwire_server", "The command, and its page's address.", dict(server))]
        if server
        else []
    )
    return generate_latest(_Collected([up, *info, *metrics])) + topics.encode()


def _topic_metrics(reader: Reader, snapshot: Snapshot, totals: pl.DataFrame) -> Iterator[str]:
    lifetime = with_names(class_counts(totals, ["topic", "lang"]), snapshot.topics)
    classes = lifetime.unpivot(CLASSES, index=["topic", "lang"], variable_name="label")
    yield from family("moodwire_matched_posts_total", "counter", "Posts counted for a topic, ever.", classes)
    by_topic, by_language = list[pl.DataFrame](), list[pl.DataFrame]()
    for name in snapshot.windows:
        window = snapshot.window(name, snapshot.topics, copies=False)
        whole = window_moods(snapshot, snapshot.topics, window)
        by_topic.append(whole.with_columns(window=pl.lit(name)))
        by_language.append(language_moods(window.cells, totals, whole).with_columns(window=pl.lit(name)))
    whole, languages = (with_names(pl.concat(rows), snapshot.topics) for rows in (by_topic, by_language))
    yield from window_metrics(whole, languages)
    about = "The share of the window in which the topic was counted."
    yield from family(
        "moodwire_topic_coverage", "gauge", about, whole.with_columns(value=pl.col("covered").round(4))
    )

    checked, shifts = set(reader.board.checked_keys), reader.board.open_shifts(snapshot)
    sizes = [
        (topic.name, kind, shifts[topic.name, kind].size if (topic.name, kind) in shifts else None)
        for topic in snapshot.topics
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


def _freshness(status: Status) -> Iterator[Metric]:
    yield GaugeMetricFamily("moodwire_stale", "1 while the counts lag behind now.", status.stale)
    inputs = GaugeMetricFamily("moodwire_input_state", "1 for each input's state.", labels=["input", "state"])
    for labels in dict.fromkeys((each.name, str(each.state)) for each in status.inputs):
        inputs.add_metric(labels, 1)
    yield inputs
    yield GaugeMetricFamily(
        "moodwire_topics_overruled", "Processes whose topics lost to a later edit.", len(status.overruled)
    )
    yield GaugeMetricFamily(
        "moodwire_topics_refused", "1 while an edit of a topics file is refused.", bool(status.topics_error)
    )
    yield GaugeMetricFamily(
        "moodwire_recounts", "Topics whose past is being recounted.", len(status.recounts)
    )
    if status.history:
        yield GaugeMetricFamily(
            "moodwire_history_up", "1 if the history can be read.", status.history.state != "down"
        )
        yield GaugeMetricFamily(
            "moodwire_history_behind",
            "1 while the history lags behind the counts.",
            status.history.state == "behind",
        )
    model = status.models[-1] if status.models else None
    for name, about, time in (
        ("counted_until", "All that arrived before this is counted.", status.counted_until),
        ("complete_since", "Nothing that arrived after this is missing.", status.complete_since),
        ("last_post", "When a post was last counted.", status.last_post),
        ("model_since", "When the model in use took over.", model and model.since),
    ):
        if time:
            yield GaugeMetricFamily(f"moodwire_{name}_timestamp_seconds", about, time.timestamp())
    if model:
        yield InfoMetricFamily("moodwire_model", "The model in use.", {"model": model.model})
