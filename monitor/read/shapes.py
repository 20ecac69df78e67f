"""The shapes that people and programs are given: by the JSON API, in `summary.json`, and in a report."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal, overload


@dataclass(frozen=True)
class Counts:
    posts: int
    negative: int
    neutral: int
    positive: int
    unscored: int


@dataclass(frozen=True)
class Mood(Counts):
    """`net` is (positive - negative) / scored, with its 95% interval; null if nothing was scored."""

    reposts: int
    net: float | None
    net_low: float | None
    net_high: float | None


@dataclass(frozen=True)
class Points:
    """The fields of Mood over time, one list each."""

    start_s: list[int]
    posts: list[int]
    negative: list[int]
    neutral: list[int]
    positive: list[int]
    unscored: list[int]
    reposts: list[int]
    net: list[float | None]
    net_low: list[float | None]
    net_high: list[float | None]


@dataclass(frozen=True)
class Series:
    """`languages` has the largest ones, and the rest as `other`."""

    topic: str
    every_s: int
    points: Points
    languages: dict[str, Points]


@dataclass(frozen=True)
class Part:
    """A piece of a post's text, and its share in the score: above 0 is towards positive."""

    text: str
    share: float


@dataclass(frozen=True)
class Post:
    """An example post. `url` is as its source gave it. `parts` join to `text`, where they are given."""

    text: str
    time: datetime
    source: str | None
    author: str | None
    url: str | None
    lang: str
    label: str
    score: float | None
    parts: list[Part] | None = None


@dataclass(frozen=True)
class ShiftStory:
    """`baseline` and `observed` are net sentiment and `size` their difference; for a surge, they are posts
    an hour and their ratio. `end` is null while it is open. Reposts are left out of all of these."""

    topic: str
    kind: Literal["fall", "rise", "surge"]
    start: datetime
    detected: datetime
    peak: datetime
    end: datetime | None
    baseline: float
    observed: float
    size: float
    posts: int
    excess_posts: int
    words: list[str]
    examples: list[Post]


@dataclass(frozen=True)
class Loss:
    """Kafka records that could not be read. `records` is null if their number is unknown."""

    partition: str
    reason: str
    records: int | None
    until: datetime


@dataclass(frozen=True)
class ModelUse:
    model: str
    since: datetime


@dataclass(frozen=True)
class Status:
    """All that arrived from `complete_since` to `counted_until` is counted. `stale`: not up to now."""

    now: datetime
    stale: bool
    complete_since: datetime | None
    counted_until: datetime | None
    last_post: datetime | None
    models: list[ModelUse]
    losses: list[Loss]


@dataclass(frozen=True)
class Summary:
    """`read` is `counted` plus all of `dropped`. `undated` and `future` posts are among the counted."""

    read: int
    counted: int
    dropped: dict[str, int]
    undated: int
    future: int
    topics: dict[str, Counts]
    queries: dict[str, str]
    model: str | None
    shifts: list[ShiftStory]
    status: Status
    unread: str | None = None  # In a replay: why some of the input is missing.


@dataclass(frozen=True)
class Window(Mood):
    languages: dict[str, Mood]


@dataclass(frozen=True)
class Windows:
    """Topic to rolling window. A window is null while the workers are too far behind for it to be true."""

    status: Status
    topics: dict[str, dict[str, Window | None]]


@dataclass(frozen=True)
class TopicGlance:
    """`windows` are the rolling ones (null if stale), or in a report the one window `all`."""

    name: str
    query: str
    counted_since: datetime | None
    windows: dict[str, Mood | None]
    trend: Points


@dataclass(frozen=True)
class Overview:
    status: Status
    synthetic: bool
    topics: list[TopicGlance]
    shifts: list[ShiftStory]


@dataclass(frozen=True)
class Report:
    """All that `report.html` holds. `series` and `examples` are by topic."""

    summary: Summary
    timezone: str
    topics: list[TopicGlance]
    series: dict[str, Series]
    examples: dict[str, list[Post]]


@overload
def moment(time_s: float) -> datetime: ...
@overload
def moment(time_s: float | None) -> datetime | None: ...
def moment(time_s: float | None) -> datetime | None:
    return None if time_s is None else datetime.fromtimestamp(int(time_s), UTC)
