"""A WebSocket read as short runs of frames."""

import logging
import time
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager
from threading import Event

import msgspec
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.sync.client import ClientConnection, connect
from websockets.typing import Subprotocol

from .retry import USER_AGENT, Unavailable, http_failure, network_failure

MAX_FRAME_BYTES = 2**20
RUN_S = 0.05
RUN_BYTES = 4 * 2**20

# At debug level the library logs request headers, and so tokens.
_library_log = logging.getLogger(f"{__name__}.library")
_library_log.setLevel(logging.CRITICAL)


class Silent(Unavailable):
    """The connection is open, but nothing comes."""


class CursorTooOld(Unavailable):
    """Jetstream no longer holds the event that was asked for."""


@contextmanager
def open_socket(
    url: str, *, headers: Mapping[str, str], fix: str, timeout_s: float, subprotocol: str | None = None
) -> Generator[ClientConnection]:
    """Connect, and turn every failure of the connection, now or later, into `Unavailable`."""
    try:
        with connect(
            url,
            additional_headers=headers,
            user_agent_header=USER_AGENT,
            subprotocols=[Subprotocol(subprotocol)] if subprotocol else None,
            compression=None,
            open_timeout=timeout_s,
            close_timeout=0.2,
            # A pong queues behind unread frames, so pings would cut a reader that is merely held up.
            ping_interval=None,
            max_size=MAX_FRAME_BYTES,
            max_queue=64,
            logger=_library_log,
        ) as socket:
            yield socket
    except InvalidStatus as error:
        if b"CursorTooOld" in error.response.body:
            raise CursorTooOld("the cursor is too old") from None
        reply_headers = {name.lower(): value for name, value in error.response.headers.raw_items()}
        raise http_failure(error.response.status_code, reply_headers, fix=fix) from None
    except ConnectionClosed as error:
        ours = error.sent is not None and not error.rcvd_then_sent and error.sent.reason
        raise Unavailable(ours or "the connection was closed") from None
    except (OSError, WebSocketException) as error:
        raise network_failure(error) from None


def frame_runs(socket: ClientConnection, *, silence_s: float, stop: Event) -> Iterator[list[bytes]]:
    """Yield what arrives, every `RUN_S`. Frames that came before a close are yielded before it is raised."""
    heard_s = time.monotonic()
    while not stop.is_set():
        frames: list[bytes] = []
        size, until_s = 0, time.monotonic() + RUN_S
        try:
            while size < RUN_BYTES and (left_s := until_s - time.monotonic()) > 0:
                frames.append(socket.recv(left_s, decode=False))
                size += len(frames[-1])
        except TimeoutError:
            pass
        except ConnectionClosed:
            if not frames:
                raise
        if frames:
            yield frames
            heard_s = time.monotonic()
        elif time.monotonic() - heard_s > silence_s:
            raise Silent(f"nothing came for {silence_s:g} s")


def parsed(frame: bytes | str) -> object:
    """The frame's JSON. A broken one becomes None, which is then counted as malformed."""
    try:
        return msgspec.json.decode(frame)
    except (ValueError, RecursionError):
        return None
