"""Frames of posts as people get them: a page at a time, with marked words, or as a table."""

import re
from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np
import polars as pl

from ...ingest.items import SOURCE_NAME, kept_field
from ...model import Classifier, WordShare
from ...model.words import LINK, split_words
from ..pipeline.match import Pipeline
from ..topics.config import Topic
from .grid import local_time
from .questions import BadQuestion
from .shapes import Part, Post, Sort, moment

MAX_SHOWN_CHARACTERS = 5000
MAX_AUTHOR_CHARACTERS = 200
# A word that moves the score by less is not marked.
_LEAST_SHARE = 0.02
# Shapley values cost the square of a text's length for each order of its words, so much text gets one order.
_ORDERS, _CHARACTERS_AT_ALL_ORDERS = 8, 10_000
# About a second's work: 20 posts of 300 words, or 1,200 of 40. Beyond it, the longest posts get no shares.
_SQUARED_WORDS = 2_000_000

_LINK = re.compile(LINK)
_LAST = 2**62
_MILLIONTHS = (pl.col("score") * 1e6).cast(pl.Int64)
_RANKS: dict[Sort, pl.Expr] = {
    "-time": -pl.col("time_ms"),
    "time": pl.col("time_ms"),
    "score": _MILLIONTHS,
    "-score": -_MILLIONTHS,
    "-engagement": -pl.col("engagement"),
}


def page_of(
    posts: pl.DataFrame, sort: Sort, limit: int, cursor: str | None
) -> tuple[pl.DataFrame, str | None]:
    """A page, and the next one's cursor: its last post's rank and hash, so that new posts shift nothing."""
    ranked = posts.with_columns(rank=_RANKS[sort].fill_null(_LAST))
    if cursor:
        rank, hash_ = parse_cursor(cursor)
        is_later = (pl.col("rank") == rank) & (pl.col("hash") > pl.lit(hash_, pl.UInt64))
        ranked = ranked.filter((pl.col("rank") > rank) | is_later)
    page = ranked.bottom_k(limit, by=["rank", "hash"]).sort("rank", "hash")
    following = f"{page['rank'][-1]}.{page['hash'][-1]:016x}" if len(ranked) > limit else None
    return page.drop("rank"), following


def parse_cursor(cursor: str) -> tuple[int, int]:
    found = re.fullmatch(r"(-?[0-9]{1,19})\.([0-9a-f]{16})", cursor)
    if not found or abs(int(found[1])) > _LAST:
        raise BadQuestion("the cursor must be the `next` of an earlier answer")
    return int(found[1]), int(found[2], 16)


def post_shapes(posts: pl.DataFrame) -> list[Post]:
    shown = posts.with_columns(SOURCE_NAME, pl.col("author").str.head(MAX_AUTHOR_CHARACTERS))
    return [
        Post(
            text=post["text"][:MAX_SHOWN_CHARACTERS],
            time=moment(post["time_ms"] and post["time_ms"] / 1000),
            source=post["source"],
            author=post["author"],
            url=post["url"],
            lang=post["lang"],
            label=post["label"],
            score=post["score"] and round(post["score"], 3),
            key=f"{post['hash']:016x}",
            id=post["id"],
            engagement=post["engagement"],
            fields=post["fields"] and msgspec.json.decode(post["fields"]),
            repost=post["repost"],
            cut=post.get("cut") or len(post["text"]) > MAX_SHOWN_CHARACTERS,
            corrected=post["model_label"] != post["label"],
            model_label=post["model_label"],
            copy_key=f"{post['fingerprint']:016x}" if post["fingerprint"] else None,
            copies=post.get("copies"),
        )
        for post in shown.iter_rows(named=True)
    ]


def marked(
    posts: Sequence[Post],
    topics: Sequence[Topic],
    classifier: Classifier,
    *,
    within: Topic | None = None,
    shares: bool = True,
) -> list[Post]:
    """The posts, each with its topic, cut into parts at the words that matched or that moved the score."""
    if not posts:
        return []
    pipeline = Pipeline(classifier, [*topics, *([within] if within else [])])
    texts, keys = [post.text for post in posts], [topic.key for topic in topics]
    matched = pipeline.matched_spans(texts, keys)
    if within:
        searched = pipeline.matched_spans(texts, [within.key] * len(texts))
        matched = [own + more for own, more in zip(matched, searched, strict=True)]
    words = _word_shares(pipeline, texts, keys) if shares else {}
    return [
        replace(post, parts=_parts(post.text, words.get(row), matched[row])) for row, post in enumerate(posts)
    ]


def _word_shares(pipeline: Pipeline, texts: Sequence[str], keys: Sequence[str]) -> dict[int, list[WordShare]]:
    """By row, for as many of the texts as can be afforded."""
    lengths = split_words(pl.Series(texts, dtype=pl.String)).lengths
    shortest_first = lengths.argsort(kind="stable")
    is_afforded = np.cumsum(lengths[shortest_first] ** 2) <= _SQUARED_WORDS
    is_afforded[0] = True
    rows: list[int] = shortest_first[is_afforded].tolist()
    orders = _ORDERS if sum(map(len, texts)) <= _CHARACTERS_AT_ALL_ORDERS else 1
    shares = pipeline.explain([texts[row] for row in rows], [keys[row] for row in rows], orders=orders)
    return dict(zip(rows, shares, strict=True))


def _parts(text: str, words: Sequence[WordShare] | None, matched: Sequence[tuple[int, int]]) -> list[Part]:
    """Both kinds of mark are on whole words."""
    unmarked = None if words is None else 0
    shares = {
        (word.start, word.end): round(word.share, 2)
        for word in words or ()
        if abs(word.share) >= _LEAST_SHARE and not _LINK.match(word.word)
    }
    parts, at = list[Part](), 0
    for start, end in sorted({*shares, *matched}):
        if start > at:
            parts.append(Part(text[at:start], unmarked))
        if start >= at:
            parts.append(Part(text[start:end], shares.get((start, end), unmarked), (start, end) in matched))
            at = end
    return [*parts, Part(text[at:], unmarked)] if at < len(text) else parts


def post_table(
    posts: pl.DataFrame, timezone: str, field_names: Sequence[str], more: Sequence[pl.Expr] = ()
) -> pl.DataFrame:
    """The columns of `scored_posts`, from posts whose `topic` is a name. Kept fields come last."""
    table = posts.select(
        "topic",
        "id",
        local_time(pl.col("created_at_ms") // 1000, timezone).alias("created_at"),
        pl.col("lang", "label").cast(pl.String),
        pl.col("score").round(4),
        "repost",
        SOURCE_NAME,
        "author",
        "url",
        "text",
        "engagement",
        *more,
    )
    kept = [
        kept_field(name).alias(f"field_{name}" if name.lower() in table.columns else name)
        for name in field_names
    ]
    return table.hstack(posts.select(kept)) if kept else table
