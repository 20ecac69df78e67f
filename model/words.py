"""The one pass over the text: posts become numbered words, and everything else works on the numbers.

A stream repeats its words, so whatever depends on a word alone (its vector, its language scores, the
topic terms that it matches) is computed once and kept in a `WordCache`.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl
from numpy.typing import NDArray

NO_WORD = -1
LINK = r"(?i:https?://|www\.)\S+|(?:[a-zA-Z0-9-]+\.)+[a-z]{2,6}/\S+"
# Scraped posts often have a link run into the word before it.
_APART = {opening: f" {opening}" for opening in ("http://", "https://", "pic.twitter.com/")}
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
_LETTERS = rf"[\w--[{_UNSPACED}\u200d\ufe0f]]+"
_WORD = "|".join(
    [
        LINK,
        r"&lt;/?3+|&(?:amp|lt|gt|quot|apos|#\d+);",
        r"[:;=]['-]?(?:[()\[\]/\\|*]+|[DPpOo3]+(?-u:\b))|</?3+",
        rf"[#@]?{_LETTERS}(?:['’ʼ]{_LETTERS})*",
        r"[!?]+|\.+|\(+|\)+",
        r"[^\s\p{Cf}\p{Co}\ufe0f]",
    ]
)


class Lexicon:
    """Numbers words in the order that they are first seen."""

    def __init__(self) -> None:
        # polars frees a mapping as soon as no series uses it, so one is kept.
        self._anchor = pl.Series(dtype=pl.Categorical(pl.Categories.random()))
        self.size = 0
        self.lock = threading.Lock()  # For its tables. Threads with a lexicon each never wait.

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
        return Words(self.ids[spans(self.offsets[rows], lengths)], _offsets(lengths), self.lexicon)

    def heads(self, lengths: NDArray[np.int64]) -> "Words":
        return Words(self.ids[spans(self.offsets[:-1], lengths)], _offsets(lengths), self.lexicon)


class WordSplitter:
    """Splits texts into `Words`. Past `max_words` distinct words it starts afresh, which bounds memory."""

    def __init__(self, max_words: int = 300_000) -> None:
        self._max_words = max_words
        self._lexicon = Lexicon()

    def split(self, texts: pl.Series) -> Words:
        if self._lexicon.size > self._max_words:
            self._lexicon = Lexicon()
        words = texts.str.replace_many(_APART).str.extract_all(_WORD)
        lengths = words.list.len().fill_null(0).to_numpy()
        return Words(self._lexicon.number(words.explode().drop_nulls()), _offsets(lengths), self._lexicon)


class WordTables:
    """Arrays with one row a word, computed together the first time that the word is needed."""

    def __init__(self, compute: Callable[[pl.Series], tuple[NDArray[Any], ...]]) -> None:
        self._compute = compute
        self._empty = [np.zeros(0, dtype=np.bool_), *compute(pl.Series(dtype=pl.String))]
        self._by_lexicon: WeakKeyDictionary[Lexicon, list[NDArray[Any]]] = WeakKeyDictionary()

    def tables(self, words: Words) -> list[NDArray[Any]]:
        """Arrays to index with `words.ids`. Row `NO_WORD` is zeros; rows of other words may hold anything."""
        size = words.lexicon.size
        arrays = self._by_lexicon.get(words.lexicon, self._empty)
        if size >= len(arrays[0]):
            # Rows cost no memory until they are written, so growing far at a time only saves copies.
            arrays = self._by_lexicon[words.lexicon] = [_grown(rows, 4 * size + 1) for rows in arrays]
        known, *tables = arrays
        needed = np.zeros(size, dtype=np.bool_)
        needed[words.ids] = True
        new = np.flatnonzero(needed > known[:size])
        if len(new):
            for table, rows in zip(tables, self._compute(words.lexicon.spell(new)), strict=True):
                table[new] = rows
            known[new] = True
        return tables


class WordCache:
    """`WordTables` with one array."""

    def __init__(self, compute: Callable[[pl.Series], NDArray[Any]]) -> None:
        self._tables = WordTables(lambda words: (compute(words),))

    def table(self, words: Words) -> NDArray[Any]:
        return self._tables.tables(words)[0]


def spans(starts: NDArray[np.int64], lengths: NDArray[np.int64]) -> NDArray[np.int64]:
    """Every position of every span, in order."""
    offsets = _offsets(lengths)
    return np.repeat(starts - offsets[:-1], lengths) + np.arange(int(offsets[-1]))


def _offsets(lengths: NDArray[np.integer]) -> NDArray[np.int64]:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def _grown(rows: NDArray[Any], capacity: int) -> NDArray[Any]:
    grown = np.zeros((capacity, *rows.shape[1:]), dtype=rows.dtype)
    grown[: len(rows)] = rows
    return grown
