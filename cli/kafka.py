"""`ingest` and `worker`: posts into Kafka, and from Kafka to counts."""

import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from .options import (
    Device,
    device_option,
    host_option,
    log_option,
    model_option,
    option,
    pacing_options,
    topic_options,
)
from .process import start_log, stop_on_signal
from .reading import reading_options
from .servers import connect, kafka_options, redis_option

if TYPE_CHECKING:
    from ..ingest.files import ReadOptions
    from ..ingest.kafka.settings import KafkaSettings

_PORT = click.IntRange(0, 65535)


@click.command()
@click.argument("sources", nargs=-1, required=True)
@kafka_options(default="localhost:9092")
@option("--partitions", type=click.IntRange(1), default=12, help="For a topic that has to be made.")
@pacing_options
@reading_options
@option("--from-start", is_flag=True, help="Ignore the cursors of earlier runs.")
@option(
    "--state-dir", type=click.Path(path_type=Path), help="Where cursors are kept. Default: your state folder."
)
@host_option
@option("--metrics-port", type=_PORT, help="Serve /metrics, /healthz and /readyz here.")
@log_option
def ingest(
    sources: tuple[str, ...],
    kafka: "KafkaSettings",
    partitions: int,
    speed: float | None,
    retime: bool,
    reading: "ReadOptions",
    from_start: bool,
    state_dir: Path | None,
    host: str,
    metrics_port: int | None,
    log_format: str,
) -> None:
    """Send posts into Kafka.

    SOURCES are files, folders, - for standard input, bluesky, mastodon:SERVER, feed URLs, or demo.
    """
    log, stop = start_log(log_format), stop_on_signal()
    from platformdirs import user_state_path

    from ..ingest.kafka.relay import Relay
    from ..ingest.pacing import paced
    from ..ingest.sources import open_sources
    from ..monitor.pipeline.buckets import MAX_AGE_S, warn_of_old_posts
    from ..monitor.services.health import serve_health
    from ..monitor.services.process_metrics import SourceMetrics
    from .progress import Drops

    opened = [paced(source, speed=speed, retime=retime) for source in open_sources(sources, reading)]
    relay, metrics = Relay(kafka, new_partitions=partitions, stop=stop), SourceMetrics(opened)
    if metrics_port is not None:
        log.info("metrics on port %d", serve_health(metrics.registry, relay.is_ready, host, metrics_port))
    drops = Drops()
    try:
        with closing(
            relay.run(opened, state_dir or user_state_path("moodwire"), from_start=from_start)
        ) as batches:
            for batch in batches:
                metrics.record(batch)
                drops.note(batch.items)
                if (batch.items["created_at_ms"] < (time.time() - MAX_AGE_S) * 1000).any():
                    warn_of_old_posts()
    finally:
        if relay.has_connected:
            log.info("sent %s posts to %s%s", f"{drops.posts:,}", kafka.topic, drops.remark())


@click.command()
@kafka_options(default="localhost:9092")
@redis_option
@topic_options
@option("--group", help="The consumer group. Default: the store's own.")
@option("--replace-kafka-topic", metavar="NAME", default="", help="Take over a store that counts this topic.")
@option("--dead-letter-topic", help="Where unreadable items go. Default: the topic's name + .dead-letters")
@option("--scored-topic", metavar="NAME", help="Also write each match with its verdict to this topic.")
@model_option
@option(
    "--replace-model", metavar="ID", default="", help="Take over a store that is counted with this model."
)
@device_option
@host_option
@option(
    "--metrics-port",
    type=_PORT,
    help="For /metrics, /healthz and /readyz. Default: the first free from 9464.",
)
@log_option
def worker(
    kafka: "KafkaSettings",
    redis: str,
    topics: tuple[str, ...],
    topics_file: Path | None,
    group: str | None,
    replace_kafka_topic: str,
    dead_letter_topic: str | None,
    scored_topic: str | None,
    model: str | None,
    replace_model: str,
    device: Device,
    host: str,
    metrics_port: int | None,
    log_format: str,
) -> None:
    """Score posts from Kafka and count them in Redis. Run one a core, or one a GPU."""
    dead_letter_topic = dead_letter_topic or f"{kafka.topic}.dead-letters"
    if dead_letter_topic == kafka.topic:
        raise click.UsageError("--dead-letter-topic must not be --kafka-topic: its items would be read again")
    if scored_topic in (kafka.topic, dead_letter_topic):
        raise click.UsageError("--scored-topic must be neither --kafka-topic nor --dead-letter-topic")
    log, stop = start_log(log_format), stop_on_signal()
    from ..model import Classifier
    from ..monitor.counts.writer import StoreWriter
    from ..monitor.services.batches import BatchCounter
    from ..monitor.services.binding import Binder
    from ..monitor.services.health import serve_health
    from ..monitor.services.process_metrics import WorkerMetrics
    from ..monitor.services.worker import Worker
    from ..monitor.topics.config import TopicsConfig

    config, classifier = TopicsConfig(topics, topics_file), Classifier(model, device=device)
    connection = connect(redis)
    store = StoreWriter(connection, classifier.model_id, replaces=replace_model)
    # A forgotten option must not take every other worker's topics away.
    counting = BatchCounter(store, classifier, config, defers=not (topics or topics_file))
    metrics = WorkerMetrics(
        device=classifier.device,
        model=classifier.model_id,
        topics_are_broken=lambda: config.error is not None,
        topics_are_overruled=lambda: counting.is_overruled,
    )
    running = Worker(
        kafka,
        counting,
        metrics,
        binder=Binder(connection, kafka.topic, group, replaces=replace_kafka_topic),
        dead_letter_topic=dead_letter_topic,
        scored_topic=scored_topic,
    )
    port = serve_health(metrics.registry, running.is_ready, host, metrics_port)
    log.info("model %s runs on %s; metrics on port %d", classifier.model_id, classifier.device, port)
    running.run(stop)
    log.info("stopped")
