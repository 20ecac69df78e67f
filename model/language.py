"""Names a post's language by naive Bayes: each word has a score for each language."""

import numpy as np
from numpy.typing import NDArray

from .bundle import Detector
from .pieces import Pieces

UNDETERMINED = "und"
EMOJI = "und-Zsye"
MAX_WORD_SCORE = 64
"""The most that one word gives a language over another, so that a name or a loan cannot decide a post."""


class LanguageDetector:
    """The first tag is `und`, which wins when no word has a score."""

    def __init__(self, detector: Detector, scores: NDArray[np.uint8]) -> None:
        self._scores = scores
        self._priors = np.array(detector.priors, dtype=np.int16)

    def word_scores(self, pieces: Pieces) -> NDArray[np.uint8]:
        scores = pieces.sum(self._scores)
        scores -= np.maximum(scores.max(axis=1, keepdims=True) - MAX_WORD_SCORE, 0)
        return scores.clip(0, MAX_WORD_SCORE, out=scores).astype(np.uint8)

    def detect(self, word_scores: NDArray[np.uint8], ids: NDArray[np.int64]) -> NDArray[np.int64]:
        """The tag's number for each column of `ids`."""
        scores = word_scores.take(ids, axis=0).sum(axis=0, dtype=np.uint16)
        return (scores.astype(np.int32) + self._priors).argmax(axis=1)


def language_of(tag: str) -> str:
    return tag.partition("-")[0]
