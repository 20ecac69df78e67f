"""The words of each message."""

from collections.abc import Sequence
from datetime import datetime
from urllib.parse import quote, urlencode

from ...pipeline.buckets import HOUR_S
from ...read.shapes import Entry, ExplainedShift, Mood, Post, RangeFigures, moment
from .receivers import Message, inert

SHOWN_POSTS = 3
# Chats cut a message at 2,000 to 4,000 characters.
SHOWN_LINES = 10


class Links:
    """Addresses on the page."""

    def __init__(self, page_url: str) -> None:
        self.home = page_url.rstrip("/") + "/"

    def to(self, topic: str, start_s: float, end_s: float) -> str:
        """The topic's posts of that span, on a chart that also shows what came before."""
        before_s = max(2 * (end_s - start_s), HOUR_S)
        view = {"topic": topic, "range": _span(start_s - before_s, end_s), "at": _span(start_s, end_s)}
        return f"{self.home}?{urlencode(view, safe=':', quote_via=quote)}"


def story(shifts: Sequence[ExplainedShift], links: Links, now_s: float) -> Message:
    """The shifts of one event, the most important first."""
    first, start = shifts[0], min(shift.start for shift in shifts)
    ends = [shift.end for shift in shifts if shift.end]
    end = max(ends) if len(ends) == len(shifts) else None
    words = list(dict.fromkeys(word for shift in shifts for word in shift.words))
    lines = [
        *_some([f"{inert(shift.topic)}: {_change(shift)}" for shift in shifts]),
        f"From {_when(start)} to {_when(end)}." if end else f"Since {_when(start)}.",
        *([f"Words: {inert(', '.join(words[:8]))}"] if words else []),
        *(["Part of this time was not counted."] if any(shift.incomplete for shift in shifts) else []),
        links.to(first.topic, start.timestamp(), end.timestamp() if end else now_s),
        *_quoted([post for shift in shifts for post in shift.examples]),
    ]
    return Message(story_title(shifts), "\n".join(lines))


def story_title(shifts: Sequence[ExplainedShift]) -> str:
    topics = list(dict.fromkeys(shift.topic for shift in shifts))
    names = inert(", ".join(topics[:3]), 80) + (f" and {len(topics) - 3} more" if topics[3:] else "")
    kinds = " and ".join(sorted({shift.kind for shift in shifts}))
    if not all(shift.end for shift in shifts):
        return f"{names}: a {kinds} began"
    if lasting := " and ".join(sorted({shift.kind for shift in shifts if shift.lasting})):
        return f"{names}: the {lasting} has lasted, and is now taken as usual"
    return f"{names}: the {kinds} ended"


def posts(title: str, figures: str, link: str, examples: Sequence[Post]) -> Message:
    return Message(title, "\n".join([figures, link, *_quoted(examples)]))


def mood(figures: Mood) -> str:
    net = "" if figures.net is None else f", net sentiment {figures.net:+.2f}"
    return f"{figures.posts:,} post{'s' * (figures.posts != 1)}, {figures.negative:,} negative{net}"


def digest_of_topic(
    figures: RangeFigures, shifts: Sequence[ExplainedShift], complaints: Sequence[Entry]
) -> str:
    def period(counted: Mood | None, is_partial: bool) -> str:
        return mood(counted) + " (counted in part)" * is_partial if counted else "not counted"

    before = period(figures.before.mood, figures.before.partial) if figures.before else "not counted"
    lines = [f"{inert(figures.topic)}: {period(figures.mood, figures.partial)}", f"Before: {before}"]
    lines += [f"{_when(shift.start)}: {_change(shift)}" for shift in shifts[:3]]
    if complaints:
        lines.append(
            "Complaints: " + ", ".join(f"{inert(e.value, 40)} ({e.posts:,})" for e in complaints[:5])
        )
    return "\n  ".join(lines)


def grouped(first: Message, other_titles: Sequence[str], links: Links) -> Message:
    if not other_titles:
        return first
    body = "\n".join([first.body, "", "Also:", *_some(other_titles), links.home])
    return Message(f"{first.title}, and {len(other_titles)} more", body)


def _change(shift: ExplainedShift) -> str:
    if shift.kind == "surge":
        rates = (f"{rate:,.0f}" if rate >= 10 else f"{rate:.1f}" for rate in (shift.baseline, shift.observed))
        return "posts surged from {} to {} an hour".format(*rates)
    verb = "fell" if shift.kind == "fall" else "rose"
    return (
        f"net sentiment {verb} from {shift.baseline:+.2f} to {shift.observed:+.2f} over {shift.posts:,} posts"
    )


def _quoted(examples: Sequence[Post]) -> list[str]:
    return list(dict.fromkeys(f"“{inert(post.text)}”" for post in examples))[:SHOWN_POSTS]


def _some(lines: Sequence[str]) -> list[str]:
    more = len(lines) - SHOWN_LINES
    return [*lines[:SHOWN_LINES], *([f"and {more:,} more"] if more > 0 else [])]


def _when(time: datetime) -> str:
    return f"{time.day} {time:%b %H:%M} UTC"


def _span(start_s: float, end_s: float) -> str:
    return "_".join(f"{moment(time_s):%Y-%m-%dT%H:%M:%SZ}" for time_s in (start_s, end_s + 1))
