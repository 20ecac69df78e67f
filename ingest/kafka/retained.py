"""What a topic still holds, read once from end to end without joining a group."""

import time
from collections.abc import Iterator
from contextlib import closing
from threading import Event
from typing import Any

import polars as pl
from kafka.structs import TopicPartition

from ..clock import now_ms
from ..items import Batch, SourceError, SourceKind
from .consumer import PieceConsumer
from .missed import split_missed
from .records import items_of
from .settings import KafkaSettings, KafkaUnavailable
from .topic import TopicProbe

SILENCE_S = 60


class RetainedTopic:
    """A source whose items carry `arrived_at_ms`. It ends at the records that were the last when it began."""

    kind = SourceKind.FILE

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self.name = self.key = f"kafka:{settings.topic}"
        self.size_records = self.position_records = 0

    def batches(self, cursor: str | None, stop: Event) -> Iterator[Batch]:
        try:
            with closing(TopicProbe(self._settings)) as probe:
                if not (identity := probe.identity()):
                    raise SourceError(
                        f"Kafka has no topic {self._settings.topic}: name one with --kafka-topic"
                    )
            with closing(PieceConsumer(self._settings)) as consumer, self._settings.failures():
                yield from self._read(consumer, identity.partitions, stop)
        except KafkaUnavailable as error:
            raise SourceError(str(error)) from None

    def _read(self, consumer: Any, partition_count: int, stop: Event) -> Iterator[Batch]:
        partitions = [TopicPartition(self._settings.topic, number) for number in range(partition_count)]
        consumer.assign(partitions)
        ends: dict[Any, int] = consumer.end_offsets(partitions)
        for partition, first in consumer.beginning_offsets(partitions).items():
            consumer.seek(partition, first)
            self.size_records += ends[partition] - first
        heard_at_s = time.monotonic()
        while not stop.is_set():
            left = sum(max(end - consumer.position(partition), 0) for partition, end in ends.items())
            self.position_records = self.size_records - left
            if not left:
                return
            if pieces := consumer.pieces():
                end = pl.col("partition").replace_strict({p.partition: end for p, end in ends.items()})
                detail = pl.format("partition {}, offset {}: {}", "partition", "offset", "detail")
                items, _ = split_missed(items_of(pieces, now_ms()).filter(pl.col("offset") < end))
                yield Batch(items.with_columns(detail=detail), self.key, None)
                heard_at_s = time.monotonic()
            elif time.monotonic() - heard_at_s > SILENCE_S:
                raise SourceError(f"Kafka stopped answering with {left:,} records unread")
