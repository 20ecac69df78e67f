"""An archive as a Reader's counts and posts, with no server. `replay` and `explore` both run on it."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from threading import Event, Lock
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ...model import Classifier
from ..counts.layout import StoredTopic
from ..pipeline import tally
from ..pipeline.buckets import HOUR_S, MINUTE_S
from ..pipeline.copies import copy_counts, mark_copies
from ..pipeline.coverage import Coverage
from ..pipeline.frames import Fold, detached
from ..topics.config import Topic
from ..topics.prefilter import could_match
from . import shapes
from .grid import Edges, in_buckets
from .questions import Answer, Question, TimeSpan
from .sentiment import with_copies
from .shapes import Span, moment
from .shift_board import ShiftBoard
from .snapshot import Snapshot, WindowCells, keys_of, of_keys
from .spool import CARRIED, FrameFile, Spool
from .timeline import ArchiveTimeline

if TYPE_CHECKING:
    from ..history.store import History

# Copies are found among whole hours. An archive with more matches than this is gone through several times.
_MATCHES_IN_MEMORY = 2_000_000
_POSTS_MATCHED_TOGETHER = 30_000
_QUERIES_HELD = 8
_NAMES_SHOWN = 3


@dataclass(frozen=True, eq=False)
class _Counted:
    """The matches of some topics, and what they add up to under people's labels."""

    topics: Sequence[Topic]
    runs: FrameFile
    labels: pl.DataFrame | None
    is_copy: NDArray[np.bool_]
    cells: pl.DataFrame
    copies: pl.DataFrame


def describe(files: Sequence[str], title: str | None, timezone: str) -> shapes.About:
    """Files are named without their folders, which are nobody else's business."""
    names = sorted("standard input" if file == "-" else Path(file).resolve().name for file in files)
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return shapes.About(
        "archive", title, ", ".join(names[:_NAMES_SHOWN]) + more or None, timezone, True, [], MINUTE_S
    )


