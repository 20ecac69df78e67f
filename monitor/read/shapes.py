"""The shapes that people and programs are given: by the JSON API, in `summary.json`, and in a report."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal, overload

Sort = Literal["-time", "time", "score", "-score", "-engagement"]


@dataclass(frozen=True)
class Span:
    """From `start_s` up to, but not including, `end_s`."""

    start_s: int
    end_s: int


@dataclass(frozen=True)
class Counts:
    posts: int
    negative: int
    neutral: int
    positive: int
    unscored: int


@dataclass(frozen=True)
class Mood(Counts):
    """`net` is (positive - negative) / scored, with its 95% interval; null if nothing was scored.

    `net_once` leaves out reposts and `copies`. Both are null where copies are not known, as by language.
    """

    reposts: int
    net: float | None
    net_low: float | None
    net_high: float | None
    copies: int | None
    net_once: float | None


@dataclass(frozen=True)
class Points:
    """The fields of Mood over time, one list each. A bucket that was not counted is left out.

    `partial` marks a bucket of which only a part was counted, such as the one that is still filling.
    """

    start_s: list[int]
    end_s: list[int]
    partial: list[bool]
    posts: list[int]
    negative: list[int]
    neutral: list[int]
    positive: list[int]
    unscored: list[int]
    reposts: list[int]
    net: list[float | None]
    net_low: list[float | None]
    net_high: list[float | None]
    copies: list[int | None]
    net_once: list[float | None]


@dataclass(frozen=True)
class Series:
    """`languages` has the largest ones, and the rest as `other`."""

    topic: str
    every_s: int
    points: Points
    languages: dict[str, Points]
    coverage: list[Span]


@dataclass(frozen=True)
class Part:
    """A piece of a post's text, and its share in the score: above 0 is towards positive.

    `share` is null in a post for which none was worked out. `matched` marks what the query found.
    """

    text: str
    share: float | None
    matched: bool = False


@dataclass(frozen=True)
class Post:
    """A post and one topic's verdict on it. `url` is as its source gave it. `parts` join to `text`.

    `key` names the post to `POST /api/labels`, and `copy_key` finds its copies. `cut` says that the text was
    shortened. If a person has `corrected` the label, `model_label` is the model's.
    """

    text: str
    time: datetime | None
    source: str | None
    author: str | None
    url: str | None
    lang: str
    label: str | None
    score: float | None
    key: str = ""
    id: str | None = None
    engagement: int | None = None
    fields: dict[str, str] | None = None
    repost: bool = False
    cut: bool = False
    corrected: bool = False
    model_label: str | None = None
    copy_key: str | None = None
    copies: int | None = None
    parts: list[Part] | None = None


@dataclass(frozen=True)
class Flood:
    """So many `posts` of a shift are one text, or one author's."""

    posts: int
    text: str | None
    author: str | None


@dataclass(frozen=True)
class ExplainedShift:
    """`baseline` and `observed` are net sentiment and `size` their difference; for a surge, they are posts
    an hour and their ratio, which is at most `posts`. `end` is null while it is open. Reposts are left out
    of all of these, and copies of all but `posts`.

    Shifts of one `event` share that id. A higher `rank` matters more. `live` says that it was seen as it
    happened, `incomplete` that part of it was not counted, and `every_s` how exact its times are. A `lasting`
    one did not recover: it ended because its level became the baseline.
    """

    topic: str
    kind: Literal["fall", "rise", "surge", "flood"]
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
    id: str = ""
    event: str = ""
    live: bool = False
    incomplete: bool = False
    rank: float = 0
    copies: int = 0
    flood: Flood | None = None
    every_s: int = 60
    lasting: bool = False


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
class InputStatus:
    name: str
    state: str
    counted_until: datetime | None


@dataclass(frozen=True)
class KeepingStatus:
    """The history holds the posts from `since` to `until`."""

    state: Literal["ok", "behind", "down"]
    since: datetime | None
    until: datetime | None
    problem: str | None


@dataclass(frozen=True)
class RecountProgress:
    topic: str
    done: float


@dataclass(frozen=True)
class Status:
    """All that arrived from `complete_since` to `counted_until` is counted. `stale`: not up to now.

    `state` is live, catching_up, ended, down or archive. `unplaced` counts the posts whose own time could not
    be used. `overruled` names the processes whose topics lost to a later edit, and `topics_error` says why an
    edit of the topics file was refused.
    """

    now: datetime
    stale: bool
    complete_since: datetime | None
    counted_until: datetime | None
    last_post: datetime | None
    models: list[ModelUse]
    losses: list[Loss]
    state: str
    unplaced: int
    shifts_checked: bool = False
    inputs: list[InputStatus] = field(default_factory=list[InputStatus])
    overruled: list[str] = field(default_factory=list[str])
    topics_error: str | None = None
    history: KeepingStatus | None = None
    recounts: list[RecountProgress] = field(default_factory=list[RecountProgress])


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
    shifts: list[ExplainedShift]
    floods: list[ExplainedShift]
    status: Status
    unread: str | None = None  # In a replay: why some of the input is missing.


@dataclass(frozen=True)
class WindowMood(Mood):
    """`partial`: the topic was counted for only a part of the window."""

    partial: bool


@dataclass(frozen=True)
class Window(WindowMood):
    languages: dict[str, Mood]


