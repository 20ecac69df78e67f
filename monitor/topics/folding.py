"""Folds the ways of typing a word into one, and searches texts that are not folded for stems that are.

For that search both are reduced to a skeleton: lower case, with no marks, no fancy letters and nothing
invisible. An Aho-Corasick automaton then finds the stems. For up to 200 stems a quicker sieve goes first: one
regex that knows the usual disguises of each letter, and lets through any text with an unusual one.
"""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import groupby

import numpy as np
import polars as pl

from ...model.normalisation import clean

# Accents and Arabic's hamza. The breve stays, because й is not и to anyone.
_ACCENTS = r"[\u0300-\u0305\u0307-\u036f\u0653-\u0655]"
# Letters that people type as another when their keyboard lacks them: Latin, Greek, Kazakh and Arabic.
_TYPED_AS = {
    **dict(zip("ăğıłøđςәғқңөұүһіٱىة", "agilodσагкноуухиايه", strict=True)),
    **{"ß": "ss", "æ": "ae", "œ": "oe"},
}
_LEFT_OUT = r"[\p{M}\p{Default_Ignorable_Code_Point}\p{Cf}\p{Emoji_Modifier}_]"

# For more stems than this, the sieve's automaton outgrows the regex engine's cache and is far slower.
_MOST_SIEVED_STEMS, _SIEVED_LETTERS = 200, 7
# The Latin, Greek, Cyrillic and Arabic letters of daily use, and those of Vietnamese.
_COMMON_LETTERS = r"^[\x00-\u06ff\u1e00-\u1eff]+$"


def fold(cleaned: pl.Series) -> pl.Series:
    """The spelling that a word shares with all the ways in which it is typed: `Nestlé` and `nestle`."""
    odd = (cleaned.str.len_bytes() > cleaned.str.len_chars()).arg_true()
    bare = cleaned.gather(odd).str.normalize("NFD").str.replace_all(_ACCENTS, "").str.normalize("NFC")
    return cleaned.clone().scatter(odd, bare.str.replace_many(_TYPED_AS))


def cleaned_words(words: pl.Series) -> pl.Series:
    return clean(words).str.replace("&amp;", "&", literal=True)


class StemSearch:
    """Finds every text that holds one of some stems, however it is typed, and few others."""

    def __init__(self, stems: Sequence[str]) -> None:
        self._skeletons: list[str] = _skeleton(pl.Series(stems, dtype=pl.String)).unique().to_list()
        self._letters = sorted(set("".join(self._skeletons)))
        self._disguises = _disguises().filter(pl.col("skeleton").str.contains_any(_listed(self._letters)))

    def finds(self, texts: pl.Expr) -> pl.Expr:
        if not self._letters or len(self._skeletons) > _MOST_SIEVED_STEMS:
            return self._reduce_and_search(texts)
        passes = texts.str.contains(self._sieve())
        if re.match(_COMMON_LETTERS, "".join(self._letters)):
            return passes
        # In a script such as Korean or Hindi, most texts have something that might hide a stem.
        return self._reduce_and_search(pl.when(passes).then(texts).otherwise(pl.lit("")))

    def _reduce_and_search(self, texts: pl.Expr) -> pl.Expr:
        reduced = texts.str.replace_all(_vanishing(), "").str.replace_many(*map(_listed, self._disguises))
        return reduced.str.contains_any(_listed(self._skeletons), ascii_case_insensitive=True)

    def _sieve(self) -> str:
        """A regex for the stems' openings in any case and accents, and for all else that might hide one."""
        is_common = (pl.col("skeleton").str.len_chars() == 1) & pl.col("letter").str.contains(_COMMON_LETTERS)
        typed = {letter: [letter, letter.upper()[0]] for letter in self._letters}
        for disguise, letter in self._disguises.filter(is_common).iter_rows():
            typed[letter].append(disguise)
        # Underscores vanish too, but are so common in handles that they are passed over here.
        classes = {letter: _any_of(ways) + "_*" for letter, ways in typed.items()}

        stems = _trie(sorted(stem[:_SIEVED_LETTERS] for stem in self._skeletons), classes)
        # What vanishes matters only after a letter of a stem.
        broken = _any_of(way for ways in typed.values() for way in ways) + f"_*[{_vanishing()}--_]"
        rare = self._disguises.filter(~is_common)["letter"]
        return "|".join([stems, broken, *([_any_of(rare)] if len(rare) else [])])


def _trie(words: list[str], classes: dict[str, str]) -> str:
    """A regex for the sorted words, which spells a shared opening once. `classes` spell the letters."""
    if "" in words:
        return ""
    branches = (
        classes[first] + _trie([word[1:] for word in alike], classes)
        for first, alike in groupby(words, lambda word: word[0])
    )
    return f"(?:{'|'.join(branches)})"


def _listed(patterns: Iterable[str]) -> pl.Expr:
    """With a type, without which polars refuses an empty list."""
    return pl.lit(list(patterns), pl.List(pl.String))


def _any_of(characters: Iterable[str]) -> str:
    """A regex class, in ranges, which are far quicker to compile than thousands of single characters."""
    codes = np.unique([ord(character) for character in characters])
    runs = np.split(codes, np.flatnonzero(np.diff(codes) > 1) + 1)
    return "[" + "".join(f"\\x{{{run[0]:x}}}-\\x{{{run[-1]:x}}}" for run in runs) + "]"


def _skeleton(texts: pl.Series) -> pl.Series:
    """Decomposed, so that a text's skeleton is that of its characters one by one."""
    return fold(cleaned_words(texts)).str.normalize("NFKD").str.replace_all(_LEFT_OUT, "")


@cache
def _disguises() -> pl.DataFrame:
    """Each `letter` that is not its own `skeleton`, but for A to Z, whose case the search ignores."""
    # The rest of Unicode is unassigned, private, or ideographs that no form of normalisation changes.
    blocks = [(0x5F, 0x60), (0x80, 0x3400), (0xA000, 0xD800), (0xF900, 0x20000), (0x2F800, 0x2FA20)]
    codes = np.concatenate([np.arange(*block, dtype="<u4") for block in [*blocks, (0xE0000, 0xE01F0)]])
    letters = pl.Series("letter", list(codes.tobytes().decode("utf-32-le")))
    letters = letters.filter(letters.str.contains(r"\P{Cn}|\p{Default_Ignorable_Code_Point}"))
    return pl.DataFrame([letters, _skeleton(letters).alias("skeleton")]).filter(pl.nth(0) != pl.nth(1))


@cache
def _vanishing() -> str:
    """A regex class of the characters that have no skeleton."""
    return _any_of(_disguises().filter(skeleton="")["letter"])
