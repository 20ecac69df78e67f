"""The whole monitor in one process: `watch` and `demo`."""

import hashlib
import logging
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread
from typing import TYPE_CHECKING

import click

from .options import (
    Device,
    device_option,
    log_option,
    model_option,
    option,
    pacing_options,
    topic_options,
)
from .page import PageOptions, page_options
from .process import start_log, stop_on_signal
from .reading import reading_options

if TYPE_CHECKING:
    from ..ingest.files import ReadOptions
    from ..ingest.items import Source
    from ..model import Classifier
    from ..monitor.topics.config import TopicsConfig

log = logging.getLogger("moodwire")


@click.command()
@click.argument("sources", nargs=-1, required=True)
@topic_options
@pacing_options
@reading_options
@option(
    "--data-dir",
    type=click.Path(path_type=Path),
    help="Where counts are kept. Default: a folder for these sources.",
)
@option("--from-start", is_flag=True, help="Read files again from their start. No post counts twice.")
@model_option
@device_option
@page_options(trusts_loopback=True)
@log_option
def watch(
    sources: tuple[str, ...],
    topics: tuple[str, ...],
    topics_file: Path | None,
    speed: float | None,
    retime: bool,
    reading: "ReadOptions",
    data_dir: Path | None,
    from_start: bool,
    model: str | None,
    device: Device,
    page: PageOptions,
    log_format: str,
) -> None:
    """Watch sources live, with no Kafka and a private Redis.

    SOURCES are files, folders, - for standard input, bluesky, mastodon:SERVER, feed URLs, or demo.
    """
    start_log(log_format)
    stop = stop_on_signal()
    from platformdirs import user_data_path

    from ..ingest.pacing import paced
    from ..ingest.sources import open_sources
    from ..model import Classifier
    from ..monitor.topics.config import TopicsConfig

    config = TopicsConfig(topics, topics_file)
    opened = [paced(source, speed=speed, retime=retime) for source in open_sources(sources, reading)]
    # The same sources, read the same way, go on with their counts. Nothing else mixes with them.
    names = sorted(str(Path(source).resolve()) if Path(source).exists() else source for source in sources)
    identity = (names, retime, speed is None, *filter(None, vars(reading).values()))
    folder = data_dir or user_data_path("moodwire") / hashlib.sha256(repr(identity).encode()).hexdigest()[:12]
    log.info("keeping the counts in %s", folder)
    _monitor(
        opened,
        config,
        Classifier(model, device=device),
        folder,
        page,
        stop,
        options=repr(identity[1:]),
        from_start=from_start,
    )


@click.command()
@page_options(trusts_loopback=True)
@option("--open/--no-open", "open_page", default=True, help="Open the page in a browser.")
def demo(page: PageOptions, open_page: bool) -> None:
    """Watch a synthetic stream in which an invented brand has an outage."""
    start_log()
    stop = stop_on_signal()
    from ..ingest.demo import TOPICS_FILE, Demo
    from ..model import Classifier
    from ..monitor.topics.config import TopicsConfig

    log.info("the demo's brands and posts are invented")
    config = TopicsConfig((), TOPICS_FILE)
    with TemporaryDirectory(prefix="moodwire-demo-") as folder:
        _monitor([Demo()], config, Classifier(), Path(folder), page, stop, open_page=open_page)


def _monitor(
    sources: Sequence["Source"],
    config: "TopicsConfig",
    classifier: "Classifier",
    folder: Path,
    page: PageOptions,
    stop: Event,
    *,
    options: str = "",
    from_start: bool = False,
    open_page: bool = False,
) -> None:
    import webbrowser

    from ..monitor.counts.private import private_redis
    from ..monitor.counts.writer import ANY_MODEL, StoreWriter
    from ..monitor.read.live import live_reader
    from ..monitor.services.batches import BatchCounter
    from ..monitor.services.watch import Watcher
    from ..monitor.web.server import listen, serving

    with listen(page.host, page.port) as listener, private_redis(folder) as redis:
        store = StoreWriter(redis.connection, classifier.model_id, replaces=ANY_MODEL, reads_in_order=True)
        watcher = Watcher(
            store, BatchCounter(store, classifier, config), lambda _, progress, *__: progress, redis.explain
        )
        with serving(live_reader(redis.connection, classifier), listener, page.access) as address:
            log.info("model %s runs on %s; serving %s", classifier.model_id, classifier.device, address)
            if open_page and sys.stderr.isatty():
                Thread(target=webbrowser.open, args=(address,), daemon=True).start()
            watcher.run(sources, stop, options=options, from_start=from_start)
