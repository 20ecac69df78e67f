"""Which words of a post count as a word of a query: spellings, endings, and words inside tags."""

import re
import threading
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ...model.normalisation import is_link, tag_parts
from ...model.words import split_words
from .folding import StemSearch, cleaned_words, fold

MAX_TERM_LETTERS = 140
PUNCTUATION, NO_TERMS = -1, 0

# Symbols such as + & $ % stay words, so that `c++` is not `c`.
_PUNCTUATION = r"^[\p{P}\p{Cf}`--[&%#@]]+$"
# Cleaning leaves something of each of these letters, which it may not of Arabic's presentation forms.
_SURELY_NO_PUNCTUATION = r"[\p{Lu}\p{Ll}\p{Lo}\d--[\ufb50-\ufeff]]"
# A search for the stems takes some milliseconds to start, in which this many words could be folded.
SEARCH_FROM_WORDS = 6000

_PLAIN_WORD = re.compile("[#@]?[a-zA-Z0-9à-öø-ÿА-яәғқңөұүһі]+")

# What may be joined to the front of a word: a sign, a French or Italian article, an Arabic particle.
_LEAD = re.compile(r"[#@]?(?:(?:[ldj]|qu|un|dell|dall|nell|sull|all)')?")
_ARABIC_LEAD = re.compile("[#@]?[وف]?(?:[بكل]?(?:ال)?|لل)")
_LONGEST_LEAD = re.compile("[#@]?(?:[a-z]{1,4}'|[وفبكلا]{1,4})?")

_RUSSIAN = "[аяуюеоыиьй]|[ое][мйю]|[ое]в|[ая](?:м|ми|х)|ью|[ыи](?:й|е|м|ми|х)|ая|яя|[ое]е|ую|юю|[ое](?:го|му)"
_KAZAKH = (
    "(?:[лдт][ае]р)?"  # plural
    "(?:[ыі]?(?:м|м[ыі]з|ң|ң[ыі]з)|с?[ыі]н?)?"  # possessive
    "(?:[ндт][ыі]ң?|[ндт]ин|[ғгқк]?[ае]|[дт][ае](?:ғы|гі)?|[ндт][ае]н|[мбп]ен)?"  # case
)
# The same in Russian letters, less the endings that would then make Ленин and Марина forms of other words.
_KAZAKH_IN_RUSSIAN = (
    "(?:[лдт][ае]р)?(?:[ыи]?(?:м|[мн][ыи]з)|с?[ыи](?:н(?=[дн]))?)?"
    "(?:[ндт][ыи]н?|[гк]?[ае]|[дт][ае](?:г[ыи])?|[ндт][ае]н|[мбп]ен)?"
)
_TURKISH = "'(?:l[ae]r)?(?:[yns]?[aeiu]|n?[iu]n|n?[dt][ae](?:n|ki)?|y?l[ae]|[dt][iu]r)"
_KOREAN = (
    "들?(?:에게?서?|한테서?|으?로|이?랑|[와과]|보다|처럼|까지|부터)?"  # plural and case
    "(?:[이가은는을를의도만]|이?[다나야라]|입니다)?"  # subject, object, topic or copula
)
_ARABIC = "ي|[هكن]ا?|[هك][من]"  # Possessive pronouns.

_DICTIONARY_FORM = re.compile("(.{3,}?)(?:[ыио]й|ая|[оы]е|[аяоеыиьй])")
_VOICED = {"к": "г", "қ": "ғ", "п": "б"}


@dataclass(frozen=True)
class Term:
    """A word of a query, cleaned. A `joined` term is a phrase without its spaces, as a tag spells it."""

    text: str
    match: Literal["exact", "inflected", "prefix", "joined"]


@dataclass(frozen=True)
class Stem:
    """A word matches if it is a `lead`, this `text` and an `ending`. With `is_folded`, once it is folded."""

    text: str
    ending: str
    is_folded: bool
    lead: re.Pattern[str] = _LEAD


def query_words(text: str) -> list[str]:
    """The cleaned words of a piece of a query, split just as a post is."""
    if _PLAIN_WORD.fullmatch(text):  # Most are, and the polars calls below take a millisecond a word.
        return [text.lower()]
    words = cleaned_words(split_words(pl.Series([text])).running())
    return words.filter(~words.str.contains(_PUNCTUATION) & (words != "")).to_list()


def stems(terms: Sequence[Term]) -> list[list[Stem]]:
    """For each term, every way to spell a word that matches it."""
    folded = fold(pl.Series([term.text for term in terms], dtype=pl.String))
    return [list(_stems(term, text)) for term, text in zip(terms, folded, strict=True)]


def _stems(term: Term, folded: str) -> Iterator[Stem]:
    if term.match == "exact":
        yield Stem(term.text, "", is_folded=False)
    elif term.match == "prefix":
        yield Stem(folded, ".*", is_folded=True)
    elif term.match == "joined":
        yield Stem(folded, "", is_folded=True, lead=re.compile("[#@]"))
    elif re.fullmatch("[가-힣]{2,}", folded):
        yield Stem(folded, _KOREAN, is_folded=True)
    elif folded[:1] in "#@" or len(folded) < 3:
        yield Stem(folded, "", is_folded=True)
    elif re.fullmatch("[ء-ي]+", folded):
        # After the particle ل, the article ال loses its first letter.
        for spelling in {folded, re.sub("^ال", "لل", folded)}:
            yield Stem(spelling, f"(?:{_ARABIC})?", is_folded=True, lead=_ARABIC_LEAD)
        if term.text.endswith("ة"):
            yield Stem(folded[:-1] + "ت", _ARABIC, is_folded=True, lead=_ARABIC_LEAD)  # خدمة, خدمتهم
    else:
        yield from _inflected(term.text, _KAZAKH, is_folded=False)
        yield from _inflected(folded, _KAZAKH_IN_RUSSIAN, is_folded=True)


