"""The posts that a history keeps."""

import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from threading import Event, Lock, Thread

import polars as pl

from ...model import Classifier
from ..counts.connection import StoreUnavailable
from ..history.search import Search, Selection
from ..history.store import History, HistoryStatus
from ..history.table import HistoryError
from ..pipeline.buckets import HOUR_S, ceil_s, floor_s
from ..pipeline.copies import mark_copies
from ..pipeline.coverage import Coverage
from ..topics.config import Topic
from .comparison import counted_posts
from .examples import SampledPosts
from .questions import Answer, Question, TimeSpan
from .shapes import KeepingStatus, moment
from .snapshot import Snapshot

# Reading this many posts, or scoring this many, takes about a fifth of a second.
QUICK_ROWS, QUICK_MATCHES = 1_000_000, 20_000
# `keep` says how far it is every 15 s, even while no post comes.
BEHIND_AFTER_S = 60
_FETCHES_HELD = 2000
# How long the status waits for a history's answer, and after how long without one it calls it down.
_PATIENCE_S, _SILENCE_S = 1, 10


class _Probe:
    """Asks a history for its status in a thread. S3 can hang for minutes, and /metrics must not."""

    def __init__(self, history: History) -> None:
        self._history, self._turn = history, Lock()
        self._asking, self._since_s = Thread(), 0.0
        self._answer: HistoryStatus | str | None = None  # The latest status, or why there was none.

    def status(self) -> HistoryStatus:
        with self._turn:
            if not self._asking.is_alive():
                self._asking, self._since_s = Thread(target=self._ask, daemon=True), time.monotonic()
                self._asking.start()
            asking, since_s = self._asking, self._since_s
        asking.join(since_s + (_PATIENCE_S if self._answer else _SILENCE_S / 2) - time.monotonic())
        answer = None if asking.is_alive() and time.monotonic() - since_s > _SILENCE_S else self._answer
        if not isinstance(answer, HistoryStatus):
            raise HistoryError(answer or "the history does not answer")
        return answer

    def _ask(self) -> None:
        try:
            self._answer = self._history.status()
        except HistoryError as error:
            self._answer = str(error)


