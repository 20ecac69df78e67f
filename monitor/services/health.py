"""The small HTTP server of a `worker` or an `ingest`: /metrics, /healthz and /readyz."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from threading import Thread
from typing import Any, cast
from wsgiref.simple_server import WSGIRequestHandler, make_server
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from prometheus_client import CollectorRegistry, Gauge, exposition

from ...errors import MoodwireError

# Several workers on one machine take these in turn.
WORKER_PORTS = range(9464, 9464 + 256)


class _QuietHandler(WSGIRequestHandler):
    def log_message(self, format: str, *args: Any) -> None:
        pass


def serve_health(
    registry: CollectorRegistry, is_ready: Callable[[], bool], host: str, port: int | None
) -> int:
    """Serves in the background on `port`, or else on the first free one of WORKER_PORTS, and returns it."""
    Gauge("moodwire_ready", "0 while this process waits for Kafka or Redis.", registry=registry).set_function(
        is_ready
    )
    metrics = cast(WSGIApplication, exposition.make_wsgi_app(registry))

    def app(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if environ["PATH_INFO"] == "/metrics":
            return metrics(environ, start_response)
        ready = "200 OK" if is_ready() else "503 Service Unavailable"
        status = {"/healthz": "200 OK", "/readyz": ready}.get(environ["PATH_INFO"], "404 Not Found")
        start_response(status, [("Content-Type", "text/plain")])
        return [status.encode()]

    for candidate in WORKER_PORTS if port is None else [port]:
        with suppress(OSError):
            server = make_server(host, candidate, app, exposition.ThreadingWSGIServer, _QuietHandler)
            Thread(target=server.serve_forever, daemon=True).start()
            return server.server_port
    raise MoodwireError(
        f"cannot listen on {host}:{port or WORKER_PORTS[0]}: choose another --host or --metrics-port"
    )
