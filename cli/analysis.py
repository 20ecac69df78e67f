"""The commands that work on files and need no server: `score`, `topics` and `replay`."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from .options import Device, device_option, model_option, option, topic_options
from .process import start_log
from .reading import reading_options
from .servers import kafka_options

if TYPE_CHECKING:
    import polars as pl

    from ..ingest.archives import ReadOptions
    from ..ingest.kafka.settings import KafkaSettings
    from ..monitor.views import Summary
    from .output import Reading


def _read_files(files: tuple[str, ...], reading: "ReadOptions", *, progress: bool) -> "Reading":
    from ..ingest.archives import open_archives
    from .output import Reading

    archives = open_archives(files, reading)
    sizes = [archive.size_bytes for archive in archives if archive.size_bytes is not None]

    def done() -> tuple[int, int | None]:
        return sum(archive.position_bytes for archive in archives), sum(sizes) if sizes else None

    return Reading(archives, done if progress else None)


@click.command()
@click.argument("files", nargs=-1)
@option("--text", help="Score this one text.")
@option(
    "--format",
    "form",
    type=click.Choice(["table", "jsonl", "csv"]),
    help="Default: a table on a terminal, else jsonl.",
)
@option("--explain", is_flag=True, help="Add each word's share in the score.")
@reading_options
@model_option
@device_option
def score(
    files: tuple[str, ...],
    text: str | None,
    form: str | None,
    explain: bool,
    reading: "ReadOptions",
    model: str | None,
    device: Device,
) -> None:
    """Score every item of FILES, one line each, in order. - is standard input."""
    if bool(files) == (text is not None):
        raise click.ClickException('give files (or - for standard input), or else --text "..."')
    if files and " " in files[0] and not os.path.lexists(files[0]):
        raise click.ClickException(f"there is no file {files[0]!r}: to score a text, give it with --text")
    start_log()
    from ..ingest.formats import items_from_records
    from ..model import Classifier
    from ..monitor.cores import on_every_core
    from ..monitor.scoring import score_items
    from .lines import LINES

    classifier = Classifier(model, device=device)
    lines = LINES[form or ("table" if sys.stdout.isatty() else "jsonl")]
    source = _read_files(files, reading, progress=not sys.stdout.isatty()) if files else None

    def scored(number: int, items: "pl.DataFrame") -> bytes:
        return lines(score_items(items, classifier, explain=explain), number == 0).encode()

    def write(content: bytes) -> None:
        sys.stdout.buffer.write(content)
        sys.stdout.flush()

    on_every_core(scored, source or [items_from_records([{"text": text}])], write)


@click.command()
@click.argument("query")
@click.argument("files", nargs=-1, required=True)
@option("--limit", type=click.IntRange(0), default=20, help="How many of the matching posts to show.")
@reading_options
@model_option
def topics(query: str, files: tuple[str, ...], limit: int, reading: "ReadOptions", model: str | None) -> None:
    """Show which posts of FILES a QUERY would match."""
    start_log()
    from collections import Counter

    from ..model import Classifier
    from ..monitor.pipeline import Pipeline
    from ..monitor.tally import counted
    from ..monitor.topics.config import Topic
    from .lines import LINES

    pipeline = Pipeline(Classifier(model, device="cpu"), [Topic("query", query)])
    source, labels = _read_files(files, reading, progress=False), Counter[str]()
    for items in source:
        posts = counted(items, pipeline.matches(items))
        click.echo(LINES["table"](posts.head(max(limit - labels.total(), 0)), False), nl=False)
        labels.update(posts["label"])
    click.echo(f"{labels.total():,} of {source.drops.posts:,} posts match: {_classes(labels)}")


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
    from ..monitor.replay import run
    from ..monitor.replay.timeline import parse_width_s
    from ..monitor.topics.config import load_topics

    width_s = parse_width_s(every) if every else None
    options = run.ReplayOptions(
        out, load_topics(topics, topics_file), reading.timezone, width_s, posts, openmetrics
    )
    source = _read_files(files, reading, progress=True) if files else _read_topic(kafka, reading)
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
    from .output import Reading

    topic = RetainedTopic(kafka)
    source = topic if reading.reposts else Altered(topic, without_reposts)
    return Reading([source], lambda: (topic.position_records, topic.size_records))


def _print_summary(summary: "Summary", out: Path) -> None:
    from .output import remark_on

    click.echo(f"counted {summary.counted:,} posts{remark_on(summary.dropped)}")
    if summary.undated or summary.future:
        click.echo(
            f"{summary.undated:,} have no date and {summary.future:,} a future one, so they are not charted; "
            "--time-field names the dates' column"
        )
    width = max(map(len, summary.topics))
    for name, counts in summary.topics.items():
        shifts = sum(shift.topic == name for shift in summary.shifts)
        click.echo(f"{name:{width}}  {counts.posts:,} posts: {_classes(vars(counts))}; shifts: {shifts}")
    click.echo(f"report: {out / 'report.html'}")


def _classes(counts: Mapping[str, int]) -> str:
    from ..monitor.moods import CLASSES

    return ", ".join(f"{counts[name]:,} {name}" for name in CLASSES)
