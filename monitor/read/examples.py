"""The example posts that Redis samples: all that there is to show without a history."""

import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import accumulate, pairwise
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
from ..pipeline.tally import MAX_EXAMPLE_CHARACTERS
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
        (posts,) = self.samples([(question.topic, question.clipped(0, 2**40))], sys.maxsize // 2)
        posts = question.sieve(self._classifier)(mark_copies(posts)).head(most)
        return Answer(posts, len(posts), is_whole=False, is_total_exact=False, is_examples=True)

    def samples(self, wanted: Sequence[tuple[Topic, TimeSpan]], size: int) -> list[pl.DataFrame]:
        """Each in order of hash, so that its first few are a uniform sample of the whole span."""
        # The hours at a span's two ends also hold posts from outside it.
        most = size + 2 * SAMPLING[HOUR_S].posts
        frames = self._frames([(topic, self._references(topic, span)[:most]) for topic, span in wanted])
        return [
            posts.filter((posts["time_ms"] >= start_s * 1000) & (posts["time_ms"] < end_s * 1000)).head(size)
            for posts, (_, (start_s, end_s)) in zip(frames, wanted, strict=True)
        ]

    def fetch(self, wanted: Sequence[tuple[Topic, TimeSpan, Sequence[int]]]) -> list[pl.DataFrame]:
        return self._frames(
            [
                (topic, [f"{w}:{hash_:016x}:{topic.key}" for hash_ in sorted(hashes) for w in SAMPLING])
                for topic, _, hashes in wanted
            ]
        )

    def _references(self, topic: Topic, span: TimeSpan) -> list[str]:
        """One for each sampled post in the buckets that the span touches, in order of hash."""
        now_s = self._clock()
        start_s, end_s = span[0], min(span[1], now_s + CLOCK_SKEW_MS / 1000)
        buckets = [
            (width_s, bucket_s)
            for width_s, sampling in SAMPLING.items()
            for bucket_s in starts_s(max(start_s, now_s - sampling.retention_s), end_s, width_s)
        ]
        by_hash = {_hash(reference): reference for reference in self._store.sampled(topic.key, buckets)}
        return [by_hash[hash_] for hash_ in sorted(by_hash)]

    def _frames(self, wanted: Sequence[tuple[Topic, Sequence[str]]]) -> list[pl.DataFrame]:
        """The posts that still stand, all made into one frame first: small frames are slow to make."""
        examples = self._store.examples([reference for _, references in wanted for reference in references])
        groups = [
            {_hash(reference): examples[reference] for reference in references if reference in examples}
            for _, references in wanted
        ]
        posts = pl.DataFrame(
            [vars(post) | {"hash": hash_} for group in groups for hash_, post in group.items()], _SCHEMA
        )
        posts = posts.with_columns(
            text_fingerprints(posts["text"]),
            repost=False,
            model_label="label",
            cut=pl.col("text").str.len_chars() >= MAX_EXAMPLE_CHARACTERS,
        )
        edges = pairwise(accumulate(map(len, groups), initial=0))
        return [
            posts[first:end].with_columns(topic=pl.lit(topic.key, pl.Enum([topic.key])))
            for (first, end), (topic, _) in zip(edges, wanted, strict=True)
        ]


def _hash(reference: str) -> int:
    return int(reference.split(":")[1], 16)
