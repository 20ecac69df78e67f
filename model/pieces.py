"""The vocabulary: it regroups words into the network's steps, and cuts each step into pieces."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from .bundle import FORMAT
from .loading import loading_tokenizer
from .normalisation import clean, normalise, plain_letters, tag_parts
from .words import (
    NO_WORD,
    TARGET,
    UNSPACED,
    Words,
    number_words,
    offsets_of,
    spans,
    split_as_format_2,
    split_words,
)

MAX_PIECES = 12
UNKNOWN_PIECE = 0
END_OF_WORD_PIECE = 1
# Piece scores are multiples of a quarter. Up to 16,000 characters their running sum is exact in
# sentencepiece's float32, so a word is cut the same way whatever comes before it. Fewer fit the CPU's cache.
_CHARACTERS_A_CALL = 4000
_MAX_CHARACTERS = 48
_LETTERS_A_RUN = 1000
_FIRST_UNSPACED = "\u0e01"


@dataclass(frozen=True)
class Pieces:
    """The pieces of some words. Word `i` has `counts[i]` of them, from `ids[starts[i]]` on."""

    ids: NDArray[np.int32]
    starts: NDArray[np.int64]
    counts: NDArray[np.int64]

    def sum(self, table: NDArray[np.integer]) -> NDArray[np.int16]:
        # With the longest words first, the words that have an nth piece are one slice.
        order = np.argsort(-self.counts.astype(np.int8), kind="stable")
        starts, counts = self.starts[order], self.counts[order]
        sums = np.zeros((len(order), table.shape[1]), dtype=np.int16)
        for rank in range(counts.max(initial=0)):
            words = np.count_nonzero(counts > rank)
            sums[:words] += table.take(self.ids[starts[:words] + rank], axis=0)
        ranks = np.empty_like(order)
        ranks[order] = np.arange(len(order))
        return sums.take(ranks, axis=0)


def word_weights(piece_counts: NDArray[np.int64]) -> NDArray[np.float32]:
    """What scales a word's summed vector, so that long words do not shout."""
    return np.reciprocal(np.sqrt(np.maximum(piece_counts, 1), dtype=np.float32))


