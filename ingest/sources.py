"""From what the user typed to sources, and from many sources to one stream of batches."""

import logging
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from queue import Empty, Full, Queue
from threading import Event, Thread

import polars as pl

from .environment import secret
from .files import Archive, ReadOptions, open_archives, recognise_grown_files
from .items import Batch, Source, SourceError, SourceKind, SourceState, no_items, without_reposts

log = logging.getLogger(__name__)

TOKEN_VARIABLE = "MOODWIRE_MASTODON_TOKEN"
WAITING_BATCHES = 2
STOP_CHECK_S = 0.05
PARTING_S = 0.5  # How long readers get to close their connections.
# A pipe that has this many items waiting is being fed a backlog, until it gives fewer or falls quiet.
PIPE_BACKLOG_ITEMS = 1000
PIPE_QUIET_S = 1.0


def open_sources(specs: Sequence[str], options: ReadOptions) -> list[Source]:
    """Check each spec, without connecting. A source that is named twice is read once."""
    live = {source.key: source for source in _open_live(filter(_names_live, specs))}
    paths = [spec for spec in specs if not _names_live(spec)]
    return [
        *(open_archives(paths, options) if paths else []),
        *(source if options.reposts else Altered(source, without_reposts) for source in live.values()),
    ]


def _names_live(spec: str) -> bool:
    return bool(re.match(r"(?i:https?|wss?)://|demo$|(bluesky|mastodon)(:|$)", spec))


def _open_live(specs: Iterable[str]) -> Iterator[Source]:
    """Each kind is imported here, so that reading files loads no network library."""
    token_server = None
    for spec in specs:
        from .live.retry import Timing

        kind, _, address = spec.partition(":")
        match kind.lower():
            case "demo":
                from .demo import Demo

                yield Demo()
            case "bluesky":
                from .live.bluesky import Bluesky

                yield Bluesky(address or None, Timing())
            case "mastodon":
                from .live.mastodon import Mastodon

                token = (secret(TOKEN_VARIABLE) or "").strip() or None
                source = Mastodon(address, token, Timing())
                if token and token_server not in (None, source.server):
                    raise SourceError(
                        f"{TOKEN_VARIABLE} is for one server, but several are named. Run a process for each."
                    )
                token_server = source.server
                yield source
            case "http" | "https":
                from .live.feed import PolledFeed

                yield PolledFeed(spec, Timing())
            case _:
                raise SourceError("A Jetstream address is written bluesky:wss://HOST/PATH")


@dataclass(frozen=True)
class Wrapper:
    """The base of a source that changes another one's batches."""

    source: Source

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def key(self) -> str:
        return self.source.key

    @property
    def kind(self) -> SourceKind:
        return self.source.kind


@dataclass(frozen=True)
class Altered(Wrapper):
    """A source with `change` made to the items of each batch."""

    change: Callable[[pl.DataFrame], pl.DataFrame]

    def batches(self, cursor: str | None, stop: Event) -> Iterator[Batch]:
        for batch in self.source.batches(cursor, stop):
            yield replace(batch, items=self.change(batch.items))


def recognise_files(sources: Sequence[Source], saved_cursors: Iterable[str]) -> None:
    """Gives each small file that has grown its earlier key. Call it before any cursor is looked up by key."""

    def innermost(source: object) -> object:
        return innermost(source.source) if isinstance(source, Wrapper) else source

    archives = (source for source in map(innermost, sources) if isinstance(source, Archive))
    recognise_grown_files(archives, saved_cursors)


@dataclass(frozen=True)
class _Ended:
    source: Source
    error: Exception | None


def read_all(sources: Sequence[Source], cursors: Mapping[str, str], stop: Event) -> Iterator[Batch]:
    """Merge the sources: live ones and pipes side by side, files in turn, each one's batches in order.

    `cursors` is by source key. A failed source stops no other; `SourceError` follows once all have ended.
    A batch with no items only tells a source's state. Each source's last one is ENDED, or DOWN if it failed.
    """
    files = [source for source in sources if source.kind is SourceKind.FILE]
    lanes = [files, *([source] for source in sources if source.kind is not SourceKind.FILE)]
    arrivals: Queue[Batch | _Ended] = Queue(WAITING_BATCHES)
    halt = Event()  # Unlike `stop`, also set when the caller walks away.
    # Daemons, because nothing can interrupt a blocked read.
    readers = [
        Thread(target=_read, args=(lane, dict(cursors), arrivals, halt), daemon=True) for lane in lanes
    ]
    for reader in readers:
        reader.start()
    try:
        yield from _gather(arrivals, sources, stop)
    finally:
        halt.set()
        deadline_s = time.monotonic() + PARTING_S
        for reader in readers:
            reader.join(deadline_s - time.monotonic())


class _Pipes:
    """Tells whether a pipe is live, which its reader cannot say while it is blocked."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self._keys = {source.key for source in sources if source.kind is SourceKind.PIPE}
        self._behind_at_s = dict.fromkeys(self._keys, time.monotonic())

    def with_state(self, batch: Batch) -> Batch:
        self._behind_at_s.pop(batch.source_key, None)
        if batch.source_key not in self._keys or batch.state is not SourceState.CATCHING_UP:
            return batch
        if len(batch.items) < PIPE_BACKLOG_ITEMS:
            return replace(batch, state=SourceState.LIVE)
        self._behind_at_s[batch.source_key] = time.monotonic()
        return batch

    def fallen_quiet(self) -> Iterator[Batch]:
        for key, behind_at_s in list(self._behind_at_s.items()):
            if time.monotonic() - behind_at_s > PIPE_QUIET_S:
                del self._behind_at_s[key]
                yield Batch(no_items(), key, None, SourceState.LIVE)


def _gather(arrivals: Queue[Batch | _Ended], sources: Sequence[Source], stop: Event) -> Iterator[Batch]:
    ended, total, failed = 0, len(sources), list[str]()
    pipes = _Pipes(sources)
    while ended < total:
        if stop.is_set():
            return
        yield from pipes.fallen_quiet() if arrivals.empty() else ()
        try:
            arrival = arrivals.get(timeout=STOP_CHECK_S)
        except Empty:
            continue
        if isinstance(arrival, Batch):
            yield pipes.with_state(arrival)
            continue
        ended += 1
        last_state = SourceState.ENDED if arrival.error is None else SourceState.DOWN
        yield pipes.with_state(Batch(no_items(), arrival.source.key, None, last_state))
        if (error := arrival.error) is None:
            continue
        foreseen = isinstance(error, SourceError)
        if foreseen and total == 1:
            raise error
        log.error(
            "%s",
            error if foreseen else f"{arrival.source.name} failed.",
            exc_info=None if foreseen else error,
        )
        failed.append(arrival.source.name)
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
        if not deliver(_Ended(source, failure)):
            return
