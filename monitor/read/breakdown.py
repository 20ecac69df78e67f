"""What a set of posts is about, and who wrote them. Each count is that of the posts which its entry opens."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from ...model import Classifier
from ..pipeline.sliced import SlicedPipeline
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
# Complaints come from a sample of one size, however many topics are compared.
COMPLAINT_POSTS = 20_000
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


@dataclass(frozen=True)
class _Candidate:
    """A phrase that may be listed as a topic's complaint."""

    entry: Entry
    phrase: Topic
    share: float  # Of the topic's negative posts.
    says_little: bool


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


class Complaints:
    """What sets apart the negative posts of each of some topics.

    A topic's list depends on its rivals, and on no other topic here. So `replay` can make one of these for
    all that its report may compare, and get the lists that `explore` does.
    """

    def __init__(self, found: Mapping[Topic, Answer], classifier: Classifier) -> None:
        samples = {topic: each.sample(COMPLAINT_POSTS) for topic, each in found.items()}
        self._candidates = {topic: _candidates(each, topic, classifier) for topic, each in samples.items()}
        phrases = [each.phrase for some in self._candidates.values() for each in some]
        negatives = {
            topic: each.posts.filter(label="negative").bottom_k(_POSTS_FOR_PHRASES, by="hash")
            for topic, each in samples.items()
        }
        pipeline = SlicedPipeline(classifier, phrases) if phrases else None
        self._negatives = {topic: len(posts) for topic, posts in negatives.items()}
        # How many of a topic's negative posts hold each phrase, by the phrase's key.
        self._holding = {
            topic: Counter[str](pipeline.matching(posts)["topic"] if pipeline else ())
            for topic, posts in negatives.items()
        }

    def of(self, topic: Topic, rivals: Sequence[Topic]) -> list[Entry]:
        """First what the rivals lack, and last bare verdicts. With no rival, a topic is its own."""
        rivals = rivals or [topic]
        negatives = sum(self._negatives[rival] for rival in rivals)

        def order(each: _Candidate) -> tuple[bool, bool, int]:
            holding = sum(self._holding[rival][each.phrase.key] for rival in rivals)
            is_common = each.share < _OWN_COMPLAINT_LIFT * (holding + 1) / (negatives + 1)
            return is_common, is_common and each.says_little, -each.entry.negative

        return [each.entry for each in sorted(self._candidates[topic], key=order)[:ENTRIES]]


def _candidates(found: Answer, topic: Topic, classifier: Classifier) -> list[_Candidate]:
    is_verdict = _telling(found.posts, "negative", topic, classifier)
    entries = _sought(found, list(filter(is_worded, is_verdict)), classifier)
    negatives = int((found.posts["label"] == "negative").sum()) * found.scale
    return [
        _Candidate(
            entry := entries[phrase.name],
            phrase,
            share=entry.negative / negatives,
            says_little=is_verdict[phrase.name] and " " not in phrase.name,
        )
        for phrase in _as_topics(entries)
    ]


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
    topics = _as_topics(phrases)
    if not topics:
        return {}
    queries, matches = (
        {t.name: t.query for t in topics},
        SlicedPipeline(classifier, topics).matching(found.posts),
    )
    values = matches["topic"].cast(pl.String).replace({t.key: t.name for t in topics}).alias("value")
    cells = found.cells.select("posts", "label", "repost")[matches["row"]].with_columns(values)
    entries = _entries(cells, list(queries), found.scale, lambda p: ({"q": queries[p]}, queries[p]))
    return {entry.value: entry for entry in entries if entry.posts}


def _as_topics(phrases: Iterable[str]) -> list[Topic]:
    return [Topic(phrase, query) for phrase in phrases if (query := _parsable(f'"{phrase}"'))]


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
