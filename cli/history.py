"""`keep` and `search`: posts from Kafka into the history, and answers out of it."""

from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from ..monitor.history.retention import Retention
from .options import host_option, log_option, model_option, option
from .process import start_log, stop_on_signal
from .servers import kafka_options

if TYPE_CHECKING:
    from ..ingest.kafka.settings import KafkaSettings

WATCH_HISTORY = "history"  # The folder inside `watch`'s own.

_LOCATION = "A folder, or s3://BUCKET/PATH."
_POSITIVE = click.FloatRange(0, 1e6, min_open=True)

history_option = option("--history", metavar="LOCATION", help=f"Where `keep` keeps the posts. {_LOCATION}")
no_history_option = option(
    "--no-history", is_flag=True, help="Keep no posts: no search, and no past for a new topic."
)
_required_history = option("--history", metavar="LOCATION", required=True, help=_LOCATION)


def retention_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Passes the command one argument, `retention`."""

    @option("--history-days", type=_POSITIVE, default=Retention.days, help="How long every post is kept.")
    @option(
        "--history-topic-days",
        type=_POSITIVE,
        default=Retention.topic_days,
        help="How long a post that matches a topic is kept.",
    )
    @option("--history-gb", type=_POSITIVE, default=Retention.gigabytes, help="Over this, the oldest go.")
    @wraps(command)
    def with_retention(history_days: float, history_topic_days: float, history_gb: float, **rest: Any) -> Any:
        return command(retention=Retention(history_days, history_topic_days, history_gb), **rest)

    return with_retention


@click.command()
@kafka_options(default="localhost:9092")
@_required_history
@retention_options
@option("--keep-group", "group", help="The consumer group. Default: moodwire-keep- and the history's id.")
@model_option
@host_option
@option(
    "--metrics-port",
    type=click.IntRange(0, 65535),
    help="For /metrics, /healthz and /readyz. Default: the first free from 9464.",
)
@log_option
def keep(
    kafka: "KafkaSettings",
    history: str,
    retention: Retention,
    group: str | None,
    model: str | None,
    host: str,
    metrics_port: int | None,
    log_format: str,
) -> None:
    """Keep the posts from Kafka in a history, for search and recounts. Any number may run."""
    log, stop = start_log(log_format), stop_on_signal()
    from ..model import Classifier
    from ..monitor.history.store import History
    from ..monitor.services.health import serve_health
    from ..monitor.services.keep import KafkaKeeper, KeepMetrics, tidying

    kept = History(history)
    metrics = KeepMetrics(kept)
    keeper = KafkaKeeper(kafka, kept, metrics, group=group)
    port = serve_health(metrics.registry, keeper.is_ready, host, metrics_port)
    log.info("keeping the posts in %s; metrics on port %d", kept.location, port)
    with tidying(kept, retention, lambda: Classifier(model, device="cpu")):
        keeper.run(stop)
    log.info("stopped")
