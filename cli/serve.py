"""`serve`: the page, the API and the metrics of a Kafka deployment."""

from contextlib import suppress

import click

from .options import log_option, model_option
from .page import PageOptions, page_options
from .process import start_log, stop_on_signal
from .servers import connect, redis_option


@click.command()
@redis_option
@page_options(trusts_loopback=False)
@model_option
@log_option
def serve(redis: str, page: PageOptions, model: str | None, log_format: str) -> None:
    """Serve the page, the JSON API and /metrics from Redis."""
    log, stop = start_log(log_format), stop_on_signal()
    from ..model import Classifier
    from ..monitor.counts.connection import StoreUnavailable
    from ..monitor.read.live import live_reader
    from ..monitor.web.server import listen, serving

    connection = connect(redis)
    with suppress(StoreUnavailable):
        connection.check()
    view = live_reader(connection, Classifier(model, device="cpu"))
    with serving(view, listen(page.host, page.port), page.access) as address:
        log.info("serving %s", address)
        while not stop.wait(1):  # Once polars is loaded, Ctrl-C no longer wakes an untimed wait.
            pass
