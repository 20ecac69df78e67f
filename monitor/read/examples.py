"""The example posts that Redis samples: all that there is to show without a history."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from threading import Event

import polars as pl

from ...ingest.items import ITEM_SCHEMA
from ...model import Classifier
from ..counts.reader import StoreReader
from ..pipeline.buckets import HOUR_S, SAMPLING, starts_s
from ..pipeline.copies import mark_copies, text_fingerprints
from ..pipeline.coverage import Coverage
from ..pipeline.identity import CLOCK_SKEW_MS
from ..pipeline.schemas import CLASS
from ..pipeline.tally import MAX_EXAMPLE_CHARACTERS, Example
from ..topics.config import Topic
from .questions import Answer, NeedsHistory, Question, TimeSpan

_SCHEMA = pl.Schema(
    {
        **ITEM_SCHEMA,
        "time_ms": pl.Int64,
        "hash": pl.UInt64,
        "lang": pl.String,
        "label": CLASS,
        "score": pl.Float32,
    }
)


class SampledPosts:
    """A `PostSource`."""

    is_searchable = False

    def __init__(self, store: StoreReader, classifier: Classifier, clock: Callable[[], float]) -> None:
        self._store, self._classifier, self._clock = store, classifier, clock

    def version(self) -> Hashable:
        return None

    def kept(self, topic: Topic) -> Coverage:
        now_s = int(self._clock())
        return Coverage.of([(now_s - SAMPLING[HOUR_S].retention_s, now_s)])

    def field_names(self) -> list[str]:
        return []

    def is_slow(self, question: Question) -> bool:
        return False

    def matches(self, question: Question, cancel: Event) -> Iterator[pl.DataFrame]:
        raise NeedsHistory

    def find(self, question: Question, most: int, cancel: Event) -> Answer:
        posts = self._sample(question.topic, question.clipped(0, 2**40))
        posts = question.sieve(self._classifier)(mark_copies(posts)).head(most)
        return Answer(posts, len(posts), is_whole=False, is_total_exact=False, is_examples=True)

    def samples(self, wanted: Sequence[tuple[Topic, TimeSpan]], size: int) -> list[pl.DataFrame]:
        return [self._sample(topic, span).head(size) for topic, span in wanted]

    def fetch(self, wanted: Sequence[tuple[Topic, TimeSpan, Sequence[int]]]) -> list[pl.DataFrame]:
        return [
            _frame(
                topic, self._store.examples([f"{w}:{h:016x}:{topic.key}" for w in SAMPLING for h in hashes])
            )
            for topic, _, hashes in wanted
        ]

    def _sample(self, topic: Topic, span: TimeSpan) -> pl.DataFrame:
        """In order of hash, so that the first few are a uniform sample of the whole span."""
        now_s = self._clock()
        start_s, end_s = span[0], min(span[1], now_s + CLOCK_SKEW_MS / 1000)
        buckets = [
            (width_s, bucket_s)
            for width_s, sampling in SAMPLING.items()
            for bucket_s in starts_s(max(start_s, now_s - sampling.retention_s), end_s, width_s)
        ]
        posts = _frame(topic, self._store.examples(self._store.sampled(topic.key, buckets)))
        return posts.filter(pl.col("time_ms").is_between(start_s * 1000, end_s * 1000, "left"))


def _frame(topic: Topic, examples: Mapping[str, Example]) -> pl.DataFrame:
    rows = [vars(post) | {"hash": int(reference.split(":")[1], 16)} for reference, post in examples.items()]
    posts = pl.DataFrame(rows, _SCHEMA).unique("hash").sort("hash")
    return posts.with_columns(
        text_fingerprints(posts["text"]),
        topic=pl.lit(topic.key, pl.Enum([topic.key])),
        repost=False,
        model_label="label",
        cut=pl.col("text").str.len_chars() >= MAX_EXAMPLE_CHARACTERS,
    )
