"""The HTTP server of `serve`, `watch`, `demo` and `explore`."""

import socket
from collections.abc import Generator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from threading import Event, Thread

import uvicorn
from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.responses import JSONResponse

from ...errors import MoodwireError
from ..read.questions import BadQuestion, NeedsHistory
from ..read.reader import Reader, UnknownPost
from ..read.snapshot import UnknownTopic
from ..topics.parser import QueryError
from .access import Access
from .api import api_router
from .metrics import scrape
from .page import page_router

_STATUS: dict[type[Exception], int] = {
    BadQuestion: 400,
    QueryError: 400,
    UnknownTopic: 404,
    UnknownPost: 404,
    NeedsHistory: 409,
    MoodwireError: 503,
}


def make_app(reader: Reader, access: Access, server: Mapping[str, str]) -> FastAPI:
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
    app.include_router(api_router(reader, access), dependencies=guarded)
    app.include_router(page_router(), dependencies=guarded)

    def refuse(_: Request, error: Exception) -> Response:
        status = next(status for kind, status in _STATUS.items() if isinstance(error, kind))
        position = {"position": error.position} if isinstance(error, QueryError) else {}
        return JSONResponse({"detail": str(error), **position}, status)

    for kind in _STATUS:
        app.add_exception_handler(kind, refuse)

    @app.get("/metrics", include_in_schema=False, dependencies=guarded)
    def metrics() -> Response:
        if reader.is_archive:
            raise HTTPException(404, "an archive has no live metrics: see replay --openmetrics")
        return Response(scrape(reader, server), media_type="text/plain; version=0.0.4")

    @app.get("/healthz")
    def health() -> str:
        """200 while the process runs."""
        return "ok"

    @app.get("/readyz")
    def readiness() -> str:
        """200 while the store can be read, else 503."""
        reader.snapshot()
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
def serving(
    reader: Reader,
    listener: socket.socket,
    access: Access,
    *,
    command: str = "watch",
    public_url: str | None = None,
) -> Generator[str]:
    """Serves in the background, and gives the page's address."""
    host, port = listener.getsockname()[:2]
    name = f"[{host}]" if ":" in host else host
    own_url = f"http://{'localhost' if host in ('0.0.0.0', '::') else name}:{port}"
    app = make_app(
        reader, access, {"command": command, "public_url": (public_url or own_url).rstrip("/") + "/"}
    )
    server = uvicorn.Server(
        uvicorn.Config(app, log_config=None, access_log=False, ws="none", timeout_graceful_shutdown=2)
    )
    stop = Event()
    threads = [
        Thread(target=server.run, args=([listener],)),
        Thread(target=reader.follow_shifts, args=(stop,)),
    ]
    for thread in threads:
        thread.start()
    try:
        yield f"http://{name}:{port}"
    finally:
        stop.set()
        server.should_exit = True
        for thread in threads:
            thread.join()
