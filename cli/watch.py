"""The whole monitor in one process: `watch` and `demo`."""

import logging
import shutil
import sys
import time
from collections.abc import Generator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING

import click

from ..model.loading import preload_tokenizer
from ..monitor.history.retention import Retention
from .history import WATCH_HISTORY, no_history_option, retention_options
from .notify import NotifyOptions, notify_options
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
from .process import never_die_by_signal, start_log, stop_on_signal
from .reading import reading_options

if TYPE_CHECKING:
    from ..ingest.files import ReadOptions
    from ..model import Classifier
    from ..monitor.services.watch import Watcher
    from ..monitor.topics.config import TopicsConfig

# The reading options that have no part in the id that a row is given.
_NOT_IN_IDS = ("timezone", "reposts", "keep_fields")

log = logging.getLogger("moodwire")


@click.command()
@click.argument("sources", nargs=-1, required=True)
@topic_options
@pacing_options
@reading_options
@option(
    "--data-dir",
    type=click.Path(path_type=Path),
    help="Where the counts and the history are kept. Default: a folder for these sources.",
)
@option("--from-start", is_flag=True, help="Read files again from their start. No post counts twice.")
@retention_options
@no_history_option
@model_option
@device_option
@page_options(trusts_loopback=True)
@notify_options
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
    retention: Retention,
    no_history: bool,
    model: str | None,
    device: Device,
    page: PageOptions,
    notify: NotifyOptions,
    log_format: str,
) -> None:
    """Watch sources live, with no Kafka and a private Redis.

    SOURCES are files, folders, - for standard input, bluesky, mastodon:SERVER, feed URLs, or demo.
    """
    start_log(log_format)
    stop = stop_on_signal()
    import hashlib

    from platformdirs import user_data_path

    from ..ingest.pacing import paced
    from ..ingest.sources import open_sources
    from ..model import Classifier
    from ..monitor.services.watch import Options
    from ..monitor.topics.config import TopicsConfig

    config = TopicsConfig(topics, topics_file)
    opened = [paced(source, speed=speed, retime=retime) for source in open_sources(sources, reading)]
    # The same sources, read the same way, go on with their counts. Nothing else mixes with them.
    names = sorted(str(Path(source).resolve()) if Path(source).exists() else source for source in sources)
    identity = (names, retime, speed is None, *filter(None, vars(reading).values()))
    folder = data_dir or user_data_path("moodwire") / hashlib.sha256(repr(identity).encode()).hexdigest()[:12]
    log.info("keeping the counts in %s", folder)
    classifier = Classifier(model, device=device)
    identifying = [
        (name, value) for name, value in vars(reading).items() if value and name not in _NOT_IN_IDS
    ]
    options = Options(repr(identifying), repr(identity[1:]))
    kept_for = None if no_history else retention
    with _monitor(config, classifier, folder, page, notify, kept_for) as (watcher, _):
        watcher.run(opened, options, stop, from_start=from_start)


@click.command()
@page_options(trusts_loopback=True)
@notify_options
@option("--open/--no-open", "open_page", default=True, help="Open the page in a browser.")
def demo(page: PageOptions, notify: NotifyOptions, open_page: bool) -> None:
    """Watch a synthetic stream in which an invented brand has an outage."""
    start_log()
    stop = stop_on_signal()
    preload_tokenizer(None)
    import webbrowser

    from ..ingest.demo import TOPICS_FILE, Demo
    from ..model import Classifier
    from ..monitor.services.watch import Options
    from ..monitor.topics.config import TopicsConfig

    log.info("the demo's brands and posts are invented")
    config = TopicsConfig((), TOPICS_FILE)
    with (
        _demo_folder(is_kept=bool(notify.routes.receivers)) as folder,
        _monitor(config, Classifier(), folder, page, notify, Retention()) as (watcher, address),
    ):
        if open_page and sys.stderr.isatty():
            Thread(target=webbrowser.open, args=(address,), daemon=True).start()
        watcher.run([Demo()], Options(), stop)


@contextmanager
def _demo_folder(*, is_kept: bool) -> Generator[Path]:
    """A demo that notifies goes on from its last run, so that a restart does not tell of its outage again."""
    from tempfile import TemporaryDirectory

    from platformdirs import user_data_path

    from ..ingest.demo.stream import OUTAGE_MINUTES
    from ..monitor.counts.private import private_redis

    if not is_kept:
        with TemporaryDirectory(prefix="moodwire-demo-") as folder:
            yield Path(folder)
        return
    kept = user_data_path("moodwire") / "demo"
    written_s = [file.stat().st_mtime for file in kept.glob("appendonlydir/*")]
    if written_s and time.time() - max(written_s) > OUTAGE_MINUTES[-1] * 60:  # That outage is over.
        with private_redis(kept, never_die_by_signal):
            pass  # Stops a Redis that a killed run left.
        shutil.rmtree(kept)
    yield kept


@contextmanager
def _monitor(
    config: "TopicsConfig",
    classifier: "Classifier",
    folder: Path,
    page: PageOptions,
    notify: NotifyOptions,
    retention: Retention | None,
) -> Generator[tuple["Watcher", str]]:
    """Starts all but the reading, and gives the page's address. With no `retention` it keeps no history."""
    from ..monitor.counts.private import private_redis
    from ..monitor.counts.writer import ANY_MODEL, StoreWriter
    from ..monitor.history.store import History
    from ..monitor.read.live import live_reader
    from ..monitor.services.batches import BatchCounter
    from ..monitor.services.keep import keeping
    from ..monitor.services.recount import recounting
    from ..monitor.services.watch import Watcher
    from ..monitor.web.server import listen, serving

    with (
        listen(page.host, page.port) as listener,
        private_redis(folder, never_die_by_signal) as redis,
        ExitStack() as running,
    ):
        history = History(str(folder / WATCH_HISTORY)) if retention else None
        keeper = running.enter_context(keeping(history, retention or Retention(), classifier))
        store = StoreWriter(redis.connection, classifier.model_id, replaces=ANY_MODEL)
        watcher = Watcher(store, BatchCounter(store, classifier, config), keeper.keep, redis.explain)
        running.enter_context(recounting(history, redis.connection, classifier))
        reader = live_reader(redis.connection, classifier, history=history)
        address = running.enter_context(serving(reader, listener, page.access, public_url=notify.public_url))
        running.enter_context(notify.running(reader, redis.connection, address))
        log.info("model %s runs on %s; serving %s", classifier.model_id, classifier.device, address)
        yield watcher, address
        log.info("stopping")
