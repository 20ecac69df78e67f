"""Bluesky's posts, from a Jetstream server of either protocol version."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from urllib.parse import SplitResult, parse_qsl, urlencode

import msgspec
from threading import Event

from ..items import Batch
from ..platforms import items_from_records
from .retry import Recent, Timing, Unavailable, reconnecting
from .transport import (
    MAX_FRAME_BYTES,
    CursorTooOld,
    cursor_key,
    frame_runs,
    open_socket,
    parse_address,
    parsed,
    shown,
)

log = logging.getLogger(__name__)

PUBLIC_JETSTREAM = "wss://jetstream.us-east.bsky.network/xrpc/network.bsky.jetstream.subscribeEvents"
POSTS = "app.bsky.feed.post"
V1_REWIND_US = 5_000_000  # Version 1 can send events out of order.
GAP_US = 30_000_000  # A resumed stream that starts this long after its cursor has skipped something.
REMEMBERED_EVENTS = 100_000


@dataclass(frozen=True)
class _Position:
    """Where an event stands in the stream. Version 1 has no numbers, and its time does for both."""

    seq: int
    time_us: int

    def covers(self, other: "_Position") -> bool:
        # Both must agree: a server that was rebuilt gives low numbers to new events.
        return other.seq <= self.seq and other.time_us <= self.time_us


class _Header(msgspec.Struct):
    seq: int | None = None
    time: datetime | None = None
    name: str | None = None  # Of an advisory frame.


class _Envelope(msgspec.Struct):
    """The part of a frame that concerns the connection."""

    time_us: int | None = None
    payload: _Header = msgspec.field(default_factory=_Header)
    error: str | None = None

    def position(self) -> _Position | None:
        if self.payload.seq is not None and self.payload.time is not None:
            return _Position(self.payload.seq, round(self.payload.time.timestamp() * 1e6))
        return None if self.time_us is None else _Position(self.time_us, self.time_us)


def _envelope(record: object) -> _Envelope:
    try:
        return msgspec.convert(record, _Envelope)
    except msgspec.ValidationError:
        return _Envelope()


class Bluesky:
    """The cursor is the last event's number and time."""

    def __init__(self, url: str | None, timing: Timing) -> None:
        address = parse_address(
            url or PUBLIC_JETSTREAM, schemes=("ws", "wss"), example="bluesky:wss://HOST/subscribe"
        )
        # Servers of both versions speak version 1 at /subscribe.
        self._address = address._replace(path=address.path.rstrip("/") or "/subscribe", fragment="")
        self._timing = timing
        self.name = f"bluesky:{shown(address)}" if url else "bluesky"
        self.key = cursor_key("bluesky", self._address)

    def batches(self, cursor: str | None, stop: Event) -> Iterator[Batch]:
        position = _Position(*map(int, cursor.split())) if cursor else None
        subscription = _Subscription(self.name, self.key, self._address, position)
        return reconnecting(
            self.name, lambda: subscription.connect(self._timing.silence_s, stop), self._timing, stop
        )


class _Subscription:
    """What is kept from one connection to the next."""

    def __init__(self, name: str, key: str, address: SplitResult, position: _Position | None) -> None:
        self._name, self._key, self._address, self._position = name, key, address, position
        self._v2 = "/xrpc/" in address.path
        self._seen = Recent[int, None](REMEMBERED_EVENTS)

    def connect(self, silence_s: float, stop: Event) -> Iterator[Batch]:
        start = self._position
        if start and not self._v2:
            start = _Position(start.seq - V1_REWIND_US, start.time_us - V1_REWIND_US)
        try:
            yield from self._read(start, start and start.seq, silence_s, stop)
        except CursorTooOld:
            # Asked by time, the server starts from the oldest event that it has.
            yield from self._read(start, start and start.time_us, silence_s, stop)

    def _url(self, cursor: int | None) -> str:
        filters = {"collections": POSTS, "kinds": "commit"} if self._v2 else {"wantedCollections": POSTS}
        # The server skips a frame too large for us, which would otherwise end every connection.
        ours = {**filters, "maxMessageSizeBytes": MAX_FRAME_BYTES, **({"cursor": cursor} if cursor else {})}
        theirs = [(name, value) for name, value in parse_qsl(self._address.query) if name not in ours]
        return self._address._replace(query=urlencode([*theirs, *ours.items()])).geturl()

    def _read(
        self, start: _Position | None, cursor: int | None, silence_s: float, stop: Event
    ) -> Iterator[Batch]:
        with open_socket(
            self._url(cursor),
            headers={},
            fix="Check that the address is a Jetstream server's, with its path.",
            timeout_s=silence_s,
            subprotocol="xrpc.v1.json" if self._v2 else None,
        ) as socket:
            expected, outdated = self._position, False
            for frames in frame_runs(socket, silence_s=silence_s, stop=stop):
                records: list[object] = []
                error = None
                for frame in frames:
                    envelope = _envelope(record := parsed(frame))
                    position = envelope.position()
                    if position and expected:
                        self._report_gap(expected, position, outdated=outdated)
                        expected = None
                    if envelope.error or envelope.payload.name:
                        error, outdated = envelope.error, envelope.payload.name == "OutdatedCursor"
                    elif not (position and start and start.covers(position)) and self._seen.remember(
                        hash(frame), None
                    ):
                        records.append(record)
                        self._position = position or self._position
                if records:
                    reached = self._position and f"{self._position.seq} {self._position.time_us}"
                    yield Batch(items_from_records(records), self._key, reached)
                if error:
                    raise Unavailable(f"the server ended the stream with {error[:80]!r}")

    def _report_gap(self, last: _Position, first: _Position, *, outdated: bool) -> None:
        if outdated or first.time_us - last.time_us > GAP_US:
            since, until = (
                datetime.fromtimestamp(position.time_us // 10**6, UTC) for position in (last, first)
            )
            log.warning(
                "%s no longer holds the posts from %s to %s: they are missing.", self._name, since, until
            )
