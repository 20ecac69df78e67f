"""Reads a topic as one of a consumer group, from positions that are kept outside Kafka."""

import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any, cast

import polars as pl
from kafka import ConsumerRebalanceListener, KafkaConsumer, errors
from kafka.coordinator.assignors.range import RangePartitionAssignor
from kafka.structs import OffsetAndMetadata, TopicPartition

from ..clock import now_ms
from ..items import SourceState
from ..progress import Gap, GapReason, Move, Progress
from .missed import split_missed
from .records import PartitionPieces, Piece, believed_ms, items_of
from .settings import REQUEST_TIMEOUT_MS, KafkaSettings, KafkaUnavailable
from .topic import TopicProbe

# Reached only under a backlog. A large batch spreads its fixed cost, and the bytes bound its memory.
BATCH_ITEMS = 80_000
BATCH_BYTES = 16 << 20
FETCH_BYTES = 4 << 20
POLL_MS = 500
# With this many records still on the broker, a batch waits a little for the next fetch to fill it.
BACKLOG_RECORDS, NEXT_FETCH_MS = 5000, 50
COMMIT_EVERY_S = 2.0


class TopicChanged(Exception):
    """The topic was made again or given more partitions. Open a new reader."""


class GroupInUse(KafkaUnavailable):
    """Readers with another owner are in the group. They may only be the last of a store that was wiped."""


@dataclass(frozen=True)
class Fetched:
    """The items of `records.items_of`, and how far they take each partition."""

    items: pl.DataFrame
    progress: Progress
    lag_records: int


class PieceConsumer(KafkaConsumer):
    """A consumer of committed records that never holds much more than one batch of them unpacked."""

    def __init__(self, settings: KafkaSettings, **config: Any) -> None:
        config["auto_offset_reset"] = "none"  # An offset that is out of range is an error, never skipped.
        with settings.failures():
            super().__init__(
                **settings.client_config(),
                **config,
                enable_auto_commit=False,
                isolation_level="read_committed",
                fetch_max_bytes=FETCH_BYTES,
                max_partition_fetch_bytes=FETCH_BYTES,
                # In a session the broker leaves out idle partitions, and their ends would stay unknown.
                enable_incremental_fetch_sessions=False,
                metrics_enabled=False,
            )
        self.answered_at_ms: dict[int, int] = {}  # By partition: when its leader last answered a fetch.
        cast(Any, self)._fetcher.PartitionRecords = self._on_fetch

    def _on_fetch(self, offset: int, partition: Any, batches: Any, **settings: Any) -> PartitionPieces:
        self.answered_at_ms[partition.partition] = now_ms()
        return PartitionPieces(offset, partition, batches, **settings)

    def pieces(self) -> list[Piece]:
        """Waits up to `POLL_MS` for records, and takes those that have come, up to a batch."""
        pieces: list[Piece] = []
        lines = size_bytes = 0
        while lines < BATCH_ITEMS and size_bytes < BATCH_BYTES:
            polled: dict[Any, list[Any]] = self.poll(0 if pieces else POLL_MS, max_records=1)
            if pieces and not polled and self._backlog_records() >= BACKLOG_RECORDS:
                polled = self.poll(NEXT_FETCH_MS, max_records=1)
            if not polled:
                break
            for record in chain.from_iterable(polled.values()):
                (piece,) = record.value
                pieces.append(piece)
                lines, size_bytes = lines + piece.lines, size_bytes + piece.size_bytes
        return pieces

    def _backlog_records(self) -> int:
        consumer: Any = self
        ends = {partition: consumer.highwater(partition) for partition in consumer.assignment()}
        return sum(end - (consumer.position(partition, 0) or 0) for partition, end in ends.items() if end)


