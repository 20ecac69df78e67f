"""Fills the history: from Kafka for `keep`, and beside the counting for `watch`."""

import logging
import math
import secrets
import time
from collections.abc import Callable, Generator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from itertools import count, takewhile
from threading import Event, Thread

import polars as pl
from prometheus_client import CollectorRegistry, Counter, Gauge, ProcessCollector

from ...errors import MoodwireError
from ...ingest.clock import now_ms
from ...ingest.kafka.consumer import Fetched, GroupReader, TopicChanged
from ...ingest.kafka.settings import KafkaSettings, KafkaUnavailable
from ...ingest.outage import Outage
from ...ingest.progress import Gap, Move, Progress
from ...model import Classifier
from ..history.retention import Retention
from ..history.store import History, Position
from ..history.table import FILE_BYTES, FILE_ROWS, HistoryError
from ..history.upkeep import Upkeep
from ..history.writer import HistoryWriter, StaleAppend
from ..pipeline import tally
from ..pipeline.identity import admitted, notice_keys
from ..pipeline.schemas import IS_POST

# With nothing to keep, a commit still shows that the silence is no stall.
HEARTBEAT_EVERY_S = 10
VACUUM_EVERY_S = 60
# One that has not been round its loop for this long is stuck on a server, even if no error says so yet.
STUCK_AFTER_S = 30

# Among `watch`'s positions: its next batch's number, and from when its posts were counted but not kept.
_BATCHES, _UNKEPT_SINCE = "batches", "unkept_since_ms"
# Delete notices wait there too while the history is down, so that they are saved together with the cursors.
# A position is written whole, so a long outage fills one after another.
_NOTICE_SLOT_CHARACTERS = 4000

log = logging.getLogger(__name__)


@contextmanager
def in_background(step: Callable[[Event], object], *, every_s: float) -> Generator[None]:
    """Calls `step` again and again in a thread. It is given an event that is set when the `with` ends."""
    stop = Event()

    def repeat() -> None:
        while not stop.is_set():
            try:
                step(stop)
            except Exception:
                log.exception("a background task failed, and will be tried again")
                stop.wait(VACUUM_EVERY_S)
            stop.wait(every_s)

    thread = Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(STUCK_AFTER_S)


def tidying(
    history: History, retention: Retention, classifier: Callable[[], Classifier]
) -> AbstractContextManager[None]:
    upkeep, outage = Upkeep(history, retention, classifier), Outage("the history's upkeep")
    vacuumed_at_s = -math.inf

    def step(stop: Event) -> None:
        nonlocal vacuumed_at_s
        try:
            if time.monotonic() - vacuumed_at_s > VACUUM_EVERY_S:
                vacuumed_at_s = time.monotonic()
                upkeep.vacuum()
            upkeep.tidy(now_ms=now_ms(), stop=stop)
        except HistoryError as error:
            outage.begin(error)
        else:
            outage.end()

    return in_background(step, every_s=5 * history.pace_s)


class KeepMetrics:
    def __init__(self, history: History) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._history = history

        def gauge(name: str, meaning: str) -> Gauge:
            return Gauge(f"moodwire_{name}", meaning, registry=registry)

        self.posts = Counter("moodwire_keep_posts", "Posts kept by this process.", registry=registry)
        self.failures = Counter("moodwire_keep_failures", "Failed uses of the history.", registry=registry)
        self.lag = gauge("keep_lag_records", "Kafka records waiting in this process's partitions.")
        self._posts = gauge("history_posts", "Posts in the history.")
        self._bytes = gauge("history_bytes", "Their size.")
        self._files = gauge("history_files", "The files that hold them.")
        self._until = gauge("history_kept_until_seconds", "All that arrived before this Unix time is kept.")
        self._unpurged = gauge(
            "history_oldest_unpurged_delete_seconds", "How long a deleted post may have stayed on disk."
        )

    def look_at_history(self) -> None:
        status, unpurged_ms = self._history.status(), self._history.unpurged_since_ms()
        self._posts.set(status.posts)
        self._bytes.set(status.bytes)
        self._files.set(status.files)
        self._until.set((status.kept_until_ms or 0) / 1000)
        self._unpurged.set((now_ms() - unpurged_ms) / 1000 if unpurged_ms else 0)


