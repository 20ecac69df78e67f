"""Archives: `replay` makes time series and a report of one, and `explore` opens it on the page."""

import sys
from dataclasses import replace
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from .options import Device, device_option, model_option, option, topic_options
from .page import PageOptions, page_options
from .process import start_log, stop_on_signal
from .reading import read_files, reading_options
from .servers import kafka_options

if TYPE_CHECKING:
    from ..ingest.files import ReadOptions
    from ..ingest.kafka.settings import KafkaSettings
    from ..monitor.read.shapes import Summary
    from .progress import Reading

every_option = option(
    "--every",
    metavar="WIDTH",
    help="The buckets' width, such as 15m, 1h or 1d. Default: to suit the archive.",
)
title_option = option("--title", metavar="TEXT", help="A heading for the page.")


@click.command()
@click.argument("files", nargs=-1)
@option("--out", type=click.Path(path_type=Path), required=True, metavar="DIR", help="Where the results go.")
@topic_options
@every_option
@title_option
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
    title: str | None,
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
    if any(out.resolve().is_relative_to(Path(file).resolve()) for file in files):
        raise click.ClickException(f"{out} is among the input: choose another --out")
    start_log()
    from ..model import Classifier
    from ..monitor.read.archive import describe
    from ..monitor.read.grid import parse_width_s
    from ..monitor.services.replay.run import Replay
    from ..monitor.topics.config import load_topics

    every_s, counted = parse_width_s(every) if every else None, load_topics(topics, topics_file)
    about = describe(files, title, reading.timezone)
    source = _read(files, kafka, reading)
    result = Replay(source, counted, Classifier(model, device=device), about, every_s=every_s, scratch=out)
    result.write(out, posts=posts, openmetrics=openmetrics)
    _print_summary(result.summary, out)
    if result.summary.unread:
        raise click.ClickException(result.summary.unread)


@click.command()
@click.argument("files", nargs=-1)
@topic_options
@every_option
@title_option
@option(
    "--data-dir",
    type=click.Path(path_type=Path),
    help="Where the topics and labels that you make are kept. Default: a folder for these files.",
)
@reading_options
@kafka_options(default=None)
@model_option
@device_option
@page_options(trusts_loopback=True)
@option("--open/--no-open", "open_page", default=True, help="Open the page in a browser.")
def explore(
    files: tuple[str, ...],
    topics: tuple[str, ...],
    topics_file: Path | None,
    every: str | None,
    title: str | None,
    data_dir: Path | None,
    reading: "ReadOptions",
    kafka: "KafkaSettings | None",
    model: str | None,
    device: Device,
    page: PageOptions,
    open_page: bool,
) -> None:
    """Open an archive of any age on the page: search it, make topics, and correct labels."""
    log = start_log()
    import webbrowser

    from ..model import Classifier
    from ..monitor.read.archive import describe
    from ..monitor.read.grid import parse_width_s
    from ..monitor.services.explore import default_folder, open_archive
    from ..monitor.topics.config import load_topics
    from ..monitor.web.server import listen, serving

    every_s, counted = parse_width_s(every) if every else None, load_topics(topics, topics_file)
    about = replace(describe(files, title, reading.timezone), min_every_s=every_s or 0)
    source, folder = _read(files, kafka, reading), data_dir or default_folder(files)
    with listen(page.host, page.port) as listener:
        reader = open_archive(source, counted, Classifier(model, device=device), about, folder)
        stop, (books, _) = stop_on_signal(), reader.snapshot().totals()
        if unread := reader.snapshot().unread:
            log.error("%s", unread)
        log.info("counted %s; your topics and labels are kept in %s", _posts(books["counted"]), folder)
        with serving(reader, listener, page.access, command="explore") as address:
            log.info("serving %s until Ctrl-C", address)
            if open_page and sys.stderr.isatty():
                Thread(target=webbrowser.open, args=(address,), daemon=True).start()
            while not stop.wait(1):  # Once polars is loaded, Ctrl-C no longer wakes an untimed wait.
                pass


def _read(files: tuple[str, ...], kafka: "KafkaSettings | None", reading: "ReadOptions") -> "Reading":
    if files and click.get_current_context().get_parameter_source("kafka") == ParameterSource.COMMANDLINE:
        raise click.ClickException("give files or --kafka, not both")
    if files:
        return read_files(files, reading, progress=True)
    if kafka is None:
        raise click.ClickException("give files to read, or --kafka HOST:PORT")
    from ..ingest.items import without_reposts
    from ..ingest.kafka.retained import RetainedTopic
    from ..ingest.sources import Altered
    from .progress import Reading

    topic = RetainedTopic(kafka)
    source = topic if reading.reposts else Altered(topic, without_reposts)
    return Reading([source], lambda: (topic.position_records, topic.size_records))


def _posts(count: int) -> str:
    return "1 post" if count == 1 else f"{count:,} posts"


def _print_summary(summary: "Summary", out: Path) -> None:
    from .progress import by_class, remark_on

    click.echo(f"counted {_posts(summary.counted)}{remark_on(summary.dropped)}")
    if summary.undated or summary.future:
        click.echo(
            f"{summary.undated:,} have no date and {summary.future:,} a future one, so they are not charted; "
            "--time-field names the dates' column"
        )
    if strays := summary.status.unplaced - summary.undated - summary.future:
        click.echo(f"{strays:,} have an implausible date, so they are in the tables but not charted")
    width = max(map(len, summary.topics))
    for name, counts in summary.topics.items():
        shifts = sum(shift.topic == name for shift in summary.shifts)
        click.echo(f"{name:{width}}  {_posts(counts.posts)}: {by_class(vars(counts))}; shifts: {shifts}")
    click.echo(f"report: {out / 'report.html'}")
