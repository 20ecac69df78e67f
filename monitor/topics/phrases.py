"""Finds phrases, and phrases near each other, in the words of a batch."""

from collections.abc import Sequence

import numpy as np

from ...model.word_cache import WordCache
from ...model.words import Words
from .arrays import Integers, Lists, any_between
from .query import MAX_NEAR_WORDS, Near, Phrase
from .terms import PUNCTUATION, TermIndex

# A key is a number in the high bits and a word's position in the low ones, so keys sort by both.
_POSITION_BITS = 40


class PhraseFinder:
    def __init__(self, phrases: Sequence[Phrase], nears: Sequence[Near]) -> None:
        """`phrases` includes those on the sides of `nears`."""
        terms = list(dict.fromkeys(term for phrase in phrases for term in phrase.terms))
        term_numbers = {term: number for number, term in enumerate(terms)}
        self._index = TermIndex(terms)
        self._term_sets = WordCache(lambda words: (self._index.look_up(words),))
        self._phrase_terms = Lists([[term_numbers[term] for term in phrase.terms] for phrase in phrases])
        self._phrase_places = Lists([range(len(phrase.terms)) for phrase in phrases])

        # A phrase is looked for only around its longest word, which is likely its rarest.
        anchors = [int(np.argmax([len(term.text) for term in phrase.terms])) for phrase in phrases]
        anchored: list[list[int]] = [[] for _ in terms]
        for number, (phrase, anchor) in enumerate(zip(phrases, anchors, strict=True)):
            anchored[term_numbers[phrase.terms[anchor]]].append(number)
        self._anchors, self._anchored = np.array(anchors, np.int64), Lists(anchored)

        sides: dict[Phrase, list[int]] = {phrase: [] for phrase in phrases}
        for number, near in enumerate(nears):
            for side, choices in enumerate((near.left, near.right)):
                for phrase in choices:
                    sides[phrase].append(2 * number + side)
        self._sides = Lists(list(sides.values()))
        self._gaps = np.array([near.gap_words for near in nears], np.int64)

    def find(self, words: Words) -> tuple[Integers, Integers]:
        """Rows of `words` beside what they hold: a phrase's number, or a near's, which follow the phrases."""
        rows, positions, terms = self._find_terms(words)
        term_keys = np.sort((terms << _POSITION_BITS) + positions)

        hits, phrases = self._anchored.expand(terms)
        rows, starts = rows[hits], positions[hits] - self._anchors[phrases]
        owners, wanted = self._phrase_terms.expand(phrases)
        keys = (wanted << _POSITION_BITS) + starts[owners] + self._phrase_places.expand(phrases)[1]
        whole = np.bincount(owners[~any_between(term_keys, keys, keys)], minlength=len(phrases)) == 0
        rows, starts, phrases = rows[whole], starts[whole], phrases[whole]

        owners, sides = self._sides.expand(phrases)
        side_keys = np.sort((sides << _POSITION_BITS) + starts[owners])
        after = ((sides ^ 1) << _POSITION_BITS) + (starts + self._phrase_terms.lengths[phrases])[owners]
        close = any_between(side_keys, after, after + self._gaps[sides // 2])
        nears = len(self._anchors) + sides[close] // 2
        return np.concatenate([rows, rows[owners[close]]]), np.concatenate([phrases, nears])

    def _find_terms(self, words: Words) -> tuple[Integers, Integers, Integers]:
        term_sets = self._term_sets.tables(words.spellings)[0].take(words.ids)
        places = np.flatnonzero(term_sets > 0)
        owners, terms = Lists(self._index.term_sets).expand(term_sets[places])
        places = places[owners]
        rows = np.searchsorted(words.offsets, places, side="right") - 1
        # Punctuation takes no position, and posts lie too far apart for a match to span two.
        skipped = np.searchsorted(np.flatnonzero(term_sets == PUNCTUATION), places)
        return rows, places - skipped + rows * (MAX_NEAR_WORDS + 1), terms
