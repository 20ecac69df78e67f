"""A writer and a reader of one store, in the test's own process."""

import json
import time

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
    return wire.decode(values).with_columns(arrived_at_ms=int(arrived_at_s * 1000))


class Monitor:
    def __init__(
        self, redis_url, classifier, topics=(), *, clock=time.time, model=None, defers=False, **writer
    ):
        connection = Connection(redis_url)
        store = StoreWriter(connection, model or classifier.model_id, **writer)
        time.sleep(0.002)  # Of two configurations the later wins, by the millisecond.
        self.counting = BatchCounter(store, classifier, TopicsConfig(topics, None), defers=defers)
        self.counting.join()
        self.connection, self.state = connection, StoreReader(connection).state
        self.view = live_reader(connection, classifier, clock=clock)

    def count(self, records):
        now_s = time.time()
        progress = Progress((Move("test", None, None, int(now_s * 1000)),), inputs=("test",))
        return self.counting.count(items_of(records, now_s), progress)
