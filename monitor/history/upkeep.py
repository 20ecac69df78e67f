"""Keeps a history small: removes old and deleted posts, merges small files, and deletes dead ones.

Each step is a commit of its own, so any number of processes may do this at once and be killed anywhere.
"""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from threading import Event

import polars as pl

from ...model import Classifier
from ..pipeline.buckets import DAY_S, HOUR_S
from ..pipeline.match import Pipeline
from .retention import Retention
from .search import as_items
from .store import History, HistoryLedger
from .table import GRACE_S, MAX_COMMIT_DELAY_MS, DataFile, HistoryTable, in_groups

_DAY_MS = DAY_S * 1000

# Size-tiered compaction: this many files of like size become one, so a post is rewritten about three times.
_TIER_FILES = 16

# A purge may rewrite every file, at 2 µs a post. Waiting 1 ms for each post kept holds it to 0.2% of a core.
_PURGE_WAIT_MS_A_POST = 1
_LONGEST_PURGE_WAIT_MS = 6 * HOUR_S * 1000

_MATCHING_BATCH = 32_000


class Upkeep:
    def __init__(self, history: History, retention: Retention, classifier: Callable[[], Classifier]) -> None:
        """`classifier` is called only when old posts have to be matched to topics."""
        self._history, self._retention, self._classifier = history, retention, classifier
        self._posts = history.posts
        self._in_grace: deque[tuple[int, DataFile]] = deque()

    def tidy(self, *, now_ms: int, stop: Event | None = None) -> None:
        """Does all that is due. `stop` ends it between two files."""
        for step in (self._expire, self._compact, self._purge, self._thin):
            for _ in step(now_ms):
                if stop and stop.is_set():
                    return

    def vacuum(self) -> None:
        for table in self._history.tables:
            table.vacuum()

    def _expire(self, now_ms: int) -> Iterator[None]:
        """Oldest out first, by age and then for room."""
        retention, latest = self._retention, self._posts.latest()
        before_ms = now_ms - max(retention.days, retention.topic_days) * _DAY_MS
        excess = sum(file.bytes for file in latest.files) - retention.gigabytes * 1e9
        old: list[DataFile] = []
        for file in sorted(latest.files, key=lambda file: (file.last_kept_ms, file.last_ms)):
            if file.last_kept_ms < before_ms or excess > 0:
                old.append(file)
                excess -= file.bytes
        if old:
            note = _raising(expired_until_ms=max(file.last_ms for file in old) + 1)
            if self._posts.replace(old, amend=note):
                self._posts.discard(old)

        # A notice outlives its purge, in case its post is sent again.
        before_ms = now_ms - retention.days * _DAY_MS
        _remove_older(
            self._history.deletions.table, min(before_ms, HistoryLedger.of(latest.note).purged_until_ms)
        )
        _remove_older(self._history.duplicates, now_ms - _DAY_MS)
        yield

    def _compact(self, now_ms: int) -> Iterator[None]:
        for table in (self._history.deletions.table, self._history.duplicates):
            for files in _merges(table.latest().files, now_ms):
                table.replace(files, table.read(files))
                yield
        for files in _merges(self._posts.latest().files, now_ms):
            self._rewrite(files, self._posts.read(files).sort("time_ms"), now_ms)
            yield

    def _purge(self, now_ms: int) -> Iterator[None]:
        """Takes deleted posts out of the files, in bulk."""
        since_ms = self._history.unpurged_since_ms()
        wait_ms = min(self._history.rows(None, None) * _PURGE_WAIT_MS_A_POST, _LONGEST_PURGE_WAIT_MS)
        if since_ms is None or now_ms < since_ms + wait_ms:
            return
        for file in self._each_file(lambda file: file.first_kept_ms <= now_ms):
            is_deleted = self._history.deletions.among(self._posts.read([file], "source", "id", "author"))
            if is_deleted.any() and self._posts.replace([file], self._posts.read([file]).filter(~is_deleted)):
                self._posts.discard([file])
            yield
        self._history.labels.purge()
        # The notices and posts that other processes were just then writing are left to the next purge.
        self._posts.replace([], amend=_raising(purged_until_ms=now_ms - MAX_COMMIT_DELAY_MS))

    def _thin(self, now_ms: int) -> Iterator[None]:
        """Of the posts that have had their days, leaves those that match a counted topic."""
        since_ms = self._history.ledger().thinned_kept_until_ms
        until_ms = round(now_ms - self._retention.days * _DAY_MS)

        def is_due(file: DataFile) -> bool:
            return since_ms <= file.last_kept_ms < until_ms

        due = list(filter(is_due, self._posts.latest().files))
        # Until a monitor has said which topics it counts, any post may be one of theirs.
        if not due or not self._history.counted_topics.all():
            return
        self._posts.replace([], amend=_raising(thinned_until_ms=max(file.last_ms for file in due) + 1))
        pipeline = Pipeline(self._classifier(), self._history.counted_topics.all())
        for file in self._each_file(is_due):
            rows = self._posts.read([file])
            matching = pl.concat(
                part[pipeline.matching(as_items(part.lazy()).collect())["row"].unique().sort()]
                for part in rows.iter_slices(_MATCHING_BATCH)
            )
            if len(matching) < len(rows):
                self._rewrite([file], matching, now_ms)
            yield
        self._posts.replace([], amend=_raising(thinned_kept_until_ms=until_ms))

    def _each_file(self, is_wanted: Callable[[DataFile], bool]) -> Iterator[DataFile]:
        """Also those that take another's place meanwhile, since another process may have made them."""
        seen: set[DataFile] = set()
        while file := next((f for f in self._posts.latest().files if f not in seen and is_wanted(f)), None):
            seen.add(file)
            yield file

    def _rewrite(self, old: Sequence[DataFile], rows: pl.DataFrame, now_ms: int) -> None:
        """The old files get their grace only while it fits within the size limit."""
        if not self._posts.replace(old, rows):
            return
        self._in_grace.extend((now_ms, file) for file in old)
        while self._in_grace[0][0] < now_ms - GRACE_S * 1000:
            self._in_grace.popleft()
        files = [*self._posts.latest().files, *(file for _, file in self._in_grace)]
        if sum(file.bytes for file in files) > self._retention.gigabytes * 1e9:
            self._posts.discard([file for _, file in self._in_grace])
            self._in_grace.clear()


def _raising(**times_ms: int) -> Callable[[str], str]:
    """Amends a ledger, whose times only ever go forward."""

    def amend(note: str) -> str:
        ledger = HistoryLedger.of(note)
        return ledger.amended(**{name: max(getattr(ledger, name), ms) for name, ms in times_ms.items()})

    return amend


def _remove_older(table: HistoryTable, before_ms: float) -> None:
    if old := [file for file in table.latest().files if file.last_kept_ms < before_ms]:
        table.replace(old)


def _merges(files: Sequence[DataFile], now_ms: int) -> list[list[DataFile]]:
    """Files of different days are never merged, since old posts are removed by the file."""
    today = now_ms // _DAY_MS
    tiers: dict[tuple[int, int], list[DataFile]] = defaultdict(list)
    for file in sorted(files, key=lambda file: file.last_kept_ms):
        if file.fullness < 0.5:
            day = file.last_kept_ms // _DAY_MS
            tiers[day, int(math.log(file.rows, _TIER_FILES)) if day >= today else 0].append(file)
    return [
        group
        for (day, _), tier in tiers.items()
        for group in in_groups(tier)
        if len(group) > 1
        and (day < today or len(group) >= _TIER_FILES or sum(file.fullness for file in group) > 0.75)
    ]
