"""A question about posts, and what every source of posts must answer."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from threading import Event
from typing import Protocol

import polars as pl

from ...ingest.items import SOURCE_NAME, kept_field
from ...model import Classifier
from ...model.words import LINK
from ..pipeline.coverage import Coverage
from ..pipeline.frames import Fold, detached
from ..pipeline.sliced import SlicedPipeline
from ..topics.config import Topic

# The links in a text, without the punctuation of the sentence around them.
LINKS = pl.col("text").str.extract_all(LINK).list.eval(pl.element().str.strip_chars_end(".,;:!?)]\"'…”"))

_HALF = 2**32  # A fingerprint has a hash of the opening words in one half, and of the closing in the other.

TimeSpan = tuple[int, int]  # From and until, in seconds.


class BadQuestion(Exception):
    pass


class NeedsHistory(Exception):
    def __init__(self) -> None:
        super().__init__("this needs the posts themselves: start moodwire with a history (--history)")


@dataclass(frozen=True)
class Question:
    """The posts of `topic`, with its verdicts, that also match `within` and pass every filter.

    With no times, undated posts are among them. `field` is a name and a value, which is empty for posts
    without one. `once` leaves out reposts and copies.
    """

    topic: Topic
    start_s: int | None = None
    end_s: int | None = None
    within: Topic | None = None
    label: str | None = None
    lang: str | None = None
    source: str | None = None
    author: str | None = None
    field: tuple[str, str] | None = None
    link: str | None = None
    copy_of: int | None = None
    hashes: tuple[int, ...] | None = None
    reposts: bool = True
    once: bool = False

    def clipped(self, start_s: int, end_s: int) -> TimeSpan:
        """The part of its range that lies between these times."""
        return max(start_s, self.start_s or start_s), min(end_s, end_s if self.end_s is None else self.end_s)

    def on_time(self) -> list[pl.Expr]:
        time_ms = pl.col("time_ms")
        return [
            *([] if self.start_s is None else [time_ms >= self.start_s * 1000]),
            *([] if self.end_s is None else [time_ms < self.end_s * 1000]),
        ]

    def on_post(self) -> list[pl.Expr]:
        """The filters that need no verdict, and so can save the scoring."""
        filters = [] if self.reposts else [~pl.col("repost")]
        if self.source is not None:
            filters.append(SOURCE_NAME.fill_null("").str.to_lowercase() == self.source.lower())
        if self.author is not None:
            filters.append(pl.col("author") == self.author)
        if self.field:
            filters.append(kept_field(self.field[0]).fill_null("") == self.field[1])
        if self.link is not None:
            filters.append(LINKS.list.contains(self.link))
        if self.hashes is not None:
            filters.append(pl.col("hash").is_in(pl.Series(self.hashes, dtype=pl.UInt64).implode()))
        return filters

    def on_verdict(self) -> list[pl.Expr]:
        """The filters on what the pipeline adds. With `once`, they need the column `copy`."""
        filters = [~pl.col("repost"), ~pl.col("copy")] if self.once else []
        if self.label:
            filters.append(pl.col("label") == self.label)
        if self.lang:
            filters.append(pl.col("lang") == self.lang.lower())
        if self.copy_of:
            filters.append(is_copy_of(self.copy_of))
        return filters

    def sieve(self, classifier: Classifier) -> Callable[[pl.DataFrame], pl.DataFrame]:
        """What keeps the answer, of a frame of the topic's posts."""
        within = self.within and SlicedPipeline(classifier, [self.within])

        def keep(posts: pl.DataFrame) -> pl.DataFrame:
            posts = posts.filter(True, *self.on_time(), *self.on_post(), *self.on_verdict())
            return posts[within.matching(posts)["row"]] if within else posts

        return keep


def is_copy_of(fingerprint: int) -> pl.Expr:
    opening, closing = divmod(fingerprint, _HALF)
    return (pl.col("fingerprint") // _HALF == opening) | (pl.col("fingerprint") % _HALF == closing)


@dataclass(frozen=True)
class Answer:
    """The `posts` that answer a question, marked with `copy` where that is known, and how many there are.

    If they are not all here, they are those of lowest hash: a uniform sample.
    """

    posts: pl.DataFrame
    total: int
    is_whole: bool
    is_total_exact: bool
    is_examples: bool = False  # Only what Redis has sampled, so `total` is no estimate of all.

    @classmethod
    def among(cls, frames: Iterable[pl.DataFrame], most: int) -> "Answer":
        total, lowest = 0, Fold(lambda posts: detached(posts.bottom_k(most, by="hash")))
        for frame in frames:
            total += len(frame)
            lowest.add(detached(frame) if "text" in frame.columns else frame)
        return cls(lowest.result(), total, is_whole=total <= most, is_total_exact=True)

    def sample(self, most: int) -> "Answer":
        """The answer as it would be had no more than `most` posts been asked for."""
        if len(self.posts) <= most:
            return self
        return replace(self, posts=self.posts.bottom_k(most, by="hash"), is_whole=False)

    @cached_property
    def cells(self) -> pl.DataFrame:
        """Each post as a cell of its own. A sample lacks most of a post's copies, so it counts none."""
        cells = self.posts.with_columns(posts=pl.lit(1, pl.Int64))
        return cells.with_columns(copies=pl.col("copy").cast(pl.Int64)) if self.knows_copies else cells

    @property
    def knows_copies(self) -> bool:
        return self.is_whole and not self.posts["copy"].has_nulls()

    @property
    def scale(self) -> float:
        """How many posts each of these stands for."""
        return self.total / len(self.posts) if len(self.posts) else 1


class PostSource(Protocol):
    """Gives frames of matches beside their posts, without deleted ones and with people's labels applied.

    A question ends with an error once its `cancel` is set.
    """

    is_searchable: bool

    def version(self) -> Hashable:
        """Changes whenever an answer that is not of examples might."""
        ...

    def kept(self, topic: Topic) -> Coverage:
        """The time of which it holds the topic's posts."""
        ...

    def field_names(self) -> list[str]: ...

    def is_slow(self, question: Question) -> bool:
        """Whether counting the answer would take seconds. If so, `matches` must give the newest first."""
        ...

    def matches(self, question: Question, cancel: Event) -> Iterator[pl.DataFrame]:
        """Every post of the answer, in bounded memory."""
        ...

    def find(self, question: Question, most: int, cancel: Event) -> Answer: ...

    def samples(self, wanted: Sequence[tuple[Topic, TimeSpan]], size: int) -> list[pl.DataFrame]:
        """A uniform sample of each topic's span."""
        ...

    def fetch(self, wanted: Sequence[tuple[Topic, TimeSpan, Sequence[int]]]) -> list[pl.DataFrame]:
        """The posts with these hashes, from a sample of each topic's span."""
        ...
