"""A writer and a reader of one store, in the test's own process."""

import json
import time

import polars as pl

from moodwire.ingest import wire
from moodwire.ingest.progress import Move, Progress
from moodwire.monitor.counts.connection import Connection
from moodwire.monitor.counts.reader import StoreReader
from moodwire.monitor.counts.writer import StoreWriter
from moodwire.monitor.read.live import live_reader
from moodwire.monitor.services.batches import BatchCounter
from moodwire.monitor.topics.config import TopicsConfig


def items_of(records, arrived_at_s):
    """Dictionaries are written as JSON; bytes and None are a record's value as it is."""
    values = [json.dumps(record).encode() if isinstance(record, dict) else record for record in records]
    return wire.decode(values).with_columns(arrived_at_ms=pl.lit(int(arrived_at_s * 1000), pl.Int64))


class Monitor:
    """`clock` is the reader's, and `counting_clock` the writer's."""

    def __init__(
        self,
        redis_url,
        classifier,
        topics=(),
        *,
        topics_file=None,
        history=None,
        clock=time.time,
        counting_clock=time.time,
        model=None,
        defers=False,
        **writer,
    ):
        self.connection, self._clock = Connection(redis_url), counting_clock
        self.store = StoreWriter(self.connection, model or classifier.model_id, **writer)
        time.sleep(0.002)  # Of two configurations the later wins, by the millisecond.
        config = TopicsConfig(topics, topics_file)
        self.counting = BatchCounter(self.store, classifier, config, defers=defers, clock=counting_clock)
        self.counting.join()
        self.state = StoreReader(self.connection).state
        self.view = live_reader(self.connection, classifier, history=history, clock=clock)

    def count(self, records):
        now_s = self._clock()
        progress = Progress((Move("test", None, None, int(now_s * 1000)),), inputs=("test",))
        return self.counting.count(items_of(records, now_s), progress)
