"""The one read path: it answers for the page, the API, the notifier and a replay's report."""

import logging
import time
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from threading import Event
from typing import TYPE_CHECKING, Any

import polars as pl

from ...errors import MoodwireError
from ...ingest.clock import now_ms
from ...ingest.outage import Outage
from ...model import Classifier
from ..pipeline import tally
from ..pipeline.buckets import DAY_S
from ..pipeline.match import Pipeline
from ..topics.config import MAX_TOPICS, Topic, checked_topic
from ..topics.parser import QueryError
from . import breakdown, checks, comparison, overview, series, shapes
from .grid import Grid, fitting_width_s, in_buckets
from .kept_shifts import ShiftKeeper
from .posts import marked, page_of, parse_cursor, post_shapes, post_table
from .questions import Answer, BadQuestion, NeedsHistory, Question
from .sentiment import counted_once, mood_of
from .shapes import Span
from .shift_board import ShiftBoard
from .snapshot import Backend, Snapshot

if TYPE_CHECKING:
    from ..history.store import History

USUAL_POINTS = 200
SHIFTS_EVERY_S = 2.0
# A question with more posts than this is answered from a uniform sample of them.
MAX_POSTS = 100_000
_ANSWERS_HELD = 3
_PREVIEW_POINTS, _PREVIEW_POSTS = 60, 10
# What the table holds beside every open shift.
_TABLE_SHIFTS, _TABLE_SHIFTS_WITH_EXAMPLES, _TABLE_FLOODS = 30, 10, 3

log = logging.getLogger(__name__)


class UnknownPost(Exception):
    pass


