"""What a receiver is due. It follows from the counts and the sent log, so there is no queue to lose."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, partial
from threading import Event
from typing import TypeVar

from ....errors import MoodwireError
from ...pipeline.buckets import DAY_S, MINUTE_S, WINDOWS, floor_s
from ...read.breakdown import is_worded
from ...read.reader import Reader
from ...read.shapes import Entry, ExplainedShift, Mood, Window
from ...topics.alerts import Alerts, AnyPost, DigestTime, Threshold
from ...topics.config import Topic
from . import wording
from .receivers import Message, inert
from .sent_log import SentLog

# A story's end, or a digest, that could not be delivered within this time is no longer news.
NEWS_S = DAY_S
# A rule that fired is ready again once its measure is back by this share of its limit, or this much net
# sentiment. Without that gap (hysteresis) a measure that hovers at the limit would fire again and again.
CALM_SHARE, CALM_NET = 0.2, 0.1
# With fewer scored posts, net sentiment's 95% interval is wider than 0.4 on each side.
MIN_SCORED_POSTS = 20
DIGEST_TOPICS = 20

Found = TypeVar("Found")


@dataclass(frozen=True)
class Notice:
    """`write` is called only as it is sent, so that it quotes no post that has been deleted since."""

    entries: Mapping[str, int]  # What the sent log gets once it is delivered.
    title: str
    write: Callable[[], Message]
    stands_alone: bool = False


class Notices:
    """The notices of one moment."""

    def __init__(self, reader: Reader, links: wording.Links) -> None:
        self._reader, self._links, self._snapshot = reader, links, reader.snapshot()
        self.topics, self.now_s = self._snapshot.topics, int(self._snapshot.now_s)

    def due(self, topics: Mapping[Topic, Alerts], sent: SentLog) -> Iterator[Notice]:
        """For the receiver of these topics, the most urgent first."""
        yield from self._stories({topic.name for topic in topics}, sent)
        digests: defaultdict[DigestTime, list[Topic]] = defaultdict(list)
        for topic, alerts in topics.items():
            for rule in alerts.rules:
                if isinstance(rule, Threshold):
                    yield from self._threshold(topic, rule, sent)
                else:
                    yield from self._any_post(topic, rule, sent)
            if alerts.digest:
                digests[alerts.digest].append(topic)
        for schedule, members in digests.items():
            yield from self._digest(schedule, members, sent)

    @cached_property
    def _live_shifts(self) -> list[ExplainedShift]:
        """Those seen as they happened, and not in a recounted past."""
        found = self._reader.board.explained(self._snapshot, start_s=self.now_s - NEWS_S, examples=0)
        return sorted((shift for shift in found if shift.live), key=lambda shift: -shift.rank)

    @cached_property
    def _windows(self) -> dict[str, dict[str, Window | None]]:
        return self._reader.windows().topics

    @cached_property
    def _recounted(self) -> set[str]:
        return {recount.topic for recount in self._snapshot.status().recounts}

    def _stories(self, names: set[str], sent: SentLog) -> Iterator[Notice]:
        since_s, shifts = sent.since_s("since"), [s for s in self._live_shifts if s.topic in names]
        told = sent.among(f"{step}:{shift.id}" for shift in shifts for step in ("opened", "ended"))
        events: defaultdict[str, list[ExplainedShift]] = defaultdict(list)
        for shift in shifts:
            if f"ended:{shift.id}" not in told:
                events[shift.event].append(shift)
        for event in events.values():
            is_known = any(f"opened:{shift.id}" in told for shift in event)
            if not all(shift.end for shift in event):
                if not is_known:
                    yield self._story("opened", event)
            elif is_known or any(shift.detected.timestamp() >= since_s for shift in event):
                yield self._story("ended", event)

    def _story(self, step: str, event: list[ExplainedShift]) -> Notice:
        def write() -> Message:
            # Only the first few are quoted from, so only they need their posts fetched.
            whole = {
                shift.id: shift
                for each in event[: wording.SHOWN_POSTS]
                for shift in self._reader.shifts(each.topic, self.now_s - NEWS_S)
            }
            return wording.story([whole.get(shift.id, shift) for shift in event], self._links, self.now_s)

        return Notice(
            {f"{step}:{shift.id}": self.now_s for shift in event}, wording.story_title(event), write
        )

    def _threshold(self, topic: Topic, rule: Threshold, sent: SentLog) -> Iterator[Notice]:
        fired, told = (f"{step}:{topic.key}:{rule.text}" for step in ("fired", "told"))
        entries, window = sent.among([fired, told]), self._windows.get(topic.name, {}).get(rule.window)
        excess = _excess(rule, window)
        if told in entries:
            calm = CALM_NET if rule.measure == "net" else CALM_SHARE * rule.limit
            if excess is not None and excess <= -calm:
                sent.remove([fired, told])
            return
        if fired not in entries:
            if excess is None or excess <= 0 or topic.name in self._recounted:
                return
            # So that it is still sent if the receiver comes back after it has calmed.
            sent.add({fired: self.now_s})
        end_s = entries.get(fired, self.now_s) + 1
        label = {"posts": None, "net": "positive" if rule.is_over else "negative"}.get(
            rule.measure, rule.measure
        )
        yield self._about_posts(
            {told: self.now_s}, topic, rule.text, (end_s - WINDOWS[rule.window][0], end_s), label
        )

    def _any_post(self, topic: Topic, rule: AnyPost, sent: SentLog) -> Iterator[Notice]:
        """Each minute's count is an entry, so that a post which arrives late is news too."""
        name = f"{topic.key}:{rule.label}:{self._snapshot.model}"  # Another model relabels the past.
        start_s = floor_s(max(sent.since_s(f"since:{name}"), self.now_s - DAY_S), MINUTE_S)
        end_s = self.now_s + 1
        minutes = self._reader.series(topic.name, start_s, end_s, MINUTE_S).points
        starts_s = {f"posts:{name}:{minute_s}": minute_s for minute_s in minutes.start_s}
        counts: dict[str, int] = dict(zip(starts_s, getattr(minutes, rule.label or "posts"), strict=True))
        told = sent.among(counts)
        # A count falls when a label is corrected, and the next post of that minute is news again.
        sent.add({entry: counts[entry] for entry in told if counts[entry] < told[entry]})
        if new := {entry: count for entry, count in counts.items() if count > told.get(entry, 0)}:
            span = min(starts_s[entry] for entry in new), end_s
            yield self._about_posts(new, topic, f"new {rule.label or ''} posts", span, rule.label)

    def _about_posts(
        self, entries: Mapping[str, int], topic: Topic, what: str, span: tuple[int, int], label: str | None
    ) -> Notice:
        title = f"{inert(topic.name)}: {inert(what)}"

        def write() -> Message:
            counted: Mood | None = self._reader.figures(topic.name, *span).mood
            question = self._reader.question(topic.name, None, start_s=span[0], end_s=span[1], label=label)
            examples = _or_none(lambda: self._reader.posts(question, Event()).posts)
            figures = wording.mood(counted) if counted else "This time was not counted."
            return wording.posts(title, figures, self._links.to(topic.name, *span), examples)

        return Notice(entries, title, write)

    def _digest(self, schedule: DigestTime, topics: list[Topic], sent: SentLog) -> Iterator[Notice]:
        start_s, end_s = schedule.last_period(self.now_s)
        entry = f"digest:{start_s}:{end_s}"
        # It waits for the period to be counted, but not for a source that has stopped.
        is_counted = (self._snapshot.until_s or 0) >= end_s or self.now_s > end_s + 10 * MINUTE_S
        is_news = max(sent.since_s("since"), self.now_s - NEWS_S) < end_s
        if not is_counted or not is_news or sent.among([entry]):
            return
        period, end = (
            "day" if schedule.weekday is None else "week",
            datetime.fromtimestamp(end_s, schedule.zone),
        )
        title = f"The {period} to {end.day} {end:%b %H:%M}, {schedule.zone.key}"

        def write() -> Message:
            figures = [self._reader.figures(topic.name, start_s, end_s) for topic in topics]
            figures.sort(key=lambda each: -each.mood.posts if each.mood else 0)
            parts = [self._links.home]
            for each in figures[:DIGEST_TOPICS]:
                complaints = _or_none(partial(self._complaints, each.topic, start_s, end_s))
                shifts = sorted(self._reader.shifts(each.topic, start_s, end_s), key=lambda s: -s.rank)
                parts.append(wording.digest_of_topic(each, shifts, complaints))
            parts += (
                [f"and {len(figures) - DIGEST_TOPICS:,} smaller topics"] if figures[DIGEST_TOPICS:] else []
            )
            return Message(title, "\n\n".join(parts))

        yield Notice({entry: self.now_s}, title, write, stands_alone=True)

    def _complaints(self, name: str, start_s: int, end_s: int) -> list[Entry]:
        question = self._reader.question(name, None, start_s=start_s, end_s=end_s)
        phrases = self._reader.breakdown(question, Event()).phrases["negative"]
        return [entry for entry in phrases if is_worded(entry.value)]


def _or_none(find: Callable[[], list[Found]]) -> list[Found]:
    """While the history is down, a message goes with its figures alone."""
    try:
        return find()
    except MoodwireError:
        return []


def _excess(rule: Threshold, window: Window | None) -> float | None:
    """How far the window is past the rule's limit; None if too little was counted to say."""
    if window is None or (window.partial and not rule.is_over and rule.measure != "net"):
        return None
    if rule.measure == "net" and window.posts - window.unscored < MIN_SCORED_POSTS:
        return None
    value = getattr(window, rule.measure)
    return value - rule.limit if rule.is_over else rule.limit - value
