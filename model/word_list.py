"""A vocabulary of whole words, as the papers' models have. A word that is not in it is passed over."""

from typing import Literal

import numpy as np
import polars as pl

from .bundle import FORMAT
from .normalisation import LINK_WORD, ONE_LETTER, normalise
from .pieces import Pieces
from .words import LINK, Words, split_as_format_2, split_words

Normalisation = Literal["social", "letters"]

_EMOTICON_OR_ENTITY = r"^[:;=<&].*|^[xх][dд]+$"


def spellings(words: pl.Series, normalisation: Normalisation) -> pl.Series:
    """How a word list spells each word. `letters` leaves signs and emoticons empty."""
    if normalisation == "social":
        return pl.Series(normalise(words).split("\n")[:-1], dtype=pl.String)
    return (
        words.str.replace(rf"^(?:{LINK})", LINK_WORD)
        .str.replace("^@.+", "user")
        .str.to_lowercase()
        .str.replace_many(ONE_LETTER)
        .str.replace_all(rf"{_EMOTICON_OR_ENTITY}|[^\p{{L}}\d']", "")
        .str.replace_all(r"\d", "0")
        .str.strip_chars("'")
    )


class WordList:
    """Stands in for `Vocabulary`: a known word is one piece, and any other is none."""

    def __init__(self, lines: bytes, normalisation: Normalisation, bundle_format: int = FORMAT) -> None:
        self.split = split_as_format_2 if bundle_format == 2 else split_words
        self._rows = {word: row for row, word in enumerate(lines.decode().split("\n"))}
        self._normalisation: Normalisation = normalisation

    def steps(self, words: Words) -> Words:
        """A step is a word."""
        return words

    def cut(self, words: pl.Series) -> Pieces:
        spelled: list[str] = spellings(words, self._normalisation).to_list()
        rows = np.array([self._rows.get(word, -1) for word in spelled], dtype=np.int32)
        return Pieces(rows, np.arange(len(rows)), (rows >= 0).astype(np.int64))
