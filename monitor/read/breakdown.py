"""What a set of posts is about, and who wrote them. Each count is that of the posts which its entry opens."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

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
# A complaint is a topic's own if it is this many times as common in its negative posts as in its rivals'.
_OWN_COMPLAINT_LIFT = 2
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


def complaints(found: Answer, topic: Topic, rivals: Sequence[Answer], classifier: Classifier) -> list[Entry]:
    """What sets the negative posts apart: first what the `rivals` lack, and last bare verdicts."""
    is_verdict = _telling(found.posts, "negative", topic, classifier)
    entries = _sought(found, list(filter(is_worded, is_verdict)), classifier)
    own_posts = int((found.posts["label"] == "negative").sum()) * found.scale
    theirs = pl.concat(
        each.posts.filter(label="negative").bottom_k(_POSTS_FOR_PHRASES, by="hash").select("text", "dropped")
        for each in rivals or [found]
    )
    their_counts = Counter(_holding(theirs, _queries(entries), classifier)["value"])

    def order(entry: Entry) -> tuple[bool, bool, int]:
        their_share = (their_counts[entry.value] + 1) / (len(theirs) + 1)
        is_common = entry.negative < _OWN_COMPLAINT_LIFT * their_share * own_posts
        says_little = is_verdict[entry.value] and " " not in entry.value
        return is_common, is_common and says_little, -entry.negative

    return sorted(entries.values(), key=order)[:ENTRIES]


def is_worded(phrase: str) -> bool:
    """A bare emoji is not, and names no complaint."""
    return any(map(str.isalnum, phrase))


def _phrases(posts: pl.DataFrame, label: str, topic: Topic, classifier: Classifier) -> list[str]:
    """What sets the posts of a label apart, with subjects ("job cuts") ahead of bare verdicts ("awful")."""
    is_verdict = _telling(posts, label, topic, classifier)
    telling = list(is_verdict)
    subjects_first = sorted(telling[_ALWAYS_LISTED:], key=is_verdict.__getitem__)
    return [*telling[:_ALWAYS_LISTED], *subjects_first][:ENTRIES]


def _telling(posts: pl.DataFrame, label: str, topic: Topic, classifier: Classifier) -> dict[str, bool]:
    """The keywords of a label's posts, the most telling first, and whether each is a bare verdict."""
    texts = posts.select("label", "hash", "text", "repost").filter(~pl.col("repost"))
    own, others = (
        texts.filter(side).bottom_k(_POSTS_FOR_PHRASES, by="hash").sort("hash")["text"].to_list()
        for side in (pl.col("label") == label, pl.col("label") != label)
    )
    telling = keywords(own, others, ignore=phrase_words(topic.tree), limit=3 * ENTRIES, unlisted=True)
    scores = classifier.score_texts(pl.Series(telling, dtype=pl.String))["score"]
    return dict(zip(telling, (scores.abs() >= _VERDICT_SCORE).fill_null(False), strict=True))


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
    queries = _queries(phrases)
    matches = _holding(found.posts, queries, classifier)
    cells = found.cells.select("posts", "label", "repost")[matches["row"]].with_columns(matches["value"])
    entries = _entries(cells, list(queries), found.scale, lambda p: ({"q": queries[p]}, queries[p]))
    return {entry.value: entry for entry in entries if entry.posts}


def _queries(phrases: Iterable[str]) -> dict[str, str]:
    return {phrase: query for phrase in phrases if (query := _parsable(f'"{phrase}"'))}


def _holding(posts: pl.DataFrame, queries: Mapping[str, str], classifier: Classifier) -> pl.DataFrame:
    """A row for each post's `row` and each phrase, as `value`, whose query it meets."""
    topics = [Topic(*named) for named in queries.items()]
    if not topics:
        return pl.DataFrame(schema={"row": pl.UInt32, "value": pl.String})
    matches = Pipeline(classifier, topics).matching(posts)
    return matches.select(
        "row", value=pl.col("topic").cast(pl.String).replace({t.key: t.name for t in topics})
    )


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
