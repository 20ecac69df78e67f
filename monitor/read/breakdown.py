"""What a set of posts is about, and who wrote them. Each count is that of the posts which its entry opens."""

from collections.abc import Callable, Mapping, Sequence

import polars as pl

from ...model import Classifier
from ..pipeline.match import Pipeline
from ..shifts import keywords
from ..topics.config import Topic
from ..topics.matcher import phrase_words
from ..topics.parser import QueryError, parse
from .posts import post_shapes
from .questions import LINKS, Answer, is_copy_of
from .sentiment import counted_once, mood_of, moods
from .shapes import Breakdown, Entry, Post

ENTRIES = 10
POSTS_SHOWN = 5
# Phrases are chosen from so many posts on each side, and then counted in all of them.
_POSTS_FOR_PHRASES = 3000
# A phrase that scores this much by itself is a verdict. The most telling stay even so, like "fraud".
_VERDICT_SCORE, _ALWAYS_LISTED = 0.6, 2
# Scrapers run a picture's link into the tag before it.
_HASHTAGS = (
    pl.col("text")
    .str.replace_all(r"https?://\S+|pic\.twitter\.com/\S+", " ")
    .str.to_lowercase()
    .str.extract_all(r"(?-u:\B)#\w+")
)

# For an entry's value, the parameters that open its posts and the query that leaves them out.
_Opening = Callable[[str], tuple[dict[str, str], str | None]]


def breakdown(found: Answer, topic: Topic, classifier: Classifier) -> Breakdown:
    cells = found.cells
    negative, positive = (_phrases(cells, label, topic, classifier) for label in ("negative", "positive"))
    tagged = _each_value(cells.filter(pl.col("text").str.contains("#", literal=True)), _HASHTAGS)
    own = [f"#{word.lstrip('#')}" for word in phrase_words(topic.tree)]
    tags = _commonest(tagged.filter(pl.col("value").str.contains(r"\p{L}"), ~pl.col("value").is_in(own)))
    sought = _sought(found, [*negative, *positive, *tags], classifier)
    links = _each_value(cells.filter(pl.col("text").str.contains_any(["/", "www.", "WWW."])), LINKS)
    authors = cells.with_columns(value="author")
    engaging = cells.filter(pl.col("engagement") > 0).top_k(POSTS_SHOWN, by=["engagement", "hash"])
    return Breakdown(
        total=found.total,
        sampled=not found.is_whole,
        mood=mood_of(cells, scale=found.scale),
        once=mood_of(counted_once(cells)) if found.knows_copies else None,
        distinct_authors=cells["author"].drop_nulls().n_unique(),
        phrases={
            "negative": _ranked(sought, negative, lambda entry: entry.negative),
            "positive": _ranked(sought, positive, lambda entry: entry.positive),
        },
        hashtags=_ranked(sought, tags, lambda entry: entry.posts),
        links=_entries(links, _commonest(links), found.scale, lambda link: ({"link": link}, None)),
        authors=_entries(authors, _commonest(authors, fewest=1), found.scale, _by_author),
        copied=_most_copied(found),
        engaging=post_shapes(engaging.sort("engagement", "hash", descending=True)),
    )


def complaints(found: Answer, topic: Topic, classifier: Classifier) -> list[Entry]:
    """The phrases that set the negative posts apart from the rest."""
    phrases = _phrases(found.posts, "negative", topic, classifier)
    return _ranked(_sought(found, phrases, classifier), phrases, lambda entry: entry.negative)


