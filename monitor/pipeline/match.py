"""Items in, scored matches out: words, topics, language, LSTM. No I/O, and no memory of posts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import count, pairwise, takewhile

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ...model import Classifier, WordShare
from ...model.words import Targets, Words, locate, split_words
from ..topics.config import Topic
from ..topics.matcher import Matcher
from ..topics.prefilter import could_match
from .copies import fingerprints
from .schemas import CLASS, IS_POST

# The prefilter takes some milliseconds to start, in which this many posts could be split into words.
PREFILTER_FROM_ITEMS = 1000


class Pipeline:
    """Thread-safe."""

    def __init__(self, classifier: Classifier, topics: Sequence[Topic]) -> None:
        self._classifier, self._topics = classifier, topics
        trees = {topic.key: topic.tree for topic in topics}
        self._matcher = Matcher(list(trees.values()))
        self._keys = pl.Series("topic", list(trees), dtype=pl.Enum(list(trees)))

    def matches(self, items: pl.DataFrame) -> pl.DataFrame:
        """A row for each post and topic that it matches, with that topic's verdict, as in `match_schema`."""
        return self._once_a_text(items, is_scored=True)

    def matching(self, items: pl.DataFrame) -> pl.DataFrame:
        """Only the `row` and `topic` of `matches`, without running the LSTM."""
        return self._once_a_text(items, is_scored=False)

    def explain(self, texts: Sequence[str], keys: Sequence[str], *, orders: int = 8) -> list[list[WordShare]]:
        """Each word's share in the verdict that each text gets for the topic of the key beside it."""
        targets = self._matcher.targets(split_words(pl.Series(texts, dtype=pl.String)), self._numbers(keys))
        return self._classifier.explain(texts, targets, orders=orders)

    def matched_spans(self, texts: Sequence[str], keys: Sequence[str]) -> list[list[tuple[int, int]]]:
        """For each text, from which character to which each word stands that its topic's query seeks."""
        words = split_words(pl.Series(texts, dtype=pl.String))
        located = _located(texts, words, self._matcher.sought_words(words, self._numbers(keys)))
        return [list(spans.values()) for spans in located]

    def target_words(self, texts: Sequence[str], keys: Sequence[str]) -> list[str | None]:
        """For each text, the first mention of its topic's target as it was typed; None if it has none."""
        words = split_words(pl.Series(texts, dtype=pl.String))
        located = _located(texts, words, self._matcher.targets(words, self._numbers(keys)))
        mentions: list[str | None] = []
        for text, spans in zip(texts, located, strict=True):
            run = [
                spans[position] for position in takewhile(spans.__contains__, count(min(spans, default=0)))
            ]
            mentions.append(text[run[0][0] : run[-1][1]] if run else None)
        return mentions

    @cached_property
    def _could_match(self) -> pl.Expr:
        return could_match(self._topics)

    def _once_a_text(self, items: pl.DataFrame, *, is_scored: bool) -> pl.DataFrame:
        """A post that cannot match is not split into words, and a text that is repeated is handled once."""
        columns = {name: column for name, column in self._matcher.columns.items() if name != "lang"}
        wanted = IS_POST & self._could_match if len(items) >= PREFILTER_FROM_ITEMS else IS_POST
        posts = items.with_row_index("row").filter(wanted).select("row", "text", **columns)
        posts = posts.with_columns(first=pl.col("row").first().over("text", *columns))
        distinct = posts.filter(pl.col("row") == pl.col("first"))
        found = self._match(distinct, is_scored=is_scored)
        if len(distinct) == len(posts):
            return found
        repeats = posts.select("row", "first")
        return repeats.join(found, left_on="first", right_on="row", maintain_order="left").drop("first")

    def _match(self, posts: pl.DataFrame, *, is_scored: bool) -> pl.DataFrame:
        words = split_words(posts["text"])
        if "lang" in self._matcher.columns:
            posts = posts.with_columns(lang=self._classifier.languages_of(words))
        targets, topics = self._matcher.match(words, posts)
        found = pl.DataFrame([posts["row"][targets.rows], self._keys[topics]])
        if not is_scored:
            return found

        is_first = np.diff(targets.rows, prepend=-1) > 0
        matched, renumbered = words.take(targets.rows[is_first]), replace(targets, rows=is_first.cumsum() - 1)
        verdicts = self._classifier.score_words(matched, renumbered).select(
            pl.col("lang").cast(pl.Categorical), pl.col("label").cast(CLASS).fill_null("unscored"), "score"
        )
        return found.hstack([*verdicts.iter_columns(), fingerprints(matched).gather(renumbered.rows)])

    def _numbers(self, keys: Sequence[str]) -> NDArray[np.int64]:
        return pl.Series(keys, dtype=self._keys.dtype).to_physical().cast(pl.Int64).to_numpy()


def _located(texts: Sequence[str], words: Words, marks: Targets) -> Iterator[dict[int, tuple[int, int]]]:
    """For each text, its marked words in order: the position of each, and its first and last character."""
    spellings = words.running().to_list()
    for text, post, marked in zip(texts, pairwise(words.offsets), pairwise(marks.offsets), strict=True):
        spans = list(locate(text, spellings[slice(*post)]))
        yield {position: spans[position] for position in np.unique(marks.positions[slice(*marked)]).tolist()}
