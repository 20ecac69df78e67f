"""`serve`: the page, the API and the metrics of a Kafka deployment."""

from contextlib import ExitStack, suppress
from pathlib import Path

import click

from .history import history_option
from .notify import NotifyOptions, notify_options, topics_file_option
from .options import lazy_model_option, log_option
from .page import PageOptions, page_options
from .process import start_log, stop_on_signal
from .servers import connect, redis_option


@click.command()
@redis_option
@history_option
@page_options(trusts_loopback=False)
@topics_file_option
@notify_options
@lazy_model_option
@log_option
def serve(
    redis: str,
    history: str | None,
    page: PageOptions,
    topics_file: Path | None,
    notify: NotifyOptions,
    model: str | None,
    log_format: str,
) -> None:
    """Serve the page, the JSON API and /metrics from Redis.

    With --history it also searches the kept posts, and counts the past of each new topic.
    """
    log, stop = start_log(log_format), stop_on_signal()
    from ..model import Classifier
    from ..monitor.counts.connection import StoreUnavailable
    from ..monitor.read.live import live_reader
    from ..monitor.web.server import listen, serving

    connection = connect(redis)
    with suppress(StoreUnavailable):
        connection.check()
    classifier, kept = Classifier(model, device="cpu"), None
    with ExitStack() as running:
        listener = running.enter_context(listen(page.host, page.port))
        if history:
            from ..monitor.history.store import History
            from ..monitor.services.recount import recounting

            kept = History(history)
            running.enter_context(recounting(kept, connection, classifier))
        reader = live_reader(connection, classifier, history=kept)
        address = running.enter_context(
            serving(reader, listener, page.access, command="serve", public_url=notify.public_url)
        )
        running.enter_context(notify.running(reader, connection, address))
        log.info("serving %s", address)
        while not stop.wait(1):  # Once polars is loaded, Ctrl-C no longer wakes an untimed wait.
            pass
