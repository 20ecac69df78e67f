"""A shift as it is kept once found, and which shifts are one event."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from hashlib import sha256

from ..pipeline.buckets import DAY_S, HOUR_S
from .records import Shift

# News reaches the topics that it moves, and their volume and sentiment, within about this long.
_SAME_MOMENT_S = 3 * HOUR_S
# Shifts on different topics at that moment are one event if they share this many words of their keywords, or
# this share of their posts. Those that merely overlap must share more words.
_SHARED_WORDS, _SHARED_POSTS, _SHARED_WORDS_APART = 2, 0.25, 5


@dataclass(frozen=True)
class Found:
    """It is stored as JSON. Posts are named by hash, so that a deleted one leaves nothing here."""

    key: str
    """Its topic's."""
    shift: Shift
    found_s: int
    event: str = ""
    live: bool = False
    """It was seen open while counting was up to date."""
    words: tuple[str, ...] = ()
    examples: tuple[int, ...] = ()
    sketch: tuple[int, ...] = ()
    """The lowest hashes among its posts: a MinHash sketch."""
    explained_posts: int = 0
    """How many posts it had when these were chosen."""
    flood_posts: int = 0
    flood_example: int | None = None
    flood_by_author: bool = False

    @property
    def id(self) -> str:
        return short_id(self.key, self.shift.kind, self.shift.start_s)


def short_id(*parts: object) -> str:
    return sha256(" ".join(map(str, parts)).encode()).hexdigest()[:16]


def with_events(shifts: Iterable[Found]) -> list[Found]:
    """Each shift without an event joins an earlier one's, or starts its own. That never changes later."""
    done: list[Found] = []
    by_day: dict[int, list[Found]] = defaultdict(list)
    for found in sorted(shifts, key=lambda each: (not each.event, each.shift.detected_s, each.id)):
        shift = found.shift
        days = range(
            shift.start_s // DAY_S,
            max(shift.detected_s, shift.end_s or shift.detected_s + DAY_S) // DAY_S + 1,
        )
        if not found.event:
            near = {id(other): other for day in days for other in by_day[day]}
            done.append(replace(found, event=_event(found, near.values())))
        else:
            done.append(found)
        for day in days:
            by_day[day].append(done[-1])
    return done


def _event(new: Found, earlier: Iterable[Found]) -> str:
    near = [other for other in earlier if _overlap(new.shift, other.shift)]
    # A topic that falls or surges a second time is news again, unless its words are another topic's.
    spent = {other.event for other in near if (other.key, other.shift.kind) == (new.key, new.shift.kind)}
    related = (
        other
        for other in near
        if (other.event not in spent and _coincide(new, other))
        or (other.key != new.key and _shared_words(new, other) >= _SHARED_WORDS_APART)
    )
    first = min(
        related, key=lambda other: (other.key != new.key, other.shift.detected_s, other.id), default=None
    )
    return first.event if first else new.id


def _overlap(one: Shift, other: Shift) -> bool:
    first, second = (one, other) if one.start_s <= other.start_s else (other, one)
    return second.start_s <= (first.end_s or second.start_s) and "flood" not in (one.kind, other.kind)


def _shared_words(one: Found, other: Found) -> int:
    words, others = (
        {word for term in found.words for word in term.split() if len(word) > 2} for found in (one, other)
    )
    return len(words & others)


def _coincide(one: Found, other: Found) -> bool:
    apart_s = min(
        abs(one.shift.start_s - other.shift.start_s), abs(one.shift.detected_s - other.shift.detected_s)
    )
    if apart_s > _SAME_MOMENT_S:
        return False
    if one.key == other.key or _shared_words(one, other) >= _SHARED_WORDS:
        return True
    if not (one.sketch and other.sketch):
        return False
    # Only hashes low enough for both sketches can be compared.
    ceiling = min(max(one.sketch), max(other.sketch))
    posts, their_posts = ({hash_ for hash_ in found.sketch if hash_ <= ceiling} for found in (one, other))
    return len(posts & their_posts) >= max(_SHARED_POSTS * min(len(posts), len(their_posts)), 2)
