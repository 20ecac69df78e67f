"""Items in, scored matches out: words, topics, language, LSTM. No I/O, and no memory of posts."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from xxhash import xxh3_64_digest

from ..ingest.items import SOURCE_NAME
from ..model import Classifier
from ..model.words import split_words
from .moods import CLASS
from .topics.config import Topic
from .topics.matcher import Matcher

# Clocks differ. A post dated further ahead of its arrival than this is from the future.
CLOCK_SKEW_MS = 60_000

IS_POST = pl.col("dropped").is_null()
HAS_ID = IS_POST & pl.col("id").is_not_null()


class Pipeline:
    """For one thread."""

    def __init__(self, classifier: Classifier, topics: Sequence[Topic]) -> None:
        trees = {topic.key: topic.tree for topic in topics}
        self._classifier = classifier
        self._matcher = Matcher(list(trees.values()))
        self._keys = pl.Series("topic", list(trees), dtype=pl.Enum(list(trees)))

    def matches(self, items: pl.DataFrame) -> pl.DataFrame:
        """A row for each post and topic that it matches: `row` in `items`, `topic`, `lang`, `label`, `score`.

        A post that matches nothing is not scored, and a text that the batch repeats is handled once.
        """
        read = ["text", *([SOURCE_NAME] if "source" in self._matcher.fields else [])]
        posts = items.with_row_index("row").filter(IS_POST).select("row", *read)
        posts = posts.with_columns(first=pl.col("row").first().over(posts.columns[1:]))
        distinct = posts.filter(pl.col("row") == pl.col("first"))
        found = self._judge(distinct)
        if len(distinct) == len(posts):
            return found
        copies = posts.select("row", "first")
        return copies.join(found, left_on="first", right_on="row", maintain_order="left").drop("first")

    def _judge(self, posts: pl.DataFrame) -> pl.DataFrame:
        words = split_words(posts["text"])
        fields = posts.to_dict()
        if "lang" in self._matcher.fields:
            fields["lang"] = self._classifier.languages_of(words)
        rows, topics = self._matcher.match(words, fields)

        is_first = np.diff(rows, prepend=-1) > 0
        verdicts = self._classifier.score_words(words.take(rows[is_first])).select(
            pl.col("lang").cast(pl.Categorical), pl.col("label").cast(CLASS).fill_null("unscored"), "score"
        )
        return pl.DataFrame(
            [posts["row"][rows], self._keys[topics], *verdicts[np.cumsum(is_first) - 1].iter_columns()]
        )


def place(items: pl.DataFrame) -> pl.DataFrame:
    """Adds what follows from an item and its `arrived_at_ms` alone, so that a rebuild decides the same.

    `time_ms` is when a post counts; `undated` and `future` say that this is its arrival. `hash` stands for
    its source and id or, where it has none, for its text and time.
    """
    created, arrived = pl.col("created_at_ms"), pl.col("arrived_at_ms")
    future = (created > arrived + CLOCK_SKEW_MS).fill_null(False)
    time_ms = pl.when(future).then(arrived).otherwise(created).fill_null(arrived)
    identity = pl.col("id")
    if items["id"].has_nulls():
        identity = identity.fill_null(pl.concat_str(time_ms, "text", separator="\0"))
    identities = items.select(pl.concat_str(pl.col("source").fill_null(""), identity, separator="\0"))
    # Stored, so it must never change: polars' own hash differs between its releases.
    digests = b"".join(map(xxh3_64_digest, identities.to_series().fill_null("").cast(pl.Binary).to_list()))
    return items.with_columns(
        time_ms=time_ms,
        undated=created.is_null(),
        future=future,
        hash=pl.Series(np.frombuffer(digests, ">u8").astype(np.uint64)),
    )


def drop(items: pl.DataFrame, where: pl.Expr, reason: str) -> pl.DataFrame:
    """An item keeps the first reason for which it was dropped."""
    return items.with_columns(pl.col("dropped").fill_null(pl.when(where).then(pl.lit(reason))))
