"""The words and phrases that set a shift's posts apart from the baseline's."""

from collections.abc import Collection, Sequence

import polars as pl

from ...model.words import LINK, WordSplitter

_LONGEST_PHRASE = 3
_FEWEST_POSTS = 3
_LEAST_LIFT = 2.0
_LEAST_EVIDENCE = 3.5
_COPY_WORDS = 8
_COPIES_COUNTED = 3
_COMMON_SHARE = 0.04
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}]"


def telling_words(
    during: Sequence[str], before: Sequence[str], *, ignore: Collection[str] = (), limit: int = 10
) -> list[str]:
    """Lower-cased words and phrases, the most telling first. `ignore` holds the topic's own words.

    No list of stop words is needed: whatever the language, they are the words that the baseline is full of.
    """
    words = _words([*during, *before]).with_columns(during=pl.col("post") < len(during))
    posts = words.group_by("during").agg(pl.col("post").n_unique())
    sizes = dict(posts.iter_rows())
    if True not in sizes:
        return []
    terms = _terms(_mark_plain(words, sizes.get(False, 0), ignore))
    return _choose(_rank(terms, sizes[True], sizes.get(False, 0)), limit)


def _words(texts: Sequence[str]) -> pl.DataFrame:
    """A row a word, with copy-pasted posts cut down to a few."""
    split = WordSplitter().split(pl.Series(texts, dtype=pl.String).str.replace_all(LINK, " . "))
    word = pl.col("word")
    words = pl.DataFrame(
        {
            "post": pl.int_range(len(split), eager=True)
            .repeat_by(pl.Series(split.lengths))
            .explode()
            .drop_nulls(),
            "word": split.lexicon.spell(split.ids).str.to_lowercase().str.replace_all("[’ʼ]", "'"),
        }
    ).with_columns(is_word=word.str.contains(r"^[#@]?\w*\p{L}|^\d\d|^\p{Emoji_Presentation}"))
    openings = (
        words.filter(word.str.contains(r"^\p{L}")).group_by("post").agg(word.head(_COPY_WORDS)).sort("post")
    )
    copies = openings.filter(pl.int_range(pl.len()).over("word") >= _COPIES_COUNTED)
    return words.filter(~pl.col("post").is_in(copies["post"].implode()))


def _mark_plain(words: pl.DataFrame, posts_before: int, ignore: Collection[str]) -> pl.DataFrame:
    word = pl.col("word")
    bare = word.str.strip_chars_start("#@").str.strip_suffix("'s")
    spread = pl.col("post").filter(~pl.col("during")).n_unique().over("word")
    return words.with_columns(
        is_word=pl.col("is_word") & ~bare.is_in(list(ignore)) & ~word.is_in(list(ignore)),
        plain=spread > max(_COMMON_SHARE * posts_before, 2),
    )


def _terms(words: pl.DataFrame) -> pl.DataFrame:
    frames: list[pl.DataFrame] = []
    for length in range(1, _LONGEST_PHRASE + 1):
        whole = pl.all_horizontal(pl.col("is_word").shift(-at) for at in range(length))
        whole &= pl.col("post").shift(1 - length) == pl.col("post")
        frames.append(
            words.select(
                "post",
                "during",
                term=pl.concat_str((pl.col("word").shift(-at) for at in range(length)), separator=" "),
                length=pl.lit(length),
                plain=pl.col("plain") | pl.col("plain").shift(1 - length),
                whole=whole,
            ).filter("whole")
        )
    return pl.concat(frames).unique(["post", "term"])


def _rank(terms: pl.DataFrame, posts_during: int, posts_before: int) -> pl.DataFrame:
    hits, usual = pl.col("hits"), pl.col("usual")
    share = (hits + usual + 0.5) / (posts_during + posts_before + 1)
    return (
        terms.group_by("term")
        .agg(pl.col("length", "plain").first(), hits=pl.col("during").sum(), usual=(~pl.col("during")).sum())
        .with_columns(lift=(hits / posts_during) / ((usual + 1) / (posts_before + 1)))
        .with_columns(evidence=hits * (hits / posts_during / share).log())
        .filter(hits >= _FEWEST_POSTS, pl.col("lift") >= _LEAST_LIFT, pl.col("evidence") >= _LEAST_EVIDENCE)
        .filter(~pl.col("plain"))
        .sort(["evidence", "length", "term"], descending=[True, True, False])
    )


def _choose(ranked: pl.DataFrame, limit: int) -> list[str]:
    chosen: list[str] = []
    used: set[str] = set()
    for term in ranked["term"]:
        if len(chosen) < limit and used.isdisjoint(term.split()):
            chosen.append(term)
            used.update(term.split())
    return chosen
