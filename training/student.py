"""The LSTM in training, with a word table that is still a function and not yet a table."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ..model.lstm import Network
from ..model.pieces import Pieces, Vocabulary, word_weights
from ..model.targets import blanked, find_targets
from ..model.word_list import WordList
from ..model.words import NO_WORD, TARGET, Words, offsets_of, spans
from .precision import in_fast_floats

MAX_WORDS = 96
"""Training reads no more of a post."""
_RULED_OUT = 30.0
_ROWS_A_SIZE = 256
_TEXTS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Sequences:
    """Texts as the serving path reads them: their steps, with targets blanked, and each step's pieces."""

    words: Words
    pieces: Pieces

    @classmethod
    def of(
        cls, texts: pl.Series, vocabulary: Vocabulary | WordList, targets: pl.Series | None = None
    ) -> "Sequences":
        """Splitting takes far more memory than its result, so it is done a part at a time."""
        parts = [slice(at, at + _TEXTS_AT_ONCE) for at in range(0, max(len(texts), 1), _TEXTS_AT_ONCE)]
        read = [
            cls._read(texts[part], vocabulary, None if targets is None else targets[part]) for part in parts
        ]
        firsts = offsets_of(np.array([len(words.spellings) for words in read]))
        for words, first in zip(read, firsts, strict=False):
            words.ids[words.ids >= 0] += first
        words = Words(
            np.concatenate([words.ids for words in read]),
            offsets_of(np.concatenate([words.lengths for words in read])),
            pl.concat([words.spellings for words in read]),
        )
        pieces = vocabulary.cut(words.spellings)
        if isinstance(vocabulary, WordList):  # Its networks pass over unknown words, so they need no step.
            words = words.keeping(pieces.counts[words.ids] > 0)
        return cls(words, pieces)

    @staticmethod
    def _read(texts: pl.Series, vocabulary: Vocabulary | WordList, targets: pl.Series | None) -> Words:
        words = vocabulary.split(texts)
        if targets is not None and targets.is_not_null().any():
            words, _ = blanked(words, find_targets(words, targets), MAX_WORDS)
        return vocabulary.steps(words)

    @property
    def lengths(self) -> NDArray[np.int64]:
        return np.minimum(self.words.lengths, MAX_WORDS)

    @property
    def has_target(self) -> NDArray[np.bool_]:
        before, starts = offsets_of(self.words.ids == TARGET), self.words.offsets[:-1]
        return before[starts + self.lengths] > before[starts]


class PieceTable(nn.Module):
    """A piece's vector: a projection of its fixed features, plus an offset of its own.

    The projection carries what is learned over to pieces that are rare or in another language.
    Pieces that share a number in `rows` share a vector.
    """

    def __init__(self, features: Tensor, projection: nn.Module, size: int, rows: NDArray[np.int64]) -> None:
        super().__init__()
        self.features = nn.Buffer(features, persistent=False)
        self.projection = projection
        self.offsets = nn.Embedding.from_pretrained(
            torch.zeros(len(features), size), freeze=False, sparse=True
        )
        self.rows = rows

    @classmethod
    def of_vectors(cls, vectors: NDArray[np.float32]) -> "PieceTable":
        """Goes on from a finished table. Pieces that share a vector, as all names do, go on sharing it."""
        whole_rows = vectors.view(f"V{vectors[0].nbytes}").ravel()
        _, firsts, groups = np.unique(whole_rows, return_index=True, return_inverse=True)
        return cls(torch.tensor(vectors), nn.Identity(), vectors.shape[1], firsts[groups])

    def forward(self, rows: Tensor) -> Tensor:
        features = self.features.index_select(0, rows).float()
        with in_fast_floats(rows.device):
            projected: Tensor = self.projection(features)
        return projected.float() + self.offsets(rows)

    def folded(self) -> NDArray[np.float32]:
        rows = torch.as_tensor(self.rows, device=self.features.device)
        return torch.cat([self.eval()(part).detach() for part in rows.chunk(16)]).cpu().numpy()


class Student(nn.Module):
    def __init__(self, table: PieceTable, network: Network) -> None:
        super().__init__()
        self.table = table
        self.network = network

    def forward(self, ids: NDArray[np.int64], pieces: Pieces) -> Tensor:
        """Logits for word ids laid out as (step, post). Either every post has a target, or none has.

        Each distinct word and piece is computed once.
        """
        words, word_at = np.unique(np.maximum(ids, NO_WORD), return_inverse=True)
        counts = np.where(words == NO_WORD, 0, pieces.counts[words])
        starts = np.cumsum(counts) - counts
        positions = spans(pieces.starts[words], counts)
        rows, row_at = np.unique(self.table.rows[pieces.ids[positions]], return_inverse=True)
        # On a CPU, torch compiles a matrix product for each new size, so sizes are rounded up to a few.
        rows = np.pad(rows, (0, -len(rows) % _ROWS_A_SIZE))
        rows, row_at, starts, weights, word_at, present, is_target = (
            torch.as_tensor(array, device=self.table.features.device)
            for array in (rows, row_at, starts, word_weights(counts), word_at, ids != NO_WORD, ids == TARGET)
        )
        vectors = nn.functional.embedding_bag(row_at, self.table(rows), starts, mode="sum") * weights[:, None]
        marks = [present, is_target] if is_target.any() else [present]
        logits: Tensor = self.network(nn.functional.embedding(word_at, vectors), *marks)
        if logits.shape[1] == 2:  # No neutral class.
            return torch.stack([logits[:, 0], logits.detach().amin(1) - _RULED_OUT, logits[:, 1]], dim=1)
        return logits