class Vocabulary:
    """In a bundle of format 2 a step is a word, as that format splits them."""

    def __init__(self, model: bytes, bundle_format: int = FORMAT) -> None:
        self._model = model
        self._is_format_2 = bundle_format == 2
        self.split = split_as_format_2 if self._is_format_2 else split_words

    def __len__(self) -> int:
        return self._processor.get_piece_size()

    @cached_property
    def _processor(self) -> Any:
        """Loaded on first use, as some processes never score."""
        return loading_tokenizer(self._model).result()

    def steps(self, words: Words) -> Words:
        """What the network reads, one at a time: words, also those of hashtags and of unspaced scripts."""
        return words if self._is_format_2 else _open_hashtags(self.join_letters(words)[0])

    def join_letters(self, words: Words) -> tuple[Words, NDArray[np.bool_]]:
        """Joins the letters of unspaced scripts into pieces. Also says which of `words.ids` begin one."""
        begins = np.ones(len(words.ids), dtype=np.bool_)
        likely = (words.spellings >= _FIRST_UNSPACED).arg_true()
        letters = likely.filter(words.spellings.gather(likely).str.contains(f"^{UNSPACED}")).to_numpy()
        if self._is_format_2 or not len(letters):
            return words, begins
        at, met = _occurrences(words, letters)
        spelled = clean(words.spellings.gather(letters))
        starts_post = np.zeros(len(words.ids) + 1, dtype=np.bool_)
        starts_post[words.offsets] = True
        starts_run = (np.diff(at, prepend=-2) > 1) | starts_post[at]
        # A run is broken now and then, so that no call to the tokenizer is too long to be exact.
        run_start = np.maximum.accumulate(np.where(starts_run, at, 0))
        begins[at] = self._begin_pieces(spelled, met, (at - run_start) % _LETTERS_A_RUN == 0)
        joined = _lines(spelled, met, begins[at]).str.split("\n").explode().slice(1)
        pieces = number_words(joined, np.array([len(joined)]))
        ids = words.ids.copy()
        ids[at[begins[at]]] = pieces.ids + len(words.spellings)
        spellings = pl.concat([words.spellings, pieces.spellings])
        return Words(ids, words.offsets, spellings).keeping(begins), begins

    def cut(self, words: pl.Series) -> Pieces:
        heads = words.str.head(_MAX_CHARACTERS)
        ids = self._encode(normalise(heads if self._is_format_2 else plain_letters(heads)), word_start=" ")
        ends = np.flatnonzero(ids == END_OF_WORD_PIECE)
        counts = np.diff(ends, prepend=-1) - 1
        return Pieces(ids, ends - counts, np.minimum(counts, MAX_PIECES))

    def _begin_pieces(
        self, letters: pl.Series, met: NDArray[np.int64], starts_run: NDArray[np.bool_]
    ) -> NDArray[np.bool_]:
        """Whether a piece begins at each of `letters[met]`, in each run's likeliest cut. None is unknown."""
        sizes = letters.str.len_chars().to_numpy().take(met)
        ids = self._encode(_lines(letters, met, starts_run).item()[1:] + "\n", word_start="")
        is_boundary = np.zeros(int(sizes.sum()) + 1, dtype=np.bool_)
        is_boundary[offsets_of(self._sizes(ids[ids != END_OF_WORD_PIECE]))] = True
        return is_boundary[offsets_of(sizes)[:-1]]

    def _sizes(self, ids: NDArray[np.int32]) -> NDArray[np.uint8]:
        """Each piece's number of characters. They are asked for when first met: all would take 0.1 s."""
        known = self._known_sizes
        unknown: list[int] = list(set(ids[known[ids] == 0].tolist()))
        known[unknown] = [len(piece) for piece in self._processor.id_to_piece(unknown)]
        return known[ids]

    @cached_property
    def _known_sizes(self) -> NDArray[np.uint8]:
        return np.zeros(len(self), dtype=np.uint8)

    def _encode(self, lines: str, word_start: str) -> NDArray[np.int32]:
        # One call for many words is four times as fast as one for each.
        start, ids = 0, [np.zeros(0, dtype=np.int32)]
        while start < len(lines):
            end = lines.find("\n", start + _CHARACTERS_A_CALL) + 1 or len(lines)
            spaced = word_start + lines[start : end - 1].replace("\n", "\n" + word_start) + "\n"
            ids.append(self._processor.encode(spaced, return_type="numpy"))
            start = end
        return np.concatenate(ids)


def _open_hashtags(words: Words) -> Words:
    """`#NotHappy` becomes `#Not` and `Happy`: the pieces of one step are summed, and lose their order."""
    tags = words.spellings.str.starts_with("#").arg_true().to_numpy()
    parts = tag_parts(words.spellings.gather(tags))
    several = np.flatnonzero(parts.list.len().to_numpy() > 1)
    if not len(several):
        return words
    tags, parts = tags[several], parts.gather(several)
    sizes = parts.list.len().to_numpy().astype(np.int64)
    firsts, spelled = offsets_of(sizes)[:-1], parts.explode()
    spelled = spelled.scatter(firsts, "#" + spelled.gather(firsts))
    at, met = _occurrences(words, tags)
    more = sizes[met] - 1
    ids, added = np.insert(words.ids, np.repeat(at, more), NO_WORD), offsets_of(more)
    ids[spans(at + added[:-1], sizes[met])] = spans(firsts[met], sizes[met]) + len(words.spellings)
    offsets = words.offsets + added[at.searchsorted(words.offsets)]
    return Words(ids, offsets, pl.concat([words.spellings, spelled]))


def _occurrences(words: Words, chosen: NDArray[np.integer]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Where in `words.ids` the `chosen` ids stand, and the index in `chosen` of each of those."""
    is_chosen = np.zeros(len(words.spellings) - TARGET, dtype=np.bool_)  # `TARGET` indexes from the end.
    is_chosen[chosen] = True
    at = np.flatnonzero(is_chosen.take(words.ids))
    numbers = np.empty(len(words.spellings), dtype=np.int64)
    numbers[chosen] = np.arange(len(chosen))
    return at, numbers.take(words.ids[at])


def _lines(letters: pl.Series, met: NDArray[np.int64], breaks: NDArray[np.bool_]) -> pl.Series:
    """One string of `letters[met]`, with a line break before each of `breaks`."""
    return pl.concat([letters, "\n" + letters], rechunk=True).gather(met + breaks * len(letters)).str.join()
