"""Names a post's language: each word votes for the languages that it could be in."""

import numpy as np
from numpy.typing import NDArray

from .bundle import Detector
from .pieces import Pieces

UNDETERMINED = "und"
EMOJI = "und-Zsye"
WORD_VOTES = 64
"""The most that one word gives a language over another, so that a name or a loan cannot decide a post."""


class LanguageDetector:
    """The first tag is `und`, which wins when nothing votes."""

    def __init__(self, detector: Detector, votes: NDArray[np.uint8]) -> None:
        self._votes = votes
        self._priors = np.array(detector.priors, dtype=np.int16)

    def word_votes(self, pieces: Pieces) -> NDArray[np.uint8]:
        votes = pieces.sum(self._votes)
        votes -= np.maximum(votes.max(axis=1, keepdims=True) - WORD_VOTES, 0)
        return np.maximum(votes, 0, out=votes).astype(np.uint8)

    def detect(self, word_votes: NDArray[np.uint8], ids: NDArray[np.int64]) -> NDArray[np.int64]:
        """The tag's number for each column of `ids`."""
        votes = word_votes.take(ids, axis=0).sum(axis=0, dtype=np.uint16)
        return (votes.astype(np.int32) + self._priors).argmax(axis=1)


def language_of(tag: str) -> str:
    return tag.partition("-")[0]
