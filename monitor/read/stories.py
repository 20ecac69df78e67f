"""Shifts with the words and posts that explain them. `serve` and `replay` both come through here."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl

from ...model import Classifier
from ...model.words import LINK
from ..pipeline.buckets import DAY_S
from ..pipeline.tally import Example
from ..shifts import Shift, find_shifts, telling_words
from ..topics.config import Topic
from ..topics.matcher import phrase_words
from .sentiment import class_counts
from .shapes import Part, Post, ShiftStory, moment

EXAMPLES_A_SHIFT = 5
_TELLING_CHARACTERS = 40

Span = tuple[int, int]  # From and until, in seconds.


def shifts_by_topic(
    hours: pl.DataFrame,
    minutes: pl.DataFrame,
    since_s: Mapping[str, int],
    *,
    until_s: int,
    minutes_since_s: int,
) -> dict[str, list[Shift]]:
    """From cells, for each topic key in `since_s`. Reposts are left out: a burst is one opinion."""

    def by_topic(cells: pl.DataFrame) -> dict[tuple[str, ...], pl.DataFrame]:
        counts = class_counts(cells.filter(~pl.col("repost")), ["topic", "start_s"]).sort("start_s")
        return counts.partition_by("topic", as_dict=True)

    topic_minutes = by_topic(minutes)
    return {
        key: find_shifts(
            topic_hours,
            topic_minutes.get((key,), topic_hours.clear()),
            since_s=since_s[key],
            until_s=until_s,
            minutes_since_s=minutes_since_s,
        )
        for (key,), topic_hours in by_topic(hours).items()
    }


def spans(shift: Shift, until_s: int) -> tuple[Span, Span]:
    """Where to sample the posts of a shift, and those to compare them with."""
    before_s = max(shift.baseline_start_s, shift.start_s - DAY_S)
    return (shift.start_s, shift.end_s or until_s), (before_s, shift.start_s)


def explain(
    topic: Topic, shift: Shift, during: Sequence[Example], before: Sequence[Example]
) -> tuple[list[str], list[int]]:
    """Its telling words, and the places in `during` of the posts that show them best."""
    words = telling_words(
        [post.text for post in during], [post.text for post in before], ignore=phrase_words(topic.tree)
    )
    label = {"fall": "negative", "rise": "positive"}.get(shift.kind)
    texts = (" ".join(re.sub(rf"{LINK}|[@#]\w+", "", post.text).lower().split()) for post in during)
    # Copies of a headline differ in their links, handles and last words.
    distinct = {text[:_TELLING_CHARACTERS]: (place, text) for place, text in enumerate(texts)}
    ranks = {
        place: (during[place].label == label, min(2, sum(word.lower() in text for word in words)))
        for place, text in distinct.values()
    }
    return words, sorted(ranks, key=ranks.__getitem__, reverse=True)[:EXAMPLES_A_SHIFT]


def story(topic: Topic, shift: Shift, words: list[str], examples: Sequence[Example]) -> ShiftStory:
    return ShiftStory(
        topic=topic.name,
        kind=shift.kind,
        start=moment(shift.start_s),
        detected=moment(shift.detected_s),
        peak=moment(shift.peak_s),
        end=moment(shift.end_s),
        baseline=round(shift.baseline, 4),
        observed=round(shift.observed, 4),
        size=round(shift.size, 4),
        posts=shift.posts,
        excess_posts=shift.excess_posts,
        words=words,
        examples=[shown(example) for example in examples],
    )


def shown(post: Example) -> Post:
    score = None if post.score is None else round(post.score, 3)
    return Post(
        post.text,
        moment(post.time_ms / 1000),
        post.source,
        post.author,
        post.url,
        post.lang,
        post.label,
        score,
    )


def highlighted(posts: Sequence[Post], classifier: Classifier, *, orders: int = 8) -> list[Post]:
    """The same posts, cut into parts at the words that have a share in the score."""
    marked: list[Post] = []
    for post, shares in zip(
        posts, classifier.explain([post.text for post in posts], orders=orders), strict=True
    ):
        parts, at = list[Part](), 0
        for word in shares:
            if abs(word.share) >= 0.02 and not re.match(LINK, word.word):
                parts += [Part(post.text[at : word.start], 0), Part(word.word, round(word.share, 2))]
                at = word.end
        parts.append(Part(post.text[at:], 0))
        marked.append(replace(post, parts=[part for part in parts if part.text]))
    return marked
