"""Posts for a history, and what it then holds."""

import polars as pl

from moodwire.ingest.progress import Progress
from moodwire.monitor.history.search import Search, Selection
from moodwire.monitor.history.writer import HistoryWriter
from moodwire.monitor.pipeline.identity import admitted
from moodwire.monitor.topics.config import Topic

from .monitors import items_of

DAY_MS = 86_400_000
NOON_MS = 20_000 * DAY_MS + DAY_MS // 2
EVERYTHING = Topic("all", "*")


def post(id_, text="I love this phone", at_ms=NOON_MS, **more):
    return {"id": str(id_), "text": text, "created_at": at_ms, "source": "test", **more}


def keep(history, records, now_ms=NOON_MS, moves=()):
    return HistoryWriter(history).append(
        admitted(items_of(records, now_ms / 1000)), Progress(tuple(moves)), now_ms=now_ms
    )


def found(history, classifier, topic=EVERYTHING, **selection):
    return pl.concat(Search(history, classifier).matches(Selection([topic], **selection)))


def texts_on_disk(folder):
    """In every file that lies there, whether or not a table still names it."""
    frames = [pl.read_parquet(path, glob=False) for path in folder.rglob("part-*.parquet")]
    return {text for frame in frames if "text" in frame.columns for text in frame["text"].drop_nulls()}
