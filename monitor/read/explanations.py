"""Shifts with the words and posts that explain them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import polars as pl

from ..pipeline.buckets import DAY_S, HOUR_S
from ..pipeline.copies import distinct_texts
from ..shifts import Found, Shift, keywords
from ..shifts.events import short_id
from ..topics.config import Topic
from ..topics.matcher import phrase_words
from .posts import post_shapes
from .shapes import ExplainedShift, Flood, moment

EXAMPLES_A_SHIFT = 5
_SAMPLED_POSTS = 800
_SHIFTS_AT_ONCE = 40
_SKETCH_POSTS = 24
# A baseline for words is at least a day long. On a quiet topic it reaches back for a full sample, up to this.
_LONGEST_BASELINE_S = 28 * DAY_S
# A shift of this many posts always gets a few words, even if none stands out beyond doubt.
_POSTS_FOR_WORDS, _FEWEST_WORDS = 30, 3
# One text or author is named once it has this share of a shift's posts, and this many of the sample.
_FLOOD_SHARE, _FLOOD_POSTS = 0.25, 5
# A shift that closed by age is told as lasting if it was still going on this shortly before.
_STILL_ON_S = 3 * HOUR_S
_LEANS = {"fall": "negative", "rise": "positive"}

TimeSpan = tuple[int, int]  # From and until, in seconds.


class ShiftPosts(Protocol):
    def samples(self, wanted: Sequence[tuple[Topic, TimeSpan]], size: int) -> list[pl.DataFrame]: ...
    def fetch(self, wanted: Sequence[tuple[Topic, TimeSpan, Sequence[int]]]) -> list[pl.DataFrame]: ...


def explained(shifts: Sequence[tuple[Topic, Found]], posts: ShiftPosts, until_s: int) -> list[Found]:
    """The same shifts with their words and example posts."""
    done: list[Found] = []
    for first in range(0, len(shifts), _SHIFTS_AT_ONCE):
        some = shifts[first : first + _SHIFTS_AT_ONCE]
        wanted = [(topic, span) for topic, found in some for span in _spans(found.shift, until_s)]
        samples = [
            sample.filter(~pl.col("repost")).sort("hash") for sample in posts.samples(wanted, _SAMPLED_POSTS)
        ]
        done += [
            _explain(*shift, *pair) for shift, *pair in zip(some, samples[::2], samples[1::2], strict=True)
        ]
    return done


def shift_shapes(
    shifts: Sequence[tuple[Topic, Found]],
    posts: ShiftPosts,
    until_s: int,
    *,
    examples: int | None,
    is_stopped: bool,
) -> list[ExplainedShift]:
    """Newest first. With a number of `examples`, only so many get their posts: the open, then the largest."""
    ranked = sorted(shifts, key=lambda each: (each[1].shift.end_s is not None, -each[1].shift.strength))
    wanted = [
        (topic, _spans(found.shift, until_s)[0], [*found.examples, *filter(None, [found.flood_example])])
        for topic, found in ranked[:examples]
    ]
    fetched: list[pl.DataFrame | None] = [
        *(posts.fetch(wanted) if wanted else ()),
        *[None] * (len(ranked) - len(wanted)),
    ]
    told = [_shape(*shift, some, is_stopped=is_stopped) for shift, some in zip(ranked, fetched, strict=True)]
    return sorted(told, key=lambda shift: (shift.start, shift.id), reverse=True)


def _spans(shift: Shift, until_s: int) -> tuple[TimeSpan, TimeSpan]:
    """Where to sample the posts of a shift, and those to compare them with."""
    end_s = shift.end_s or until_s
    # A fall or a rise does not know the usual rate. Half of its own stands in, since volume often rose too.
    rate = (
        shift.posts * HOUR_S / max(end_s - shift.start_s, 1) / 2 if shift.kind in _LEANS else shift.baseline
    )
    length_s = min(max(int(_SAMPLED_POSTS / max(rate, 1) * HOUR_S), DAY_S), _LONGEST_BASELINE_S)
    return (shift.start_s, end_s), (shift.start_s - length_s, shift.start_s)


def _explain(topic: Topic, found: Found, during: pl.DataFrame, before: pl.DataFrame) -> Found:
    shift = found.shift
    found = replace(found, explained_posts=shift.posts)
    if during.is_empty():
        return found
    leaning = pl.col("label") == _LEANS[shift.kind] if shift.kind in _LEANS else pl.lit(True)
    own, baseline = phrase_words(topic.tree), before["text"].to_list()
    at_least = _FEWEST_WORDS if shift.posts >= _POSTS_FOR_WORDS else 0
    # A fall is explained by its negative posts, and a rise by its positive ones, unless those give no words.
    words = keywords(during.filter(leaning)["text"].to_list(), baseline, ignore=own, at_least=at_least)
    if not words and shift.kind in _LEANS:
        words = keywords(during["text"].to_list(), baseline, ignore=own, at_least=at_least)

    texts = distinct_texts(during.select("hash", "text", "label", "fingerprint"))
    has_word = (pl.col("text").str.to_lowercase().str.contains(word, literal=True) for word in words)
    shows = pl.sum_horizontal(pl.lit(0), *has_word).clip(upper_bound=2)
    best = texts.with_columns(leans=leaning, shows=shows).sort(
        "leans", "shows", descending=True, maintain_order=True
    )
    return replace(
        _with_flood(found, during, texts),
        words=tuple(words),
        examples=tuple(best.unique("text", keep="first", maintain_order=True)["hash"].head(EXAMPLES_A_SHIFT)),
        sketch=tuple(during["hash"].head(_SKETCH_POSTS)),
    )


def _with_flood(found: Found, during: pl.DataFrame, texts: pl.DataFrame) -> Found:
    """Names the text or author behind much of a shift. Its number is scaled up from the sample."""
    authors = (
        during.drop_nulls("author")
        .group_by("author", maintain_order=True)
        .agg(pl.col("hash").first(), pl.len())
    )
    by_author = max(authors.select("len", "hash").rows(), default=(0, 0))
    by_text: tuple[int, int] = texts.select("copies", "hash").row(0)
    count, example = by_author if by_author[0] >= by_text[0] else by_text
    posts = min(round(count / len(during) * found.shift.posts), found.shift.posts)
    # Half of them must be copies by the rule, which a placeholder for an author's name does not make.
    if count < max(_FLOOD_SHARE * len(during), _FLOOD_POSTS) or found.shift.copies < posts / 2:
        return replace(found, flood_posts=0, flood_example=None)
    return replace(
        found, flood_posts=posts, flood_example=example, flood_by_author=by_author[0] >= by_text[0]
    )


def _shape(topic: Topic, found: Found, fetched: pl.DataFrame | None, *, is_stopped: bool) -> ExplainedShift:
    shift = found.shift
    posts = {} if fetched is None else dict(zip(fetched["hash"], post_shapes(fetched), strict=True))
    flood = None
    if found.flood_posts:
        sample = posts.get(found.flood_example)
        flood = Flood(
            found.flood_posts,
            text=sample.text if sample and not found.flood_by_author else None,
            author=sample.author if sample and found.flood_by_author else None,
        )
    return ExplainedShift(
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
        words=list(found.words),
        examples=[posts[hash_] for hash_ in found.examples if hash_ in posts],
        id=short_id(topic.name, found.id),  # Two names may share a query.
        event=found.event,
        live=found.live,
        incomplete=shift.incomplete or (is_stopped and shift.end_s is None),
        rank=round(shift.strength, 1),
        copies=shift.copies,
        flood=flood,
        every_s=shift.every_s,
        lasting=shift.lasting
        and (shift.closed_s or 0) - (shift.end_s or 0) <= max(_STILL_ON_S, shift.every_s),
    )