def _phrases(posts: pl.DataFrame, label: str, topic: Topic, classifier: Classifier) -> list[str]:
    """What sets the posts of a label apart, with subjects ("job cuts") ahead of bare verdicts ("awful")."""
    texts = posts.select("label", "hash", "text", "repost").filter(~pl.col("repost"))
    own, others = (
        texts.filter(side).bottom_k(_POSTS_FOR_PHRASES, by="hash").sort("hash")["text"].to_list()
        for side in (pl.col("label") == label, pl.col("label") != label)
    )
    telling = keywords(own, others, ignore=phrase_words(topic.tree), limit=3 * ENTRIES, unlisted=True)
    rest = telling[_ALWAYS_LISTED:]
    is_verdict = (
        classifier.score_texts(pl.Series(rest, dtype=pl.String))["score"].abs() >= _VERDICT_SCORE
    ).fill_null(False)
    subjects_first = sorted(zip(is_verdict, rest, strict=True), key=lambda pair: pair[0])
    return [*telling[:_ALWAYS_LISTED], *(phrase for _, phrase in subjects_first)][:ENTRIES]


def _each_value(cells: pl.DataFrame, values: pl.Expr) -> pl.DataFrame:
    """A row for each post and each distinct `value` in its list."""
    return cells.select("posts", "label", "repost", value=values.list.unique()).explode("value")


def _commonest(cells: pl.DataFrame, fewest: int = 2) -> list[str]:
    counts = cells["value"].drop_nulls().value_counts(name="posts").filter(pl.col("posts") >= fewest)
    return counts.sort("posts", "value", descending=[True, False])["value"].head(ENTRIES).to_list()


def _entries(cells: pl.DataFrame, values: Sequence[str], scale: float, opening: _Opening) -> list[Entry]:
    if not values:
        return []
    counted = cells.select("posts", "label", "repost", "value").filter(pl.col("value").is_in(values))
    rows = moods(counted, pl.DataFrame({"value": values}), scale=scale)
    return [
        Entry(value, posts, negative, positive, net, *opening(value))
        for value, posts, negative, positive, net in rows[
            "value", "posts", "negative", "positive", "net"
        ].rows()
    ]


def _by_author(author: str) -> tuple[dict[str, str], str | None]:
    return {"author": author}, _parsable(f'author:"{author}"') if '"' not in author else None


def _sought(found: Answer, phrases: Sequence[str], classifier: Classifier) -> dict[str, Entry]:
    """Phrases and hashtags, each counted by running it as a query."""
    queries = {phrase: Topic(phrase, query) for phrase in phrases if (query := _parsable(f'"{phrase}"'))}
    if not queries:
        return {}
    matches = Pipeline(classifier, list(queries.values())).matching(found.posts)
    phrase = matches["topic"].cast(pl.String).replace({topic.key: topic.name for topic in queries.values()})
    cells = found.cells.select("posts", "label", "repost")[matches["row"]].with_columns(value=phrase)
    entries = _entries(
        cells, list(queries), found.scale, lambda p: ({"q": queries[p].query}, queries[p].query)
    )
    return {entry.value: entry for entry in entries if entry.posts}


def _parsable(query: str) -> str | None:
    try:
        parse(query)
    except QueryError:
        return None
    return query


def _ranked(entries: Mapping[str, Entry], values: Sequence[str], size: Callable[[Entry], int]) -> list[Entry]:
    return sorted((entries[value] for value in values if value in entries), key=size, reverse=True)


def _most_copied(found: Answer) -> list[Post]:
    """The first post with each of the commonest wordings, and how many posts are copies of it."""
    posts = found.posts.filter(pl.col("fingerprint") > 0)
    wordings = posts["fingerprint"].value_counts().sort("count", "fingerprint", descending=True)
    copies: dict[int, int] = {}
    while len(wordings) and len(copies) < 2 * POSTS_SHOWN:
        fingerprint: int = wordings["fingerprint"][0]
        copies[fingerprint] = posts.select(is_copy_of(fingerprint).sum()).item()
        wordings = wordings.filter(~is_copy_of(fingerprint))
    count = pl.col("fingerprint").replace_strict(copies, default=0, return_dtype=pl.Int64)
    firsts = (
        posts.with_columns(copies=count)
        .filter(pl.col("copies") > 1)
        .sort("time_ms", "hash")
        .unique("fingerprint", keep="first")
    )
    top = firsts.sort("copies", "hash", descending=True).head(POSTS_SHOWN)
    return post_shapes(top.with_columns((pl.col("copies") * found.scale).round().cast(pl.Int64)))
