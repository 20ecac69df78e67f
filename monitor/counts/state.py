"""What the store says of itself: its topics, how far each input is read, and what time is covered."""

from dataclasses import dataclass
from functools import cached_property

from ...ingest.items import SourceState
from ...ingest.progress import Gap
from ..pipeline.coverage import ALWAYS, Coverage
from .layout import ModelChange, StoredTopic
from .plan import Plan, Recounted

MOST_GAPS = 1000  # As in apply.lua.
_WORST_FIRST = (SourceState.DOWN, SourceState.CATCHING_UP, SourceState.LIVE, SourceState.ENDED)


@dataclass(frozen=True)
class Input:
    """A Kafka partition, or a source of `watch`."""

    key: str
    name: str
    state: SourceState
    until_ms: int | None  # All that arrived on it before then has been read.
    is_awaited: bool  # The counts are up to date only if it is.


@dataclass(frozen=True)
class State:
    plan: Plan
    inputs: tuple[Input, ...]
    reached: Coverage  # The time that was followed live or that a backlog speaks for, losses and all.
    gaps: list[Gap]
    first_post_ms: int | None
    last_counted_ms: int | None
    has_demo_posts: bool
    overruled: tuple[str, ...]  # The processes whose topics lost to those of a later one.
    topics_error: str | None  # Why the last edit of a topics file was refused.
    recounts: dict[str, float]  # By topic key, the share done of each that is running.

    @property
    def topics(self) -> tuple[StoredTopic, ...]:
        return self.plan.topics

    @property
    def models(self) -> tuple[ModelChange, ...]:
        return self.plan.models

    @property
    def copies_since_ms(self) -> int:
        return self.plan.copies_since_ms

    @cached_property
    def keys(self) -> tuple[str, ...]:
        return tuple(self._since_s)

    @property
    def state(self) -> SourceState:
        """That of the input which is worst off."""
        return min(
            (each.state for each in self.inputs), key=_WORST_FIRST.index, default=SourceState.CATCHING_UP
        )

    @cached_property
    def counted_until_ms(self) -> int | None:
        """None until every input has been read from. An input that has ended holds no other back."""
        running = [each for each in self.inputs if each.is_awaited and each.state != SourceState.ENDED]
        if running:
            return min(each.until_ms or 0 for each in running) or None
        untils_ms = [each.until_ms for each in self.inputs if each.until_ms]
        # Files that a store of format 1 had read whole have given no time since.
        return max(untils_ms, default=self.reached.end_s and self.reached.end_s * 1000 - 1)

    @cached_property
    def coverage(self) -> Coverage:
        """The time in which every post was counted, for a topic that was there from the start."""
        return self._until_now(self.reached - self.lost)

    def coverage_of(self, key: str) -> Coverage:
        since_s, recounted = self._since_s[key], self.plan.recounted.get(key)
        live = self.coverage.within(since_s) if since_s else self.coverage
        return live | self._until_now(recounted.ever & (self.reached | self.lost)) if recounted else live

    def due(self, key: str) -> Coverage:
        """The time that has not been counted whole with this topic's query and the present model."""
        model_since_s = _up_s(self.models[-1].since_ms) if len(self.models) > 1 else 0
        before = ALWAYS.within(0, max(self._since_s[key], model_since_s))
        return (before | self.lost) - self.plan.recounted.get(key, Recounted()).by_this_model

    @cached_property
    def _since_s(self) -> dict[str, int]:
        return {topic.key: _up_s(topic.since_ms) for topic in self.topics}

    @cached_property
    def lost(self) -> Coverage:
        spans = [((gap.since_ms or 0) // 1000, gap.until_ms // 1000) for gap in self.gaps]
        if len(spans) == MOST_GAPS:  # Any number of earlier ones may have been forgotten.
            spans.append((0, spans[0][1]))
        return Coverage.of((min(start_s, end_s - 1), end_s) for start_s, end_s in spans)

    def _until_now(self, coverage: Coverage) -> Coverage:
        return coverage.within(0, self.counted_until_ms // 1000 + 1) if self.counted_until_ms else Coverage()


def _up_s(time_ms: int) -> int:
    return -(-time_ms // 1000)
