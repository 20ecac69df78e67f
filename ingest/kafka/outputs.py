"""The topics that a worker writes to."""

import logging
import time
from dataclasses import replace

import polars as pl

from .. import wire
from ..items import SOURCE_NAME, SourceError
from .producer import Outgoing, Producer
from .settings import KafkaSettings

MAX_LETTER_BYTES = 512 << 10  # Any broker takes this much. The original stays where the headers say.
MAX_DETAIL_CHARACTERS = 500
RETRY_REFUSED_S = 60
SCORED_PARTITIONS = 12  # As many as `ingest` gives the topic of posts.

log = logging.getLogger(__name__)


class DeadLetters:
    """Sets aside the items that cannot be read, each with its reason and where it came from."""

    def __init__(self, settings: KafkaSettings, topic: str) -> None:
        self._origin = settings.topic
        self._settings = replace(settings, topic=topic)
        self._producer: Producer | None = None
        self._refused_until_s = 0.0

    def deliver(self, items: pl.DataFrame) -> tuple[int, int]:
        """Returns how many bad ones among fetched items were acknowledged, and how many Kafka refused.

        A refusal does not stop the counting: the originals stay in their own topic, and the log says where.
        """
        bad = items.filter(pl.col("dropped").is_in(["malformed", "too_large"]))
        if bad.is_empty():
            return 0, 0
        if time.monotonic() < self._refused_until_s:
            return 0, len(bad)
        rows = bad.select("raw", "dropped", "detail", "partition", "offset")
        try:
            self._producer = self._producer or Producer(self._settings, new_partitions=1)
            self._producer.deliver(self._letter(*row) for row in rows.iter_rows())
        except SourceError as error:
            self.close()
            self._refused_until_s = time.monotonic() + RETRY_REFUSED_S
            log.error(
                "unreadable items are not set aside, from partition %d, offset %d: %s",
                *rows.row(0)[3:],
                error,
            )
            return 0, len(bad)
        return len(bad), 0

    def _letter(
        self, raw: bytes | None, reason: str, detail: str | None, partition: int, offset: int
    ) -> Outgoing:
        headers = {
            "reason": reason,
            "detail": (detail or "")[:MAX_DETAIL_CHARACTERS],
            "topic": self._origin,
            "partition": partition,
            "offset": offset,
        }
        encoded = [(name, str(value).encode()) for name, value in headers.items()]
        return Outgoing((raw or b"")[:MAX_LETTER_BYTES], headers=encoded)

    def close(self) -> None:
        if self._producer:
            self._producer.close()
            self._producer = None


class ScoredPosts:
    """Gives other consumers each match with its verdict. What Kafka refuses is an error, never skipped."""

    def __init__(self, settings: KafkaSettings, topic: str) -> None:
        self._producer = Producer(replace(settings, topic=topic), new_partitions=SCORED_PARTITIONS)

    def deliver(self, matches: pl.DataFrame) -> None:
        """A record for each: its verdict, then the post as the wire has it. Returns once all are safe."""
        posts = wire.encode(matches.with_columns(SOURCE_NAME, created_at_ms="time_ms"))
        score = pl.col("score").cast(pl.Float64).round(4)
        verdict = pl.struct("topic", pl.col("lang", "label").cast(pl.String), score).struct.json_encode()
        value = pl.concat_str(verdict.str.strip_suffix("}"), posts.str.slice(1), separator=",")
        records = matches.select(value=value, key=pl.format("{}:{}", "hash", "topic")).cast(pl.Binary)
        self._producer.deliver(Outgoing(*record) for record in records.iter_rows())

    def deliver_deletes(self, items: pl.DataFrame) -> None:
        """Every notice among the items: it does not say which topics its post had matched."""
        notices = wire.encode(items.filter("deletes").with_columns(SOURCE_NAME))
        self._producer.deliver(map(Outgoing, notices.cast(pl.Binary)))

    def close(self) -> None:
        self._producer.close()