class GroupReader(ConsumerRebalanceListener):
    """A position is `TOPIC_ID:OFFSET`. Close it with `with`."""

    def __init__(
        self,
        settings: KafkaSettings,
        group: str,
        positions: Callable[[], Mapping[str, str]],
        *,
        owner: str = "",
    ) -> None:
        """`owner` names where the positions are kept. Readers with different owners cannot share a group."""
        self._settings, self._group, self._read_positions = settings, group, positions
        # The broker admits to a group only those that know its assignor by name.
        assignor = type("Assignor", (RangePartitionAssignor,), {"name": f"range-{owner}"})
        with ExitStack() as opened:
            self._probe = TopicProbe(settings)
            opened.callback(self._probe.close)
            identity = self._probe.existing()
            self._consumer: Any = PieceConsumer(
                settings,
                group_id=group,
                partition_assignment_strategy=[assignor],
                session_timeout_ms=10_000,
                heartbeat_interval_ms=1000,
            )
            opened.callback(self._consumer.close, autocommit=False, timeout_ms=2000)
            self._consumer.subscribe([settings.topic], listener=self)
            self._opened = opened.pop_all()
        self._identity = identity
        self._stored: dict[Any, str | None] | None = None  # None until the partitions have been sought.
        self._gaps: list[Gap] = []
        self._committed_at_s = 0.0
        self._polled_at_ms = now_ms()

    def __enter__(self) -> "GroupReader":
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    def on_partitions_revoked(self, revoked: Iterable[Any]) -> None:
        self.rewind()

    def on_partitions_assigned(self, assigned: Iterable[Any]) -> None:
        self.rewind()
        for partition in assigned:
            self._consumer.seek(partition, 0)  # Only so that Kafka's committed offsets are never asked for.
            self._consumer.pause(partition)

    def rewind(self) -> None:
        """Forgets what was read since the last `confirm`: the next poll starts from the stored positions."""
        self._stored = None

    def poll(self) -> Fetched:
        """The next batch, perhaps empty. Follow it with `confirm` or `rewind`."""
        with self._settings.failures():
            if self._stored is None:
                self._seek()
            # This poll may return what was fetched during the last, so it vouches for no later moment.
            fetched_at_ms, self._polled_at_ms = self._polled_at_ms, now_ms()
            try:
                pieces = self._consumer.pieces()
            except errors.OffsetOutOfRangeError:
                pieces = []
                self.rewind()
            except errors.InconsistentGroupProtocolError:
                raise GroupInUse(
                    f"the consumer group {self._group} is in use for another store, and each would get only "
                    "part of the posts: name another with --group, or --keep-group for `keep`"
                ) from None
            # Asked after the fetch, so that these records cannot be from a newer topic of the same name.
            if self._probe.identity() != self._identity:
                raise TopicChanged
            held = self._stored or {}
            offsets = {
                partition: self._consumer.position(partition, REQUEST_TIMEOUT_MS) for partition in held
            }

        items, missed = split_missed(items_of(pieces if held else [], now_ms()))
        # The median, so that a few wrong timestamps cannot move a partition's progress.
        middles = items.group_by("partition").agg(
            pl.col("timestamp_ms").quantile(0.5, "lower").cast(pl.Int64)
        )
        middles_ms: dict[int, int | None] = dict(middles.iter_rows())
        moves: list[Move] = []
        lag_records = 0
        for partition, offset in offsets.items():
            number, end = partition.partition, self._consumer.highwater(partition)
            lag_records += max((end or 0) - offset, 0)
            if end is not None and offset >= end:
                state, until_ms = SourceState.LIVE, self._consumer.answered_at_ms.get(number)
            else:
                state, until_ms = SourceState.CATCHING_UP, middles_ms.get(number)
            after = f"{self._identity.id}:{offset}"
            until_ms = until_ms and min(until_ms, fetched_at_ms)
            moves.append(Move(self._key(number), held[partition], after, until_ms, state))
        inputs = tuple(map(self._key, range(self._identity.partitions)))
        gaps = (*self._gaps, *missed) if held else ()
        return Fetched(items, Progress(tuple(moves), inputs, gaps), lag_records)

    def confirm(self, fetched: Fetched) -> None:
        """The batch is stored. Its offsets also go to Kafka, only for tools that show a group's lag."""
        if not self._stored:
            return
        self._stored = {p: move.after for p, move in zip(self._stored, fetched.progress.moves, strict=True)}
        self._gaps = []
        if time.monotonic() - self._committed_at_s > COMMIT_EVERY_S:
            self._committed_at_s = time.monotonic()
            offsets = {p: OffsetAndMetadata(self._consumer.position(p), "", -1) for p in self._stored}
            with suppress(errors.KafkaError):
                self._consumer.commit_async(offsets)

    def _key(self, partition: int) -> str:
        return f"kafka:{self._settings.topic}:{partition}"

    def _seek(self) -> None:
        positions = self._read_positions()
        partitions: list[TopicPartition] = sorted(self._consumer.assignment())
        stored = {partition: positions.get(self._key(partition.partition)) for partition in partitions}
        self._gaps = []
        if partitions:
            firsts, ends = (
                self._consumer.beginning_offsets(partitions),
                self._consumer.end_offsets(partitions),
            )
            for partition, position in stored.items():
                self._consumer.seek(
                    partition, self._resume(partition, position, firsts[partition], ends[partition])
                )
            self._consumer.resume(*partitions)
        self._stored = stored

    def _resume(self, partition: Any, position: str | None, first: int, end: int) -> int:
        """Where to read on. Any other offset than the stored one is noted as a gap."""

        def skip_to(offset: int, reason: GapReason, records: int | None) -> int:
            oldest = offset < end and self._consumer.offsets_for_times({partition: 0})[partition]
            timestamp = pl.lit(oldest.timestamp if oldest else None, pl.Int64)
            until_ms = pl.select(believed_ms(timestamp, now_ms())).item() or now_ms()
            self._gaps.append(Gap(self._key(partition.partition), reason, records, until_ms))
            return offset

        if position is None:
            return skip_to(first, "expired_before_start", first) if first else 0
        topic_id, offset = position.split(":")
        if topic_id != self._identity.id:
            return skip_to(first, "topic_recreated", None)
        if int(offset) < first:
            return skip_to(first, "expired", first - int(offset))
        return skip_to(end, "log_truncated", None) if int(offset) > end else int(offset)
