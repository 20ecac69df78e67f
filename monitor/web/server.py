"""The HTTP server of `serve`, `watch` and `demo`."""

import socket
from collections.abc import Collection, Generator
from contextlib import contextmanager
from importlib.metadata import version
from threading import Event, Thread

import uvicorn
from fastapi import Depends, FastAPI, Request, Response
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.responses import JSONResponse

from ...errors import MoodwireError
from ..counts.connection import StoreUnavailable
from ..read.reader import BadRange, Reader, UnknownTopic
from .access import Access
from .api import api_router
from .metrics import scrape
from .page import page_router

_STATUS: dict[type[Exception], int] = {
    BadRange: 400,
    UnknownTopic: 404,
    StoreUnavailable: 503,
    MoodwireError: 503,
}


def make_app(view: Reader, access: Access) -> FastAPI:
    # FastAPI's own documentation pages would load scripts from the network.
    app = FastAPI(
        title="moodwire",
        version=version("moodwire"),
        openapi_url="/api/openapi.json",
        docs_url=None,
        redoc_url=None,
        dependencies=[Depends(access.check_host)],
    )
    app.add_middleware(GZipMiddleware, minimum_size=20_000, compresslevel=1)
    guarded = [Depends(access.check_reading)]
    app.include_router(api_router(view), dependencies=guarded)
    app.include_router(page_router(), dependencies=guarded)

    def refuse(_: Request, error: Exception) -> Response:
        return JSONResponse({"detail": str(error)}, _STATUS[type(error)])

    for kind in _STATUS:
        app.add_exception_handler(kind, refuse)

    @app.get("/metrics", include_in_schema=False, dependencies=guarded)
    def metrics() -> Response:
        return Response(scrape(view), media_type="text/plain; version=0.0.4")

    @app.get("/healthz")
    def health() -> str:
        """200 while the process runs."""
        return "ok"

    @app.get("/readyz")
    def readiness() -> str:
        """200 while the store can be read, else 503."""
        view.snapshot()
        return "ok"

    return app


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise MoodwireError(
            f"cannot listen on {host}:{port} ({error.strerror}): choose another --port"
        ) from None
    # asyncio sets this only on sockets of its own making. Without it a small answer waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextmanager
def serving(view: Reader, listener: socket.socket, access: Access | Collection[str]) -> Generator[str]:
    """Serves in the background, and gives the page's address."""
    host, port = listener.getsockname()[:2]
    name = f"[{host}]" if ":" in host else host
    app = make_app(view, access if isinstance(access, Access) else Access(access))
    server = uvicorn.Server(
        uvicorn.Config(app, log_config=None, access_log=False, ws="none", timeout_graceful_shutdown=2)
    )
    stop = Event()
    threads = [Thread(target=server.run, args=([listener],)), Thread(target=view.follow_shifts, args=(stop,))]
    for thread in threads:
        thread.start()
    try:
        yield f"http://{name}:{port}"
    finally:
        stop.set()
        server.should_exit = True
        for thread in threads:
            thread.join()
