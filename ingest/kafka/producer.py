"""Writes records to a topic, acknowledged by all replicas and never doubled by a retry."""

import secrets
from collections.abc import Iterable, Sequence
from contextlib import closing
from itertools import count, islice
from typing import Any, NamedTuple

import polars as pl
from kafka import KafkaProducer

from .. import wire
from .settings import KafkaSettings
from .topic import TopicProbe

# A record is cut at this size, plus its last post, which keeps it under a broker's default limit of 1 MB.
RECORD_BYTES = 128 << 10
DELIVERY_TIMEOUT_MS = 20_000
UNACKNOWLEDGED_RECORDS = 1000


class Outgoing(NamedTuple):
    value: bytes
    key: bytes | None = None  # Records with the same key go to the same partition.
    headers: Sequence[tuple[str, bytes]] = ()


class Producer:
    def __init__(self, settings: KafkaSettings, *, new_partitions: int) -> None:
        self._settings = settings
        with closing(TopicProbe(settings)) as probe:
            self.identity = probe.ensure(new_partitions)
        # In turn, not at random, so that a few records already reach every worker.
        self._turns = count(secrets.randbelow(self.identity.partitions))
        with settings.failures():
            self._producer: Any = KafkaProducer(
                **settings.client_config(),
                enable_idempotence=True,
                acks="all",
                max_in_flight_requests_per_connection=1,
                compression_type="zstd",
                max_request_size=4 << 20,
                max_block_ms=DELIVERY_TIMEOUT_MS,
                delivery_timeout_ms=DELIVERY_TIMEOUT_MS,
                metadata_max_age_ms=30_000,
                metrics_enabled=False,
            )

    def deliver(self, records: Iterable[Outgoing]) -> None:
        """Returns once every record is acknowledged. After KafkaUnavailable, any of them may have arrived."""
        with self._settings.failures():
            partitions = len(self._producer.partitions_for(self._settings.topic))
            records = iter(records)
            while sent := [
                self._send(record, partitions) for record in islice(records, UNACKNOWLEDGED_RECORDS)
            ]:
                for future in sent:
                    future.get(2 * DELIVERY_TIMEOUT_MS / 1000)

    def _send(self, record: Outgoing, partitions: int) -> Any:
        partition = None if record.key else next(self._turns) % partitions
        # A compacted topic takes no record without a key, and keeps only one for each.
        key = record.key or secrets.token_bytes(16)
        return self._producer.send(self._settings.topic, record.value, key, list(record.headers), partition)

    def close(self) -> None:
        self._producer.close(timeout=1)


def pack(items: pl.DataFrame) -> list[bytes]:
    """Posts and delete notices as records of many JSON lines, which are far cheaper than a record each."""
    lines = wire.encode(items).alias("line").to_frame()
    size = pl.col("line").str.len_bytes().cast(pl.Int64) + 1
    records = lines.group_by(record=(size.cum_sum() - size) // RECORD_BYTES, maintain_order=True)
    return records.agg(pl.col("line").str.join("\n"))["line"].cast(pl.Binary).to_list()
