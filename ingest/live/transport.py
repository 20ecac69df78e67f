"""Reaching a service: its address, an HTTP GET, and a WebSocket. An address can hold a secret."""

import logging
import time
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import sha256
from threading import Event
from urllib.parse import SplitResult, urlsplit

import msgspec
import requests
import urllib3
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.sync.client import ClientConnection, connect
from websockets.typing import Subprotocol

from ..items import SourceError
from .retry import Refused, Unavailable, http_failure, network_failure

USER_AGENT = "moodwire (sentiment monitor)"
MAX_BODY_BYTES = 16 * 2**20
MAX_FRAME_BYTES = 2**20
RUN_S = 0.05  # Frames are passed on together, at most this long after the first.
QUIET_S = 1.0
RUN_BYTES = 4 * 2**20

# At debug level the library logs request headers, and so tokens.
_library_log = logging.getLogger(f"{__name__}.library")
_library_log.setLevel(logging.CRITICAL)


class Silent(Unavailable):
    """The connection is open, but nothing comes."""


class CursorTooOld(Unavailable):
    """Jetstream no longer holds the event that was asked for."""


def parse_address(url: str, *, schemes: tuple[str, ...], example: str) -> SplitResult:
    try:
        address = urlsplit(url)
        usable = address.scheme in schemes and address.hostname and address.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise SourceError(f"A source's address cannot be read. Write it like {example}")
    return urlsplit(url)


def shown(address: SplitResult) -> str:
    """The address without its password and query."""
    host = address.netloc.rpartition("@")[2]
    return f"{address.scheme}://{host}{address.path}{'?…' if address.query else ''}"


def cursor_key(kind: str, address: SplitResult) -> str:
    return f"live:{kind}:{sha256(address.geturl().encode()).hexdigest()[:16]}"


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    body: bytes


def fetch(
    session: requests.Session,
    url: str,
    *,
    headers: Mapping[str, str],
    timeout_s: float,
    fix: str,
    accept: tuple[int, ...] = (200,),
) -> Reply:
    """Raise `Unavailable` for any status outside `accept`. A redirect to another host loses Authorization."""
    deadline_s = time.monotonic() + timeout_s
    try:
        with session.get(
            url,
            headers={"User-Agent": USER_AGENT, **headers},
            timeout=timeout_s,
            stream=True,
            hooks={"response": _skip_redirect_body},
        ) as response:
            if response.status_code not in accept:
                raise http_failure(response.status_code, response.headers, fix=fix)
            body = bytearray()
            while chunk := response.raw.read1(2**16, decode_content=True):
                body += chunk
                if len(body) > MAX_BODY_BYTES:
                    raise Refused(f"the answer is over {MAX_BODY_BYTES >> 20} MiB. {fix}")
                if time.monotonic() > deadline_s:
                    raise TimeoutError
            return Reply(response.status_code, response.headers, bytes(body))
    except (OSError, urllib3.exceptions.HTTPError) as error:
        raise network_failure(error) from None


def _skip_redirect_body(response: requests.Response, **_: object) -> None:
    """requests would read it whole, whatever its size."""
    if response.is_redirect:
        response.close()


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
    """Yield what arrives every `RUN_S`, and no frames after `QUIET_S` of silence.

    Frames that came before a close are yielded before it is raised.
    """
    heard_s = yielded_s = time.monotonic()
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
        if frames or time.monotonic() - yielded_s > QUIET_S:
            yield frames
            yielded_s = time.monotonic()
        if frames:
            heard_s = yielded_s
        elif time.monotonic() - heard_s > silence_s:
            raise Silent(f"nothing came for {silence_s:g} s")


def parsed(frame: bytes | str) -> object:
    """The frame's JSON. A broken one becomes None, which is then counted as malformed."""
    try:
        return msgspec.json.decode(frame)
    except (ValueError, RecursionError):
        return None
