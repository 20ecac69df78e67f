"""Items in, scored matches out: words, topics, language, LSTM. No I/O, and no memory of posts."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from ...ingest.items import SOURCE_NAME
from ...model import Classifier
from ...model.words import split_words
from ..topics.config import Topic
from ..topics.matcher import Matcher
from .copies import fingerprints
from .schemas import CLASS, IS_POST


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
        matched = words.take(rows[is_first])
        verdicts = self._classifier.score_words(matched).select(
            pl.col("lang").cast(pl.Categorical), pl.col("label").cast(CLASS).fill_null("unscored"), "score"
        )
        verdicts = verdicts.with_columns(fingerprints(matched))
        return pl.DataFrame(
            [posts["row"][rows], self._keys[topics], *verdicts[np.cumsum(is_first) - 1].iter_columns()]
        )