class KafkaKeeper:
    """One member of the consumer group: Kafka in, the history out, exactly once."""

    def __init__(
        self, kafka: KafkaSettings, history: History, metrics: KeepMetrics, *, group: str | None
    ) -> None:
        self._kafka, self._group, self._history, self._metrics = kafka, group, history, metrics
        self._writer = HistoryWriter(history)
        self._kafka_outage, self._history_outage = Outage("Kafka"), Outage("the history")
        self._items: list[pl.DataFrame] = []
        self._progress = Progress(())
        self._stepped_at_s = self._committed_at_s = -math.inf

    def is_ready(self) -> bool:
        is_waiting = self._kafka_outage.is_on or self._history_outage.is_on
        return not is_waiting and time.monotonic() - self._stepped_at_s < STUCK_AFTER_S

    def run(self, stop: Event) -> None:
        """Keeps until `stop` is set. After any failure it starts over from the stored positions."""
        while not stop.is_set():
            try:
                owner = self._history.posts.identity()
                group = self._group or f"moodwire-keep-{owner}"
                with GroupReader(self._kafka, group, self._start_over, owner=owner) as reader:
                    while not stop.is_set():
                        self._step(reader)
                    with suppress(StaleAppend):
                        self._commit()
            except TopicChanged:
                log.info("topic %s was changed or removed; joining again", self._kafka.topic)
            except KafkaUnavailable as error:
                self._kafka_outage.wait(error, stop)
            except HistoryError as error:
                self._metrics.failures.inc()
                self._history_outage.wait(error, stop)

    def _start_over(self) -> dict[str, str]:
        """The reader asks for the stored positions whenever it forgets what it has read."""
        self._items, self._progress = [], Progress(())
        return self._history.ledger().positions

    def _step(self, reader: GroupReader) -> None:
        """A crash at any line replays what is not committed; the history refuses positions that it passed."""
        fetched = reader.poll()
        self._kafka_outage.end()
        self._hold(fetched)
        reader.confirm(fetched)
        self._stepped_at_s = time.monotonic()
        self._metrics.lag.set(fetched.lag_records)

        has_moved = any(move.before != move.after for move in self._progress.moves)
        wait_s = self._history.pace_s if has_moved else HEARTBEAT_EVERY_S
        is_full = sum(map(len, self._items)) > FILE_ROWS / 2 or (
            sum(items.estimated_size() for items in self._items) > FILE_BYTES
        )
        if is_full or time.monotonic() - self._committed_at_s > wait_s:
            try:
                self._commit()
            except StaleAppend:
                reader.rewind()
            self._metrics.look_at_history()
            self._history_outage.end()

    def _hold(self, fetched: Fetched) -> None:
        progress = fetched.progress
        if not progress.moves:
            return
        moves = {move.key: move for move in self._progress.moves}
        for move in progress.moves:
            first = moves.get(move.key, move)
            until_ms = max(first.counted_until_ms or 0, move.counted_until_ms or 0)
            moves[move.key] = Move(move.key, first.before, move.after, until_ms)
        self._progress = Progress(tuple(moves.values()), progress.inputs, self._progress.gaps + progress.gaps)
        if len(fetched.items):
            topic_id = Position.parse(progress.moves[0].after or "").epoch
            inputs = pl.Series("input", [Position(topic_id, 0).input(key) for key in progress.inputs])
            self._items.append(fetched.items.drop("raw").with_columns(inputs[fetched.items["partition"]]))

    def _commit(self) -> None:
        items, progress = self._items, self._progress
        self._items, self._progress = [], Progress(())
        self._committed_at_s = time.monotonic()
        if not progress.moves:
            return
        if (others := self._history.ledger().positions) and others.keys().isdisjoint(progress.inputs):
            raise MoodwireError(
                f"the history at {self._history.location} is filled from {min(others)}, not from topic "
                f"{self._kafka.topic}: mend --kafka-topic, or give this topic a history of its own"
            )
        posts = admitted(pl.concat(items)) if items else None
        self._metrics.posts.inc(self._writer.append(posts, progress, now_ms=now_ms()))
        for gap in progress.gaps:
            log.warning("%s: some records can no longer be read (%s)", gap.key, gap.reason)


