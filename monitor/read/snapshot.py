"""The counts at one moment, whether they are in Redis or in memory."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import polars as pl

from ..counts.layout import StoredTopic
from ..pipeline.coverage import Coverage
from ..topics.config import Topic
from .grid import Edges
from .questions import PostSource
from .shapes import About, Span, Status
from .shift_board import ShiftBoard

if TYPE_CHECKING:
    from ..history.store import History


class UnknownTopic(Exception):
    pass


@dataclass(frozen=True)
class WindowCells:
    """`span` is the part of the window that should have been counted by now; None if that is too little."""

    cells: pl.DataFrame
    span: Span | None


class Snapshot(ABC):
    """In every frame of cells, `topic` is an enumeration of the keys that were asked for."""

    topics: Sequence[StoredTopic]
    now_s: float
    until_s: float | None  # Counted up to here.
    due_s: float  # Should have been counted up to here: `until_s`, unless counting is behind.
    first_s: int  # No cell is older.
    is_archive: bool
    is_synthetic = False
    least_every_s = 0  # A chart with narrower buckets would say nothing more.
    timezone = "UTC"
    model: str | None
    windows: Sequence[str]
    usual_span: Span  # The last 24 hours, or all of an archive.
    unread: str | None = None  # Why some of an archive is missing.

    def topic(self, name: str) -> StoredTopic:
        for topic in self.topics:
            if topic.name == name:
                return topic
        raise UnknownTopic("there is no such topic: /api/summary lists them")

    @abstractmethod
    def status(self) -> Status: ...

    @abstractmethod
    def coverage(self, topic: Topic) -> Coverage: ...

    @abstractmethod
    def finest_s(self, time_s: float) -> int:
        """The width of the narrowest buckets that reach back to then."""

    @abstractmethod
    def cells_between(self, topics: Sequence[Topic], edges: Edges) -> pl.DataFrame:
        """Cells with copies, in buckets whose edges are multiples of `finest_s`."""

    @abstractmethod
    def window(self, name: str, topics: Sequence[Topic], *, copies: bool) -> WindowCells: ...

    @abstractmethod
    def totals(self) -> tuple[Counter[str], pl.DataFrame]:
        """The books, and every topic's cells over all time."""

    @abstractmethod
    def find_shifts(self, board: ShiftBoard) -> None:
        """Brings the board up to this moment."""


def keys_of(topics: Iterable[Topic]) -> tuple[str, ...]:
    """Two names may share a key."""
    return tuple(dict.fromkeys(topic.key for topic in topics))


def of_keys(rows: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """The rows of these topics, with `topic` as an enumeration of their keys."""
    topic, wanted = rows["topic"], pl.Enum(keys)
    if topic.dtype == wanted:
        return rows
    assert isinstance(topic.dtype, pl.Enum)
    # A cast would look up every row's key, where this looks up each key once.
    renumbered = topic.dtype.categories.cast(wanted, strict=False).gather(topic.to_physical())
    return rows.with_columns(topic=renumbered).drop_nulls("topic")


class Backend(Protocol):
    """Where a Reader's counts and posts are. People's topics and labels are kept in its `history`."""

    is_archive: bool

    @property
    def posts(self) -> PostSource: ...

    @property
    def history(self) -> "History | None": ...

    def about(self) -> About: ...

    def snapshot(self) -> Snapshot: ...

    def follow_edits(self) -> None:
        """Takes up a topic or label that was just written to the history."""
        ...
