"""`serve`: the page, the API and the metrics of a Kafka deployment."""

from contextlib import suppress
from typing import TYPE_CHECKING

import click

from .options import log_option, model_option, page_options
from .process import start_log, stop_on_signal
from .servers import connect, redis_option

if TYPE_CHECKING:
    pass


@click.command()
@redis_option
@page_options
@model_option
@log_option
def serve(
    redis: str, host: str, port: int, host_names: tuple[str, ...], model: str | None, log_format: str
) -> None:
    """Serve the page, the JSON API and /metrics from Redis."""
    log, stop = start_log(log_format), stop_on_signal()
    from ..model import Classifier
    from ..monitor.counts.connection import StoreUnavailable
    from ..monitor.counts.reader import StoreReader
    from ..monitor.read.reader import Reader
    from ..monitor.web.server import listen, serving

    connection = connect(redis)
    with suppress(StoreUnavailable):
        connection.check()
    view = Reader(StoreReader(connection), Classifier(model, device="cpu"))
    with serving(view, listen(host, port), host_names) as address:
        log.info("serving %s", address)
        while not stop.wait(1):  # Once polars is loaded, Ctrl-C no longer wakes an untimed wait.
            pass