class WatchKeeper:
    """Keeps each of `watch`'s batches before it is counted. A batch that is read again is known by its ids.

    Batches are numbered, and the store's position says how many it has counted. That is where a recount meets
    the live count, and how the history finds that it missed some while it was down or turned off.
    """

    def __init__(self, history: History | None) -> None:
        self._history, self._writer = history, history and HistoryWriter(history)
        self._outage = Outage("the history")
        self._committed_at_s = -math.inf

    def keep(
        self, items: pl.DataFrame, progress: Progress, positions: Mapping[str, str], now_ms: int
    ) -> Progress:
        """Returns the progress to count the batch with. A failure of the history never stops the counting."""
        stored, unkept = positions.get(_BATCHES), positions.get(_UNKEPT_SINCE)
        # A store that has other positions but not this one was counted by a release that kept no history.
        before = Position.parse(stored) if stored else Position(secrets.token_hex(8), int(bool(positions)))
        after = Position(before.epoch, before.offset + bool(len(items) or progress.gaps))
        moves, gaps = [*progress.moves, Move(_BATCHES, stored, str(after))], list(progress.gaps)
        if len(items) or gaps or time.monotonic() - self._committed_at_s > HEARTBEAT_EVERY_S:
            self._committed_at_s = time.monotonic()
            if not positions and self._has_posts():  # The store was lost, and is to be recounted.
                gaps.append(Gap(_BATCHES, "expired_before_start", None, now_ms, 0))
            if self._append(items, progress, positions, before, after, now_ms):
                moves += (
                    Move(key, positions[key], "")
                    for key in (_UNKEPT_SINCE, *_notice_slots(positions))
                    if key in positions
                )
            else:
                since_ms = min([int(unkept or now_ms), *_starts_ms(items, progress)])
                moves.append(Move(_UNKEPT_SINCE, unkept, str(since_ms)))
                moves += _holding_notices(items, positions) if self._history else []
        return Progress(tuple(moves), progress.inputs, tuple(gaps))

    def _has_posts(self) -> bool:
        with suppress(HistoryError):
            return bool(self._history and self._history.rows(None, None))
        return False

    def _append(
        self,
        items: pl.DataFrame,
        progress: Progress,
        positions: Mapping[str, str],
        before: Position,
        after: Position,
        now_ms: int,
    ) -> bool:
        """Whether the batch was kept."""
        if not (self._history and self._writer):
            return False
        posts = admitted(items).with_columns(input=pl.lit(before.input(_BATCHES)), offset=before.offset)
        held = [int(key) for slot in _notice_slots(positions) for key in positions[slot].split()]
        try:
            ledger, gaps = self._history.ledger(), progress.gaps
            kept = ledger.positions.get(_BATCHES)
            if before.offset and not (kept and Position.parse(kept).has_reached(before)):
                since_ms = min(ledger.kept_until_ms or 0, int(positions.get(_UNKEPT_SINCE) or now_ms))
                gaps += (Gap(_BATCHES, "not_kept", None, now_ms, since_ms),)
            self._history.deletions.add(pl.Series(held, dtype=pl.UInt64), now_ms=now_ms)
            move = Move(_BATCHES, kept, str(after), now_ms)
            self._writer.append(posts, Progress((move,), gaps=gaps), now_ms=now_ms)
        except (HistoryError, StaleAppend) as error:
            self._outage.begin(error)
            return False
        self._outage.end()
        return True


def _notice_slot(number: int) -> str:
    return f"unkept_notices:{number}"


def _notice_slots(positions: Mapping[str, str]) -> list[str]:
    """The positions that hold keys of delete notices."""
    return list(takewhile(positions.get, map(_notice_slot, count())))


def _holding_notices(items: pl.DataFrame, positions: Mapping[str, str]) -> list[Move]:
    keys, slots = "".join(f"{key} " for key in notice_keys(items)), _notice_slots(positions)
    has_room = slots and len(positions[slots[-1]]) < _NOTICE_SLOT_CHARACTERS
    slot = slots[-1] if has_room else _notice_slot(len(slots))
    return [Move(slot, positions.get(slot), positions.get(slot, "") + keys)] if keys else []


def _starts_ms(items: pl.DataFrame, progress: Progress) -> list[int]:
    """Where the time begins that a batch speaks for. A few backdated posts do not move it."""
    posted = tally.posted_hours(admitted(items).filter(IS_POST))
    return [
        *(first_s * 1000 for _, first_s, _ in posted),
        *filter(None, (gap.since_ms for gap in progress.gaps)),
    ]


@contextmanager
def keeping(history: History | None, retention: Retention, classifier: Classifier) -> Generator[WatchKeeper]:
    with tidying(history, retention, lambda: classifier) if history else nullcontext():
        yield WatchKeeper(history)