class ArchiveStore:
    """A `Backend`, and its own `PostSource`. `spool` was filled with the matches of `topics()`."""

    is_archive = is_searchable = True

    def __init__(
        self,
        spool: Spool,
        topics: Callable[[], Sequence[StoredTopic]],
        classifier: Classifier,
        about: shapes.About,
        history: "History | None" = None,
    ) -> None:
        self._spool, self._classifier, self.history = spool, classifier, history
        self._books, minutes = spool.tally()
        timeline = ArchiveTimeline.of(minutes, about.timezone or "UTC")
        self.timeline = replace(timeline, finest_s=max(about.min_every_s, timeline.finest_s))
        self._about = replace(about, fields=spool.field_names, min_every_s=self.timeline.finest_s)
        self._current_topics, self._topics, self._editing = topics, topics(), Lock()
        self._queries: dict[str, _Counted] = {}
        self._counted = dict.fromkeys(keys_of(self._topics), self._count(self._topics, spool.runs))
        self._snapshot = self._new_snapshot()

    @property
    def posts(self) -> "ArchiveStore":
        return self

    def about(self) -> shapes.About:
        return self._about

    def snapshot(self) -> "ArchiveSnapshot":
        return self._snapshot

    def follow_edits(self) -> None:
        assert self.history
        with self._editing:
            topics = self._current_topics()
            counted = {topic.key: self._of(topic, Event()) for topic in topics}
            for stale in set(counted.values()):
                own = [topic for topic in topics if counted[topic.key] is stale]
                if stale.labels is None or not stale.labels.equals(self.history.labels.of(*own)):
                    counted |= dict.fromkeys(keys_of(own), self._count(own, stale.runs))
            self._topics, self._counted, self._queries = topics, counted, {}
            self._snapshot = self._new_snapshot()

    def version(self) -> Hashable:
        return self._snapshot

    def kept(self, topic: Topic) -> Coverage:
        return self._snapshot.coverage(topic)

    def field_names(self) -> list[str]:
        return self._spool.field_names

    def is_slow(self, question: Question) -> bool:
        return False

    def matches(self, question: Question, cancel: Event) -> Iterator[pl.DataFrame]:
        """In the order read."""

        def candidates() -> Iterator[pl.DataFrame]:
            for matches in self._narrow(question, cancel):
                for posts in self._spool.beside_posts(matches):
                    if cancel.is_set():
                        raise CancelledError
                    yield posts

        frames = _gathered(candidates(), could_match([question.within])) if question.within else candidates()
        return map(question.sieve(self._classifier), frames)

    def find(self, question: Question, most: int, cancel: Event) -> Answer:
        if question.within or not all(map(_is_narrow, question.on_post())):
            return Answer.among(self.matches(question, cancel), most)
        found = Answer.among(self._narrow(question, cancel), most)
        return replace(found, posts=self._spool.with_posts(found.posts))

    def samples(self, wanted: Sequence[tuple[Topic, TimeSpan]], size: int) -> list[pl.DataFrame]:
        spans = pl.DataFrame(
            [(topic.key, start_s * 1000, end_s * 1000) for topic, (start_s, end_s) in wanted],
            {"topic": pl.String, "from_ms": pl.Int64, "until_ms": pl.Int64},
            orient="row",
        ).with_row_index("group")

        def grouped(matches: pl.DataFrame) -> pl.DataFrame:
            times = matches.select("topic", "time_ms").with_row_index("row").lazy()
            pairs = times.join(spans.lazy().cast({"topic": matches.schema["topic"]}), "topic")
            is_inside = pl.col("time_ms").is_between("from_ms", "until_ms", "left")
            rows, group = pairs.filter(is_inside).select("row", "group").collect(engine="streaming")
            return matches[rows].with_columns(group, rank="hash")

        return _by_group(self.draw([topic for topic, _ in wanted], grouped, size), len(wanted))

    def answers(self, topics: Sequence[Topic], most: int) -> list[Answer]:
        """What `find` gives for each whole topic, from one pass over the posts."""
        drawn = self.draw(topics, lambda matches: matches.with_columns(group="topic", rank="hash"), most)
        totals = self._snapshot.minutes.group_by("topic").agg(pl.col("posts").sum())
        sizes = [int(totals.filter(topic=topic.key)["posts"].sum()) for topic in topics]
        return [
            Answer(drawn.filter(topic=topic.key), size, is_whole=size <= most, is_total_exact=True)
            for topic, size in zip(topics, sizes, strict=True)
        ]

    def fetch(self, wanted: Sequence[tuple[Topic, TimeSpan, Sequence[int]]]) -> list[pl.DataFrame]:
        keys = pl.DataFrame(
            [
                (group, topic.key, hash_)
                for group, (topic, _, hashes) in enumerate(wanted)
                for hash_ in hashes
            ],
            {"group": pl.UInt32, "topic": pl.String, "hash": pl.UInt64},
            orient="row",
        )

        def grouped(matches: pl.DataFrame) -> pl.DataFrame:
            typed = keys.cast({"topic": matches.schema["topic"]})
            return matches.join(typed, ["topic", "hash"]).with_columns(rank="hash")

        return _by_group(self.draw([topic for topic, *_ in wanted], grouped, len(keys)), len(wanted))

    def draw(
        self, topics: Sequence[Topic], grouped: Callable[[pl.DataFrame], pl.DataFrame], size: int
    ) -> pl.DataFrame:
        """The `size` posts of lowest `rank` in each `group`: columns that `grouped` adds to matches."""
        if not topics:
            return pl.DataFrame()

        def lowest(matches: pl.DataFrame) -> pl.DataFrame:
            ranks = matches.select("group", "rank", "hash").with_row_index("row")
            rows = ranks.group_by("group").agg(pl.col("row").bottom_k_by(["rank", "hash"], size))
            return matches[rows["row"].explode().drop_nulls()]

        drawn = Fold(lowest)
        for matches in self.verdicts(topics):
            drawn.add(grouped(matches))
        return self._spool.with_posts(drawn.result()).sort("group", "rank", "hash")

    def verdicts(self, topics: Sequence[Topic], cancel: Event | None = None) -> Iterator[pl.DataFrame]:
        """The topics' matches, with only the few columns of their posts that counting needs."""
        sources = {topic.key: self._of(topic, cancel or Event()) for topic in topics}
        for counted in dict.fromkeys(sources.values()):
            own, first = [key for key, source in sources.items() if source is counted], 0
            for matches in self._labelled(counted.runs, counted.topics):
                marked = matches.with_columns(copy=counted.is_copy[first : first + len(matches)])
                yield of_keys(of_keys(marked, own), list(sources))
                first += len(matches)

    def scored_posts(self, topics: Sequence[Topic]) -> Iterator[pl.DataFrame]:
        """The topics' matches beside their posts, in the order read."""
        for matches in self.verdicts(topics):
            yield from self._spool.beside_posts(matches)

    def _narrow(self, question: Question, cancel: Event) -> Iterator[pl.DataFrame]:
        filters = [*question.on_time(), *question.on_verdict(), *filter(_is_narrow, question.on_post())]
        for matches in self.verdicts([question.topic], cancel):
            yield matches.filter(True, *filters)

    def _of(self, topic: Topic, cancel: Event) -> _Counted:
        """A query that is no topic is scored when it is first asked."""
        counted = self._counted.get(topic.key) or self._queries.get(topic.key)
        if not counted:
            counted = self._count([topic], self._spool.score([topic], cancel))
            self._queries = dict([*self._queries.items(), (topic.key, counted)][-_QUERIES_HELD:])
        return counted

    def _labelled(self, runs: FrameFile, topics: Sequence[Topic]) -> Iterator[pl.DataFrame]:
        for matches in self._spool.matches(runs):
            if self.history:
                yield self.history.labels.applied(matches, topics)
            else:
                yield matches.with_columns(model_label="label")

    def _count(self, topics: Sequence[Topic], runs: FrameFile) -> _Counted:
        labels = self.history and self.history.labels.of(*topics)
        total, cells = 0, Fold(lambda cells: tally.regroup(cells, pl.col("start_s")))
        for matches in self._labelled(runs, topics):
            total += len(matches)
            cells.add(tally.cells(matches, MINUTE_S))
        is_copy, copies = np.zeros(total, np.bool_), list[pl.DataFrame]()
        turns = total // _MATCHES_IN_MEMORY + 1
        for turn in range(turns):
            marked = mark_copies(pl.concat(_hours_in_turn(self._labelled(runs, topics), turn, turns)))
            is_copy[marked.filter("copy")["match"].to_numpy()] = True
            copies.append(copy_counts(marked, MINUTE_S))
        return _Counted(topics, runs, labels, is_copy, cells.result(), pl.concat(copies))

    def _new_snapshot(self) -> "ArchiveSnapshot":
        keys = keys_of(self._topics)
        cells, copies = list[pl.DataFrame](), list[pl.DataFrame]()
        for counted in dict.fromkeys(self._counted.values()):
            own = [key for key in keys if self._counted[key] is counted]
            cells.append(of_keys(of_keys(counted.cells, own), keys))
            copies.append(counted.copies.filter(pl.col("topic").is_in(own)))
        minutes = pl.concat(cells), pl.concat(copies)
        return ArchiveSnapshot(
            self._topics, self.timeline, self._books, minutes, self._classifier.model_id, self._spool.unread
        )


