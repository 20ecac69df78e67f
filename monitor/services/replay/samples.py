"""Picks the example posts of a replay: some for each stretch of its charts, and some around each shift."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import polars as pl

from ...pipeline import tally
from ...pipeline.tally import EXAMPLE_COLUMNS, Example
from ...read.stories import Span

POSTS_A_SPAN = 800


class Fold:
    """Reduces frames as they come, in memory that follows the result and not the input."""

    def __init__(self, reduce: Callable[[pl.DataFrame], pl.DataFrame]) -> None:
        self._reduce = reduce
        self._frames: list[pl.DataFrame] = []
        self._unreduced_rows = 0

    def add(self, frame: pl.DataFrame) -> None:
        self._frames.append(frame)
        self._unreduced_rows += len(frame)
        if self._unreduced_rows > max(200_000, len(self._frames[0])):
            self.result()

    def result(self) -> pl.DataFrame:
        self._frames, self._unreduced_rows = [self._reduce(pl.concat(self._frames))], 0
        return self._frames[0]


def pick(
    parts: Iterable[pl.DataFrame], bucket: pl.Expr, posts_a_bucket: int, spans: Sequence[tuple[str, Span]]
) -> tuple[dict[str, list[Example]], dict[int, list[Example]]]:
    """From counted posts: samples by topic key, and by place in `spans`, which pair a key with a span."""
    by_bucket = Fold(lambda posts: tally.sample(posts, ["topic", "start_s"], posts_a_bucket))
    by_span = Fold(lambda posts: tally.sample(posts, ["span"], POSTS_A_SPAN))
    wanted = pl.DataFrame(
        [(key, start_s * 1000, end_s * 1000) for key, (start_s, end_s) in spans],
        schema={"topic": pl.String, "from_ms": pl.Int64, "until_ms": pl.Int64},
        orient="row",
    ).with_row_index("span")
    for part in parts:
        posts = part.select("topic", "hash", "repost", *EXAMPLE_COLUMNS).drop_nulls("time_ms")
        by_bucket.add(posts.with_columns(bucket))
        times = posts.select("topic", "time_ms").with_row_index("place").lazy()
        pairs = times.join(wanted.lazy().cast({"topic": posts.schema["topic"]}), "topic")
        inside = pairs.filter(pl.col("time_ms").is_between("from_ms", "until_ms", "left")).select(
            "place", "span"
        )
        places, span = inside.collect().iter_columns()
        by_span.add(posts[places].with_columns(span))
    return _grouped(by_bucket.result(), "topic"), _grouped(by_span.result(), "span")


def _grouped(posts: pl.DataFrame, by: str) -> dict[Any, list[Example]]:
    groups: dict[Any, list[Example]] = defaultdict(list)
    for group, *post in posts.sort("hash").select(by, *EXAMPLE_COLUMNS).iter_rows():
        groups[group].append(Example(*post))
    return groups
