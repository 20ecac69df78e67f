"""A Mastodon server's public timeline, or a hashtag's: streamed with a token, polled without."""

import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from threading import Event, Lock
from typing import Literal
from urllib.parse import SplitResult, quote, unquote, urlencode

import msgspec
import requests

from ..items import Batch, SourceError, SourceKind, SourceState
from ..platforms import items_from_records
from .retry import Recent, Refused, Timing, reconnecting
from .transport import Reply, Silent, cursor_key, fetch, frame_runs, open_socket, parse_address, parsed, shown

log = logging.getLogger(__name__)

PAGE_SIZE = 40  # The most that a server gives.
# A server allows 300 paging requests in 15 minutes (rack_attack.rb). This and `Timing.page_every_s` make 290.
PAGING_BURST = 30
POLLS_PER_ACCESS_CHECK = 240  # An hour.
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


class _Access(msgspec.Struct):
    """Who may read a timeline's posts from this server and from others: public, authenticated or disabled."""

    local: str = "public"
    remote: str = "public"


class _Timelines(msgspec.Struct):
    live_feeds: _Access = msgspec.field(default_factory=_Access)
    hashtag_feeds: _Access = msgspec.field(default_factory=_Access)


class _Configuration(msgspec.Struct):
    urls: _Urls = msgspec.field(default_factory=_Urls)
    timelines_access: _Timelines = msgspec.field(default_factory=_Timelines)


class _Instance(msgspec.Struct):
    configuration: _Configuration


_Only = Literal["local", "remote"] | None


class _PagingBudget:
    """A token bucket."""

    def __init__(self, timing: Timing) -> None:
        self._clock, self._lock = timing.clock, Lock()
        self._every_s = timing.page_every_s
        self._full_at_s = 0.0

    def spend(self, stop: Event) -> None:
        with self._lock:
            now_s = self._clock()
            self._full_at_s = max(self._full_at_s, now_s) + self._every_s
            wait_s = self._full_at_s - now_s - PAGING_BURST * self._every_s
        if wait_s > 0:
            stop.wait(wait_s)


