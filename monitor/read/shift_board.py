"""The shifts of the last week. They follow from the counts alone, so every server finds the same ones."""

from dataclasses import dataclass

from ..counts.reader import StoreReader
from ..pipeline.buckets import DAY_S, HOUR_S, MINUTE_S, ceil_s, starts_s
from ..shifts import Shift
from ..topics.config import Topic
from .examples import sampled_posts
from .shapes import ShiftStory
from .snapshot import Snapshot
from .stories import explain, shifts_by_topic, spans, story

HISTORY_S = 14 * DAY_S
SHOWN_S = 7 * DAY_S
EXPLAIN_AGAIN_S = 30


@dataclass(frozen=True)
class _Explanation:
    words: list[str]
    references: list[str]  # Not the posts themselves, so that a deleted one is gone at once.
    at_s: float
    is_final: bool


class ShiftBoard:
    def __init__(self, reader: StoreReader) -> None:
        self._reader = reader
        self._explanations: dict[tuple[str, str, int], _Explanation] = {}
        self._found: list[tuple[Topic, Shift, _Explanation]] = []
        self.checked_keys: tuple[str, ...] = ()

    def refresh(self, snapshot: Snapshot) -> None:
        """Looks no further than the workers have counted, so that lag is never taken for a change."""
        state, found = snapshot.state, list[tuple[Topic, Shift, _Explanation]]()
        if state.counted_until_ms and state.first_post_ms:
            until_s = int(min(state.counted_until_ms / 1000, snapshot.now_s))
            shifts = self._find(snapshot, until_s)
            for topic in state.topics:
                recent = [s for s in shifts.get(topic.key, ()) if (s.end_s or until_s) > until_s - SHOWN_S]
                found += [(topic, s, self._explain(topic, s, until_s, snapshot.now_s)) for s in recent]
        self._explanations = {(topic.key, s.kind, s.start_s): explanation for topic, s, explanation in found}
        self._found = sorted(found, key=lambda entry: -entry[1].start_s)
        self.checked_keys = state.keys

    def stories(self, snapshot: Snapshot) -> list[ShiftStory]:
        """Newest first."""
        found = self._current(snapshot)
        posts = self._reader.examples([reference for *_, told in found for reference in told.references])
        return [
            story(
                topic,
                shift,
                told.words,
                [posts[reference] for reference in told.references if reference in posts],
            )
            for topic, shift, told in found
        ]

    def open_shifts(self, snapshot: Snapshot) -> dict[tuple[str, str], Shift]:
        """By topic name and kind."""
        return {(topic.name, s.kind): s for topic, s, _ in self._current(snapshot) if s.end_s is None}

    def _current(self, snapshot: Snapshot) -> list[tuple[Topic, Shift, _Explanation]]:
        topics = {(topic.name, topic.key) for topic in snapshot.state.topics}
        return [entry for entry in self._found if (entry[0].name, entry[0].key) in topics]

    def _find(self, snapshot: Snapshot, until_s: int) -> dict[str, list[Shift]]:
        hours_since_s, minutes_since_s = (
            ceil_s(until_s - HISTORY_S, HOUR_S),
            ceil_s(snapshot.now_s - DAY_S, MINUTE_S),
        )
        minutes_since_s = min(minutes_since_s, until_s)
        hours, minutes = (
            snapshot.buckets.cells([(width_s, start_s) for start_s in starts_s(since_s, until_s, width_s)])
            for width_s, since_s in ((HOUR_S, hours_since_s), (MINUTE_S, minutes_since_s))
        )
        snapshot.buckets.forget(now_s=snapshot.now_s, max_age_s=HISTORY_S)
        since_s = {t.key: max(hours_since_s, snapshot.counted_since_s(t) or 0) for t in snapshot.state.topics}
        return shifts_by_topic(hours, minutes, since_s, until_s=until_s, minutes_since_s=minutes_since_s)

    def _explain(self, topic: Topic, shift: Shift, until_s: int, now_s: float) -> _Explanation:
        known = self._explanations.get((topic.key, shift.kind, shift.start_s))
        if known and (known.is_final or now_s - known.at_s < EXPLAIN_AGAIN_S):
            return known
        during, before = (
            sampled_posts(self._reader, topic.key, span, now_s=now_s) for span in spans(shift, until_s)
        )
        words, places = explain(topic, shift, list(during.values()), list(before.values()))
        references = list(during)
        return _Explanation(words, [references[place] for place in places], now_s, shift.end_s is not None)
