"""Bluesky's posts, from a Jetstream server of either protocol version."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from threading import Event
from typing import Annotated
from urllib.parse import SplitResult, parse_qsl, urlencode

import msgspec
import polars as pl

from ..items import Batch, SourceKind, SourceState, no_items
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
REMEMBERED_SYNCS = 10_000
LIVE_WITHIN_MS = 15_000  # A stream whose events are this recent has caught up.
# A post that says it was written this long before the server saw it is from an account's past, sent again
# or imported. A day allows for a client that gets its time zone wrong.
OLD_POST_AGE = timedelta(days=1)
# After a sync event an account's whole past follows, so only a slow clock is allowed for.
SYNCED_POST_AGE = timedelta(minutes=5)


@dataclass(frozen=True)
class _Position:
    """Where an event stands in the stream. Version 1 has no numbers, and its time does for both."""

    seq: int
    time_us: int

    @property
    def moment(self) -> datetime:
        return datetime.fromtimestamp(self.time_us // 10**6, UTC)

    def covers(self, other: "_Position") -> bool:
        # Both must agree: a server that was rebuilt gives low numbers to new events.
        return other.seq <= self.seq and other.time_us <= self.time_us


class _Written(msgspec.Struct, rename="camel"):
    created_at: object = None

    def before(self, moment: datetime) -> bool:
        try:
            written = msgspec.convert(self.created_at, datetime)
        except msgspec.ValidationError:
            return False
        return written.replace(tzinfo=written.tzinfo or UTC) < moment


class _Change(msgspec.Struct):
    rkey: str = ""
    record: _Written = msgspec.field(default_factory=_Written)


class _Header(_Change):
    """Version 2's payload."""

    seq: int | None = None
    time: datetime | None = None
    did: str = ""
    name: str | None = None  # Of an advisory frame.
    sync: object = None


class _Envelope(msgspec.Struct):
    """The part of a frame that says where it stands in the stream."""

    time_us: Annotated[int, msgspec.Meta(ge=0, le=10**17)] | None = None
    did: str = ""
    commit: _Change | None = None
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

    kind = SourceKind.LIVE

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
        subscription = _Subscription(self.name, self.key, self._address, position, self._timing)
        return reconnecting(self, lambda: subscription.connect(stop), self._timing, stop)


class _Subscription:
    """What is kept from one connection to the next."""

    def __init__(
        self, name: str, key: str, address: SplitResult, position: _Position | None, timing: Timing
    ) -> None:
        self._name, self._key, self._address, self._position = name, key, address, position
        self._v2 = "/xrpc/" in address.path
        self._is_filtered = any(name in ("dids", "wantedDids") for name, _ in parse_qsl(address.query))
        self._seen = Recent[int, None](REMEMBERED_EVENTS)
        self._synced_at = Recent[str, datetime](REMEMBERED_SYNCS)
        self._timing = timing

    def connect(self, stop: Event) -> Iterator[Batch]:
        start = self._position
        if start and not self._v2:
            start = _Position(start.seq - V1_REWIND_US, start.time_us - V1_REWIND_US)
        try:
            yield from self._read(start, start and start.seq, stop)
        except CursorTooOld:
            # Asked by time, the server starts from the oldest event that it has.
            yield from self._read(start, start and start.time_us, stop)

    def _url(self, cursor: int | None) -> str:
        kinds = ["commit", "account", "sync"]  # Version 1 sends account events unasked, and hides syncs.
        filters = {"collections": POSTS, "kinds": kinds} if self._v2 else {"wantedCollections": POSTS}
        # The server skips a frame too large for us, which would otherwise end every connection.
        ours = {**filters, "maxMessageSizeBytes": MAX_FRAME_BYTES, **({"cursor": cursor} if cursor else {})}
        theirs = [(name, value) for name, value in parse_qsl(self._address.query) if name not in ours]
        return self._address._replace(query=urlencode([*theirs, *ours.items()], doseq=True)).geturl()

    def _read(self, start: _Position | None, cursor: int | None, stop: Event) -> Iterator[Batch]:
        with open_socket(
            self._url(cursor),
            headers={},
            fix="Check that the address is a Jetstream server's, with its path.",
            timeout_s=self._timing.silence_s,
            subprotocol="xrpc.v1.json" if self._v2 else None,
        ) as socket:
            expected, outdated, has_spoken = self._position, False, False
            for frames in frame_runs(socket, silence_s=self._timing.silence_s, stop=stop):
                if has_spoken and not frames:  # With nothing more to send, the server is at its end.
                    yield Batch(no_items(), self._key, None, SourceState.LIVE, self._timing.now_ms())
                events: list[tuple[object, _Envelope]] = []
                error = None
                for frame in frames:
                    envelope = _envelope(record := parsed(frame))
                    position = envelope.position()
                    has_spoken |= position is not None
                    if position and expected:
                        yield from self._gap(expected, position, outdated=outdated)
                        expected = None
                    is_overlap = position and start and start.covers(position)
                    if envelope.error or envelope.payload.name:
                        error, outdated = envelope.error, envelope.payload.name == "OutdatedCursor"
                    elif not is_overlap and self._seen.remember(hash(frame), None):
                        events.append((record, envelope))
                        self._position = position or self._position
                if events:
                    yield self._batch(events)
                if error:
                    raise Unavailable(f"the server ended the stream with {error[:80]!r}")

    def _batch(self, events: list[tuple[object, _Envelope]]) -> Batch:
        items = items_from_records([record for record, _ in events])
        if old_ids := list(self._old_posts(envelope for _, envelope in events)):
            repeated = pl.when(pl.col("id").is_in(old_ids)).then(pl.lit("duplicate"))
            items = items.with_columns(pl.col("dropped").fill_null(repeated))
        if not (reached := self._position):
            return Batch(items, self._key, None)
        now_ms = self._timing.now_ms()
        until_ms = min(reached.time_us // 1000, now_ms)
        state = SourceState.LIVE if now_ms - until_ms < LIVE_WITHIN_MS else SourceState.CATCHING_UP
        return Batch(items, self._key, f"{reached.seq} {reached.time_us}", state, until_ms)

    def _old_posts(self, envelopes: Iterable[_Envelope]) -> Iterator[str]:
        """The ids of posts that come as new but are not. Counted now, they would make a surge."""
        for envelope in envelopes:
            if not (position := envelope.position()):
                continue
            did, change = envelope.did or envelope.payload.did, envelope.commit or envelope.payload
            if envelope.payload.sync is not None:
                self._synced_at.remember(did, position.moment)
            oldest = position.moment - OLD_POST_AGE
            if synced_at := self._synced_at.get(did):
                oldest = max(oldest, synced_at - SYNCED_POST_AGE)
            if change.record.before(oldest):
                yield f"at://{did}/{POSTS}/{change.rkey}"

    def _gap(self, last: _Position, first: _Position, *, outdated: bool) -> Iterator[Batch]:
        # A stream of chosen accounts has long pauses of its own, so there only the server's word counts.
        if outdated or (first.time_us - last.time_us > GAP_US and not self._is_filtered):
            message = "%s no longer holds the posts from %s to %s: they are missing."
            log.warning(message, self._name, last.moment, first.moment)
            yield Batch(no_items(), self._key, None, missed_ms=(last.time_us // 1000, first.time_us // 1000))