@cache
def _paging_budget(server: SplitResult, timing: Timing) -> _PagingBudget:
    """One for each server, because its limit counts all of its timelines together."""
    return _PagingBudget(timing)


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

    kind = SourceKind.LIVE

    def __init__(self, server: str, token: str | None, timing: Timing) -> None:
        address = parse_address(
            server if "://" in server else f"https://{server}",
            schemes=("http", "https"),
            example="mastodon:mastodon.example or mastodon:mastodon.example/tags/NAME",
        )
        self.server = SplitResult(address.scheme, address.netloc.lower(), "", "", "")
        self._timing = timing
        self._credentials = {"Authorization": f"Bearer {token}"} if token else {}
        self._tag = _hashtag(address)
        path = f"/tags/{self._tag}" if self._tag else ""
        self.name = f"mastodon:{shown(self.server).removeprefix('https://')}{path}"
        self.key = cursor_key("mastodon", self.server._replace(path=path))
        self._paging = _paging_budget(self.server, timing)
        self._only: _Only = None
        if token and not re.fullmatch("[!-~]+", token):
            raise SourceError(
                "The Mastodon token holds spaces or other odd characters. Give the token alone."
            )
        if token and not _keeps_secrets(self.server):
            raise SourceError(f"{self.name}: a token is not sent unencrypted. Use https.")

    def batches(self, cursor: str | None, stop: Event) -> Iterator[Batch]:
        seen = _Seen(cursor)

        def attempt() -> Iterator[Batch]:
            with requests.Session() as session:
                configuration = self._configuration(session)
                self._check_access(configuration.timelines_access)
                if self._credentials:
                    yield from self._stream(session, self._streaming_url(configuration.urls), seen, stop)
                else:
                    yield from self._poll(session, seen, stop)

        return reconnecting(self, attempt, self._timing, stop)

    def _configuration(self, session: requests.Session) -> _Configuration:
        try:
            reply = self._get(session, "/api/v2/instance", accept=(200, 401, 403, 404))
            return msgspec.json.decode(reply.body, type=_Instance).configuration
        except msgspec.DecodeError:  # An older server has no such page, and streams by itself.
            return _Configuration()

    def _check_access(self, timelines: _Timelines) -> None:
        """A timeline that is turned off answers with no posts, just as a quiet one does."""
        access = timelines.hashtag_feeds if self._tag else timelines.live_feeds
        open_to_us = ("public", "authenticated") if self._credentials else ("public",)
        local, remote = access.local in open_to_us, access.remote in open_to_us
        if not local and not remote:
            if "authenticated" in (access.local, access.remote):
                raise Refused(f"this timeline is for its users only. {FIX}")
            if self._tag:
                raise Refused("the server has turned its hashtag timelines off. Name another server.")
            raise Refused(
                f"the server has turned its public timeline off. Follow a hashtag, as {self.name}/tags/NAME, "
                "or name another server."
            )
        only = None if local and remote else "local" if local else "remote"
        if only and only != self._only:
            log.warning("%s gives only its %s posts.", self.name, only)
        self._only = only

    def _poll(self, session: requests.Session, seen: _Seen, stop: Event) -> Iterator[Batch]:
        """Ends after a while, so that a timeline that has been turned off meanwhile is noticed."""
        for _ in range(POLLS_PER_ACCESS_CHECK):
            yield from self._catch_up(session, seen, stop)
            if stop.wait(self._timing.timeline_poll_s):
                return

    def _stream(self, session: requests.Session, url: str, seen: _Seen, stop: Event) -> Iterator[Batch]:
        silence_s = self._timing.silence_s
        # A small server is often quiet. Connecting anew tells that from a dead line.
        with (
            suppress(Silent),
            open_socket(url, headers=self._credentials, fix=FIX, timeout_s=silence_s) as socket,
        ):
            # Connected first, so that no post falls between the timeline's end and the stream's start.
            yield from self._catch_up(session, seen, stop)
            for frames in frame_runs(socket, silence_s=silence_s, stop=stop):
                if records := [record for frame in frames for record in _records(frame, seen)]:
                    items, now_ms = items_from_records(records), self._timing.now_ms()
                    yield Batch(items, self.key, seen.newest_id, SourceState.LIVE, now_ms)

    def _catch_up(self, session: requests.Session, seen: _Seen, stop: Event) -> Iterator[Batch]:
        """Page forward to the present. With no cursor, begin at the latest page."""
        after = seen.newest_id and _rewound(seen.newest_id)
        while not stop.is_set():
            self._paging.spend(stop)
            asked_at_ms, page = self._timing.now_ms(), self._page(session, after)
            seen.newest_id = seen.newest_id or "0"  # Even an empty timeline sets the start.
            items = items_from_records([record for record in reversed(page) if seen.is_new(record)])
            ids = [after or "", *(str(status.id) for status in map(_status, page) if status)]
            after = max(ids, key=_id_order)
            if len(page) < PAGE_SIZE or after == ids[0]:
                yield Batch(items, self.key, seen.newest_id, SourceState.LIVE, asked_at_ms)
                return
            time_ms = _time_ms(after)
            yield Batch(items, self.key, seen.newest_id, read_until_ms=time_ms and min(time_ms, asked_at_ms))

    def _page(self, session: requests.Session, after: str | None) -> list[object]:
        timeline = f"tag/{quote(self._tag)}" if self._tag else "public"
        query = {
            "limit": PAGE_SIZE,
            **({"min_id": after} if after else {}),
            **({self._only: "true"} if self._only else {}),
        }
        reply = self._get(session, f"/api/v1/timelines/{timeline}?{urlencode(query)}")
        try:
            return msgspec.json.decode(reply.body, type=list[object])
        except msgspec.DecodeError:
            raise Refused(f"the answer is not a timeline. {FIX}") from None

    def _streaming_url(self, urls: _Urls) -> str:
        url = re.sub("^http", "ws", urls.streaming or self.server.geturl())
        try:
            address = parse_address(url, schemes=("ws", "wss"), example="")
        except SourceError:
            raise Refused("its streaming address cannot be read. Leave out the token to poll.") from None
        if not _keeps_secrets(address) or (self.server.scheme, address.scheme) == ("https", "ws"):
            raise Refused("its streaming address is unencrypted. Leave out the token to poll.")
        # The server leaves out of a stream what its reader may not see.
        query = {"stream": "hashtag", "tag": self._tag} if self._tag else {"stream": "public"}
        return address._replace(path="/api/v1/streaming", query=urlencode(query), fragment="").geturl()

    def _get(self, session: requests.Session, path: str, accept: tuple[int, ...] = (200,)) -> Reply:
        url, timeout_s = self.server.geturl() + path, self._timing.silence_s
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


def _time_ms(status_id: str) -> int | None:
    return int(status_id) >> 16 if status_id.isdecimal() and int(status_id) > SMALLEST_TIME_ID else None


def _rewound(status_id: str) -> str:
    return str(int(status_id) - REWIND_IDS) if _time_ms(status_id) else status_id


def _hashtag(address: SplitResult) -> str | None:
    """From /tags/NAME, as a browser shows it, also with a # typed before the name."""
    named = re.fullmatch(r"/tags?(?:/(.*?))?/?", address.path)
    if not named and not address.fragment:
        return None
    tag = unquote((named and named[1]) or address.fragment).removeprefix("#").lower()
    if not re.fullmatch(r"[^\s/#?,]+", tag):
        raise SourceError("A hashtag timeline is written mastodon:SERVER/tags/NAME, with one name.")
    return tag


def _keeps_secrets(address: SplitResult) -> bool:
    return address.scheme in ("https", "wss") or address.hostname in ("localhost", "127.0.0.1", "::1")
