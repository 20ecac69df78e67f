"""`keep` and `search`: posts from Kafka into the history, and answers out of it."""

import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import click

from ..monitor.history.retention import Retention
from .options import Device, device_option, host_option, lazy_model_option, log_option, model_option, option
from .process import start_log, stop_on_signal
from .servers import kafka_options

if TYPE_CHECKING:
    import polars as pl

    from ..ingest.kafka.settings import KafkaSettings
    from ..monitor.history.store import History

WATCH_HISTORY = "history"  # The folder inside `watch`'s own.

_UNITS_S = {"m": 60, "h": 3600, "d": 86_400}
_LOCATION = "A folder, or s3://BUCKET/PATH."
_POSITIVE = click.FloatRange(0, 1e6, min_open=True)

history_option = option("--history", metavar="LOCATION", help=f"Where `keep` keeps the posts. {_LOCATION}")
no_history_option = option(
    "--no-history", is_flag=True, help="Keep no posts: no search, and no past for a new topic."
)
_required_history = option("--history", metavar="LOCATION", required=True, help=_LOCATION)


def retention_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Passes the command one argument, `retention`."""

    @option(
        "--history-days", type=_POSITIVE, default=Retention.days, help="For how many days every post is kept."
    )
    @option(
        "--history-topic-days",
        type=_POSITIVE,
        default=Retention.topic_days,
        help="For how many days a post that matches a topic is kept.",
    )
    @option(
        "--history-gb",
        type=_POSITIVE,
        default=Retention.gigabytes,
        help="The size limit. Over it, the oldest posts go.",
    )
    @wraps(command)
    def with_retention(history_days: float, history_topic_days: float, history_gb: float, **rest: Any) -> Any:
        return command(retention=Retention(history_days, history_topic_days, history_gb), **rest)

    return with_retention


@click.command()
@kafka_options(default="localhost:9092")
@_required_history
@retention_options
@option("--keep-group", "group", help="The consumer group. Default: moodwire-keep- and the history's id.")
@lazy_model_option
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


def _refuse_file(name: str) -> None:
    if Path(name).is_file():
        raise click.ClickException(
            f"{name} is a file, and `search` reads a history: "
            "use `moodwire topics QUERY FILE` or `moodwire explore FILE`"
        )


def _one_query(_context: click.Context, _parameter: click.Parameter, given: tuple[str, ...]) -> str:
    """Runs before click misses `--history`, which is not what someone with a file needs to hear."""
    query, *others = given
    for name in others:
        _refuse_file(name)
    if others:
        raise click.UsageError(f"unexpected {others[0]!r}: give one QUERY, in quotes, and --history LOCATION")
    return query


@click.command()
@click.argument("query", nargs=-1, required=True, metavar="QUERY", callback=_one_query)
@_required_history
@option("--since", metavar="TIME", help="Only posts from this date, time or age (36h, 7d) on.")
@option("--until", metavar="TIME", help="Only posts before this date, time or age.")
@option("--timezone", metavar="ZONE", default="UTC", help="Of the times given and printed.")
@option(
    "--label",
    type=click.Choice(["negative", "neutral", "positive", "unscored"]),
    help="Only posts with this label.",
)
@option("--limit", type=click.IntRange(0), help="Stop after this many posts.")
@option(
    "--format",
    "form",
    type=click.Choice(["table", "jsonl", "csv"]),
    help="Default: a table on a terminal, else jsonl.",
)
@model_option
@device_option
def search(
    query: str,
    history: str,
    since: str | None,
    until: str | None,
    timezone: str,
    label: str | None,
    limit: int | None,
    form: str | None,
    model: str | None,
    device: Device,
) -> None:
    """Print the kept posts that match QUERY, newest first, with their sentiment.

    LOCATION may also be the --data-dir of a `watch`.
    """
    log = start_log()
    import polars as pl

    from ..model import Classifier
    from ..monitor.history.search import Search, Selection
    from ..monitor.topics.config import Topic, checked_topic

    topic = Topic("", checked_topic("search", query).query)  # With no name, it takes no other topic's labels.
    start_ms, end_ms = _time_ms("--since", since, timezone), _time_ms("--until", until, timezone)
    kept = _existing(history)
    selection = Selection(
        [topic], start_ms, end_ms, after=pl.col("label") == label if label else pl.lit(True)
    )
    matches = Search(kept, Classifier(model, device=device)).matches(selection)
    named = (posts.with_columns(topic=pl.lit(topic.query)) for posts in _first(matches, limit))
    for chunk in _printed(named, form or ("table" if sys.stdout.isatty() else "jsonl"), timezone, kept):
        sys.stdout.buffer.write(chunk)
        sys.stdout.flush()

    missing = kept.missing([topic.key])[topic.key].within((start_ms or 0) // 1000)
    if end_s := (missing if end_ms is None else missing.within(0, end_ms // 1000)).end_s:
        until = datetime.fromtimestamp(end_s, ZoneInfo(timezone)).isoformat()
        log.warning("the history lacks some posts from before %s", until)


def _existing(location: str) -> "History":
    from ..monitor.history.store import History

    _refuse_file(location)
    for history in (History(location), History(f"{location}/{WATCH_HISTORY}")):
        if history.posts.latest().number >= 0:
            return history
    raise click.ClickException(
        f"there is no history at {location}: name the one that `keep` or `watch` fills"
    )


def _time_ms(flag: str, written: str | None, timezone: str) -> int | None:
    try:
        zone = ZoneInfo(timezone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise click.ClickException(f"{timezone!r} is no time zone: give one such as Asia/Almaty") from None
    if written is None:
        return None
    if age := re.fullmatch(r"([0-9]{1,6})([mhd])", written):
        return int((time.time() - int(age[1]) * _UNITS_S[age[2]]) * 1000)
    try:
        moment = datetime.fromisoformat(written)
    except ValueError:
        raise click.ClickException(f"write {flag} as 2024-03-31, 2024-03-31T14:00, 36h or 7d") from None
    return int(moment.replace(tzinfo=moment.tzinfo or zone).timestamp() * 1000)


def _first(frames: Iterable["pl.DataFrame"], limit: int | None) -> Iterator["pl.DataFrame"]:
    left = sys.maxsize if limit is None else limit
    for frame in frames:
        yield frame.head(min(left, len(frame)))
        if (left := left - len(frame)) <= 0:
            return


def _printed(
    frames: Iterable["pl.DataFrame"], form: str, timezone: str, history: "History"
) -> Iterator[bytes]:
    import polars as pl

    from ..monitor.read.grid import local_time
    from ..monitor.read.posts import post_table
    from ..monitor.read.spreadsheets import csv_chunks
    from .lines import LINES, Layout

    if form == "table":
        time_of = local_time(pl.col("time_ms") // 1000, timezone).dt.to_string("%Y-%m-%d %H:%M  ")
        dated = (posts.with_columns(text=time_of + pl.col("text")) for posts in frames)
        return (LINES[form](posts, Layout(False, ())).encode() for posts in dated)
    names = history.field_names()
    tables = (post_table(posts, timezone, names) for posts in frames)
    return csv_chunks(tables) if form == "csv" else (table.write_ndjson().encode() for table in tables)
