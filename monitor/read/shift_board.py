"""Every topic's shifts. `serve`, `watch`, `explore` and `replay` all get theirs here."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import polars as pl

from ..pipeline.buckets import DAY_S, MAX_AGE_S, MINUTE_S, floor_s
from ..pipeline.coverage import Coverage
from ..shifts import Found, Shift, find_shifts, find_shifts_in_days, midnight_s, with_events
from ..shifts.timeline import LOOKBACK_S
from ..topics.config import Topic
from .explanations import ShiftPosts, explained, shift_shapes
from .kept_shifts import KeptShifts, ShiftKeeper, stage
from .shapes import ExplainedShift
from .shift_counts import ArchiveCounted, Counted, CountsByTopic, LiveCounted, LiveCounts

# Counting that is further behind is a past being read, or has stopped.
_UP_TO_DATE_S = 15 * MINUTE_S
# An open shift's words are chosen again each time its posts have grown by this factor.
_EXPLAIN_AGAIN_RATIO = 1.25
# How soon a keeper that was wiped or down gets the shifts again.
_SYNC_EVERY_S = 10 * MINUTE_S
_TOPICS_A_DEEP_LOOK = 200

log = logging.getLogger(__name__)


class ShiftBoard:
    """One thread refreshes it, and any may read it."""

    def __init__(self, posts: ShiftPosts, keepers: Sequence[ShiftKeeper] = ()) -> None:
        self._posts, self._kept = posts, KeptShifts(keepers)
        self._found: dict[str, list[Found]] = {}  # By topic key. Replaced whole, never changed.
        self._recent = LiveCounts((), LOOKBACK_S)
        self._last_look: object = None
        self._examined: dict[str, Coverage] = defaultdict(Coverage)
        self._synced_s: float | None = None
        self._is_archive = False
        self.checked_keys: tuple[str, ...] = ()

    def read_archive(self, counted: ArchiveCounted) -> None:
        """Finds all of an archive's shifts anew."""
        topics = {topic.key: topic for topic in counted.topics}
        cells, copies = counted.all_minutes()
        counts = CountsByTopic.of_archive(
            cells, copies, {key: counted.coverage(topic) for key, topic in topics.items()}
        )
        minutes = cells.drop_nulls("start_s").group_by("start_s").agg(pl.col("posts").sum())
        midnight = midnight_s(minutes["start_s"].to_numpy(), minutes["posts"].to_numpy())
        shifts = {
            key: find_shifts(counts.of(key))
            if midnight is None
            else find_shifts_in_days(counts.of(key), midnight)
            for key in topics
        }
        if midnight is not None and not self._is_archive:
            log.warning("the posts have dates but no times, so shifts are found in whole days")
        self._is_archive = True
        self._found = _by_key(self._taken_in(shifts, counted, {}))
        self.checked_keys = tuple(topics)

    def refresh(self, counted: LiveCounted) -> None:
        """Looks no further than the workers have counted, so that lag is never taken for a change."""
        keys = tuple(dict.fromkeys(topic.key for topic in counted.topics))
        if self._synced_s is None or counted.now_s - self._synced_s >= _SYNC_EVERY_S:
            self._sync(self._all(), counted.now_s)
        if not counted.until_s or not keys:
            self.checked_keys = keys
            return
        until_s = floor_s(counted.until_s, MINUTE_S)
        # Half a past would be a false baseline, so a topic that is being recounted waits.
        coverages = {
            topic.key: counted.coverage(topic).within(end_s=until_s)
            for topic in counted.topics
            if not counted.is_recounting(topic)
        }
        if keys != self._recent.keys:
            self._recent = LiveCounts(keys, LOOKBACK_S)
        look = (until_s, coverages, self._is_up_to_date(counted))
        if self._recent.update(counted, until_s) or look != self._last_look:
            self._last_look = None  # So that a look that fails is made again.
            self._look(counted, self._recent, coverages)
            self._last_look, self.checked_keys = look, keys
        # Time that no look has seen, after a start or a recount. A few topics at once, so that alerts go on.
        unseen = [
            key for key, each in coverages.items() if each.within(until_s - MAX_AGE_S) - self._examined[key]
        ]
        if unseen:
            past = LiveCounts(unseen[:_TOPICS_A_DEEP_LOOK], MAX_AGE_S)
            past.update(counted, until_s)
            self._look(counted, past, {key: coverages[key] for key in past.keys})

    def explained(
        self,
        counted: Counted,
        topic: str | None = None,
        start_s: int | None = None,
        end_s: int | None = None,
        examples: int | None = None,
    ) -> list[ExplainedShift]:
        """The falls, rises and surges that touch a span, of the named topic or of all. Newest first."""
        return self._shapes(counted, ("fall", "rise", "surge"), topic, (start_s, end_s), examples)

    def floods(
        self,
        counted: Counted,
        topic: str | None = None,
        start_s: int | None = None,
        end_s: int | None = None,
        examples: int | None = None,
    ) -> list[ExplainedShift]:
        return self._shapes(counted, ("flood",), topic, (start_s, end_s), examples)

    def shifts(self, counted: Counted) -> dict[str, list[Shift]]:
        """By topic key, without floods."""
        found = self._found
        return {
            topic.key: [each.shift for each in found.get(topic.key, ()) if each.shift.kind != "flood"]
            for topic in counted.topics
        }

    def open_shifts(self, counted: Counted) -> dict[tuple[str, str], Shift]:
        """By topic name and kind."""
        shifts = self.shifts(counted)
        return {
            (t.name, shift.kind): shift
            for t in counted.topics
            for shift in shifts[t.key]
            if shift.end_s is None
        }

    def _shapes(
        self,
        counted: Counted,
        kinds: Collection[str],
        name: str | None,
        span_s: tuple[int | None, int | None],
        examples: int | None,
    ) -> list[ExplainedShift]:
        (start_s, end_s), found = span_s, self._found
        chosen = [
            (topic, each)
            for topic in counted.topics
            if name in (None, topic.name)
            for each in found.get(topic.key, ())
            if each.shift.kind in kinds
            and (end_s is None or each.shift.start_s < end_s)
            and (start_s is None or each.shift.end_s is None or each.shift.end_s > start_s)
        ]
        is_stopped = not self._is_archive and not self._is_up_to_date(counted)
        return shift_shapes(
            chosen, self._posts, self._end_s(counted), examples=examples, is_stopped=is_stopped
        )

    def _believed_since_s(self, key: str, coverage: Coverage, counts: LiveCounts) -> int:
        """Early in recent counts baselines are cut short, so what earlier looks saw is not judged again."""
        if counts is not self._recent or (coverage.start_s or 0) >= counts.since_s:
            return 0
        return max(counts.since_s + LOOKBACK_S // 2, (self._examined[key].end_s or 0) - DAY_S)

    def _look(self, counted: LiveCounted, live: LiveCounts, coverages: Mapping[str, Coverage]) -> None:
        counts = live.by_topic(counted, coverages)
        since_s = {key: self._believed_since_s(key, coverage, live) for key, coverage in coverages.items()}

        def look(key: str) -> list[Shift]:
            known = [each.shift for each in self._found.get(key, ())]
            starts = {(shift.kind, shift.start_s) for shift in known}
            shifts = find_shifts(counts.of(key), known)
            return [s for s in shifts if s.detected_s >= since_s[key] or (s.kind, s.start_s) in starts]

        shifts = {key: look(key) for key in coverages}
        if any(len(some) > len(self._found.get(key, ())) for key, some in shifts.items()):
            # Another server may have found them first.
            before = self._found
            self._sync(self._all(), counted.now_s)
            shifts |= {key: look(key) for key in shifts if self._found.get(key) != before.get(key)}
        known = {each.id: each for each in self._all()}
        current = self._taken_in(shifts, counted, known)
        if any(each.id not in known or stage(each) != stage(known[each.id]) for each in current):
            self._sync(current, counted.now_s)
        else:
            self._found = _by_key(current)
        for key, coverage in coverages.items():
            self._examined[key] |= coverage.within(since_s[key])

    def _taken_in(
        self, shifts: Mapping[str, list[Shift]], counted: Counted, known: Mapping[str, Found]
    ) -> list[Found]:
        """The known shifts brought up to date with these, and the new ones with their words and events."""
        topics: dict[str, Topic] = {topic.key: topic for topic in counted.topics}
        is_live = not self._is_archive and self._is_up_to_date(counted)
        current, unexplained = dict(known), list[tuple[Topic, Found]]()
        for key, some in shifts.items():
            for shift in some:
                new = Found(key, shift, int(counted.now_s))
                old = known.get(new.id)
                if old and old.shift.end_s is not None:
                    continue
                found = replace(
                    old or new, shift=shift, live=bool(old and old.live) or (is_live and shift.end_s is None)
                )
                current[found.id] = found
                enough = found.explained_posts * (_EXPLAIN_AGAIN_RATIO if found.words else 1)
                if shift.end_s is not None or shift.posts > enough:
                    unexplained.append((topics[key], found))
        told = explained(unexplained, self._posts, self._end_s(counted))
        current |= {found.id: found for found in told}
        return with_events(current.values())

    def _all(self) -> list[Found]:
        return [each for some in self._found.values() for each in some]

    def _sync(self, found: Iterable[Found], now_s: float) -> None:
        self._found, self._synced_s = _by_key(self._kept.sync(found, now_s)), now_s

    @staticmethod
    def _is_up_to_date(counted: Counted) -> bool:
        return counted.now_s - (counted.until_s or 0) <= _UP_TO_DATE_S

    @staticmethod
    def _end_s(counted: Counted) -> int:
        return int(counted.until_s or counted.now_s) + 1


def _by_key(found: Iterable[Found]) -> dict[str, list[Found]]:
    by_key: dict[str, list[Found]] = {}
    for each in sorted(found, key=lambda each: (each.shift.start_s, each.shift.kind)):
        by_key.setdefault(each.key, []).append(each)
    return by_key
