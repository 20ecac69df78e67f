"""The one pass over the text: posts become numbered words, and everything else works on the numbers.

A stream repeats its words, so whatever depends on a word alone (its vector, its language scores, the
topic terms that it matches) is computed once and kept in a `WordCache`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

LINK = r"(?i:https?://|www\.)\S+|(?:[a-zA-Z0-9-]+\.)+[a-z]{2,6}/\S+"
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
_LETTERS = rf"[\w--[{_UNSPACED}\u200d\ufe0f]]+"
_WORD = "|".join(
    [
        LINK,
        r"&(?:amp|lt|gt|quot|apos|#\d+);",
        r"[:;=]['-]?(?:[()\[\]/\\|*]+|[DPpOo3]+(?-u:\b))|</?3+",
        rf"[#@]?{_LETTERS}(?:['’ʼ]{_LETTERS})*",
        r"[!?]+|\.+|\(+|\)+",
        r"[^\s\u200d\ufe0f]",
    ]
)


class Lexicon:
    """Numbers words in the order that they are first seen."""

    def __init__(self) -> None:
        # polars frees a mapping as soon as no series uses it, so one is kept.
        self._anchor = pl.Series(dtype=pl.Categorical(pl.Categories.random()))
        self.size = 0

    def number(self, words: pl.Series) -> NDArray[np.uint32]:
        ids = words.cast(self._anchor.dtype).to_physical().to_numpy()
        self.size = max(self.size, int(ids.max(initial=0)) + 1)
        return ids

    def spell(self, ids: NDArray[np.integer]) -> pl.Series:
        return pl.Series(ids, dtype=pl.UInt32).cat.to(self._anchor.dtype).cast(pl.String)


@dataclass(frozen=True)
class Words:
    """The words of some posts, as typed. Post `i` is `ids[offsets[i]:offsets[i + 1]]`."""

    ids: NDArray[np.uint32]
    offsets: NDArray[np.int64]
    lexicon: Lexicon

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.offsets)

    def take(self, rows: NDArray[np.integer]) -> "Words":
        lengths = self.lengths[rows]
        offsets = _offsets(lengths)
        positions = np.repeat(self.offsets[rows] - offsets[:-1], lengths) + np.arange(offsets[-1])
        return Words(self.ids[positions], offsets, self.lexicon)


class WordSplitter:
    """Splits texts into `Words`. Past `max_words` distinct words it starts afresh, which bounds memory."""

    def __init__(self, max_words: int = 300_000) -> None:
        self._max_words = max_words
        self._lexicon = Lexicon()

    def split(self, texts: pl.Series) -> Words:
        if self._lexicon.size > self._max_words:
            self._lexicon = Lexicon()
        words = texts.str.extract_all(_WORD)
        lengths = words.list.len().fill_null(0).to_numpy()
        return Words(self._lexicon.number(words.explode().drop_nulls()), _offsets(lengths), self._lexicon)


class WordCache:
    """One array row a word, computed the first time that the word is needed."""

    def __init__(self, compute: Callable[[pl.Series], NDArray[Any]]) -> None:
        self._compute = compute
        self._lexicon: Lexicon | None = None
        self._no_rows = compute(pl.Series(dtype=pl.String))
        self._rows = self._no_rows
        self._known = np.zeros(0, dtype=np.bool_)

    def table(self, words: Words) -> NDArray[Any]:
        """An array to index with `words.ids`. Rows of other words may hold anything."""
        if words.lexicon is not self._lexicon:
            self._lexicon, self._rows, self._known = words.lexicon, self._no_rows, self._known[:0]
        if words.lexicon.size > len(self._known):
            capacity = words.lexicon.size * 3 // 2
            self._rows, self._known = _grown(self._rows, capacity), _grown(self._known, capacity)
        new = np.unique(words.ids[~self._known[words.ids]])
        if len(new):
            self._rows[new] = self._compute(words.lexicon.spell(new))
            self._known[new] = True
        return self._rows


def _offsets(lengths: NDArray[np.integer]) -> NDArray[np.int64]:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def _grown(rows: NDArray[Any], capacity: int) -> NDArray[Any]:
    grown = np.zeros((capacity, *rows.shape[1:]), dtype=rows.dtype)
    grown[: len(rows)] = rows
    return grown
