"""The words and phrases that set a shift's posts apart from the baseline's.

There is no list of stop words. In any language they are short, and the baseline is full of them.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import polars as pl

from ...model.words import LINK, split_words

# What a term is worth for each post that has it, by its number of words.
_WORTH = {1: 1.0, 2: 3.0, 3: 3.6, 4: 3.8}
_FEWEST_POSTS = 3
_LEAST_LIFT = 2.0
_LEAST_EVIDENCE = 7.0
_COPY_WORDS = 8
_TERMS_A_STORY = 2
_MOST_CANDIDATES = 400
# Stop words that a phrase may start with, since it would mean the opposite without them.
_NEGATIONS = ["no", "not", "non", "não", "ne", "pas", "kein", "tak", "не", "нет", "لا"]
# Stand-ins that count as letters, so that "co-founder" and "1.7bn" stay whole.
_HYPHEN, _POINT = "\u02c9", "\u02d1"
_SPACE_IN_UNSPACED = re.compile(r"(?<=[\u3040-\u30ff\u3400-\u9fff]) (?=[\u3040-\u30ff\u3400-\u9fff])")


@dataclass(frozen=True)
class _Term:
    words: list[str]
    posts: frozenset[int]
    vague: bool
    """Says little alone, but may lead to a phrase: "down", in "steps down"."""


def keywords(
    during: Sequence[str],
    before: Sequence[str],
    *,
    ignore: Collection[str] = (),
    limit: int = 10,
    at_least: int = 0,
) -> list[str]:
    """Lower-cased words and phrases, the most telling first. `ignore` holds the topic's own words."""
    words = _words(during, before)
    posts_during = words.filter("during")["post"].n_unique()
    posts_before = words["post"].n_unique() - posts_during
    if not posts_during or not posts_before:
        return []
    terms = _score(_terms(words), posts_during, posts_before)
    candidates = [
        term
        for term in _candidates(terms, posts_before)
        if not any(_alike(word, own) for word in term.words for own in ignore)
    ]
    return [_spell(term) for term in _choose(candidates, limit)]


def _words(during: Sequence[str], before: Sequence[str]) -> pl.DataFrame:
    """A row a word, with each run of copy-pasted posts cut to about the square root of its length."""
    split = split_words(
        pl.Series([*during, *before], dtype=pl.String)
        .str.replace_all(LINK, " . ")
        .str.replace_all(r"(\w)-(\w)", f"${{1}}{_HYPHEN}${{2}}")
        .str.replace_all(r"(\d)\.(\d)", f"${{1}}{_POINT}${{2}}")
    )
    word = pl.col("word")
    words = pl.DataFrame(
        {
            "post": pl.int_range(len(split), eager=True).to_numpy().repeat(split.lengths),
            "word": split.running().str.to_lowercase().str.replace_all("[’ʼ]", "'"),
        }
    ).with_columns(during=pl.col("post") < len(during))
    openings = words.filter(word.str.contains(r"^\p{L}")).group_by("post", "during", maintain_order=True)
    spare = (pl.int_range(pl.len()) > pl.len().sqrt()).over(word, "during")
    copies = openings.agg(word.head(_COPY_WORDS)).filter(spare)
    return words.filter(~pl.col("post").is_in(copies["post"].implode()))


def _terms(words: pl.DataFrame) -> pl.DataFrame:
    """A row for each post that has a word or phrase. No phrase crosses punctuation."""
    words = words.with_columns(is_word=pl.col("word").str.contains(r"^[#@]?\w|^\p{Emoji_Presentation}"))
    return pl.concat(
        words.select(
            "post",
            "during",
            term=pl.concat_str((pl.col("word").shift(-at) for at in range(length)), separator=" "),
            whole=pl.all_horizontal(pl.col("is_word").shift(-at) for at in range(length))
            & (pl.col("post").shift(1 - length) == pl.col("post")),
        ).filter("whole")
        for length in _WORTH
    )


