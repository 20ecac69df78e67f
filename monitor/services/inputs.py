"""What state each of `watch`'s sources is in, and up to what time it has really been read."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from ...ingest.items import Batch, Source, SourceKind, SourceState
from ...ingest.progress import Gap, Move, Progress
from ..pipeline.identity import CLOCK_SKEW_MS
from ..pipeline.schemas import IS_POST

_FILES = "files"  # They are read in turn, so together they are one input.
# A file's posts may come in any order, so its newest one is saved apart until all of it is read.
_NEWEST_IN_FILES = "newest in files"
# A source that is down holds the others back unless it gave less than this share of the posts.
_NEGLIGIBLE_SHARE = 0.05


@dataclass
class _Tracker:
    """Follows the batches of one input."""

    name: str
    kind: SourceKind
    unfinished: set[str]  # The keys of its sources.
    state: SourceState = SourceState.CATCHING_UP
    has_failed: bool = False
    items: int = 0
    read_until_ms: int | None = None  # As a live source says.
    newest_ms: int | None = None  # Of the posts of a file or a pipe.
    is_in_the_past: bool = False  # Its latest batch had no post of the last minute.

    def note(self, batch: Batch, now_ms: int) -> None:
        self.items += len(batch.items)
        self.state, self.read_until_ms = batch.state, batch.read_until_ms or self.read_until_ms
        if self.kind is SourceKind.LIVE:
            return
        if (newest_ms := _newest_ms(batch.items, now_ms)) is not None:
            self.newest_ms = max(newest_ms, self.newest_ms or 0)
            self.is_in_the_past = newest_ms < now_ms - CLOCK_SKEW_MS
        if batch.state in (SourceState.ENDED, SourceState.DOWN):
            self.unfinished.discard(batch.source_key)
            self.has_failed |= batch.state is SourceState.DOWN
            last_state = SourceState.DOWN if self.has_failed else SourceState.ENDED
            self.state = SourceState.CATCHING_UP if self.unfinished else last_state

    def move(self, key: str, now_ms: int) -> Move:
        if self.state is SourceState.LIVE and self.kind is SourceKind.FILE and self.is_in_the_past:
            return Move(key, None, None, self.newest_ms, SourceState.CATCHING_UP)  # Played in time order.
        if self.state is SourceState.LIVE:
            return Move(key, None, None, now_ms, self.state)
        # Nothing says when a file was written, so it speaks for no time after its last post.
        until_ms = self.read_until_ms if self.unfinished else self.newest_ms
        return Move(key, None, None, until_ms and min(until_ms, now_ms), self.state)


class Inputs:
    def __init__(self, sources: Sequence[Source]) -> None:
        names = _distinct_names(sources)
        self._keys = {s.key: _FILES if s.kind is SourceKind.FILE else names[s.key] for s in sources}
        self._inputs: dict[str, _Tracker] = {}
        for source in sources:
            first = _Tracker(names[source.key], source.kind, set())
            each = self._inputs.setdefault(self._keys[source.key], first)
            each.unfinished.add(source.key)
            if source.kind is SourceKind.FILE and len(each.unfinished) > 1:
                each.name = f"{len(each.unfinished):,} files"
        self._gaps: list[Gap] = []
        self._sent: dict[str, Move] = {}

    @property
    def names(self) -> dict[str, str]:
        return {key: each.name for key, each in self._inputs.items()}

    @property
    def resumable(self) -> set[str]:
        """Those that give what was posted while `watch` was not running, or else report a gap."""
        return {key for key, each in self._inputs.items() if each.kind is SourceKind.LIVE}

    def go_on_from(self, untils_ms: Mapping[str, int]) -> None:
        if _FILES in self._inputs:
            self._inputs[_FILES].newest_ms = untils_ms.get(_NEWEST_IN_FILES)

    def note(self, batch: Batch, now_ms: int) -> None:
        key = self._keys[batch.source_key]
        self._inputs[key].note(batch, now_ms)
        if batch.missed_ms:
            since_ms, until_ms = batch.missed_ms
            self._gaps.append(Gap(key, "source_expired", None, until_ms, since_ms))

    def progress(self, cursors: Sequence[Move], now_ms: int) -> Progress:
        """With what has changed since the last call."""
        moves = [each.move(key, now_ms) for key, each in self._inputs.items()]
        if files := self._inputs.get(_FILES):
            moves.append(Move(_NEWEST_IN_FILES, None, None, files.newest_ms, SourceState.CATCHING_UP))
        changed = {move.key: move for move in moves if move != self._sent.get(move.key)}
        self._sent |= changed
        few = _NEGLIGIBLE_SHARE * sum(each.items for each in self._inputs.values())
        awaited = [
            key
            for key, each in self._inputs.items()
            if each.state is not SourceState.DOWN or (each.unfinished and each.items >= few)
        ]
        gaps, self._gaps = tuple(self._gaps), []
        return Progress((*cursors, *changed.values()), tuple(awaited), gaps)


def _distinct_names(sources: Sequence[Source]) -> dict[str, str]:
    """By key. Two feeds may differ only in a part of their address that a name leaves out as a secret."""
    names, uses = dict[str, str](), Counter[str]()
    for source in sorted(sources, key=lambda source: source.key):
        uses[source.name] += 1
        names[source.key] = source.name + (f" ({uses[source.name]})" if uses[source.name] > 1 else "")
    return names


def _newest_ms(items: pl.DataFrame, now_ms: int) -> int | None:
    """A date in the future says nothing, and posts that all lack a date count now."""
    dates = items.select(pl.col("created_at_ms").filter(IS_POST)).to_series()
    if dates.null_count() == len(dates):
        return now_ms if len(dates) else None
    newest_ms = dates.filter(dates <= now_ms + CLOCK_SKEW_MS).max()
    return min(newest_ms, now_ms) if isinstance(newest_ms, int) else now_ms
