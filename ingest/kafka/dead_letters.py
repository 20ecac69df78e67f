"""Sets aside the items that cannot be read, each with its reason and where it came from."""

from dataclasses import replace

import polars as pl

from .producer import Headers, Producer
from .settings import KafkaSettings

MAX_LETTER_BYTES = 512 << 10  # Any broker takes this much. The original stays where the headers say.
MAX_DETAIL_CHARACTERS = 500


class DeadLetters:
    def __init__(self, settings: KafkaSettings, topic: str) -> None:
        self._origin = settings.topic
        self._settings = replace(settings, topic=topic)
        self._producer: Producer | None = None

    def deliver(self, items: pl.DataFrame) -> int:
        """Returns their number once the bad ones among fetched items are acknowledged."""
        bad = items.filter(pl.col("dropped").is_in(["malformed", "too_large"]))
        if len(bad):
            self._producer = self._producer or Producer(self._settings, new_partitions=1)
            rows = bad.select("raw", "dropped", "detail", "partition", "offset").iter_rows()
            self._producer.deliver(self._letter(*row) for row in rows)
        return len(bad)

    def _letter(
        self, raw: bytes | None, reason: str, detail: str | None, partition: int, offset: int
    ) -> tuple[bytes, Headers]:
        headers = {
            "reason": reason,
            "detail": (detail or "")[:MAX_DETAIL_CHARACTERS],
            "topic": self._origin,
            "partition": partition,
            "offset": offset,
        }
        return (raw or b"")[:MAX_LETTER_BYTES], [
            (name, str(value).encode()) for name, value in headers.items()
        ]

    def close(self) -> None:
        if self._producer:
            self._producer.close()
