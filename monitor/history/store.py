"""A history: the table of posts, its ledger, and the small tables beside it. See docs/storage.md."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

import msgspec
import polars as pl

from ...ingest.items import kept_field_names
from ..pipeline.buckets import ceil_s
from ..pipeline.coverage import Coverage
from ..topics.config import Topic
from .annotations import CountedTopics, FoundShifts, Labels, TopicEdits
from .deletions import Deletions
from .table import DataFile, FileCache, HistoryTable, Version

POST_SCHEMA = pl.Schema(
    {
        "text": pl.String,
        "id": pl.String,
        "source": pl.String,
        "author": pl.String,
        "url": pl.String,
        "repost": pl.Boolean,
        "engagement": pl.Int64,
        "fields": pl.String,
        "created_at_ms": pl.Int64,
        "arrived_at_ms": pl.Int64,
        "time_ms": pl.Int64,
        "undated": pl.Boolean,
        "future": pl.Boolean,
        "hash": pl.Int64,  # Delta has no unsigned integers, so these are the same bits read as signed.
        "input": pl.String,
        "offset": pl.Int64,
        "kept_at_ms": pl.Int64,
    }
)

# Where a post that the table holds was read once more. The live count may have met that copy first.
_DUPLICATE_SCHEMA = pl.Schema(
    {name: POST_SCHEMA[name] for name in ("hash", "input", "offset", "time_ms", "kept_at_ms")}
)


@dataclass(frozen=True)
class Position:
    """How far an input has been read. Offsets compare only within an epoch, such as a Kafka topic's life."""

    epoch: str
    offset: int

    @classmethod
    def parse(cls, text: str) -> "Position":
        epoch, offset = text.split(":")
        return cls(epoch, int(offset))

    def __str__(self) -> str:
        return f"{self.epoch}:{self.offset}"

    def input(self, key: str) -> str:
        """What the `input` column holds for the posts of this epoch."""
        return f"{key}:{self.epoch}"

    def has_reached(self, other: "Position") -> bool:
        return self.epoch == other.epoch and self.offset >= other.offset


class MissingSpan(msgspec.Struct, frozen=True):
    start_ms: int
    end_ms: int
    reason: str


class HistoryLedger(msgspec.Struct, frozen=True):
    """What the table holds and lacks. It is committed together with the posts."""

    positions: dict[str, str] = {}
    read_until_ms: dict[str, int] = {}  # For each input: all that arrived before then is here.
    gaps: tuple[MissingSpan, ...] = ()
    expired_until_ms: int = 0  # Any post from before this time may have been removed.
    thinned_until_ms: int = 0  # A post from before this time may have been, if it matched no topic.
    thinned_kept_until_ms: int = 0  # The posts kept before this moment have been thinned.
    purged_until_ms: int = 0  # The delete notices from before this moment have reached every file.

    @classmethod
    def of(cls, note: str) -> "HistoryLedger":
        return msgspec.json.decode(note or "{}", type=cls)

    def amended(self, **changes: object) -> str:
        return msgspec.json.encode(msgspec.structs.replace(self, **changes)).decode()

    @property
    def whole_since_ms(self) -> int:
        return max(self.expired_until_ms, self.thinned_until_ms)

    @property
    def kept_until_ms(self) -> int | None:
        return min(self.read_until_ms.values(), default=None)


@dataclass(frozen=True)
class HistoryStatus:
    posts: int
    bytes: int
    files: int
    first_ms: int | None  # The oldest and the newest post's time.
    last_ms: int | None
    kept_until_ms: int | None  # All that arrived before then has been kept.
    whole_since_ms: int  # Posts from before then have been removed for their age or for room.
    gaps: tuple[MissingSpan, ...]