class ArchiveSnapshot(Snapshot):
    """An archive's "now" is its end, so that the same input gives the same answers."""

    is_archive = True
    windows = ("all",)

    def __init__(
        self,
        topics: Sequence[StoredTopic],
        timeline: ArchiveTimeline,
        books: Counter[str],
        minutes: tuple[pl.DataFrame, pl.DataFrame],
        model: str,
        unread: str | None,
    ) -> None:
        self.topics, self.timezone, self.model, self.unread = topics, timeline.timezone, model, unread
        self.first_s, self.usual_span = timeline.start_s, Span(timeline.start_s, timeline.end_s)
        self.now_s = self.due_s = timeline.end_s
        self.until_s = timeline.end_s or None
        self._timeline, self._books, self._plain = timeline, books, minutes
        self._coverage = Coverage.of([(timeline.start_s, timeline.end_s)])
        self.minutes = with_copies(*minutes)
        self.least_every_s = timeline.finest_s

    def status(self) -> shapes.Status:
        start, end = moment(self._coverage.start_s), moment(self._coverage.end_s)
        models = [shapes.ModelUse(self.model or "", moment(self.first_s))]
        unplaced = self._books["undated"] + self._books["future"] + self._timeline.strays
        return shapes.Status(moment(self.now_s), False, start, end, end, models, [], "archive", unplaced)

    def coverage(self, topic: Topic) -> Coverage:
        return self._coverage

    def finest_s(self, time_s: float) -> int:
        return MINUTE_S

    def cells_between(self, topics: Sequence[Topic], edges: Edges) -> pl.DataFrame:
        return in_buckets(of_keys(self.minutes, keys_of(topics)), edges)

    def window(self, name: str, topics: Sequence[Topic], *, copies: bool) -> WindowCells:
        return WindowCells(of_keys(self.minutes, keys_of(topics)), self.usual_span)

    def totals(self) -> tuple[Counter[str], pl.DataFrame]:
        return self._books, self.minutes

    def find_shifts(self, board: ShiftBoard) -> None:
        board.read_archive(self)

    def all_minutes(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        is_inside = pl.col("start_s").is_between(self.first_s, self.now_s, "left")
        return self._plain[0].filter(is_inside), self._plain[1].filter(is_inside)


def _is_narrow(condition: pl.Expr) -> bool:
    """Whether a match's own columns can tell, so that its post need not be read."""
    return set(condition.meta.root_names()) <= set(CARRIED)


def _gathered(frames: Iterable[pl.DataFrame], wanted: pl.Expr) -> Iterator[pl.DataFrame]:
    """The wanted rows in few frames, and at least one: matching even a few posts takes some milliseconds."""
    held: list[pl.DataFrame] = []
    for frame in frames:
        if sum(map(len, held)) >= _POSTS_MATCHED_TOGETHER:
            yield pl.concat(held)
            held = []
        held.append(detached(frame.filter(wanted)))
    yield pl.concat(held)


def _hours_in_turn(frames: Iterable[pl.DataFrame], turn: int, turns: int) -> Iterator[pl.DataFrame]:
    """Every so many hours' matches, each numbered as `match` among them all."""
    first = 0
    for matches in frames:
        needed = matches.select("topic", "time_ms", "label", "author", "fingerprint", "repost")
        yield needed.with_row_index("match", first).filter(
            pl.col("time_ms") // (HOUR_S * 1000) % turns == turn
        )
        first += len(matches)


def _by_group(posts: pl.DataFrame, groups: int) -> list[pl.DataFrame]:
    if not groups:
        return []
    firsts = np.searchsorted(posts["group"].to_numpy(), np.arange(groups + 1)).tolist()
    return [posts[first:end] for first, end in pairwise(firsts)]
