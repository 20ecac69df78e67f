"""Plain text as numbered words, and skip-gram vectors learned from it with gensim."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import gensim
import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from ...model.word_list import Normalisation, spellings
from ...model.words import split_words
from ..errors import TrainingError

MIN_USES = 4
_PASSED_OVER = ""


@dataclass(frozen=True)
class PlainText:
    """Post `i` is `words[ids[offsets[i]:offsets[i + 1]]]`, spelled as a served word list would have it."""

    words: NDArray[np.object_]
    ids: NDArray[np.int64]
    offsets: NDArray[np.int64]

    @classmethod
    def of(cls, texts: pl.Series, normalisation: Normalisation) -> "PlainText":
        typed = split_words(texts)
        spelled = spellings(typed.spellings, normalisation)
        ids = spelled.rank("dense").cast(pl.Int64).to_numpy()[typed.ids] - 1
        kept = (spelled != _PASSED_OVER).to_numpy()[typed.ids]
        return cls(
            spelled.unique().sort().to_numpy(), ids[kept], np.append(0, np.cumsum(kept))[typed.offsets]
        )

    def posts(self, running: NDArray[np.object_] | None = None) -> Iterator[list[str]]:
        """Each post's words, or those that stand in their places in `running`."""
        words: list[str] = (self.words[self.ids] if running is None else running).tolist()
        return (words[start:end] for start, end in pairwise(self.offsets.tolist()))

    @cached_property
    def uses(self) -> dict[str, int]:
        """Of the words that are used often enough to get a vector."""
        counts: list[int] = np.bincount(self.ids, minlength=len(self.words)).tolist()
        return {word: count for word, count in zip(self.words, counts, strict=True) if count >= MIN_USES}

    def share(self, word: str) -> float:
        return self.uses.get(word, 0) / max(len(self.ids), 1)


@dataclass(frozen=True)
class WordVectors:
    """The commonest words come first."""

    words: list[str]
    vectors: NDArray[np.float32]

    @cached_property
    def rows(self) -> dict[str, int]:
        return {word: row for row, word in enumerate(self.words)}

    def of(self, words: Iterable[str]) -> NDArray[np.float32]:
        return self.vectors[[self.rows[word] for word in words]]

    def standardised(self) -> "WordVectors":
        centred = self.vectors - self.vectors.mean(axis=0)
        return WordVectors(self.words, centred / centred.std())

    def directions(self, words: Iterable[str]) -> NDArray[np.float32]:
        vectors = self.of(words)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


class SkipGram(msgspec.Struct, frozen=True):
    size: int
    window: int
    passes: int
    hierarchical: bool
    """Hierarchical softmax, in place of negative sampling."""

    def learn(self, posts: Iterable[list[str]]) -> WordVectors:
        """`posts` is read once to count the words, and once for each pass."""
        library: Any = gensim.models
        # With a second worker, no two runs would give the same vectors.
        model = library.Word2Vec(
            vector_size=self.size,
            window=self.window,
            min_count=MIN_USES,
            sg=1,
            hs=int(self.hierarchical),
            negative=0 if self.hierarchical else 5,
            workers=1,
        )
        model.build_vocab(posts)
        if len(model.wv) < 2:
            raise TrainingError(f"Hardly a word of the text is used {MIN_USES} times. Give far more text.")
        model.train(posts, total_examples=model.corpus_count, epochs=self.passes)
        return WordVectors(model.wv.index_to_key, model.wv.vectors)