class History:
    """Opening one writes nothing. Threads may share it."""

    def __init__(self, location: str) -> None:
        self.posts = HistoryTable(location, POST_SCHEMA)
        self.location = location = self.posts.location
        # How often to write, or to look for news. A commit costs 10 ms, and on S3 each request costs money.
        self.pace_s = 5.0 if self.posts.is_on_s3 else 1.0
        self.duplicates = HistoryTable(f"{location}/_duplicates", _DUPLICATE_SCHEMA)
        self.deletions = Deletions(location)
        self.labels = Labels(location, self.deletions)
        self.topics = TopicEdits(location)
        self.counted_topics = CountedTopics(location)
        self.shifts = FoundShifts(location)
        beside = (self.deletions, self.labels, self.topics, self.counted_topics, self.shifts)
        self.tables = (self.posts, self.duplicates, *(each.table for each in beside))
        self._field_names = FileCache(self.posts, _field_names)

    def ledger(self) -> HistoryLedger:
        return HistoryLedger.of(self.posts.latest().note)

    def version(self) -> tuple[int, ...]:
        """Changes whenever the answer to a search may."""
        return tuple(table.latest().number for table in (self.posts, self.deletions.table, self.labels.table))

    def rows(self, start_ms: int | None, end_ms: int | None) -> int:
        """At least as many as the posts of a span, found without reading any."""
        return sum(file.rows for file in overlapping(self.posts.latest(), start_ms, end_ms))

    def unpurged_since_ms(self) -> int | None:
        """When the oldest delete notice came whose post may still be in a file."""
        purged_ms, notices = self.ledger().purged_until_ms, self.deletions.table.latest().files
        times_ms = (max(file.first_kept_ms, purged_ms) for file in notices if file.last_kept_ms >= purged_ms)
        return min(times_ms, default=None)

    def status(self) -> HistoryStatus:
        latest = self.posts.latest()
        files, ledger = latest.files, HistoryLedger.of(latest.note)
        return HistoryStatus(
            posts=sum(file.rows for file in files),
            bytes=sum(file.bytes for file in files),
            files=len(files),
            first_ms=min((file.first_ms for file in files), default=None),
            last_ms=max((file.last_ms for file in files), default=None),
            kept_until_ms=ledger.kept_until_ms,
            whole_since_ms=ledger.whole_since_ms,
            gaps=ledger.gaps,
        )

    def missing(self, topic_keys: Iterable[str]) -> dict[str, Coverage]:
        """For each topic, the post time of which some of its posts may have been removed or never kept."""
        ledger, listed = self.ledger(), self.counted_topics.whole_since_ms()
        gaps = [(gap.start_ms, gap.end_ms) for gap in ledger.gaps]

        @cache
        def since(whole_since_ms: int) -> Coverage:
            spans = [(0, max(whole_since_ms, ledger.expired_until_ms)), *gaps]
            return Coverage.of((start_ms // 1000, ceil_s(end_ms / 1000, 1)) for start_ms, end_ms in spans)

        return {key: since(listed.get(key, ledger.whole_since_ms)) for key in topic_keys}

    def whole(self, topic_key: str | None = None) -> list[tuple[int, int]]:
        """The spans, in milliseconds, that are neither `missing` nor still to be kept."""
        (missing,) = self.missing([topic_key or ""]).values()
        whole = (~missing).within(0, (self.ledger().kept_until_ms or 0) // 1000)
        return [(start_s * 1000, end_s * 1000) for start_s, end_s in whole.spans]

    def count_topics(self, topics: Sequence[Topic], *, now_ms: int) -> None:
        """Says which topics are counted, so that their posts are kept longer."""
        self.counted_topics.follow(topics, lambda: self.ledger().whole_since_ms, now_ms=now_ms)

    def standing(self, posts: pl.DataFrame) -> pl.DataFrame:
        """Those of the posts that have not been deleted. It reads none of the table."""
        return self.deletions.without(posts)

    def field_names(self) -> list[str]:
        """The kept fields that any post has."""
        by_file = self._field_names.of(self.posts.latest().files)
        return sorted({name for names in by_file.values() for name in names})


def _field_names(rows: pl.LazyFrame) -> set[str]:
    return kept_field_names(rows.select("fields").collect().to_series())


def overlapping(version: Version, start_ms: int | None, end_ms: int | None) -> list[DataFile]:
    return [
        file
        for file in version.files
        if (start_ms is None or file.last_ms >= start_ms) and (end_ms is None or file.first_ms < end_ms)
    ]