class KeptPosts:
    """A `PostSource`. Where the history has nothing to show, or is down, it shows what Redis has sampled."""

    is_searchable = True

    def __init__(
        self, history: History, classifier: Classifier, sampled: SampledPosts, counts: Callable[[], Snapshot]
    ) -> None:
        self._history, self._search, self._sampled = history, Search(history, classifier), sampled
        self._classifier, self._probe, self._counts = classifier, _Probe(history), counts
        self._fetched = lru_cache(_FETCHES_HELD)(self._with_hashes)

    def status(self, until_s: float | None) -> KeepingStatus:
        """`until_s` is how far the posts have been counted."""
        try:
            status = self._probe.status()
        except HistoryError as error:
            return KeepingStatus("down", None, None, str(error))
        kept_until_s = status.kept_until_ms and status.kept_until_ms / 1000
        is_behind = (kept_until_s or 0) < (until_s or 0) - BEHIND_AFTER_S
        missing = [
            f"{moment(gap.start_ms / 1000):%F %R} to {moment(gap.end_ms / 1000):%F %R} UTC ({gap.reason})"
            for gap in status.gaps
            if gap.end_ms > (status.first_ms or 0)
        ]
        return KeepingStatus(
            state="behind" if is_behind else "ok",
            since=moment(status.first_ms and max(status.first_ms, status.whole_since_ms) / 1000),
            until=moment(kept_until_s),
            problem=f"posts are missing from {', '.join(missing[-3:])}" if missing else None,
        )

    def version(self) -> Hashable:
        with suppress(HistoryError):
            return self._history.version()
        return None

    def kept(self, topic: Topic) -> Coverage:
        with suppress(HistoryError):
            whole = Coverage.of(
                (start // 1000, end // 1000 + 1) for start, end in self._history.whole(topic.key)
            )
            first_ms = self._history.status().first_ms
            return Coverage() if first_ms is None else whole.within(first_ms // 1000)
        return self._sampled.kept(topic)

    def field_names(self) -> list[str]:
        with suppress(HistoryError):
            self._probe.status()
            return self._history.field_names()
        return []

    def is_slow(self, question: Question) -> bool:
        with suppress(HistoryError):
            return (
                self._rows(question) > QUICK_ROWS or self._expected(question, QUICK_MATCHES) > QUICK_MATCHES
            )
        return False

    def matches(self, question: Question, cancel: Event) -> Iterator[pl.DataFrame]:
        if not question.once:
            return self._search.matches(_selection(question), cancel)
        frames = map(
            mark_copies, _whole_hours(self._search.matches(_selection(_in_whole_hours(question)), cancel))
        )
        return map(question.sieve(self._classifier), frames)

    def find(self, question: Question, most: int, cancel: Event) -> Answer:
        return self._or_examples(self._with_copies, question, most, cancel)

    def samples(self, wanted: Sequence[tuple[Topic, TimeSpan]], size: int) -> list[pl.DataFrame]:
        return [self._sample(topic, span, size) for topic, span in wanted]

    def fetch(self, wanted: Sequence[tuple[Topic, TimeSpan, Sequence[int]]]) -> list[pl.DataFrame]:
        return [self._fetch(*each) for each in wanted]

    def _or_examples(
        self, find: Callable[[Question, int, Event], Answer], question: Question, most: int, cancel: Event
    ) -> Answer:
        try:
            found = find(question, most, cancel)
        except HistoryError:
            sampled = self._sampled.find(question, most, cancel)
            if sampled.posts.is_empty():
                raise
            return sampled
        if found.total:
            return found
        # Redis may hold examples from before the history began.
        start_s, end_s = question.clipped(0, self.kept(question.topic).start_s or 2**40)
        earlier = self._sampled.find(replace(question, start_s=start_s, end_s=end_s), most, cancel)
        return earlier if earlier.total else found

    def _with_copies(self, question: Question, most: int, cancel: Event) -> Answer:
        """Marking copies takes all of the topic's posts in those hours, so they must be few."""
        if question.once:
            return Answer.among(self.matches(question, cancel), most)
        hours = _in_whole_hours(question)
        if question == hours:
            found = self._without_copies(question, most, cancel)
            return replace(found, posts=mark_copies(found.posts)) if found.is_whole else found
        if self._expected(hours, most) <= most:
            posts = _unless_over(most, self.matches(hours, cancel))
            if posts is not None:
                return Answer.among([question.sieve(self._classifier)(mark_copies(posts))], most)
        return self._without_copies(question, most, cancel)

    def _without_copies(self, question: Question, most: int, cancel: Event) -> Answer:
        expected = self._expected(question, max(most, QUICK_MATCHES))
        sample = self._search.sample(_selection(question), most, cancel, expected=expected)
        is_whole = sample.share == 1
        posts = sample.posts.with_columns(copy=pl.lit(None, pl.Boolean))
        return Answer(posts, sample.total, is_whole, is_total_exact=is_whole)

    def _rows(self, question: Question) -> int:
        return self._history.rows(_ms(question.start_s), _ms(question.end_s))

    def _expected(self, question: Question, least: int) -> int:
        """The answer's size by the counts. 0 if they cannot tell, or it is surely no more than `least`."""
        if question.topic.name and self._rows(question) > least:
            with suppress(StoreUnavailable):
                return counted_posts(self._counts(), question, self.kept(question.topic)) or 0
        return 0

    def _sample(self, topic: Topic, span: TimeSpan, size: int) -> pl.DataFrame:
        try:
            return self._or_examples(self._without_copies, Question(topic, *span), size, Event()).posts
        except HistoryError:
            return self._sampled.samples([(topic, span)], size)[0]

    def _fetch(self, topic: Topic, span: TimeSpan, hashes: Sequence[int]) -> pl.DataFrame:
        with suppress(HistoryError):
            self._probe.status()
            # An open shift's span grows, but its posts need not be looked for again.
            posts = self._fetched(topic, (span[0], ceil_s(span[1], HOUR_S)), tuple(hashes))
            if len(posts):
                standing = self._history.standing(posts)
                return self._history.labels.applied(standing.with_columns(label="model_label"), [topic])
        return self._sampled.fetch([(topic, span, hashes)])[0]

    def _with_hashes(self, topic: Topic, span: TimeSpan, hashes: tuple[int, ...]) -> pl.DataFrame:
        return pl.concat(self.matches(Question(topic, *span, hashes=hashes), Event()))


def _selection(question: Question) -> Selection:
    before, after = (pl.all_horizontal(True, *each) for each in (question.on_post(), question.on_verdict()))
    return Selection(
        [question.topic], _ms(question.start_s), _ms(question.end_s), question.within, before, after
    )


def _in_whole_hours(question: Question) -> Question:
    """All of the topic's posts in the hours that it touches: whether one is a copy depends on them all."""
    start_s, end_s = question.start_s, question.end_s
    return Question(question.topic, start_s and floor_s(start_s, HOUR_S), end_s and ceil_s(end_s, HOUR_S))


def _ms(time_s: int | None) -> int | None:
    return None if time_s is None else time_s * 1000


def _unless_over(most: int, frames: Iterable[pl.DataFrame]) -> pl.DataFrame | None:
    held: list[pl.DataFrame] = []
    for frame in frames:
        held.append(frame)
        if sum(map(len, held)) > most:
            return None
    return pl.concat(held)


def _whole_hours(newest_first: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """The same posts, with no hour split between two frames."""
    hour, held = pl.col("time_ms") // (HOUR_S * 1000), list[pl.DataFrame]()
    for frame in newest_first:
        posts = pl.concat([*held, frame])
        held = [posts.filter(hour == hour.min())]
        yield posts.filter(hour > hour.min())
    yield from held
