"""A linear model of one language's tone, on runs of letters and pairs of words.

It is a weaker judge than the LSTM, but it makes other mistakes, so the two together are better than either.
"""

from typing import Any

import numpy as np
import polars as pl
import scipy.sparse
import sklearn.feature_extraction.text
import sklearn.linear_model
from numpy.typing import NDArray

from ..model.labels import LABELS
from ..model.normalisation import normalise
from ..model.pieces import Vocabulary
from ..model.words import Words
from .examples import has_three_classes

_COLUMNS = 2**20
_LETTERS_A_RUN = (1, 5)
_LOOSENESS = 2.0  # The inverse of the penalty on large weights.
_TEXTS_AT_ONCE = 50_000
_NAME = "name"
_NEUTRAL = LABELS.index("neutral")


class NgramModel:
    """Two logistic regressions give a post's *odds*: of being neutral, and of being positive if it is not.

    A corpus of two classes teaches only the second. Names are not read, as the LSTM cannot learn them.
    """

    def __init__(self, examples: pl.DataFrame, vocabulary: Vocabulary, names: pl.Series) -> None:
        self._vocabulary, self._names = vocabulary, names
        library: Any = sklearn.feature_extraction.text
        self._letters = library.HashingVectorizer(
            analyzer="char_wb", ngram_range=_LETTERS_A_RUN, alternate_sign=False, norm=None, dtype=np.float32
        )
        self._weighting = library.TfidfTransformer(sublinear_tf=True)
        features = self._weighting.fit_transform(self._counts(examples["text"]))
        classes, priors = examples["logits"].to_numpy().argmax(1), examples["priors"].to_numpy()
        # Weighing a class by the inverse of its prior does what adding the prior to the logits does.
        weights = examples["times"].to_numpy() / np.exp(priors[np.arange(len(classes)), classes])
        weights *= examples["times"].to_numpy().sum() / weights.sum()
        is_neutral, judged = classes == _NEUTRAL, examples.select(has_three_classes()).to_series().to_numpy()
        self._regressions = (
            _regression(features[judged], is_neutral[judged], weights[judged]),
            _regression(features[~is_neutral], classes[~is_neutral] > _NEUTRAL, weights[~is_neutral]),
        )

    def odds(self, texts: pl.Series) -> NDArray[np.float64]:
        """The two log odds of each text. NaN where the examples had only one answer."""
        odds = np.full((len(texts), len(self._regressions)), np.nan)
        for at in range(0, len(texts), _TEXTS_AT_ONCE):
            features = self._weighting.transform(self._counts(texts.slice(at, _TEXTS_AT_ONCE)), copy=False)
            for column, regression in enumerate(self._regressions):
                if regression:
                    odds[at : at + _TEXTS_AT_ONCE, column] = regression.decision_function(features)
        return odds

    def _counts(self, texts: pl.Series) -> Any:
        """Each distinct word is cut into runs of letters once."""
        words = self._vocabulary.steps(self._vocabulary.split(texts))
        spellings = pl.Series(normalise(words.spellings).split("\n")[:-1], dtype=pl.String)
        spellings = spellings.set(spellings.is_in(self._names.implode()), _NAME)
        hashes = spellings.hash().to_numpy()[words.ids]
        pairs = (np.roll(hashes, 1) * np.uint64(31) + hashes) % np.uint64(_COLUMNS)
        in_one_post = np.ones(len(pairs) + 1, dtype=np.float32)
        in_one_post[words.offsets] = 0
        uses = _by_post(words, np.ones(len(pairs), dtype=np.float32), words.ids, len(spellings))
        counts = uses @ self._letters.transform(spellings)
        return counts + _by_post(words, in_one_post[:-1], pairs.astype(np.int64), _COLUMNS)


def _by_post(words: Words, values: NDArray[np.float32], columns: NDArray[np.int64], width: int) -> Any:
    library: Any = scipy.sparse
    indexes = columns.astype(np.int32), words.offsets.astype(np.int32)
    return library.csr_matrix((values, *indexes), (len(words), width))


def _regression(features: Any, answers: NDArray[np.bool_], weights: NDArray[np.float64]) -> Any:
    if answers.all() or not answers.any():
        return None
    library: Any = sklearn.linear_model
    regression = library.LogisticRegression(C=_LOOSENESS, solver="liblinear", dual=True, random_state=0)
    return regression.fit(features, answers, weights)
