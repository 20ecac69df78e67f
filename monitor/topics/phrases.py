"""Finds phrases, and phrases near each other, in the words of a batch.

Python never loops over posts or topics here. Each occurrence of a term becomes one integer key, the keys
are sorted, and "is the next word of the phrase there?" is a binary search for all occurrences at once.
"""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...model.word_cache import WordCache
from ...model.words import Words
from .query import MAX_NEAR_WORDS, Near, Phrase
from .terms import NO_TERMS, PUNCTUATION, Term, TermIndex

Integers = NDArray[np.int64]

# A key has a number in its high bits and a word's position in its low ones, so keys sort by both.
_POSITION_BITS = 40


class Lists:
    """Numbered lists of integers, of which many can be read in one step."""

    def __init__(self, lists: Sequence[Sequence[int]]) -> None:
        self.lengths = np.fromiter(map(len, lists), np.int64, len(lists))
        self._starts = np.cumsum(self.lengths) - self.lengths
        self._values = np.fromiter(chain.from_iterable(lists), np.int64)

    def expand(self, numbers: Integers) -> tuple[Integers, Integers]:
        """Every value of the lists with these numbers, each beside the index of its list in `numbers`."""
        lengths = self.lengths[numbers]
        owners = np.repeat(np.arange(len(numbers)), lengths)
        skips = self._starts[numbers] - (np.cumsum(lengths) - lengths)
        return owners, self._values[skips[owners] + np.arange(len(owners))]


def any_between(ordered: Integers, lowest: Integers, highest: Integers) -> NDArray[np.bool_]:
    """For each range, both ends included, whether `ordered` has a value in it."""
    return np.append(ordered, np.iinfo(np.int64).max)[np.searchsorted(ordered, lowest)] <= highest


class Occurrences(NamedTuple):
    """Where phrases stand: in which post, and from which of `Words.ids` to which, both included."""

    rows: Integers
    phrases: Integers
    firsts: Integers
    lasts: Integers
    is_part: NDArray[np.bool_]  # The phrase is only a part of a hashtag or a handle.


class PhraseFinder:
    def __init__(self, phrases: Sequence[Phrase], nears: Sequence[Near]) -> None:
        """`phrases` includes those on the sides of `nears`."""
        spelled = [(number, terms) for number, phrase in enumerate(phrases) for terms in _spellings(phrase)]
        terms = list(dict.fromkeys(term for _, spelling in spelled for term in spelling))
        term_numbers = {term: number for number, term in enumerate(terms)}
        self._index = TermIndex(terms)
        self._term_sets = WordCache(lambda words: (self._index.look_up(words),))
        self._phrase_of = np.array([number for number, _ in spelled], np.int64)
        self._terms_of = Lists([[term_numbers[term] for term in spelling] for _, spelling in spelled])
        self._steps_of = Lists([range(len(spelling)) for _, spelling in spelled])

        # A spelling is looked for only around its anchor: its longest word, which is likely its rarest.
        anchors = [int(np.argmax([len(term.text) for term in spelling])) for _, spelling in spelled]
        anchored: list[list[int]] = [[] for _ in terms]
        for number, ((_, spelling), anchor) in enumerate(zip(spelled, anchors, strict=True)):
            anchored[term_numbers[spelling[anchor]]].append(number)
        self._anchors, self._anchored_at = np.array(anchors, np.int64), Lists(anchored)

        # The two sides of near n are numbered 2n and 2n + 1.
        sides: dict[Phrase, list[int]] = {phrase: [] for phrase in phrases}
        for number, near in enumerate(nears):
            for side, choices in enumerate((near.left, near.right)):
                for phrase in choices:
                    sides[phrase].append(2 * number + side)
        self._sides_of = Lists(list(sides.values()))
        self._gaps = np.array([near.gap_words for near in nears], np.int64)

    def find(self, words: Words) -> tuple[Occurrences, Integers, Integers]:
        """The phrases' occurrences; then rows of `words`, each beside the number of a near that it holds."""
        if not len(self._phrase_of):
            none = self._phrase_of
            return Occurrences(none, none, none, none, none > 0), none, none
        term_sets = self._term_sets.tables(words.spellings)[0].take(words.ids)
        indexes = np.flatnonzero(term_sets > NO_TERMS)
        owners, entries = Lists(self._index.term_sets).expand(term_sets[indexes])
        indexes, terms, is_part = indexes[owners], entries // 2, entries % 2 == 1
        rows = np.searchsorted(words.offsets, indexes, side="right") - 1
        # Punctuation takes no position, and posts lie too far apart for a match to span two.
        skipped = np.searchsorted(np.flatnonzero(term_sets == PUNCTUATION), indexes)
        positions = indexes - skipped + rows * (MAX_NEAR_WORDS + 1)

        hits, spellings = self._anchored_at.expand(terms)
        starts, lengths = positions[hits] - self._anchors[spellings], self._terms_of.lengths[spellings]
        whole_words = np.sort(_keys(terms, positions)[~is_part])
        owners, wanted = self._terms_of.expand(spellings)
        keys = _keys(wanted, starts[owners] + self._steps_of.expand(spellings)[1])
        missing = np.bincount(owners[~any_between(whole_words, keys, keys)], minlength=len(hits))
        is_found = (missing == 0) | (lengths == 1)
        hits, starts, ends = hits[is_found], starts[is_found], (starts + lengths)[is_found]

        firsts, lasts = (indexes[np.searchsorted(positions, edge)] for edge in (starts, ends - 1))
        found = Occurrences(rows[hits], self._phrase_of[spellings[is_found]], firsts, lasts, is_part[hits])
        return found, *self._nears(found, starts, ends)

    def _nears(self, found: Occurrences, starts: Integers, ends: Integers) -> tuple[Integers, Integers]:
        """A near holds where its other side starts within the gap after either side ends."""
        owners, sides = self._sides_of.expand(found.phrases)
        other_side = _keys(sides ^ 1, ends[owners])
        side_keys = np.sort(_keys(sides, starts[owners]))
        is_close = any_between(side_keys, other_side, other_side + self._gaps[sides // 2])
        return found.rows[owners[is_close]], sides[is_close] // 2


def _keys(numbers: Integers, positions: Integers) -> Integers:
    return (numbers << _POSITION_BITS) + positions


def _spellings(phrase: Phrase) -> list[tuple[Term, ...]]:
    """`best buy` is written word by word, or as one word in `#BestBuy`."""
    if len(phrase.terms) == 1 or not all(term.text.isalnum() for term in phrase.terms):
        return [phrase.terms]
    return [phrase.terms, (Term("".join(term.text for term in phrase.terms), "joined"),)]
