"""Reading a live source in the background while a test plays the server."""

import threading
import time
from itertools import groupby

import polars as pl

from moodwire.ingest.items import ITEM_SCHEMA
from moodwire.ingest.live.retry import Timing

QUICK = Timing(
    first_retry_s=0.01,
    longest_retry_s=0.1,
    silence_s=20,
    timeline_poll_s=0.02,
    page_every_s=0,
    feed_poll_s=0.02,
)


def eventually(condition, timeout_s=20):
    deadline_s = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline_s, "the condition never held"
        time.sleep(0.005)


class Following:
    """`with Following(source) as run:` gathers batches until the block ends."""

    def __init__(self, source, cursor=None):
        self.batches = []
        self._stop = threading.Event()
        batches = source.batches(cursor, self._stop)
        self._thread = threading.Thread(target=self.batches.extend, args=(batches,), daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join(20)
        assert not self._thread.is_alive(), "the source ignored its stop"

    @property
    def items(self):
        return pl.concat([ITEM_SCHEMA.to_frame(), *(batch.items for batch in list(self.batches))])

    @property
    def texts(self):
        return self.items.filter(pl.col("dropped").is_null())["text"].to_list()

    @property
    def cursor(self):
        return next(batch.cursor for batch in reversed(self.batches) if batch.cursor)

    @property
    def states(self):
        """The states that it went through, without repeats."""
        return [state for state, _ in groupby(batch.state for batch in list(self.batches))]

    def wait_for(self, text):
        eventually(lambda: text in self.texts)