@dataclass(frozen=True)
class Windows:
    """Topic to rolling window. A window is null if it was not counted, or counting is too far behind."""

    status: Status
    topics: dict[str, dict[str, Window | None]]


@dataclass(frozen=True)
class TopicDefinition:
    """`origin` is "file" for --topic and --topics, and "api" for the page and the API."""

    name: str
    query: str
    origin: str


@dataclass(frozen=True)
class TopicGlance(TopicDefinition):
    """`windows` are the rolling ones, or for an archive the one window `all`."""

    counted_since: datetime | None
    coverage: list[Span]
    windows: dict[str, WindowMood | None]
    trend: Points | None


@dataclass(frozen=True)
class About:
    """What this server or report is of, and what it can do. Unless `searchable`, posts are only sampled."""

    kind: Literal["live", "archive"]
    title: str | None
    archive: str | None
    timezone: str | None
    searchable: bool
    fields: list[str]
    min_every_s: int
    writable: bool = False
    needs_token: bool = False


@dataclass(frozen=True)
class Overview:
    status: Status
    synthetic: bool
    topics: list[TopicGlance]
    shifts: list[ExplainedShift]


@dataclass(frozen=True)
class TopicTable:
    """One window of every topic, a list for each column. `shifts` has every open one, then the largest."""

    status: Status
    synthetic: bool
    about: About
    window: str
    topics: dict[str, list[str | bool | int | float | None]]
    shifts: list[ExplainedShift]
    shifts_total: int


@dataclass(frozen=True)
class PostPage:
    """`sampled`: `posts` are drawn from a sample. `estimated`: `total` is not exact.

    `next` is the following page's cursor. Posts from before `since` are not kept.
    """

    total: int
    posts: list[Post]
    next: str | None
    sampled: bool
    estimated: bool
    since: datetime | None


@dataclass(frozen=True)
class Entry:
    """A phrase, hashtag, link or author.

    `select` has the parameters that open its posts, and `query` leaves them out when it is put after NOT.
    """

    value: str
    posts: int
    negative: int
    positive: int
    net: float | None
    select: dict[str, str]
    query: str | None


@dataclass(frozen=True)
class Breakdown:
    """If `sampled`, counts are estimates, `distinct_authors` is a floor and `once` is null."""

    total: int
    sampled: bool
    mood: Mood
    once: Mood | None
    distinct_authors: int
    phrases: dict[str, list[Entry]]
    hashtags: list[Entry]
    links: list[Entry]
    authors: list[Entry]
    copied: list[Post]
    engaging: list[Post]


@dataclass(frozen=True)
class Period:
    """`mood` is null if none of the span was counted, and `partial` if only some of it was."""

    span: Span
    mood: Mood | None
    partial: bool


@dataclass(frozen=True)
class RangeFigures(Period):
    topic: str
    before: Period | None


@dataclass(frozen=True)
class Day(Span):
    mood: Mood


@dataclass(frozen=True)
class FieldShare:
    """A topic's posts with one value of a field, and their share of all the topics' posts with that value."""

    value: str | None
    mood: Mood
    share: float


@dataclass(frozen=True)
class ComparedTopic:
    """`share` is of voice: its part of the compared topics' posts. `mood` is null if it was not counted."""

    topic: str
    mood: Mood | None
    share: float | None
    worst_day: Day | None
    complaints: list[Entry]
    split: list[FieldShare]


@dataclass(frozen=True)
class Comparison:
    """Only time that was counted for every topic is compared. `span` is from the first of it to the last."""

    span: Span
    field: str | None
    topics: list[ComparedTopic]


@dataclass(frozen=True)
class Preview:
    total: int
    sampled: bool
    mood: Mood
    every_s: int
    points: Points
    posts: list[Post]


@dataclass(frozen=True)
class Estimate:
    """Net sentiment as people would label it, with a 95% interval that includes the model's error."""

    net: float
    net_low: float
    net_high: float


@dataclass(frozen=True)
class TopicCheck:
    """`posts` are the next ones to label, with no verdict. `estimate` is null under `needed` labels.

    `total` and `model` are null if no posts were asked for and the topic has no random labels.
    """

    total: int | None
    labelled: int
    needed: int
    model: Mood | None
    estimate: Estimate | None
    posts: list[Post]


@dataclass(frozen=True)
class FrozenComplaints:
    """A topic's complaints beside each set of rivals, as places in `entries`.

    A key of `by_rivals` is the rivals' places in the report's list of these, such as "0,2".
    """

    topic: str
    entries: list[Entry]
    by_rivals: dict[str, list[int]]


@dataclass(frozen=True)
class FrozenPage:
    """All that `report.html` holds. `series`, `examples` and `breakdowns` are by topic."""

    summary: Summary
    timezone: str
    about: About
    topics: list[TopicGlance]
    series: dict[str, Series]
    examples: dict[str, list[Post]]
    breakdowns: dict[str, Breakdown]
    complaints: list[FrozenComplaints]
    chart_note: str | None


@overload
def moment(time_s: float) -> datetime: ...
@overload
def moment(time_s: float | None) -> datetime | None: ...
def moment(time_s: float | None) -> datetime | None:
    return None if time_s is None else datetime.fromtimestamp(int(time_s), UTC)
