"""Gives every topic its past: recounts from the history whatever time the store says is due.

There is no queue of jobs. Each step works out what is left from the store and the history, so a recount
survives being killed, and two servers can only make each other's step be refused and tried again.
"""

import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from threading import Event

import polars as pl

from ...errors import MoodwireError
from ...ingest.clock import now_ms
from ...ingest.items import SourceState
from ...ingest.outage import Outage
from ...model import Classifier
from ..counts.connection import PREFIX, Connection, StaleWrite, StoreUnavailable
from ..counts.mending import Before, Mender
from ..counts.plan import edit_topics
from ..counts.reader import StoreReader
from ..counts.state import State
from ..history.search import Cancelled, Search, Selection
from ..history.store import History, Position
from ..history.table import FileCache
from ..pipeline import tally
from ..pipeline.buckets import HOUR_S, MAX_AGE_S, MINUTE_S, RETENTION_S, ceil_s, floor_s
from ..pipeline.coverage import Coverage, inferred
from .keep import in_background

# Counting that is further behind than this gets the machine to itself.
_BACKLOG_MS = 15_000
# How long a step waits for `keep` to reach the workers' positions.
_KEEP_WAIT_S = 20

# What one step takes on. Redis serves nobody else while it reads the hashes, at 1 to 2 µs each.
_STEP_TOPICS, _STEP_HASHES, _STEP_POSTS = 100, 20_000, 1_000_000

# A hash in Redis. For each topic key and post, the time of the last label that the counts have taken in.
_LABELS_TAKEN = PREFIX + "labels"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Step:
    """Whole hours of some topics."""

    keys: Sequence[str]
    start_s: int
    end_s: int


