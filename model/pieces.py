"""Cuts words into the vocabulary's pieces, and sums a table's rows over each word's pieces."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from .normalisation import normalise

MAX_PIECES = 12
UNKNOWN_PIECE = 0
END_OF_WORD_PIECE = 1
# Piece scores are multiples of a quarter. Up to this many characters their running sum is exact in
# sentencepiece's float32, so a word is cut the same way whatever comes before it.
_CHARACTERS_A_CALL = 16_000
_MAX_CHARACTERS = 48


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
        unsorted = np.empty_like(sums)
        unsorted[order] = sums
        return unsorted


def word_weights(piece_counts: NDArray[np.int64]) -> NDArray[np.float32]:
    """What scales a word's summed vector, so that long words do not shout."""
    return np.reciprocal(np.sqrt(np.maximum(piece_counts, 1), dtype=np.float32))


class Vocabulary:
    def __init__(self, model: bytes) -> None:
        import sentencepiece

        library: Any = sentencepiece
        self._processor = library.SentencePieceProcessor(model_proto=model)

    def __len__(self) -> int:
        return self._processor.get_piece_size()

    def cut(self, words: pl.Series) -> Pieces:
        lines = normalise(words.str.head(_MAX_CHARACTERS))
        ids = np.concatenate([np.zeros(0, dtype=np.int32), *self._encode(lines)])
        ends = np.flatnonzero(ids == END_OF_WORD_PIECE)
        counts = np.diff(ends, prepend=-1) - 1
        return Pieces(ids, ends - counts, np.minimum(counts, MAX_PIECES))

    def _encode(self, lines: str) -> Iterator[NDArray[np.int32]]:
        # One call for many words is four times as fast as one for each.
        start = 0
        while start < len(lines):
            end = lines.find("\n", start + _CHARACTERS_A_CALL) + 1 or len(lines)
            spaced = " " + lines[start : end - 1].replace("\n", "\n ") + "\n"
            yield self._processor.encode(spaced, return_type="numpy")
            start = end
