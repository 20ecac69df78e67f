"""Runs the pipeline on several cores, for a question that someone is waiting on."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import polars as pl

from ...model import Classifier
from ..topics.config import Topic
from .cores import usable_cores
from .match import Pipeline

# A smaller slice would spend too much of its time on a batch's fixed costs.
_LEAST_SLICE_ITEMS = 4000
# The threads outlive a question, since polars keeps its compiled regexes by thread.
_THREADS = ThreadPoolExecutor(usable_cores())


class SlicedPipeline:
    """Gives what a `Pipeline` does, by cutting a large batch into a slice for each core.

    No later batch is begun early, so a caller that stops after a first page has wasted nothing.
    """

    def __init__(self, classifier: Classifier, topics: Sequence[Topic]) -> None:
        self._pipeline = Pipeline(classifier, topics)

    def matches(self, items: pl.DataFrame) -> pl.DataFrame:
        return _in_slices(self._pipeline.matches, items)

    def matching(self, items: pl.DataFrame) -> pl.DataFrame:
        return _in_slices(self._pipeline.matching, items)


def _in_slices(work: Callable[[pl.DataFrame], pl.DataFrame], items: pl.DataFrame) -> pl.DataFrame:
    count = max(min(len(items) // _LEAST_SLICE_ITEMS, usable_cores()), 1)

    def one(number: int) -> pl.DataFrame:
        first, end = len(items) * number // count, len(items) * (number + 1) // count
        return work(items[first:end]).with_columns(pl.col("row") + first)

    others = _THREADS.map(one, range(1, count))
    return pl.concat([one(0), *others])
