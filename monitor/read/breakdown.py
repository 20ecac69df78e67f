"""What a set of posts is about, and who wrote them."""

from collections.abc import Sequence

import polars as pl

from ...model import Classifier
from ..pipeline.copies import distinct_texts
from ..pipeline.match import Pipeline
from ..shifts import keywords
from ..topics.config import Topic
from ..topics.matcher import phrase_words
from ..topics.parser import QueryError
from .posts import post_shapes
from .questions import LINKS, Found, is_copy_of
from .sentiment import as_cells, counted_once, mood_of, moods
from .shapes import Breakdown, Entry, Post

ENTRIES = 10
POSTS_SHOWN = 5
# Phrases are chosen from so many posts on each side, and then counted in all of them.
_POSTS_FOR_PHRASES = 1500
# Scrapers run a picture's link into the tag before it.
_HASHTAGS = (
    pl.col("text")
    .str.replace_all(r"https?://\S+|pic\.twitter\.com/\S+", " ")
    .str.extract_all(r"\B#\w*\p{L}\w*")
)


def breakdown(found: Found, topic: Topic, classifier: Classifier) -> Breakdown:
    cells = as_cells(found.posts)
    phrases = {label: _phrases(cells, label, topic) for label in ("negative", "positive")}
    tagged = cells.filter(pl.col("text").str.contains("#", literal=True))
    tags = _commonest(tagged.select(value=_HASHTAGS.list.eval(pl.element().str.to_lowercase())))
    counted = _query_entries(found, [*phrases["negative"], *phrases["positive"], *tags], classifier)
    linking = cells.filter(pl.col("text").str.contains(r"/|(?i:www)\.")).with_columns(value=LINKS)
    links = linking.with_columns(pl.col("value").list.unique()).explode("value")
    return Breakdown(
        total=found.total,
        sampled=not found.is_whole,
        mood=mood_of(cells, scale=found.scale),
        once=mood_of(counted_once(cells)) if found.is_whole else None,
        distinct_authors=cells["author"].drop_nulls().n_unique(),
        phrases={label: _among(counted, some, label) for label, some in phrases.items()},
        hashtags=_among(counted, tags, "posts"),
        links=[
            Entry(link, *counts, {"link": link}, None)
            for link, *counts in _counts(links, _commonest(linking.select("value")), found.scale)
        ],
        authors=[
            Entry(author, *counts, {"author": author}, None if '"' in author else f'author:"{author}"')
            for author, *counts in _counts(
                cells.with_columns(value="author"),
                _commonest(cells.select(value=pl.concat_list("author")), 1),
                found.scale,
            )
        ],
        copied=_most_copied(found),
        engaging=post_shapes(
            cells.filter(pl.col("engagement") > 0)
            .top_k(POSTS_SHOWN, by=["engagement", "hash"])
            .sort("engagement", "hash", descending=True)
        ),
    )


def complaints(found: Found, topic: Topic, classifier: Classifier) -> list[Entry]:
    """The phrases that set the negative posts apart from the rest."""
    phrases = _phrases(found.posts, "negative", topic)
    return _among(_query_entries(found, phrases, classifier), phrases, "negative")


def _phrases(posts: pl.DataFrame, label: str, topic: Topic) -> list[str]:
    texts = posts.select("label", "hash", "text", "repost").filter(~pl.col("repost"))
    own, others = (
        texts.filter(side).bottom_k(_POSTS_FOR_PHRASES, by="hash").sort("hash")["text"].to_list()
        for side in (pl.col("label") == label, pl.col("label") != label)
    )
    return keywords(own, others, ignore=phrase_words(topic.tree), limit=ENTRIES)


def _commonest(lists: pl.DataFrame, fewest: int = 2) -> list[str]:
    """The values that most posts have in their list."""
    counts = lists["value"].list.unique().explode().drop_nulls().value_counts(name="posts")
    top = counts.filter(pl.col("posts") >= fewest).sort("posts", "value", descending=[True, False])
    return top["value"].head(ENTRIES).to_list()


def _counts(
    cells: pl.DataFrame, values: Sequence[str], scale: float
) -> list[tuple[str, int, int, int, float | None]]:
    rows = pl.DataFrame({"value": values}, {"value": pl.String})
    found = moods(cells.filter(pl.col("value").is_in(values)), rows, scale=scale)
    return found.select("value", "posts", "negative", "positive", "net").rows()


def _query_entries(found: Found, phrases: Sequence[str], classifier: Classifier) -> dict[str, Entry]:
    """Each phrase is counted by its own query, so that the count is that of the posts which it opens."""
    queries = {phrase: query for phrase in phrases if (query := _query(phrase))}
    if not queries:
        return {}
    matches = Pipeline(classifier, list(queries.values())).matching(found.posts)
    cells = as_cells(found.posts.select("label", "repost", "copy")[matches["row"]])
    keys = [query.key for query in queries.values()]
    counts = _counts(cells.with_columns(value=matches["topic"].cast(pl.String)), keys, found.scale)
    return {
        phrase: Entry(phrase, *row[1:], {"q": query.query}, query.query)
        for (phrase, query), row in zip(queries.items(), counts, strict=True)
    }


def _query(phrase: str) -> Topic | None:
    query = Topic(phrase, f'"{phrase}"')
    try:
        _ = query.tree
    except QueryError:
        return None
    return query


def _among(entries: dict[str, Entry], values: Sequence[str], by: str) -> list[Entry]:
    found = (entries[value] for value in values if value in entries and entries[value].posts)
    return sorted(found, key=lambda entry: -getattr(entry, by))


def _most_copied(found: Found) -> list[Post]:
    """Counted by `copy_of`, so that the count is that of the posts which it opens."""
    posts = found.posts.filter(pl.col("fingerprint") > 0).sort("time_ms", "hash")
    top = distinct_texts(posts).head(POSTS_SHOWN)
    counts = [posts.select(is_copy_of(fingerprint).sum()).item() for fingerprint in top["fingerprint"]]
    top = top.with_columns(copies=pl.Series(counts, dtype=pl.Int64)).filter(pl.col("copies") > 1)
    scaled = (pl.col("copies") * found.scale).round().cast(pl.Int64)
    return post_shapes(top.sort("copies", descending=True, maintain_order=True).with_columns(scaled))
