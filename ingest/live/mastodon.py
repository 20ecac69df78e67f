"""A Mastodon server's public timeline: streamed with a token, polled without."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from threading import Event
from urllib.parse import SplitResult, urlencode

import msgspec
import requests

from ..items import Batch, SourceError
from ..platforms import items_from_records
from .retry import Recent, Refused, Timing, reconnecting
from .transport import Reply, Silent, cursor_key, fetch, frame_runs, open_socket, parse_address, parsed, shown

PAGE_SIZE = 40  # The most that a server gives.
REMEMBERED_POSTS = 100_000
# Mastodon's ids are a time in ms and 16 more bits. A post can appear a little after one with a higher id.
REWIND_IDS = 5000 << 16
SMALLEST_TIME_ID = 10**16
FIX = "Check the server's name, and that MOODWIRE_MASTODON_TOKEN is its user token with read:statuses."


class _Status(msgspec.Struct):
    id: str | int
    uri: str


class _Event(msgspec.Struct):
    event: str
    payload: str = ""


class _Urls(msgspec.Struct):
    streaming: str | None = None


class _Configuration(msgspec.Struct):
    urls: _Urls


class _Instance(msgspec.Struct):
    configuration: _Configuration


@dataclass
class _Seen:
    newest_id: str | None
    # A post is known everywhere by its URI, but deleted by this server's own id for it.
    uris: Recent[str, str] = field(default_factory=lambda: Recent[str, str](REMEMBERED_POSTS))

    def is_new(self, record: object) -> bool:
        """Note a status. What is not one is passed on too, to be counted as malformed."""
        if (status := _status(record)) is None:
            return True
        self.newest_id = max(self.newest_id or "", str(status.id), key=_id_order)
        return self.uris.remember(str(status.id), status.uri)


class Mastodon:
    """The cursor is the highest id passed on. The stream has none, so the timeline fills its gaps."""

    def __init__(self, server: str, token: str | None, timing: Timing) -> None:
        address = parse_address(
            server if "://" in server else f"https://{server}",
            schemes=("http", "https"),
            example="mastodon:mastodon.example",
        )
        self._server = SplitResult(address.scheme, address.netloc.lower(), "", "", "")
        self._timing = timing
        self._credentials = {"Authorization": f"Bearer {token}"} if token else {}
        self.name = f"mastodon:{shown(self._server).removeprefix('https://')}"
        self.key = cursor_key("mastodon", self._server)
        if token and not re.fullmatch("[!-~]+", token):
            raise SourceError(
                "The Mastodon token holds spaces or other odd characters. Give the token alone."
            )
        if token and not _keeps_secrets(self._server):
            raise SourceError(f"{self.name}: a token is not sent unencrypted. Use https.")

    def batches(self, cursor: str | None, stop: Event) -> Iterator[Batch]:
        seen = _Seen(cursor)
        follow = self._stream if self._credentials else self._poll

        def attempt() -> Iterator[Batch | None]:
            with requests.Session() as session:
                yield from follow(session, seen, stop)

        return reconnecting(self.name, attempt, self._timing, stop)

    def _poll(self, session: requests.Session, seen: _Seen, stop: Event) -> Iterator[Batch | None]:
        while not stop.is_set():
            yield from self._catch_up(session, seen, stop)
            yield None
            stop.wait(self._timing.timeline_poll_s)

    def _stream(self, session: requests.Session, seen: _Seen, stop: Event) -> Iterator[Batch | None]:
        url, silence_s = self._streaming_url(session), self._timing.silence_s
        # A small server is often quiet. Connecting anew tells that from a dead line.
        with (
            suppress(Silent),
            open_socket(url, headers=self._credentials, fix=FIX, timeout_s=silence_s) as socket,
        ):
            # Connected first, so that no post falls between the timeline's end and the stream's start.
            yield from self._catch_up(session, seen, stop)
            yield None
            for frames in frame_runs(socket, silence_s=silence_s, stop=stop):
                if records := [record for frame in frames for record in _records(frame, seen)]:
                    yield Batch(items_from_records(records), self.key, seen.newest_id)

    def _catch_up(self, session: requests.Session, seen: _Seen, stop: Event) -> Iterator[Batch]:
        """Page forward to the present. With no cursor, begin at the latest page."""
        after = seen.newest_id and _rewound(seen.newest_id)
        while not stop.is_set():
            query = urlencode({"limit": PAGE_SIZE, **({"min_id": after} if after else {})})
            try:
                reply = self._get(session, f"/api/v1/timelines/public?{query}")
                page = msgspec.json.decode(reply.body, type=list[object])
            except msgspec.DecodeError:
                raise Refused(f"the answer is not a timeline. {FIX}") from None
            seen.newest_id = seen.newest_id or "0"  # Even an empty timeline sets the start.
            if records := [record for record in reversed(page) if seen.is_new(record)]:
                yield Batch(items_from_records(records), self.key, seen.newest_id)
            ids = [after or "", *(str(status.id) for status in map(_status, page) if status)]
            if (reached := max(ids, key=_id_order)) == ids[0]:
                return
            after = reached

    def _streaming_url(self, session: requests.Session) -> str:
        declared = None
        with suppress(msgspec.DecodeError):  # An older server has no such page, and streams by itself.
            reply = self._get(session, "/api/v2/instance", accept=(200, 404))
            declared = msgspec.json.decode(reply.body, type=_Instance).configuration.urls.streaming
        url = re.sub("^http", "ws", declared or self._server.geturl())
        try:
            address = parse_address(url, schemes=("ws", "wss"), example="")
        except SourceError:
            raise Refused("its streaming address cannot be read. Leave out the token to poll.") from None
        if not _keeps_secrets(address) or (self._server.scheme, address.scheme) == ("https", "ws"):
            raise Refused("its streaming address is unencrypted. Leave out the token to poll.")
        return address._replace(path="/api/v1/streaming", query="stream=public", fragment="").geturl()

    def _get(self, session: requests.Session, path: str, accept: tuple[int, ...] = (200,)) -> Reply:
        url, timeout_s = self._server.geturl() + path, self._timing.silence_s
        return fetch(session, url, headers=self._credentials, timeout_s=timeout_s, fix=FIX, accept=accept)


def _records(frame: bytes, seen: _Seen) -> list[object]:
    """The frame as a record, or none if the timeline has already given its post."""
    record = parsed(frame)
    try:
        event = msgspec.convert(record, _Event)
    except msgspec.ValidationError:
        return [record]
    if event.event == "update":
        status = parsed(event.payload)
        return [status] if seen.is_new(status) else []
    if event.event == "delete" and (uri := seen.uris.get(event.payload)):
        return [{"event": "delete", "payload": uri}]
    return [record]


def _status(record: object) -> _Status | None:
    try:
        return msgspec.convert(record, _Status)
    except msgspec.ValidationError:
        return None


def _id_order(status_id: str) -> tuple[int, str]:
    """Ids need not be numbers, and sort by length first."""
    return len(status_id), status_id


def _rewound(status_id: str) -> str:
    is_time = status_id.isdecimal() and int(status_id) > SMALLEST_TIME_ID
    return str(int(status_id) - REWIND_IDS) if is_time else status_id


def _keeps_secrets(address: SplitResult) -> bool:
    return address.scheme in ("https", "wss") or address.hostname in ("localhost", "127.0.0.1", "::1")