class Recounter:
    def __init__(self, history: History, connection: Connection, classifier: Classifier) -> None:
        self._history, self._connection, self._classifier = history, connection, classifier
        self._store, self._mender = StoreReader(connection), Mender(connection)
        self._search = Search(history, classifier)
        self._posted = FileCache(history.posts, _posted_hours)
        self._outage = Outage("the recount")
        self._idle_on: object = None
        self._has_reported = False

    def catch_up(self, stop: Event) -> None:
        """Takes steps until none is left, or one has to wait for something."""
        try:
            while not stop.is_set() and self.step(stop):
                pass
        except (Cancelled, StaleWrite, StoreUnavailable):  # Whoever counts or serves says that Redis is down.
            return
        except MoodwireError as error:
            self._outage.begin(error)
        else:
            self._outage.end()

    def step(self, stop: Event) -> bool:
        """Recounts the hours of new labels or else the newest hours that are due. False if there are none."""
        self._restore_topics()
        state, history = self._store.state(), self._history
        is_behind = now_ms() - (state.counted_until_ms or 0) > _BACKLOG_MS
        if not state.plan.model or (state.state is SourceState.CATCHING_UP and is_behind):
            return False
        ledger = history.ledger()
        # While none of this changes, a look that found nothing to do need not be repeated.
        grounds = (
            state.plan,
            state.gaps,
            ledger.gaps,
            history.status().first_ms,
            history.labels.table.latest().number,
            now_ms() // 60_000,
        )
        if not ledger.positions or grounds == self._idle_on:
            return False
        history.count_topics(state.topics, now_ms=now_ms())

        missing = self._missing(state, state.keys)
        kept = Coverage.of([(ceil_s(time.time() - MAX_AGE_S, HOUR_S), ceil_s(time.time() + HOUR_S, HOUR_S))])
        # An hour is rebuilt whole, so one is left alone in which the store counted what the history lacks.
        usable = {key: kept - _hours(missing[key] & state.coverage_of(key)) for key in state.keys}
        due = self._due(state, {key: usable[key] - missing[key] for key in state.keys})
        if any(spans.within(int(time.time()) + 1) for spans in due.values()):
            return False  # Time that has not passed yet cannot be marked as recounted.
        labels = self._new_labels(state)
        labelled = {
            key: _hours(Coverage.of((ms // 1000, ms // 1000 + 1) for ms in rows["time_ms"])) & usable[key]
            for (key,), rows in labels.group_by("topic")
        }
        due_hours = {key: _hours(spans) for key, spans in due.items()}
        step = self._newest(labelled, missing) or self._newest(due_hours, missing)
        if step is None:
            self._idle_on = grounds
            self._report({})
            return False

        before = self._mender.snapshot(step.keys, step.start_s, step.end_s)
        self._check_model(before)
        self._wait_for_keep(before, stop)
        uncounted: list[int] = []
        posts = self._posts(before, state, uncounted, self._shares_done(state, due), stop)
        covered = Coverage.of(span for key in step.keys for span in due[key].spans)
        self._mender.mend(before, self._while_whole(posts, before, state, missing), covered)
        return self._take(labels, step, uncounted)

    def _restore_topics(self) -> None:
        """The topics that were made through the API, for a store that was wiped."""
        edits = self._history.topics.all()
        overruled = edit_topics(self._connection, edits)
        for edit in edits:
            if edit.name in overruled:
                self._history.topics.forget(edit)

    def _missing(self, state: State, keys: Sequence[str]) -> dict[str, Coverage]:
        """A store that has counted an older post than any that is kept is older than the history."""
        first_ms, missing = self._history.status().first_ms or now_ms(), self._history.missing(keys)
        is_older = (state.first_post_ms or first_ms) < first_ms
        return {key: missing[key] | Coverage.of([(0, first_ms // 1000 * is_older)]) for key in keys}

    def _due(self, state: State, whole: Mapping[str, Coverage]) -> dict[str, Coverage]:
        due = {key: state.due(key) & spans for key, spans in whole.items()}
        if any(spans & state.lost for spans in due.values()):
            # A wiped store has lost all time, but only some of it was ever collected.
            never_collected = state.lost - state.reached - self._collected()
            due = {key: spans - never_collected for key, spans in due.items()}
        return due

    def _collected(self) -> Coverage:
        """The time that the history's posts speak for, and one second for each stray post's hour."""
        files = self._posted.of(self._history.posts.latest().files).values()
        posted, marks = (Coverage.of(span for file in files for span in file[part].spans) for part in (0, 1))
        return inferred(posted, Coverage()) | marks

    def _new_labels(self, state: State) -> pl.DataFrame:
        edits = self._history.labels.edits_of(state.topics)
        edits = edits.with_columns(field=pl.format("{}:{}", "topic", "hash"))
        if edits.is_empty():
            return edits
        with self._connection.client() as client:
            taken_ms = pl.Series(client.hmget(_LABELS_TAKEN, edits["field"].to_list()), dtype=pl.String)
        return edits.filter(edits["kept_at_ms"].ne_missing(taken_ms.cast(pl.Int64)))

    def _take(self, labels: pl.DataFrame, step: _Step, uncounted: Sequence[int]) -> bool:
        """Notes the labels that a step took in. False if one is for a post that no worker has counted yet."""
        in_span = pl.col("time_ms").is_between(step.start_s * 1000, step.end_s * 1000, "left")
        labels = labels.filter(pl.col("topic").is_in(step.keys), in_span)
        taken = labels.filter(~pl.col("hash").is_in(uncounted))
        if len(taken):
            with self._connection.client() as client:
                client.hset(_LABELS_TAKEN, mapping=dict(taken.select("field", "kept_at_ms").rows()))
        return len(taken) == len(labels)

    def _newest(self, hours: Mapping[str, Coverage], missing: Mapping[str, Coverage]) -> _Step | None:
        """Topics go together if the history lacks the same of them, since they will share what is covered."""
        last_runs = {key: spans.spans[-1] for key, spans in hours.items() if spans}
        if not last_runs:
            return None
        lead = max(last_runs, key=lambda key: last_runs[key][1])
        end_s = last_runs[lead][1]
        keys = [key for key, run in last_runs.items() if run[1] == end_s and missing[key] == missing[lead]]
        keys = keys[:_STEP_TOPICS]
        has_minutes = end_s > time.time() - RETENTION_S[MINUTE_S]
        most_hours = _STEP_HASHES // len(keys) // (HOUR_S // MINUTE_S if has_minutes else 1)
        count = min(most_hours, *((end_s - last_runs[key][0]) // HOUR_S for key in keys))

        def posts_in(hours: int) -> int:
            return self._history.rows((end_s - hours * HOUR_S) * 1000, end_s * 1000)

        # Where the files of an unsorted archive all overlap, a shorter span would read no less.
        while count > 1 and posts_in(count) > max(_STEP_POSTS, posts_in(1)):
            count //= 2
        return _Step(keys, end_s - count * HOUR_S, end_s)

    def _check_model(self, before: Before) -> None:
        if before.model != self._classifier.model_id:
            raise MoodwireError(
                f"the workers count with model {before.model} and this server has "
                f"{self._classifier.model_id}: give it the same --model, so that it can recount"
            )

    def _wait_for_keep(self, before: Before, stop: Event) -> None:
        deadline_s = time.monotonic() + _KEEP_WAIT_S
        while True:
            ledger = self._history.ledger()
            pairs = [(ledger.positions.get(key), before.positions.get(key)) for key in ledger.read_until_ms]
            if all(
                kept and read and Position.parse(kept).has_reached(Position.parse(read))
                for kept, read in pairs
            ):
                return
            if time.monotonic() > deadline_s:
                raise MoodwireError(
                    "a recount needs `keep` to have read the same topic as far as the workers"
                )
            if stop.wait(0.1):
                raise Cancelled

    def _posts(
        self, before: Before, state: State, uncounted: list[int], shares: Mapping[str, float], stop: Event
    ) -> Iterator[pl.DataFrame]:
        """The posts that live counting had read at the snapshot. The others' hashes go to `uncounted`."""
        read = {key: Position.parse(before.positions[key]) for key in self._history.ledger().read_until_ms}
        ends = {position.input(key): position.offset for key, position in read.items()}
        is_unread = (pl.col("offset") >= pl.col("input").replace_strict(ends, default=None)).fill_null(False)
        signed_hash, duplicates = pl.col("hash").reinterpret(signed=True), self._history.duplicates
        topics = [topic for topic in state.topics if topic.key in before.keys]
        selection = Selection(topics, before.start_s * 1000, before.end_s * 1000)
        for posts in self._search.matches(selection, stop):
            self._report(shares)
            unread = set(posts.select(signed_hash.filter(is_unread)).to_series())
            if unread:  # Unless the workers met a duplicate of it first.
                copies = duplicates.read(duplicates.latest().files)
                unread -= set(copies.filter(~is_unread, pl.col("hash").is_in(unread))["hash"])
                uncounted += unread
                posts = posts.filter(~(is_unread & signed_hash.is_in(unread)))
            yield posts

    def _while_whole(
        self, posts: Iterator[pl.DataFrame], before: Before, state: State, missing: Mapping[str, Coverage]
    ) -> Iterator[pl.DataFrame]:
        """Gives up at the end if the history has meanwhile lost some of these hours."""
        yield from posts
        for key, now_missing in self._missing(state, before.keys).items():
            if (now_missing - missing[key]).within(before.start_s, before.end_s):
                raise StaleWrite

    def _shares_done(self, state: State, due: Mapping[str, Coverage]) -> dict[str, float]:
        status = self._history.status()
        span_s = (status.first_ms or 0) // 1000, (status.last_ms or 0) // 1000 + 1
        shares: dict[str, float] = {}
        for key, left in due.items():
            if left_s := left.within(*span_s).seconds:
                done = state.plan.recounted.get(key)
                done_s = done.by_this_model.within(*span_s).seconds if done else 0
                shares[key] = done_s / (done_s + left_s)
        return shares

    def _report(self, shares: Mapping[str, float]) -> None:
        if shares or self._has_reported:
            self._mender.report(shares)
        self._has_reported = bool(shares)


def recounting(
    history: History | None, connection: Connection, classifier: Classifier
) -> AbstractContextManager[None]:
    """Recounts in a thread for as long as the `with` lasts."""
    if history is None:
        return nullcontext()
    return in_background(Recounter(history, connection, classifier).catch_up, every_s=history.pace_s / 2)


def _hours(spans: Coverage) -> Coverage:
    return Coverage.of((floor_s(start_s, HOUR_S), ceil_s(end_s, HOUR_S)) for start_s, end_s in spans.spans)


def _posted_hours(rows: pl.LazyFrame) -> tuple[Coverage, Coverage]:
    posts = rows.select("time_ms", "arrived_at_ms").collect()
    firsts_s = posts.group_by(tally.bucket_start(HOUR_S)).agg(pl.col("time_ms").min() // 1000)["time_ms"]
    posted = Coverage.of((first_s, end_s) for _, first_s, end_s in tally.posted_hours(posts))
    return posted, Coverage.of((first_s, first_s + 1) for first_s in firsts_s)