def _score(terms: pl.DataFrame, posts_during: int, posts_before: int) -> pl.DataFrame:
    """Evidence is the log-likelihood ratio of a term's having two rates rather than one."""
    hits, usual = pl.col("posts").list.len(), pl.col("usual")
    share = (hits + usual) / (posts_during + posts_before)
    frequent = terms.filter("during").group_by("term").agg(posts=pl.col("post").unique())
    frequent = frequent.filter(hits >= _FEWEST_POSTS)
    baseline = terms.filter(~pl.col("during"), pl.col("term").is_in(frequent["term"].implode()))
    return (
        frequent.join(baseline.group_by("term").agg(usual=pl.col("post").n_unique()), on="term", how="left")
        .with_columns(usual.fill_null(0))
        .with_columns(
            words=pl.col("term").str.split(" "),
            lift=hits / posts_during / ((usual + 1) / (posts_before + 1)),
            evidence=hits * (hits / posts_during / share).log()
            + usual * (usual.clip(1) / posts_before / share).log(),
        )
    )


def _candidates(terms: pl.DataFrame, posts_before: int) -> list[_Term]:
    term, lift, words = pl.col("term"), pl.col("lift"), pl.col("words")

    def everyday(letters: int, share: float, unless_lift: float) -> pl.Expr:
        return (
            (term.str.len_chars() <= letters)
            & (pl.col("usual") >= share * posts_before)
            & (lift < unless_lift)
        )

    stop_words = terms.filter(everyday(2, 0.01, 30) | everyday(3, 0.01, 6) | everyday(4, 0.01, 2.5))[
        "term"
    ].implode()
    fragment = term.str.contains(rf"^(\w|\d\d|\d+{_POINT}\d+|\w{{1,3}}'\w{{1,2}})$")
    ranked = (
        terms.filter(lift >= _LEAST_LIFT, pl.col("evidence") >= _LEAST_EVIDENCE)
        .filter(~words.list.last().is_in(stop_words))
        .filter(~words.list.first().is_in(stop_words) | words.list.first().is_in(_NEGATIONS))
        .sort("evidence", term, descending=[True, False])
        .head(_MOST_CANDIDATES)
    )
    vague = fragment | term.is_in(_NEGATIONS) | everyday(5, 0.005, 6) | everyday(4, 0.005, 15)
    rows = ranked.select(words, "posts", vague=vague).iter_rows()
    return [_Term(spelling, frozenset(posts), is_vague) for spelling, posts, is_vague in rows]


def _choose(candidates: list[_Term], limit: int) -> list[_Term]:
    chosen: list[_Term] = []
    for seed in candidates:
        if len(chosen) == limit:
            break
        if _repeats(seed, chosen):
            continue
        term = _grown(seed, candidates, chosen)
        same_story = sum(
            len(term.posts & other.posts) > len(term.posts | other.posts) / 2 for other in chosen
        )
        if not term.vague and same_story < _TERMS_A_STORY:
            chosen.append(term)
    return chosen


def _grown(seed: _Term, candidates: list[_Term], chosen: list[_Term]) -> _Term:
    """A phrase that accounts for much of a term's use: "phone booths" says more than "phone"."""
    phrases = (
        term
        for term in candidates
        if len(term.posts) >= len(seed.posts) * 0.3
        and set(seed.words) <= set(term.words)
        and not _repeats(term, chosen)
    )
    return max(
        phrases, key=lambda term: (not term.vague, _WORTH[len(term.words)] * len(term.posts)), default=seed
    )


def _repeats(term: _Term, chosen: list[_Term]) -> bool:
    used = [part for other in chosen for word in other.words for part in word.split(_HYPHEN)]
    return any(_alike(word.split(_HYPHEN)[-1], part) for part in used for word in term.words)


def _alike(first: str, second: str) -> bool:
    """Whether two words differ only in their endings."""
    shorter, longer = sorted((first.lstrip("#@"), second.lstrip("#@")), key=len)
    if len(shorter) < 4:
        return longer in (shorter, f"{shorter}s", f"{shorter}'s")
    return longer.startswith(shorter[: max(4, len(shorter) - 2)])


def _spell(term: _Term) -> str:
    return _SPACE_IN_UNSPACED.sub("", " ".join(term.words)).replace(_HYPHEN, "-").replace(_POINT, ".")
