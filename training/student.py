"""The LSTM in training, with a word table that is still a function and not yet a table."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ..model.networks.lstm import Lstm
from ..model.networks.recurrent import Recurrent
from ..model.pieces import Pieces, Vocabulary, word_weights
from ..model.word_list import WordList
from ..model.words import NO_WORD, Words, spans, split_words

_RULED_OUT = 30.0
_ROWS_A_SIZE = 256


@dataclass(frozen=True)
class Reading:
    """Texts as the serving path reads them: their words, and the pieces of each distinct word."""

    words: Words
    pieces: Pieces

    @classmethod
    def of(cls, texts: pl.Series, vocabulary: Vocabulary | WordList) -> "Reading":
        words = split_words(texts)
        pieces = vocabulary.cut(words.spellings)
        if isinstance(vocabulary, WordList):  # Its networks pass over unknown words, so they need no step.
            known = pieces.counts[words.ids] > 0
            words = Words(words.ids[known], np.append(0, np.cumsum(known))[words.offsets], words.spellings)
        return cls(words, pieces)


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

    def forward(self, rows: Tensor) -> Tensor:
        features = self.features.index_select(0, rows)
        with torch.autocast(rows.device.type, torch.bfloat16):
            projected: Tensor = self.projection(features)
        return projected.float() + self.offsets(rows)

    def folded(self) -> NDArray[np.float32]:
        rows = torch.as_tensor(self.rows, device=self.features.device)
        return torch.cat([self.eval()(part).detach() for part in rows.chunk(16)]).cpu().numpy()


class Student(nn.Module):
    def __init__(self, table: PieceTable, network: Lstm | Recurrent) -> None:
        super().__init__()
        self.table = table
        self.network = network

    def forward(self, ids: NDArray[np.int64], pieces: Pieces) -> Tensor:
        """Logits for word ids laid out as (step, post). Each distinct word and piece is computed once."""
        words, word_at = np.unique(ids, return_inverse=True)
        counts = np.where(words == NO_WORD, 0, pieces.counts[words])
        starts = np.cumsum(counts) - counts
        positions = spans(pieces.starts[words], counts)
        rows, row_at = np.unique(self.table.rows[pieces.ids[positions]], return_inverse=True)
        # On a CPU, torch compiles a matrix product for each new size, so sizes are rounded up to a few.
        rows = np.pad(rows, (0, -len(rows) % _ROWS_A_SIZE))
        rows, row_at, starts, weights, word_at, present = (
            torch.as_tensor(array, device=self.table.features.device)
            for array in (rows, row_at, starts, word_weights(counts), word_at, ids != NO_WORD)
        )
        vectors = nn.functional.embedding_bag(row_at, self.table(rows), starts, mode="sum") * weights[:, None]
        logits: Tensor = self.network(nn.functional.embedding(word_at, vectors), present)
        if logits.shape[1] == 2:  # No neutral class.
            return torch.stack([logits[:, 0], logits.detach().amin(1) - _RULED_OUT, logits[:, 1]], dim=1)
        return logits
