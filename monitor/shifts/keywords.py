"""Keywords: the words and phrases that set some posts apart from a baseline.

They are ranked by keyness, the log-likelihood ratio of a term's having two rates rather than one (Dunning
1993). Stop words are mostly recognised without a list: in any language they are short, and the baseline is
full of them.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ...model.words import LINK, split_words
from ..pipeline.copies import fingerprints, first_with_the_text
from .records import Flags, Floats, Ints

# What a term is worth for each post that has it, by its number of words: a phrase says more.
_WORTH = {1: 1.0, 2: 3.0, 3: 3.6, 4: 3.8}
# A phrase replaces a word if it accounts for this share of the word's posts.
_PHRASE_SHARE = 0.3
_FEWEST_POSTS = 3
# The least lift (times its rate in the baseline) and keyness. Among thousands of terms, chance rarely reaches
# the first pair. The second is for when some words must be given.
_SURE, _BEST_GUESS = (2.0, 7.0), (1.0, 0.0)
# Terms that mostly come from the same posts say the same thing, so only this many are listed.
_TERMS_OF_THE_SAME_POSTS = 2
_MOST_CANDIDATES = 400
# A word is everyday if it has at most so many letters, is in this share of the baseline, and has less than
# this lift. A stop word is never at the edge of a phrase; a vague one is not listed alone.
_STOP = ((2, 0.01, 30), (3, 0.01, 6), (4, 0.01, 2.5))
_VAGUE = ((5, 0.005, 6), (4, 0.005, 15))
# A smaller baseline cannot show which words are everyday, so stop lists must. They are too wide to be trusted
# otherwise ("down", "problem"), unless a word's lift is this low.
_THIN_BASELINE_POSTS, _LISTED_LIFT = 200, 4
# Stop words that a phrase may start with, since it would mean the opposite without them.
_NEGATIONS = frozenset(["no", "not", "non", "não", "ne", "pas", "kein", "tak", "не", "нет", "لا"])
# Stand-ins that count as letters, so that "co-founder", "1.7bn" and "2,000" stay whole.
_HYPHEN, _POINT, _COMMA = "\u02c9", "\u02d1", "\u02cc"
_FRAGMENT = rf"^(\w|\d\d|0\d+|\d+{_POINT}\d+|\w{{1,3}}'\w{{1,2}})$"
_SPACE_IN_UNSPACED = re.compile(r"(?<=[\u3040-\u30ff\u3400-\u9fff]) (?=[\u3040-\u30ff\u3400-\u9fff])")
# A term's hash and its position in the text share one integer, so that one sort groups the terms.
_POSITION_BITS = np.uint64(24)


@dataclass(frozen=True)
class _Term:
    words: list[str]
    posts: frozenset[int]
    vague: bool
    """Says little alone, but may lead to a phrase: "down", in "steps down"."""


def keywords(
    posts: Sequence[str],
    baseline: Sequence[str],
    *,
    ignore: Collection[str] = (),
    limit: int = 10,
    at_least: int = 0,
    unlisted: bool = False,
) -> list[str]:
    """Lower-cased words and phrases, the most telling first. `ignore` holds the topic's own words.

    If fewer than `at_least` stand out beyond doubt, the best guesses make up the number. With `unlisted`,
    no word on a stop list stands alone, however large its lift.
    """
    terms = _Terms(posts, baseline, np.inf if unlisted else _LISTED_LIFT)
    chosen = _choose(terms.candidates(*_SURE, ignore), [], limit)
    if len(chosen) < at_least:
        chosen = _choose(terms.candidates(*_BEST_GUESS, ignore), chosen, at_least)
    return [_spell(term) for term in chosen]


class _Terms:
    """Every word and phrase of enough posts, with its keyness. No phrase crosses punctuation."""

    def __init__(self, posts: Sequence[str], baseline: Sequence[str], listed_lift: float) -> None:
        self._vocabulary, self._ids, self._post_of = _words(posts, baseline)
        is_word = self._vocabulary.str.contains(r"^[#@]?\w[^/]*$|^\p{Emoji_Presentation}").to_numpy()[
            self._ids
        ]
        first_posts = self._post_of[np.diff(self._post_of, prepend=-1) > 0]
        during = int(first_posts.searchsorted(len(posts)))
        before = len(first_posts) - during
        self._is_thin = before < _THIN_BASELINE_POSTS
        self._listed_lift = np.inf if self._is_thin else listed_lift

        keys = np.sort(np.concatenate([self._keys(is_word, length) for length in _WORTH]))
        positions = (keys & (np.uint64(1) << _POSITION_BITS) - np.uint64(1)).astype(np.int64)
        is_new_term = np.diff(keys >> _POSITION_BITS, prepend=np.uint64(0)) > 0
        once = is_new_term | (np.diff(self._post_of[positions], prepend=-1) != 0)
        self._positions, firsts = positions[once], np.flatnonzero(is_new_term[once])
        in_posts = np.append(0, np.cumsum(self._post_of[self._positions] < len(posts)))
        hits = np.diff(in_posts[firsts], append=in_posts[-1])
        usual = np.diff(firsts, append=len(self._positions)) - hits
        kept = np.flatnonzero(hits >= _FEWEST_POSTS)
        self._firsts, self._hits, usual = firsts[kept], hits[kept], usual[kept]
        self._lengths = (keys[once][self._firsts] >> _POSITION_BITS & np.uint64(7)).astype(np.int64)

        during, before, hits = max(during, 1), max(before, 1), self._hits
        # A thin baseline is taken as a larger one, in which what it lacks is rare.
        before = max(before, min(_THIN_BASELINE_POSTS, during)) if self._is_thin else before
        share = (hits + usual) / (during + before)
        self._lift: Floats = hits / during / ((usual + 1) / (before + 1))
        self._keyness: Floats = hits * np.log(hits / during / share) + usual * np.log(
            usual.clip(1) / before / share
        )
        self._usual_share: Floats = usual / before

    def candidates(self, least_lift: float, least_keyness: float, ignore: Collection[str]) -> list[_Term]:
        """The most telling first."""
        good = (self._lift >= least_lift) & (self._keyness >= least_keyness)
        if not good.any():
            return []
        positions = self._positions[self._firsts]
        first, last, is_single = (
            self._ids[positions],
            self._ids[positions + self._lengths - 1],
            self._lengths == 1,
        )
        letters = self._vocabulary.str.len_chars().to_numpy()[first]

        def everyday(tests: Sequence[tuple[int, float, float]]) -> Flags:
            passed = [
                (letters <= n) & (self._usual_share >= share) & (self._lift < lift)
                for n, share, lift in tests
            ]
            return is_single & np.any(passed, axis=0)

        listed = _listed_stop_words(self._vocabulary, self._ids)
        is_stop = np.zeros(len(listed), np.bool_)
        is_stop[first[everyday(_STOP) | (is_single & listed[first] & (letters <= 3) & self._is_thin)]] = True
        is_stop |= self._vocabulary.str.contains("^[a-z]$").to_numpy()  # A piece of "C.E.O."
        is_negation = self._vocabulary.is_in(list(_NEGATIONS)).to_numpy()
        is_fragment = self._vocabulary.str.contains(_FRAGMENT).to_numpy() | is_negation
        vague = everyday(_VAGUE) | (is_single & is_fragment[first])
        vague |= listed[first] & listed[last] & ~is_negation[first] & (self._lift < self._listed_lift)
        good = np.flatnonzero(good & ~is_stop[last] & (~is_stop[first] | is_negation[first]))

        spellings: list[str] = self._vocabulary.to_list()
        terms: list[_Term] = []
        for at in good[np.lexsort((self._lengths[good], first[good], -self._keyness[good]))][
            :_MOST_CANDIDATES
        ]:
            ids: list[int] = self._ids[positions[at] : positions[at] + self._lengths[at]].tolist()
            words = [spellings[id_] for id_ in ids]
            is_stutter = len(words) > 1 and len(set(words)) == 1 and len(words[0]) > 1
            if not is_stutter and not any(_alike(word, own) for word in words for own in ignore):
                posts = self._post_of[self._positions[self._firsts[at] : self._firsts[at] + self._hits[at]]]
                terms.append(_Term(words, frozenset(posts.tolist()), bool(vague[at])))
        return terms

    def _keys(self, is_word: Flags, length: int) -> NDArray[np.uint64]:
        """For each phrase of this length: its hash, its length in three bits, and its position."""
        count = max(len(self._ids) - length + 1, 0)
        whole = self._post_of[:count] == self._post_of[length - 1 :][:count]
        hashes = np.zeros(count, np.uint64)
        for at in range(length):
            whole &= is_word[at : at + count]
            hashes = (hashes + self._ids[at : at + count].astype(np.uint64) + np.uint64(1)) * np.uint64(
                0x9E3779B97F4A7C15
            )
            hashes ^= hashes >> np.uint64(32)
        keys = (hashes << np.uint64(3) | np.uint64(length)) << _POSITION_BITS | np.arange(
            count, dtype=np.uint64
        )
        return keys[whole]


def _words(posts: Sequence[str], baseline: Sequence[str]) -> tuple[pl.Series, Ints, Ints]:
    """A vocabulary, and each word's number in it and its post. A text copied n times is kept √n times."""
    split = split_words(
        pl.Series([*posts, *baseline], dtype=pl.String)
        .str.replace_all(LINK, " http://a ")
        .str.replace_all(r"\b-\b", _HYPHEN)
        .str.replace_all(r"(\d)\.(\d)", f"${{1}}{_POINT}${{2}}")
        .str.replace_all(r"(\d),(\d)", f"${{1}}{_COMMA}${{2}}")
    )
    prints = fingerprints(split)
    texts = np.concatenate(
        [first_with_the_text(prints[: len(posts)]), len(posts) + first_with_the_text(prints[len(posts) :])]
    )
    order = texts.argsort(kind="stable")
    is_kept = np.empty(len(texts), np.bool_)
    is_kept[order] = (
        np.arange(len(texts)) - texts[order].searchsorted(texts[order])
        <= np.sqrt(np.bincount(texts))[texts[order]]
    )
    post_of = np.arange(len(split)).repeat(split.lengths)
    kept = np.flatnonzero(is_kept[post_of])[: 1 << int(_POSITION_BITS)]
    lowered = split.spellings.str.to_lowercase().str.replace_all("[’ʼ]", "'")
    ids = lowered.rank("dense").cast(pl.Int64).to_numpy() - 1
    return lowered.unique().sort(), ids[split.ids[kept]], post_of[kept]


