"""A shift as it is kept once found, and which shifts are one event."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from hashlib import sha256

from ..pipeline.buckets import HOUR_S
from .records import Shift

# News reaches the topics that it moves, and their volume and sentiment, within about this long.
_SAME_MOMENT_S = 3 * HOUR_S
# Shifts on different topics are one event if they share this many keywords, or this share of their posts.
_SHARED_WORDS, _SHARED_POSTS = 2, 0.25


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
    by_slot: dict[int, list[Found]] = defaultdict(list)
    for found in sorted(shifts, key=lambda each: (not each.event, each.shift.detected_s, each.id)):
        slots = {time_s // _SAME_MOMENT_S for time_s in (found.shift.start_s, found.shift.detected_s)}
        near = (other for slot in slots for step in (-1, 0, 1) for other in by_slot[slot + step])
        done.append(found if found.event else replace(found, event=_event(found, near)))
        for slot in slots:
            by_slot[slot].append(done[-1])
    return done


def _event(new: Found, earlier: Iterable[Found]) -> str:
    near = [other for other in earlier if _coincide(new.shift, other.shift)]
    # A topic that falls or surges a second time is news again.
    spent = {other.event for other in near if (other.key, other.shift.kind) == (new.key, new.shift.kind)}
    related = (
        other for other in near if other.event not in spent and (other.key == new.key or _alike(new, other))
    )
    first = min(
        related, key=lambda other: (other.key != new.key, other.shift.detected_s, other.id), default=None
    )
    return first.event if first else new.id


def _coincide(one: Shift, other: Shift) -> bool:
    if "flood" in (one.kind, other.kind):
        return False
    apart_s = min(abs(one.start_s - other.start_s), abs(one.detected_s - other.detected_s))
    first, second = sorted((one, other), key=lambda shift: shift.start_s)
    return apart_s <= _SAME_MOMENT_S and second.start_s <= (first.end_s or second.start_s)


def _alike(one: Found, other: Found) -> bool:
    words, others = (
        {word for term in found.words for word in term.split() if len(word) > 2} for found in (one, other)
    )
    if len(words & others) >= _SHARED_WORDS:
        return True
    if not one.sketch or not other.sketch:
        return False
    # Only hashes low enough for both sketches can be compared.
    ceiling = min(max(one.sketch), max(other.sketch))
    posts, their_posts = ({hash_ for hash_ in found.sketch if hash_ <= ceiling} for found in (one, other))
    return len(posts & their_posts) >= max(_SHARED_POSTS * min(len(posts), len(their_posts)), 1)
