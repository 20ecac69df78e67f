"""The hashes of the posts that were counted, by which a post sent twice is known.

Redis holds them as an append-only log, eight bytes each, and does no work for any one of them. Each writer
keeps a sorted copy and looks posts up in that. Its write is accepted only if its copy is the whole log.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray
from redis import WatchError

from ..pipeline.identity import among
from .connection import PREFIX, Connection, StaleWrite

Hashes = NDArray[np.uint64]

# An id is remembered until this many others have arrived after it.
ID_HORIZON = 2_000_000
_PAGES_A_HORIZON = 4
# The most that is held while partitions are read out of step: 16 million ids, or 128 MB.
_MOST_PAGES = 32

_INDEX = PREFIX + "ids"
_STORED = np.dtype("<u8")
_NONE: Hashes = np.empty(0, np.uint64)


@dataclass(frozen=True)
class _Page:
    """An entry of the log's index. The log is forgotten a page at a time."""

    number: int
    size: int
    checksum: int
    first_arrival_ms: int
    last_arrival_ms: int

    @property
    def key(self) -> str:
        return f"{_INDEX}:{self.number}"


@dataclass(frozen=True)
class Addition:
    """What apply.lua needs in order to add ids, if the index is still `before`."""

    before: str
    after: str
    page_key: str
    forgotten_keys: list[str]


class IdLog:
    """For one thread."""

    def __init__(self, connection: Connection, horizon: int = ID_HORIZON) -> None:
        self._connection, self._horizon = connection, horizon
        self._index = ""
        self._pages: dict[int, _Page] = {}
        self._parts: dict[int, list[Hashes]] = {}  # A page's sorted ids, then those not yet merged in.

    def known(self, hashes: Hashes) -> Hashes:
        """Those of the hashes that are in the log."""
        self._reload()
        wanted, found = np.sort(hashes), [_NONE]  # Sorted, the binary searches stay in the cache.
        for parts in self._parts.values():
            if len(parts) > 1:
                fresh = np.sort(np.concatenate(parts[1:]))
                parts[:] = [np.insert(parts[0], parts[0].searchsorted(fresh), fresh)]
            found.append(wanted[among(wanted, parts[0])])
        return np.concatenate(found)

    def size(self) -> int:
        self._reload()
        return sum(page.size for page in self._pages.values())

    def catch_up(self) -> Hashes:
        """Reads and returns the ids added since the last call.

        If Redis has lost ids, as in a wipe or a failover, it drops its copy and raises StaleWrite.
        """
        with self._connection.client() as client:
            index: str = client.get(_INDEX) or ""
            if index == self._index:
                return _NONE
            pages = self._decode(index)
            tails = {
                page.number: self._tail(client, page) for page in pages if page not in self._pages.values()
            }
        return self._extend(index, pages, tails)

    def addition(self, hashes: Hashes, arrivals_ms: tuple[int, int], read_until_ms: int) -> Addition:
        """`arrivals_ms` are their first and last. Every input has been read up to `read_until_ms`."""
        pages = list(self._pages.values())
        if pages and pages[-1].size < self._horizon // _PAGES_A_HORIZON:
            *kept, page = pages
        else:
            kept = [old for old in pages if not self._can_forget(old, read_until_ms)][1 - _MOST_PAGES :]
            page = _Page(pages[-1].number + 1 if pages else 0, 0, 0, *arrivals_ms)
        page = replace(
            page,
            size=page.size + len(hashes),
            checksum=_checksum(hashes, page.checksum),
            first_arrival_ms=min(page.first_arrival_ms, arrivals_ms[0]),
            last_arrival_ms=max(page.last_arrival_ms, arrivals_ms[1]),
        )
        forgotten = [old.key for old in pages if old not in kept and old.number != page.number]
        return Addition(self._index, msgspec.json.encode([*kept, page]).decode(), page.key, forgotten)

    def added(self, addition: Addition, hashes: Hashes) -> None:
        """Spares reading back what this writer has just added."""
        pages = self._decode(addition.after)
        self._extend(addition.after, pages, {pages[-1].number: hashes})

    def adopt(self, hashes: Hashes, now_ms: int) -> None:
        """Adds ids outside any batch."""
        with self._connection.client() as client, client.pipeline() as commands:
            while True:
                commands.watch(_INDEX)
                fresh = np.setdiff1d(hashes, self.known(hashes))
                if not len(fresh):
                    return
                addition = self.addition(fresh, (now_ms, now_ms), 0)
                commands.multi()
                commands.append(addition.page_key, packed(fresh)).set(_INDEX, addition.after)
                try:
                    commands.execute()
                except WatchError:
                    continue
                return

    def _reload(self) -> None:
        """Catches up, from the start if it must. A log that then fails its checksums is damaged."""
        for _ in range(3):
            with suppress(StaleWrite):
                self.catch_up()
                return
        raise self._connection.damaged()

    def _can_forget(self, old: _Page, read_until_ms: int) -> bool:
        """Whether all that is still to be read arrived more than a horizon of ids after this page.

        That goes by arrival, not by the order of reading: a backlog is read one partition after another, so
        a post and its repeat may be read millions of ids apart.
        """
        between = (
            page.size
            for page in self._pages.values()
            if old.last_arrival_ms < page.first_arrival_ms and page.last_arrival_ms <= read_until_ms
        )
        return sum(between) >= self._horizon

    def _tail(self, client: Any, page: _Page) -> Hashes:
        held = self._pages[page.number].size if page.number in self._pages else 0
        first, last = held * _STORED.itemsize, page.size * _STORED.itemsize - 1
        tail: bytes = client.execute_command("GETRANGE", page.key, first, last, NEVER_DECODE=True)
        return np.frombuffer(tail, _STORED)

    def _extend(self, index: str, pages: Sequence[_Page], tails: dict[int, Hashes]) -> Hashes:
        held, self._index, self._pages = self._pages, index, {page.number: page for page in pages}
        goes_on = not held or max(held) in self._pages
        for number, tail in tails.items():
            checksum = _checksum(tail, held[number].checksum if number in held else 0)
            goes_on &= checksum == self._pages[number].checksum
        if not goes_on:
            self._index, self._pages, self._parts = "", {}, {}
            raise StaleWrite
        self._parts = {number: self._parts.get(number, [_NONE]) for number in self._pages}
        for number, tail in tails.items():
            self._parts[number].append(tail)
        return np.concatenate([_NONE, *tails.values()])

    def _decode(self, index: str) -> list[_Page]:
        try:
            return msgspec.json.decode(index or "[]", type=list[_Page])
        except msgspec.DecodeError:
            raise self._connection.damaged() from None


def packed(hashes: Hashes) -> bytes:
    return hashes.astype(_STORED, copy=False).tobytes()


def _checksum(hashes: Hashes, before: int) -> int:
    return (before + int(hashes.sum())) % 2**64