def _listed_stop_words(vocabulary: pl.Series, ids: Ints) -> Flags:
    """Which words are on the stop lists of the languages that the commonest words are in."""
    commonest = set(
        vocabulary.gather(np.bincount(ids, minlength=len(vocabulary)).argsort(kind="stable")[-60:])
    )
    hits = [len(commonest & words) for words in _stop_lists()]
    listed = set[str]().union(
        *(words for words, hit in zip(_stop_lists(), hits, strict=True) if hit >= max(hits) / 2 and hit)
    )
    return np.fromiter(map(listed.__contains__, vocabulary.to_list()), np.bool_, len(vocabulary))


@cache
def _stop_lists() -> list[set[str]]:
    import stopwordsiso  # Only when there is something to explain.

    return [stopwordsiso.stopwords(language) for language in stopwordsiso.langs()]


def _choose(candidates: list[_Term], chosen: list[_Term], limit: int) -> list[_Term]:
    with_word: dict[str, list[_Term]] = defaultdict(list)
    for term in candidates:
        for word in term.words:
            with_word[word].append(term)
    chosen = list(chosen)
    for seed in candidates:
        if len(chosen) >= limit:
            break
        if _repeats(seed, chosen):
            continue
        term = _grown(seed, with_word[seed.words[0]], chosen)
        same_posts = sum(
            len(term.posts & other.posts) > len(term.posts | other.posts) / 2 for other in chosen
        )
        if not term.vague and same_posts < _TERMS_OF_THE_SAME_POSTS:
            chosen.append(term)
    return chosen


def _grown(seed: _Term, candidates: list[_Term], chosen: list[_Term]) -> _Term:
    """The phrase that accounts best for a term's use."""
    phrases = (
        term
        for term in candidates
        if len(term.posts) >= len(seed.posts) * _PHRASE_SHARE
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
    spelled = _SPACE_IN_UNSPACED.sub("", " ".join(term.words))
    return spelled.replace(_HYPHEN, "-").replace(_POINT, ".").replace(_COMMA, ",")
