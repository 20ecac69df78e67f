"""Reads a topic as one of a consumer group, from positions that are kept outside Kafka."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any

import polars as pl
from kafka import ConsumerRebalanceListener, KafkaConsumer, errors
from kafka.structs import OffsetAndMetadata, TopicPartition

from .. import wire
from ..clock import now_ms
from ..progress import Gap, GapReason, Move, Progress
from .settings import REQUEST_TIMEOUT_MS, KafkaSettings, KafkaUnavailable
from .topic import TopicProbe

# Reached only under a backlog. A batch has a fixed cost of about 20 ms.
BATCH_ITEMS = 40_000
FETCH_BYTES = 4 << 20
POLL_MS = 500
COMMIT_EVERY_S = 2.0


class TopicChanged(Exception):
    """The topic was made again or given more partitions. Open a new reader."""


@dataclass(frozen=True)
class Fetched:
    """The items of `wire.decode`, with each one's `partition`, `offset` and `arrived_at_ms`."""

    items: pl.DataFrame
    progress: Progress
    lag_records: int


def open_consumer(settings: KafkaSettings, **config: Any) -> Any:
    config["auto_offset_reset"] = "none"  # An offset that is out of range is an error, never skipped.
    with settings.failures():
        return KafkaConsumer(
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


def decode_records(records: Sequence[Any]) -> pl.DataFrame:
    places = pl.DataFrame(
        {
            "partition": [record.partition for record in records],
            "offset": [record.offset for record in records],
            "arrived_at_ms": [record.timestamp for record in records],
        },
        schema=dict.fromkeys(["partition", "offset", "arrived_at_ms"], pl.Int64),
    ).with_columns(pl.col("arrived_at_ms").replace(-1, now_ms()))  # A record may have no timestamp.
    items = wire.decode([record.value for record in records])
    return items.hstack(places[items["record"]])


class GroupReader(ConsumerRebalanceListener):
    """A position is `TOPIC_ID:OFFSET`. Close it with `with`."""

    def __init__(
        self, settings: KafkaSettings, group: str, positions: Callable[[], Mapping[str, str]]
    ) -> None:
        self._settings, self._read_positions = settings, positions
        with ExitStack() as opened:
            self._probe = TopicProbe(settings)
            opened.callback(self._probe.close)
            if not (identity := self._probe.identity()):
                raise KafkaUnavailable(f"Kafka has no topic {settings.topic} yet")
            self._consumer = open_consumer(
                settings, group_id=group, session_timeout_ms=10_000, heartbeat_interval_ms=1000
            )
            opened.callback(self._consumer.close, autocommit=False, timeout_ms=2000)
            self._consumer.subscribe([settings.topic], listener=self)
            self._opened = opened.pop_all()
        self._identity = identity
        self._stored: dict[Any, str | None] | None = None  # None until the partitions have been sought.
        self._gaps: list[Gap] = []
        self._max_records = 20  # A record may hold one post or hundreds, so this adapts.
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
                polled: dict[Any, list[Any]] = self._consumer.poll(POLL_MS, self._max_records)
            except errors.OffsetOutOfRangeError:
                polled = {}
                self.rewind()
            # Asked after the fetch, so that these records cannot be from a newer topic of the same name.
            identity = self._probe.identity()
            if identity is None or identity != self._identity:
                raise TopicChanged
            held = self._stored or {}
            offsets = {
                partition: self._consumer.position(partition, REQUEST_TIMEOUT_MS) for partition in held
            }

        records = [record for partition in held for record in polled.get(partition, ())]
        items = decode_records(records)
        if records:
            self._max_records = max(1, BATCH_ITEMS * len(records) // max(len(items), len(records)))
        moves: list[Move] = []
        lag_records = 0
        for partition, offset in offsets.items():
            end = self._consumer.highwater(partition)
            lag_records += max((end or 0) - offset, 0)
            until_ms = min(polled[partition][-1].timestamp, fetched_at_ms) if partition in polled else None
            if end is not None and offset >= end and partition.partition not in identity.leaderless:
                until_ms = fetched_at_ms
            after = f"{self._identity.id}:{offset}"
            moves.append(Move(self._key(partition.partition), held[partition], after, until_ms))
        inputs = tuple(map(self._key, range(self._identity.partitions)))
        return Fetched(items, Progress(tuple(moves), inputs, tuple(self._gaps) if held else ()), lag_records)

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
            until_ms = min(oldest.timestamp, now_ms()) if oldest else now_ms()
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
