"""`replay`: an archive to time series and a report."""

from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from .options import Device, device_option, model_option, option, topic_options
from .process import start_log
from .reading import read_files, reading_options
from .servers import kafka_options

if TYPE_CHECKING:
    from ..ingest.files import ReadOptions
    from ..ingest.kafka.settings import KafkaSettings
    from ..monitor.read.shapes import Summary
    from .progress import Reading


@click.command()
@click.argument("files", nargs=-1)
@option("--out", type=click.Path(path_type=Path), required=True, metavar="DIR", help="Where the results go.")
@topic_options
@option(
    "--every",
    metavar="WIDTH",
    help="The buckets' width, such as 15m, 1h or 1d. Default: to suit the archive.",
)
@option("--posts", is_flag=True, help="Also write every scored post.")
@option("--openmetrics", is_flag=True, help="Also write metrics.om, to load into Prometheus.")
@reading_options
@kafka_options(default=None)
@model_option
@device_option
def replay(
    files: tuple[str, ...],
    out: Path,
    topics: tuple[str, ...],
    topics_file: Path | None,
    every: str | None,
    posts: bool,
    openmetrics: bool,
    reading: "ReadOptions",
    kafka: "KafkaSettings | None",
    model: str | None,
    device: Device,
) -> None:
    """Turn an archive into time series and a report.

    With --kafka and no FILES, replay what a Kafka topic still holds.
    """
    if files and click.get_current_context().get_parameter_source("kafka") == ParameterSource.COMMANDLINE:
        raise click.ClickException("give files or --kafka, not both")
    if any(out.resolve().is_relative_to(Path(file).resolve()) for file in files):
        raise click.ClickException(f"{out} is among the input: choose another --out")
    start_log()
    from ..model import Classifier
    from ..monitor.services.replay import run
    from ..monitor.services.replay.timeline import parse_width_s
    from ..monitor.topics.config import load_topics

    width_s = parse_width_s(every) if every else None
    options = run.ReplayOptions(
        out, load_topics(topics, topics_file), reading.timezone, width_s, posts, openmetrics
    )
    source = read_files(files, reading, progress=True) if files else _read_topic(kafka, reading)
    summary = run.replay(source, options, Classifier(model, device=device))
    _print_summary(summary, out)
    if summary.unread:
        raise click.ClickException(summary.unread)


def _read_topic(kafka: "KafkaSettings | None", reading: "ReadOptions") -> "Reading":
    if kafka is None:
        raise click.ClickException("give files to replay, or --kafka HOST:PORT")
    from ..ingest.items import without_reposts
    from ..ingest.kafka.retained import RetainedTopic
    from ..ingest.sources import Altered
    from .progress import Reading

    topic = RetainedTopic(kafka)
    source = topic if reading.reposts else Altered(topic, without_reposts)
    return Reading([source], lambda: (topic.position_records, topic.size_records))


def _print_summary(summary: "Summary", out: Path) -> None:
    from .progress import by_class, remark_on

    click.echo(f"counted {summary.counted:,} posts{remark_on(summary.dropped)}")
    if summary.undated or summary.future:
        click.echo(
            f"{summary.undated:,} have no date and {summary.future:,} a future one, so they are not charted; "
            "--time-field names the dates' column"
        )
    width = max(map(len, summary.topics))
    for name, counts in summary.topics.items():
        shifts = sum(shift.topic == name for shift in summary.shifts)
        click.echo(f"{name:{width}}  {counts.posts:,} posts: {by_class(vars(counts))}; shifts: {shifts}")
    click.echo(f"report: {out / 'report.html'}")
