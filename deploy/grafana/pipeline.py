"""The pipeline's health. Workers' figures add up; those of `serve` are shared, so they take the max."""

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.models import dashboard as models
from panels import BLUE, RED, board, chart, colours, figure

SERVE, WORKER, INGEST = '{job="moodwire"}', '{job="moodwire-worker"}', '{job="moodwire-ingest"}'
KEEP = '{job="moodwire-keep"}'
# Against the scrape's own time, or it would swing by a scrape interval.
BEHIND = (
    f"min(timestamp(moodwire_counted_until_timestamp_seconds{SERVE})"
    f" - moodwire_counted_until_timestamp_seconds{SERVE})"
)


def pipeline_dashboard() -> dashboard.Dashboard:
    built = board("pipeline", "pipeline health")
    rows = {"Now": _figures(), "Flow": _flow(), "Workers": _workers(), "History": _history()}
    for title, panels in rows.items():
        built.with_row(dashboard.Row(title))
        for panel in panels:
            built.with_panel(panel)
    return built


def _rate(series: str) -> str:
    return f"rate({series}[$__rate_interval])"


def _quantiles(histogram: str) -> dict[str, str]:
    buckets = f"sum by (le) ({_rate(f'{histogram}_bucket{WORKER}')})"
    return {name: f"histogram_quantile({q}, {buckets})" for name, q in (("median", 0.5), ("99%", 0.99))}


def _figures() -> list[dashboard.Panel]:
    words = models.ValueMap({"0": models.ValueMappingResult("down"), "1": models.ValueMappingResult("up")})
    needed = colours(RED, (1, BLUE))
    return [
        figure("Store", "Whether serve can read Redis.", f"max(moodwire_store_up{SERVE})")
        .mappings([words])
        .thresholds(needed),
        figure("Workers ready", "They reach Kafka and Redis.", f"sum(moodwire_ready{WORKER})")
        .no_value("0")
        .thresholds(needed),
        figure("Counts behind by", "All that arrived before then is counted.", BEHIND, "s").thresholds(
            colours(BLUE, (15, RED))
        ),
        figure(
            "Gaps, ever",
            "Times that posts were gone before they were counted.",
            f"sum(max by (reason) (moodwire_gaps_total{SERVE}))",
        ).thresholds(colours(BLUE, (1, RED))),
    ]


def _flow() -> list[dashboard.Panel]:
    last_item = f"moodwire_source_last_item_timestamp_seconds{INGEST}"
    return [
        chart(
            "Items a second",
            "From each source into Kafka, and from Kafka into the store.",
            {
                "from {{source}}": f"sum by (source) ({_rate(f'moodwire_source_items_total{INGEST}')})",
                "counted": f"max({_rate(f'moodwire_posts_counted_total{SERVE}')})",
            },
        ),
        chart(
            "Drops a second",
            "Items that were not counted. Malformed and too large ones become dead letters.",
            {
                "{{reason}}": f"max by (reason) ({_rate(f'moodwire_items_dropped_total{SERVE}')})",
                "dead letters": f"sum({_rate(f'moodwire_worker_dead_letters_total{WORKER}')})",
            },
        ),
        chart(
            "Kafka records waiting",
            "A record holds one post or hundreds.",
            {"lag": f"sum(moodwire_worker_lag_records{WORKER})"},
        ),
        chart(
            "Age of posts when counted",
            "From a post's own date.",
            _quantiles("moodwire_worker_post_age_seconds"),
            "s",
        ),
        chart(
            "Silence of each source",
            "Time since its last item.",
            {"{{source}}": f"min by (source) (timestamp({last_item}) - {last_item})"},
            "s",
        ),
        chart(
            "Alerts firing",
            "Each is explained in docs/metrics.md.",
            {"{{alertname}}": 'count by (alertname) (ALERTS{alertname=~"Moodwire.*", alertstate="firing"})'},
        ).no_value("None"),
    ]


def _workers() -> list[dashboard.Panel]:
    device = f"on (instance) group_left (device) moodwire_worker_runtime_info{WORKER}"
    panels = [
        chart(
            "Posts a second",
            "With the device that each worker really runs on.",
            {"{{instance}} {{device}}": f"{_rate(f'moodwire_worker_posts_total{WORKER}')} * {device}"},
        ),
        chart("Time for a batch", "To score and store it.", _quantiles("moodwire_worker_batch_seconds"), "s"),
        chart(
            "Partitions",
            "A worker with none is idle: the topic has fewer partitions than there are workers.",
            {"{{instance}}": f"moodwire_worker_partitions{WORKER}"},
        ),
        chart(
            "CPU",
            "Of one core. Add workers when all are near 100%.",
            {"{{instance}}": _rate(f"process_cpu_seconds_total{WORKER}")},
            "percentunit",
        ),
        chart("Memory", "Resident.", {"{{instance}}": f"process_resident_memory_bytes{WORKER}"}, "bytes"),
        chart(
            "Refused batches a second",
            "Work done again after a rebalance or an edit of the topics. Nothing is counted twice.",
            {"refused": f"sum({_rate(f'moodwire_worker_refused_batches_total{WORKER}')})"},
        ),
    ]
    return [panel.span(8) for panel in panels]


def _history() -> list[dashboard.Panel]:
    """Each `keep` reports the whole history's size, so those figures take the max."""
    kept_until = f"moodwire_history_kept_until_seconds{KEEP}"
    panels = [
        chart(
            "Posts kept a second",
            "From Kafka into the history.",
            {"kept": f"sum({_rate(f'moodwire_keep_posts_total{KEEP}')})"},
        ),
        chart(
            "History behind by",
            "All that arrived before then can be searched.",
            {"behind": f"min(timestamp({kept_until}) - ({kept_until} > 0))"},
            "s",
        ),
        chart(
            "Size of the history",
            "At --history-gb, the oldest posts go.",
            {"size": f"max(moodwire_history_bytes{KEEP})"},
            "bytes",
        ),
        chart(
            "Files in the history",
            "Compaction keeps their number from growing with each commit.",
            {"files": f"max(moodwire_history_files{KEEP})"},
        ),
        chart(
            "Oldest delete still on disk",
            "A deleted post leaves the answers at once, and the files at the next purge.",
            {"age": f"max(moodwire_history_oldest_unpurged_delete_seconds{KEEP})"},
            "s",
        ),
        chart(
            "Topics being recounted",
            "From the history, after a new topic, a new model or a loss.",
            {"recounts": f"max(moodwire_recounts{SERVE})"},
        ),
    ]
    return [panel.span(8) for panel in panels]
