"""An RSS or Atom feed, polled with conditional requests."""

import logging
from collections.abc import Iterator
from threading import Event

import msgspec
import polars as pl
import requests
from xxhash import xxh3_64_hexdigest

from ..items import Batch, SourceError, SourceKind, SourceState, no_items
from ..platforms import items_from_feed
from .retry import Recent, Refused, Timing, reconnecting
from .transport import Reply, cursor_key, fetch, parse_address, shown

log = logging.getLogger(__name__)

REMEMBERED_ITEMS = 1000  # Beyond those in the feed now, since one can drop out and come back.
FIX = "Check that the address is that of an RSS or Atom feed."


class _Memory(msgspec.Struct):
    conditions: dict[str, str] = {}  # Request headers that spare the server sending the same document.
    seen: list[str] = []  # Fingerprints of items, the most recently listed last.
    read_at_ms: int | None = None


class PolledFeed:
    """Feeds have no positions, so the cursor lists the items that were passed on lately."""

    kind = SourceKind.LIVE

    def __init__(self, url: str, timing: Timing) -> None:
        address = parse_address(url, schemes=("http", "https"), example="https://HOST/comments/feed")
        self._url, self._timing = url, timing
        self.name = shown(address)
        self.key = cursor_key("feed", address)

    def batches(self, cursor: str | None, stop: Event) -> Iterator[Batch]:
        memory = msgspec.json.decode(cursor, type=_Memory) if cursor else _Memory()
        return reconnecting(self, lambda: self._poll(memory, stop), self._timing, stop)

    def _poll(self, memory: _Memory, stop: Event) -> Iterator[Batch]:
        with requests.Session() as session:
            while not stop.is_set():
                asked_at_ms = self._timing.now_ms()
                reply = fetch(
                    session,
                    self._url,
                    headers=memory.conditions,
                    timeout_s=self._timing.silence_s,
                    fix=FIX,
                    accept=(200, 304),
                )
                items, missed_ms = self._news(reply, memory) if reply.status == 200 else (no_items(), None)
                memory.read_at_ms = asked_at_ms
                cursor = msgspec.json.encode(memory).decode() if len(items) else None
                yield Batch(items, self.key, cursor, SourceState.LIVE, asked_at_ms, missed_ms)
                stop.wait(self._timing.feed_poll_s)

    def _news(self, reply: Reply, memory: _Memory) -> tuple[pl.DataFrame, tuple[int, int] | None]:
        """The items not seen before, and the span that may have slipped out of the feed unread."""
        try:
            items = items_from_feed(reply.body)
        except SourceError:
            raise Refused(f"the answer is not a whole feed. {FIX}") from None
        prints = [xxh3_64_hexdigest(id_.encode()) for id_ in items["id"].fill_null("")]
        seen = Recent[str, None](items.height + REMEMBERED_ITEMS)
        seen.update(dict.fromkeys(memory.seen))
        new = [seen.remember(fingerprint, None) for fingerprint in prints]
        missed_ms = None
        if memory.seen and len(new) > 1 and all(new):
            log.warning("%s changed completely between two requests: items may be missing.", self.name)
            oldest_ms: int | None = items.select(pl.col("created_at_ms").min()).item()
            if memory.read_at_ms and oldest_ms and oldest_ms > memory.read_at_ms:
                missed_ms = (memory.read_at_ms, min(oldest_ms, self._timing.now_ms()))
        validators = {"If-None-Match": "ETag", "If-Modified-Since": "Last-Modified"}
        memory.conditions = {
            ask: reply.headers[got] for ask, got in validators.items() if got in reply.headers
        }
        memory.seen = list(seen)
        return items.filter(pl.Series(new, dtype=pl.Boolean)).sort("created_at_ms"), missed_ms
