"""Which words of a post count as a word of a query: case, sigils, prefixes and endings."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ...model.normalisation import ONE_LETTER, is_link, lower_case
from ...model.words import split_words

MAX_TERM_LETTERS = 140
PUNCTUATION = -1
_NO_TERMS = 0

# Symbols such as + & $ % stay words, so that `c++` is not `c`.
_PUNCTUATION = r"^[\p{P}\p{Cf}`--[&%#@]]+$"
_LEAD = r"^(?:[#@]|(?:[ldj]|qu|un|dell|dall|nell|sull|all)')"
_RUSSIAN = "[аяуюеоыиьй]|[ое][мйю]|[ое]в|[ая](?:м|ми|х)|ью|[ыи](?:й|е|м|ми|х)|ая|яя|[ое]е|ую|юю|[ое](?:го|му)"
_KAZAKH = (
    "(?:[лдт][ае]р)?"  # plural
    "(?:[ыі]?(?:м|м[ыі]з|ң|ң[ыі]з)|с?[ыі]н?)?"  # possessive
    "(?:[ндт][ыі]ң?|[ндт]ин|[ғгқк]?[ае]|[дт][ае](?:ғы|гі)?|[ндт][ае]н|[мбп]ен)?"  # case
)
_STEM_ENDING = re.compile(_RUSSIAN)
_WORD_ENDING = re.compile(f"'?(?:{_RUSSIAN}|{_KAZAKH})")
_DICTIONARY_FORM = re.compile("(.{3,}?)(?:[ыио]й|ая|[оы]е|[аяоеыиьй])")
_VOICED = {"к": "г", "қ": "ғ", "п": "б"}


@dataclass(frozen=True)
class Term:
    text: str
    match: Literal["exact", "inflected", "prefix"]


def fold(words: pl.Series) -> pl.Series:
    """The spelling in which words are compared."""
    return lower_case(words).str.replace_many(ONE_LETTER | {"\u0307": "", "&amp;": "&"})


def query_words(text: str) -> list[str]:
    """The folded words of a piece of a query, split just as a post is."""
    folded = fold(split_words(pl.Series([text])).running())
    return folded.filter(~folded.str.contains(_PUNCTUATION)).to_list()


class TermIndex:
    """Maps a word to the set of terms that it matches, at a cost that does not grow with the terms."""

    def __init__(self, terms: Sequence[Term]) -> None:
        self.term_sets: list[tuple[int, ...]] = [()]
        self._set_ids = {self.term_sets[_NO_TERMS]: _NO_TERMS}
        self._by_stem: defaultdict[str, list[tuple[int, re.Pattern[str]]]] = defaultdict(list)
        for number, term in enumerate(terms):
            for stem, endings in _stems(term):
                self._by_stem[stem].append((number, endings))
        self._openings = [lead + stem for stem in self._by_stem for lead in "\n#@'"]

    def look_up(self, words: pl.Series) -> NDArray[np.int32]:
        """For each word, its place in `term_sets`, or PUNCTUATION."""
        folded = fold(words)
        found = np.where(folded.str.contains(_PUNCTUATION).to_numpy(), PUNCTUATION, _NO_TERMS)
        likely = ("\n" + folded).str.contains_any(self._openings).arg_true()
        likely = likely.filter(~is_link(words.gather(likely)))
        folded = folded.gather(likely)
        without_server = folded.str.replace(r"^(@[^@.]+)[@.].*", "$1")
        bare = without_server.str.replace(_LEAD, "")
        for row, *forms in zip(likely, folded, without_server, bare, strict=True):
            terms = tuple(sorted({term for form in set(forms) for term in self._terms(form)}))
            if terms not in self._set_ids:
                self._set_ids[terms] = len(self.term_sets)
                self.term_sets.append(terms)
            found[row] = self._set_ids[terms]
        return found.astype(np.int32)

    def _terms(self, word: str) -> Iterator[int]:
        for cut in range(1, min(len(word), MAX_TERM_LETTERS) + 1):
            for term, endings in self._by_stem.get(word[:cut], ()):
                if endings.fullmatch(word[cut:].removesuffix("'s")):
                    yield term


def _stems(term: Term) -> Iterator[tuple[str, re.Pattern[str]]]:
    """Each way to begin a matching word, with what may follow it."""
    word = term.text
    if term.match == "prefix":
        yield word, re.compile(".*")
    elif term.match == "exact" or word[0] in "#@" or len(word) < 3:
        yield word, re.compile("")
    else:
        yield word, _WORD_ENDING
        if ending := _DICTIONARY_FORM.fullmatch(word):
            yield ending[1], _STEM_ENDING  # доставка, доставку
        if len(word) > 4 and word.endswith(("ок", "ец")):
            yield word[:-2] + word[-1], _STEM_ENDING  # звонок, звонка
        if word[-1] in _VOICED:
            yield word[:-1] + _VOICED[word[-1]], re.compile(f"(?=[ыі]){_KAZAKH}")  # мектеп, мектебі