def _inflected(word: str, kazakh: str, *, is_folded: bool) -> Iterator[Stem]:
    yield Stem(word, f"'?(?:{_RUSSIAN}|{kazakh})|{_TURKISH}|{_KOREAN}", is_folded)
    if ending := _DICTIONARY_FORM.fullmatch(word):
        yield Stem(ending[1], _RUSSIAN, is_folded)  # доставка, доставку
    if len(word) > 4 and word.endswith(("ок", "ец")):
        yield Stem(word[:-2] + word[-1], _RUSSIAN, is_folded)  # звонок, звонка
    if word[-1] in _VOICED:
        yield Stem(word[:-1] + _VOICED[word[-1]], f"(?=[ыіи]){kazakh}", is_folded)  # мектеп, мектебі


class TermIndex:
    """Maps a word to the set of terms that it matches, at a cost that does not grow with the terms.

    A set holds twice a term's number, plus one where the term is only a part of a hashtag or a handle.
    Thread-safe.
    """

    def __init__(self, terms: Sequence[Term]) -> None:
        self._set_numbers: dict[tuple[int, ...], int] = {(): NO_TERMS}
        self._numbering, self._terms = threading.Lock(), terms
        self._by_text: defaultdict[str, list[tuple[int, Stem]]] = defaultdict(list)
        for number, spellings in enumerate(stems(terms)):
            for stem in spellings:
                self._by_text[stem.text].append((number, stem))
        self._lengths = sorted(set(map(len, self._by_text)))
        # polars refuses an empty list of patterns, and no word holds a space.
        folded = fold(pl.Series([*self._by_text, " "])).unique()
        self._joined_stems, self._openings = _joined(folded).to_list(), ("\n" + folded).to_list()

    @property
    def term_sets(self) -> list[tuple[int, ...]]:
        with self._numbering:
            return list(self._set_numbers)

    def look_up(self, words: pl.Series) -> NDArray[np.int32]:
        """For each word, the number of its set in `term_sets`, or PUNCTUATION."""
        if len(words) < SEARCH_FROM_WORDS:
            return self._look_up(words)
        rows = words.to_frame("word").select(self._could_count.arg_true()).to_series()
        found = np.full(len(words), NO_TERMS, dtype=np.int32)
        found[rows.to_numpy()] = self._look_up(words.gather(rows))
        return found

    @cached_property
    def _could_count(self) -> pl.Expr:
        """True of every `word` that matches a term or is punctuation, and of few others."""
        word = pl.col("word")
        return StemSearch(list(self._by_text)).finds(word) | ~word.str.contains(_SURELY_NO_PUNCTUATION)

    def _look_up(self, words: pl.Series) -> NDArray[np.int32]:
        cleaned = cleaned_words(words)
        folded = fold(cleaned)
        found = np.where(cleaned.str.contains(_PUNCTUATION).to_numpy(), PUNCTUATION, NO_TERMS)
        rows = self._likely(folded)
        rows = rows.filter(~is_link(words.gather(rows)))
        parts = tag_parts(words.gather(rows))
        folded_parts = iter(fold(cleaned_words(parts.explode().drop_nulls())))
        for row, word, folded_word, size in zip(
            rows, cleaned.gather(rows), folded.gather(rows), parts.list.len(), strict=True
        ):
            terms = self._term_set(word, folded_word, [next(folded_parts) for _ in range(size)])
            with self._numbering:
                found[row] = self._set_numbers.setdefault(terms, len(self._set_numbers))
        return found.astype(np.int32)

    def _likely(self, folded: pl.Series) -> pl.Series:
        """The rows worth a look: a stem opens the word, or is anywhere in a tag or after a possible lead."""
        rows = _joined(folded).str.contains_any(self._joined_stems).arg_true()
        holding = folded.gather(rows)
        opens = ("\n" + holding).str.contains_any(self._openings)
        return rows.filter(opens | holding.str.contains("^[#@:وفبكلا]|'"))

    def _term_set(self, word: str, folded: str, parts: list[str]) -> tuple[int, ...]:
        whole = set(self._matching(word, folded))
        if word.startswith("@"):  # A handle is also known without its server.
            whole.update(self._matching(*("@" + re.split("[@.]", each)[1] for each in (word, folded))))
        # `#WeWorkIPO` holds `wework`, so every run of neighbouring parts is tried.
        inside = set[int]()
        for end in range(1, len(parts) + 1):
            for start in range(end):
                terms = self._matching("", "#" + "".join(parts[start:end]))
                terms = (term for term in terms if self._terms[term].text[0] != "#")
                (whole if end - start == len(parts) else inside).update(terms)
        return tuple(sorted([2 * term for term in whole] + [2 * term + 1 for term in inside - whole]))

    def _matching(self, word: str, folded: str) -> Iterator[int]:
        for spelling in {word, folded}:
            lead = _LONGEST_LEAD.match(spelling)
            for start in range(lead.end() + 1 if lead else 1):
                for length in self._lengths[: bisect(self._lengths, len(spelling) - start)]:
                    for term, stem in self._by_text.get(spelling[start : start + length], ()):
                        if (
                            spelling == (folded if stem.is_folded else word)
                            and stem.lead.fullmatch(spelling, 0, start)
                            and re.fullmatch(stem.ending, spelling[start + length :].removesuffix("'s"))
                        ):
                            yield term


def _joined(words: pl.Series) -> pl.Series:
    return words.str.replace_all("_", "", literal=True)
