"""Freezes what a Reader gives into as much as one file can hold."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import combinations
from threading import Event

import polars as pl

from ....model import Classifier
from ...read import series, shapes
from ...read.archive import ArchiveStore
from ...read.breakdown import COMPLAINT_POSTS, Complaints, breakdown
from ...read.grid import Grid
from ...read.posts import marked, post_shapes
from ...read.questions import Question
from ...read.reader import Reader
from ...topics.config import Topic

# A browser must open the report, so these are shared out among the topics.
POINTS, EXAMPLES, BREAKDOWN_POSTS = 60_000, 1200, 10_000
FEWEST_EXAMPLES, MOST_BREAKDOWNS = 2, 10
# The page compares up to six topics (MOST_TOPICS in comparison.js).
_MOST_RIVALS = 5
# With more topics than this, there are no breakdowns, complaints, series by language or separate trends.
_FEW_TOPICS = 100
# A post of a shift is so many times likelier to be an example than it would otherwise be.
_SHIFT_WEIGHT = 3


def chart_grid(store: ArchiveStore, grid: Grid, *, is_asked_for: bool) -> tuple[Grid, str | None]:
    """The charts' buckets, and a note if they had to be wider than those that were asked for."""
    timeline, points = store.timeline, POINTS // len(store.snapshot().topics)
    if (timeline.end_s - timeline.start_s) / grid.every_s <= points:
        return grid, None
    wider = timeline.grid(points)
    if wider.every_s <= grid.every_s:
        return grid, None
    note = f"The charts have buckets of {wider}: {grid} would not fit in one file. The tables have {grid}."
    return wider, note if is_asked_for else None


def freeze(
    reader: Reader,
    store: ArchiveStore,
    classifier: Classifier,
    summary: shapes.Summary,
    grid: Grid,
    note: str | None,
) -> shapes.FrozenPage:
    snapshot, timeline = store.snapshot(), store.timeline
    topics, are_few = snapshot.topics, len(snapshot.topics) <= _FEW_TOPICS
    edges = grid.edges(timeline.start_s, timeline.end_s)
    largest = _largest_first(topics, summary)[:MOST_BREAKDOWNS]
    with ThreadPoolExecutor(1) as other_core:
        examples = other_core.submit(_examples, store, classifier, grid, summary)
        return shapes.FrozenPage(
            summary=summary,
            timezone=timeline.timezone,
            about=replace(reader.about(), searchable=False, min_every_s=grid.every_s),
            topics=reader.topics(trends=are_few),
            series=series.of_topics(snapshot, topics, grid.every_s, edges, by_language=are_few),
            breakdowns=_breakdowns(store, classifier, largest) if are_few else {},
            complaints=_complaints(store, classifier, largest) if are_few and len(largest) > 1 else [],
            examples=examples.result(),
            chart_note=note,
        )


def _breakdowns(
    store: ArchiveStore, classifier: Classifier, topics: Sequence[Topic]
) -> dict[str, shapes.Breakdown]:
    answers = store.answers(topics, BREAKDOWN_POSTS // len(topics))
    return {t.name: breakdown(found, t, classifier) for t, found in zip(topics, answers, strict=True)}


def _complaints(
    store: ArchiveStore, classifier: Classifier, topics: Sequence[Topic]
) -> list[shapes.FrozenComplaints]:
    """Those of every comparison of these topics, so that the report has only to look them up."""
    span = store.snapshot().usual_span
    found = {t: store.find(Question(t, span.start_s, span.end_s), COMPLAINT_POSTS, Event()) for t in topics}
    complaints = Complaints(found, classifier)

    def frozen(topic: Topic) -> shapes.FrozenComplaints:
        others = [place for place, other in enumerate(topics) if other != topic]
        listed = {
            ",".join(map(str, rivals)): complaints.of(topic, [topics[place] for place in rivals])
            for count in range(1, _MOST_RIVALS + 1)
            for rivals in combinations(others, count)
        }
        entries = {entry.value: entry for some in listed.values() for entry in some}
        places = {value: place for place, value in enumerate(entries)}
        by_rivals = {rivals: [places[entry.value] for entry in some] for rivals, some in listed.items()}
        return shapes.FrozenComplaints(topic.name, list(entries.values()), by_rivals)

    return list(map(frozen, topics))


def _examples(
    store: ArchiveStore, classifier: Classifier, grid: Grid, summary: shapes.Summary
) -> dict[str, list[shapes.Post]]:
    """Priority sampling (Duffield, Lund and Thorup 2007), which is uniform within each bucket.

    A bucket's share follows the square root of its posts: busy ones get most, and quiet ones still get some.
    Undated posts are one more bucket.
    """
    snapshot = store.snapshot()
    topics, cells = snapshot.topics, snapshot.minutes
    sizes = cells.group_by("topic", grid.bucket_start(pl.col("start_s"))).agg(pl.col("posts").sum())
    keys, now = {topic.name: topic.key for topic in topics}, shapes.moment(snapshot.now_s)
    shifted = {
        (keys[shift.topic], int(start_s), _SHIFT_WEIGHT)
        for shift in summary.shifts
        for start_s in grid.edges(int(shift.start.timestamp()), int((shift.end or now).timestamp()))[:-1]
    }
    schema = {"topic": cells.schema["topic"], "start_s": pl.Int64, "boost": pl.Int64}
    boosted = sizes.join(pl.DataFrame(list(shifted), schema, orient="row"), ["topic", "start_s"], "left")
    weights = boosted.select("topic", "start_s", weight=pl.col("boost").fill_null(1) / pl.col("posts").sqrt())

    def ranked(matches: pl.DataFrame) -> pl.DataFrame:
        voices = matches.filter(~pl.col("repost")).with_columns(grid.bucket_start(pl.col("time_ms") // 1000))
        weighed = voices.join(weights, ["topic", "start_s"], nulls_equal=True)
        return weighed.with_columns(group="topic", rank=pl.col("hash") / pl.col("weight"))

    drawn = store.draw(topics, ranked, max(EXAMPLES // len(topics), FEWEST_EXAMPLES))
    return _marked_by_topic(drawn, _largest_first(topics, summary), classifier)


def _largest_first(topics: Sequence[Topic], summary: shapes.Summary) -> list[Topic]:
    return sorted(topics, key=lambda topic: -summary.topics[topic.name].posts)


def _marked_by_topic(
    drawn: pl.DataFrame, topics: Sequence[Topic], classifier: Classifier
) -> dict[str, list[shapes.Post]]:
    """Marks cost far more than scores, so only the posts of the first `topics` get them."""
    first = {topic.key: topic for topic in topics[:_FEW_TOPICS]}
    is_first = pl.col("topic").is_in(list(first))
    chosen, others = drawn.filter(is_first), drawn.filter(~is_first)
    posts = marked(post_shapes(chosen), [first[key] for key in chosen["topic"]], classifier) + post_shapes(
        others
    )
    found: dict[str, list[shapes.Post]] = {topic.key: [] for topic in topics}
    for key, post in zip([*chosen["topic"], *others["topic"]], posts, strict=True):
        found[key].append(post)
    return {topic.name: found[topic.key] for topic in topics}