class Reader:
    """Any method may raise StoreUnavailable. Threads may share it. `cancel` ends a slow question."""

    def __init__(self, backend: Backend, classifier: Classifier, keepers: Sequence[ShiftKeeper] = ()) -> None:
        self._backend, self._posts, self._classifier = backend, backend.posts, classifier
        self.is_archive = backend.is_archive
        self.board = ShiftBoard(backend.posts, keepers)
        self._answers: dict[tuple[Hashable, Question, int], Answer] = {}

    def about(self) -> shapes.About:
        return self._backend.about()

    def snapshot(self) -> Snapshot:
        return self._backend.snapshot()

    def status(self, snapshot: Snapshot) -> shapes.Status:
        is_checked = {topic.key for topic in snapshot.topics} <= set(self.board.checked_keys)
        return replace(snapshot.status(), shifts_checked=is_checked and snapshot.until_s is not None)

    def follow_shifts(self, stop: Event) -> None:
        """Keeps the shifts fresh until `stop` is set, in at most a fifth of a core."""
        outage, seen = Outage("Redis"), None
        while not stop.is_set():
            began_s = time.thread_time()
            try:
                if (snapshot := self.snapshot()) is not seen:  # An archive's changes only with an edit.
                    snapshot.find_shifts(self.board)
                seen = snapshot
                outage.end()
            except MoodwireError as error:
                outage.begin(error)
            except Exception:  # If this thread ended, every alert would fall silent for good.
                log.exception("looking for shifts failed")
            stop.wait(max(SHIFTS_EVERY_S, 4 * (time.thread_time() - began_s)))

    # How many: from the counts.

    def summary(self) -> shapes.Summary:
        snapshot = self.snapshot()
        books, totals = snapshot.totals()
        drops = {name.removeprefix("dropped:"): n for name, n in books.items() if name.startswith("dropped:")}
        return shapes.Summary(
            read=books["read"],
            counted=books["counted"],
            dropped=dict(sorted(drops.items())),
            undated=books["undated"],
            future=books["future"],
            topics=overview.totals(snapshot, totals),
            queries={topic.name: topic.query for topic in snapshot.topics},
            model=snapshot.model,
            shifts=self.board.explained(snapshot, start_s=_recently_s(snapshot)),
            floods=self.board.floods(snapshot, start_s=_recently_s(snapshot)),
            status=self.status(snapshot),
            unread=snapshot.unread,
        )

    def windows(self) -> shapes.Windows:
        snapshot = self.snapshot()
        return shapes.Windows(self.status(snapshot), overview.windows(snapshot))

    def overview(self) -> shapes.Overview:
        snapshot = self.snapshot()
        topics = overview.glances(snapshot, snapshot.topics, trends=True)
        shifts = self.board.explained(snapshot, start_s=_recently_s(snapshot))
        return shapes.Overview(self.status(snapshot), snapshot.is_synthetic, topics, shifts)

    def topics(self, names: Sequence[str] = (), *, trends: bool = True) -> list[shapes.TopicGlance]:
        """Those of these topics that there are, or else all."""
        snapshot = self.snapshot()
        return overview.glances(
            snapshot, [t for t in snapshot.topics if not names or t.name in names], trends=trends
        )

    def table(self, window: str) -> shapes.TopicTable:
        snapshot = self.snapshot()
        window, since_s = snapshot.windows[0] if snapshot.is_archive else window, _recently_s(snapshot)
        shifts = self.board.explained(snapshot, start_s=since_s, examples=_TABLE_SHIFTS_WITH_EXAMPLES)
        ranked = sorted(shifts, key=lambda shift: (shift.end is not None, -shift.rank))
        shown = [shift for place, shift in enumerate(ranked) if shift.end is None or place < _TABLE_SHIFTS]
        floods = self.board.floods(snapshot, start_s=since_s, examples=0)
        return shapes.TopicTable(
            status=self.status(snapshot),
            synthetic=snapshot.is_synthetic,
            about=self.about(),
            window=window,
            topics=overview.table_columns(snapshot, window),
            shifts=shown + sorted(floods, key=lambda flood: -flood.posts)[:_TABLE_FLOODS],
            shifts_total=len(shifts),
        )

    def shifts(
        self,
        name: str | None = None,
        start_s: int | None = None,
        end_s: int | None = None,
        *,
        floods: bool = False,
    ) -> list[shapes.ExplainedShift]:
        """Newest first."""
        snapshot = self.snapshot()
        topic = name and snapshot.topic(name).name
        found = self.board.explained(snapshot, topic, start_s, end_s)
        found += self.board.floods(snapshot, topic, start_s, end_s) if floods else []
        return sorted(found, key=lambda shift: shift.start, reverse=True)

    def series(
        self,
        name: str,
        start_s: int | None,
        end_s: int | None,
        every_s: int | None,
        points: int = USUAL_POINTS,
        *,
        once: bool = False,
        timezone: str | None = None,
    ) -> shapes.Series:
        """At the finest usual width that gives about `points` or fewer, unless `every_s` is given."""
        snapshot = self.snapshot()
        topic, span = snapshot.topic(name), _span(snapshot, start_s, end_s)
        every_s, edges = series.chart_edges(snapshot, span, every_s, points, timezone)
        return series.of_topics(snapshot, [topic], every_s, edges, once=once, by_language=not once)[name]

    def figures(
        self, name: str, start_s: int | None, end_s: int | None, *, once: bool = False
    ) -> shapes.RangeFigures:
        snapshot = self.snapshot()
        return comparison.range_figures(
            snapshot, snapshot.topic(name), _span(snapshot, start_s, end_s), once=once
        )

    def compare(
        self,
        names: Sequence[str],
        start_s: int | None,
        end_s: int | None,
        cancel: Event,
        *,
        field: str | None = None,
        once: bool = False,
        timezone: str | None = None,
    ) -> shapes.Comparison:
        if field and not self._posts.is_searchable:
            raise NeedsHistory
        snapshot = self.snapshot()
        topics = [snapshot.topic(name) for name in dict.fromkeys(names)]
        asked = comparison.stored_span(snapshot, _span(snapshot, start_s, end_s))
        shared = comparison.shared_time(snapshot, topics, asked)
        span = Span(shared.start_s or asked.start_s, shared.end_s or asked.start_s)
        daily = comparison.daily_cells(snapshot, topics, shared, timezone or snapshot.timezone)
        cells = {t: (counted_once(daily) if once else daily).filter(topic=t.key) for t in topics}
        counted = {t: mood_of(cells[t]) for t in topics if snapshot.coverage(t) & shared}
        posts = sum(mood.posts for mood in counted.values())
        most = max(breakdown.COMPLAINT_POSTS, MAX_POSTS // len(topics) if field else 0)
        found: dict[Topic, Answer] = {
            t: self._find(Question(t, span.start_s, span.end_s, once=once), cancel, most) for t in counted
        }
        splits = comparison.splits(found, field) if field else {}
        complaints = breakdown.Complaints(found, self._classifier)
        compared = [
            shapes.ComparedTopic(
                topic=t.name,
                mood=counted[t],
                share=round(counted[t].posts / posts, 4) if posts else None,
                worst_day=comparison.worst_day(cells[t]),
                complaints=complaints.of(t, [rival for rival in found if rival != t]),
                split=splits.get(t, []),
            )
            if t in counted
            else shapes.ComparedTopic(t.name, None, None, None, [], [])
            for t in topics
        ]
        return shapes.Comparison(span, field, compared)

    # Which: from the posts.

    def question(self, name: str | None, query: str | None, **filters: Any) -> Question:
        """About a topic, a query, or the topic's posts that match the query too."""
        searched = Topic("", query) if query and query.strip() else None
        if searched:
            _ = searched.tree  # A bad query is refused before any work.
        if name is not None:
            return Question(self.snapshot().topic(name), within=searched, **filters)
        if not searched:
            raise BadQuestion("give a topic, or a query as q")
        if not self._posts.is_searchable:
            raise NeedsHistory
        return Question(searched, **filters)

    def posts(
        self,
        question: Question,
        cancel: Event,
        sort: shapes.Sort = "-time",
        limit: int = 20,
        cursor: str | None = None,
    ) -> shapes.PostPage:
        since = shapes.moment(self._posts.kept(question.topic).start_s)
        if sort == "-time" and self._posts.is_slow(question) and (total := self._counted(question)):
            posts, sampled, estimated = self._newest(question, limit, cursor, cancel), False, True
        else:
            found = self._find(question, cancel)
            posts, sampled, estimated = found.posts, not found.is_whole, not found.is_total_exact
            total = (estimated and self._counted(question)) or found.total
        page, following = page_of(posts, sort, limit, cursor)
        return shapes.PostPage(total, self._shown(page, question), following, sampled, estimated, since)

    def examples(
        self, name: str, start_s: int, end_s: int, limit: int, cancel: Event | None = None
    ) -> list[shapes.Post]:
        """A uniform sample of the span's posts, newest first."""
        question = self.question(name, None, start_s=start_s, end_s=end_s, reposts=False)
        found = self._posts.find(question, limit, cancel or Event())
        return self._shown(page_of(found.posts, "-time", limit, None)[0], question)

    def export(
        self, question: Question, cancel: Event, timezone: str | None = None
    ) -> Iterator[pl.DataFrame]:
        """Every post of the answer, with the columns of `scored_posts`."""
        zone, fields = timezone or self.snapshot().timezone, self._posts.field_names()
        return (
            post_table(
                posts.with_columns(topic=pl.lit(question.topic.name or question.topic.query)), zone, fields
            )
            for posts in self._posts.matches(question, cancel)
        )

    def breakdown(self, question: Question, cancel: Event) -> shapes.Breakdown:
        return breakdown.breakdown(self._find(question, cancel), question.topic, self._classifier)

    def preview(self, question: Question, cancel: Event) -> shapes.Preview:
        """What a query would count, by default in all the kept posts."""
        found, key, kept = self._find(question, cancel), question.topic.key, self._posts.kept(question.topic)
        start_s, end_s = question.clipped(kept.start_s or 0, kept.end_s or 0)
        every_s = fitting_width_s(end_s - start_s, _PREVIEW_POINTS, finest_s=self.about().min_every_s)
        edges = Grid(every_s, self.snapshot().timezone).edges(start_s, end_s)
        cells = in_buckets(found.cells.with_columns(tally.bucket_start(1)), edges)
        return shapes.Preview(
            total=found.total,
            sampled=not found.is_whole,
            mood=mood_of(found.cells, scale=found.scale),
            every_s=every_s,
            points=series.topic_points(cells, {key: kept}, edges, scale=found.scale)[key],
            posts=self._shown(page_of(found.posts, "-time", _PREVIEW_POSTS, None)[0], question),
        )

    def check(self, question: Question, limit: int, cancel: Event) -> shapes.TopicCheck:
        """The next random posts to label, and what the labels so far say."""
        labels = self._history().labels.of(question.topic).filter("random")
        if labels.is_empty() and not limit:
            return shapes.TopicCheck(None, 0, checks.LABELS_NEEDED, None, None, [])
        return checks.check(self._find(question, cancel), labels, limit)

    # What people make.

    def put_topic(self, name: str, query: str) -> shapes.TopicDefinition:
        try:
            topic = checked_topic(name, query)
        except QueryError:
            raise
        except MoodwireError as error:
            raise BadQuestion(str(error)) from None
        if len({each.name for each in self.snapshot().topics} | {topic.name}) > MAX_TOPICS:
            raise BadQuestion(f"there are {MAX_TOPICS:,} topics already: delete some")
        self._history().topics.put(topic.name, topic.query, now_ms())
        self._backend.follow_edits()
        return shapes.TopicDefinition(topic.name, topic.query, "api")

    def delete_topic(self, name: str) -> None:
        snapshot = self.snapshot()
        if [snapshot.topic(name)] == list(snapshot.topics):
            raise BadQuestion("this is the only topic: add another before you delete it")
        self._history().topics.put(name, None, now_ms())
        self._backend.follow_edits()

    def put_label(
        self, name: str, hash_: int, time_s: int | None, label: str | None, *, random: bool
    ) -> None:
        """A `label` of None undoes. The post is found sooner if its `time_s` is given."""
        history = self._history()
        question = self.question(name, None, start_s=time_s, end_s=time_s and time_s + 1, hashes=(hash_,))
        post = pl.concat(self._posts.matches(question, Event())).head(1)
        if post.is_empty():
            raise UnknownPost("the topic has no such post, or it is no longer kept")
        # A second opinion of a post that was drawn by lot leaves it in the check.
        random |= hash_ in history.labels.of(question.topic).filter("random")["hash"]
        history.labels.put(post, question.topic, label, random=random, now_ms=now_ms())
        self._backend.follow_edits()

    def labels(self) -> pl.DataFrame:
        """People's labels, as `train --from` reads them."""
        labels = self._history().labels.all()
        topics = [Topic("", query) for query in labels["query"].unique()]
        texts, keys = labels["text"].to_list(), labels["topic"].to_list()
        targets = Pipeline(self._classifier, topics).target_words(texts, keys) if topics else []
        target = pl.Series("target", targets, pl.String)
        return labels.select("text", "label", target, pl.col("name").alias("topic"), "model_label", "random")

    def _history(self) -> "History":
        if not self._backend.history:
            raise NeedsHistory
        return self._backend.history

    def _find(self, question: Question, cancel: Event, most: int | None = None) -> Answer:
        """A screen asks several things of the same posts, so the last few answers are held."""
        version = self._posts.version()
        key = version, question, most or MAX_POSTS
        found = self._answers.get(key) or self._posts.find(question, key[2], cancel)
        if not found.is_examples:  # Any batch may change those.
            held = [
                (other, each) for other, each in self._answers.items() if other[0] == version and other != key
            ]
            self._answers = dict([*held, (key, found)][-_ANSWERS_HELD:])
        return found

    def _counted(self, question: Question) -> int | None:
        return comparison.counted_posts(self.snapshot(), question, self._posts.kept(question.topic))

    def _newest(self, question: Question, limit: int, cursor: str | None, cancel: Event) -> pl.DataFrame:
        """Only as many posts as the page after `cursor` needs."""
        if cursor:
            end_s = -parse_cursor(cursor)[0] // 1000 + 1
            question = replace(question, end_s=min(question.end_s or end_s, end_s))
        frames: list[pl.DataFrame] = []
        for posts in self._posts.matches(question, cancel):
            frames.append(posts)
            page, following = page_of(pl.concat(frames), "-time", limit, cursor)
            if following and len(posts) and posts["time_ms"][-1] < page["time_ms"][-1]:
                break
        return pl.concat(frames)

    def _shown(self, posts: pl.DataFrame, question: Question) -> list[shapes.Post]:
        # A sampled post keeps the score that it was counted with, which another model cannot explain.
        shares = self._posts.is_searchable or self.snapshot().model == self._classifier.model_id
        topics = [question.topic] * len(posts)
        return marked(post_shapes(posts), topics, self._classifier, within=question.within, shares=shares)


def _recently_s(snapshot: Snapshot) -> int | None:
    """Since when shifts are listed unasked."""
    return None if snapshot.is_archive else int(snapshot.until_s or snapshot.now_s) - 7 * DAY_S


def _span(snapshot: Snapshot, start_s: int | None, end_s: int | None) -> Span:
    """By default the last 24 hours, or all of an archive."""
    end = snapshot.usual_span.end_s if end_s is None else end_s
    if start_s is None:
        return Span(min(snapshot.first_s, end) if snapshot.is_archive else end - DAY_S, end)
    if start_s >= end:
        raise BadQuestion("the range must start before it ends")
    return Span(start_s, end)
