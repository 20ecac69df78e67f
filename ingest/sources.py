"""From what the user typed to sources, and from many sources to one stream of batches."""

import logging
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from queue import Empty, Full, Queue
from threading import Event, Thread

import polars as pl

from .environment import secret
from .files import ReadOptions, open_archives
from .items import Batch, Source, SourceError, without_reposts
from .live import is_live

log = logging.getLogger(__name__)

TOKEN_VARIABLE = "MOODWIRE_MASTODON_TOKEN"
WAITING_BATCHES = 2
STOP_CHECK_S = 0.05
PARTING_S = 0.5  # How long readers get to close their connections.


def open_sources(specs: Sequence[str], options: ReadOptions) -> list[Source]:
    """Check each spec, without connecting. A source that is named twice is read once."""
    live = {source.key: source for spec in specs if _names_live(spec) for source in [_open_live(spec)]}
    if sum(source.name.startswith("mastodon:") for source in live.values()) > 1 and secret(TOKEN_VARIABLE):
        raise SourceError(
            f"{TOKEN_VARIABLE} is for one server, but several are named. Run a process for each."
        )
    paths = [spec for spec in specs if not _names_live(spec)]
    return [
        *(open_archives(paths, options) if paths else []),
        *(source if options.reposts else Altered(source, without_reposts) for source in live.values()),
    ]


def _names_live(spec: str) -> bool:
    return bool(re.match(r"(?i:https?|wss?)://|demo$|(bluesky|mastodon)(:|$)", spec))


def _open_live(spec: str) -> Source:
    """Each kind is imported here, so that reading files loads no network library."""
    from .live.retry import Timing

    kind, _, address = spec.partition(":")
    match kind.lower():
        case "demo":
            from .demo import Demo

            return Demo()
        case "bluesky":
            from .live.bluesky import Bluesky

            return Bluesky(address or None, Timing())
        case "mastodon":
            from .live.mastodon import Mastodon

            return Mastodon(address, (secret(TOKEN_VARIABLE) or "").strip() or None, Timing())
        case "http" | "https":
            from .live.feed import PolledFeed

            return PolledFeed(spec, Timing())
        case _:
            raise SourceError("A Jetstream address is written bluesky:wss://HOST/PATH")


@dataclass(frozen=True)
class Altered:
    """A source with `change` made to the items of each batch."""

    source: Source
    change: Callable[[pl.DataFrame], pl.DataFrame]

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def key(self) -> str:
        return self.source.key

    def batches(self, cursor: str | None, stop: Event) -> Iterator[Batch]:
        for batch in self.source.batches(cursor, stop):
            yield replace(batch, items=self.change(batch.items))


@dataclass(frozen=True)
class _Ended:
    name: str
    error: Exception | None


def read_all(sources: Sequence[Source], cursors: Mapping[str, str], stop: Event) -> Iterator[Batch]:
    """Merge the sources: live ones and pipes side by side, files in turn, each one's batches in order.

    `cursors` is by source key. A failed source stops no other; `SourceError` follows once all have ended.
    """
    files = [source for source in sources if not _may_never_end(source)]
    lanes = [files, *([source] for source in sources if _may_never_end(source))]
    arrivals: Queue[Batch | _Ended] = Queue(WAITING_BATCHES)
    halt = Event()  # Unlike `stop`, also set when the caller walks away.
    # Daemons, because nothing can interrupt a blocked read.
    readers = [
        Thread(target=_read, args=(lane, dict(cursors), arrivals, halt), daemon=True) for lane in lanes
    ]
    for reader in readers:
        reader.start()
    try:
        yield from _gather(arrivals, len(sources), stop)
    finally:
        halt.set()
        deadline_s = time.monotonic() + PARTING_S
        for reader in readers:
            reader.join(deadline_s - time.monotonic())


def _may_never_end(source: Source) -> bool:
    return is_live(source) or source.key.startswith("pipe:")


def _gather(arrivals: Queue[Batch | _Ended], total: int, stop: Event) -> Iterator[Batch]:
    ended, failed = 0, list[str]()
    while ended < total:
        if stop.is_set():
            return
        try:
            arrival = arrivals.get(timeout=STOP_CHECK_S)
        except Empty:
            continue
        if isinstance(arrival, Batch):
            yield arrival
            continue
        ended += 1
        if (error := arrival.error) is None:
            continue
        foreseen = isinstance(error, SourceError)
        if foreseen and total == 1:
            raise error
        log.error(
            "%s", error if foreseen else f"{arrival.name} failed.", exc_info=None if foreseen else error
        )
        failed.append(arrival.name)
    if failed:
        names = ", ".join(failed[:3]) + (", ..." if failed[3:] else "")
        raise SourceError(f"{len(failed)} of {total} sources could not be read to the end: {names}")


def _read(
    lane: list[Source], cursors: Mapping[str, str], arrivals: Queue[Batch | _Ended], halt: Event
) -> None:
    def deliver(arrival: Batch | _Ended) -> bool:
        while not halt.is_set():
            with suppress(Full):
                arrivals.put(arrival, timeout=STOP_CHECK_S)
                return True
        return False

    for source in lane:
        failure = None
        try:
            for batch in source.batches(cursors.get(source.key), halt):
                if not deliver(batch):
                    return
        except Exception as error:  # Even a fault of ours must not leave the caller waiting for ever.
            failure = error
        if not deliver(_Ended(source.name, failure)):
            return
