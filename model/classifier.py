"""Scores texts: words, then language, then the network."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from .bundle import Bundle, read_bundle
from .labels import LABELS, Label
from .language import UNDETERMINED, LanguageDetector, language_of
from .pieces import Vocabulary, word_weights
from .runtime import Device, Runtime
from .shares import word_shares
from .steps import lay_out
from .word_cache import WordCache
from .word_list import WordList
from .words import Words, split_words

_TEXTS_A_BATCH = 20_000


@dataclass(frozen=True, slots=True)
class Verdict:
    """`score` is P(positive) − P(negative). All but `lang` are None when the language is not supported."""

    lang: str
    label: Label | None
    score: float | None
    probabilities: dict[Label, float] | None


@dataclass(frozen=True, slots=True)
class WordShare:
    """`word` is `text[start:end]`. The shares of a text's words add up to its score."""

    word: str
    start: int
    end: int
    share: float


class Classifier:
    """The sentiment and language of texts. A text's answer never depends on its batch. Thread-safe."""

    def __init__(
        self, model: str | Path | Bundle | None = None, *, device: Device = "auto", threads: int = 1
    ) -> None:
        bundle = model if isinstance(model, Bundle) else read_bundle(model)
        manifest = bundle.manifest
        self._runtime = Runtime(bundle.graph, device, threads)
        self.device = self._runtime.device
        self.model_id = bundle.model_id
        self.languages = tuple(sorted({language_of(tag) for tag in manifest.languages} - {UNDETERMINED}))
        self._manifest = manifest
        self._piece_vectors = bundle.vectors
        self._vocabulary = Vocabulary(bundle.pieces)
        self._word_list = WordList(bundle.words, manifest.normalisation) if bundle.words else None
        self._detector = LanguageDetector(manifest.detector, bundle.votes)
        self._language_of_tag = pl.Series("lang", [language_of(tag) for tag in manifest.detector.tags])
        self._tag_is_scored = np.isin(manifest.detector.tags, manifest.languages)
        self._class_columns = [LABELS.index(label) for label in manifest.classes]
        self._words = WordCache(self._describe)

    def score(self, texts: Iterable[str]) -> list[Verdict]:
        return [
            Verdict(lang, label, score, dict(zip(LABELS, probabilities, strict=True)) if label else None)
            for lang, label, score, *probabilities in self.score_texts(_series(texts)).iter_rows()
        ]

    def explain(self, texts: Iterable[str], *, orders: int = 8) -> list[list[WordShare]]:
        """Each word's share in each text's score; an unscored text has none. Fewer `orders` are rougher."""
        if orders < 1:
            raise ValueError("orders must be 1 or more.")
        series = _series(texts)
        words = split_words(series)
        is_scored = self._tag_is_scored[self._judge(words, judged_tags=False)[0]]
        words = words.heads(np.minimum(words.lengths, self._manifest.max_words) * is_scored)
        # A part of a post is scored whatever language it alone would be taken for.
        shares = word_shares(words, lambda parts: _scores(self._judge(parts, judged_tags=True)[1]), orders)
        pairs = zip(words.running(), shares.tolist(), strict=True)
        return [
            list(_located(text, islice(pairs, size)))
            for text, size in zip(series, words.lengths, strict=True)
        ]

    def languages_of(self, words: Words) -> pl.Series:
        """The `lang` of `score_words`, without running the network."""
        return self._language_of_tag.gather(self._judge(words, judged_tags=False)[0])

    def score_texts(self, texts: pl.Series) -> pl.DataFrame:
        """`score_words` for any number of texts."""
        texts = pl.Series(texts, dtype=pl.String)
        starts = range(0, max(len(texts), 1), _TEXTS_A_BATCH)
        return pl.concat(
            self.score_words(split_words(texts.slice(start, _TEXTS_A_BATCH))) for start in starts
        )

    def score_words(self, words: Words) -> pl.DataFrame:
        """A row a post: `lang`, `label`, `score` and a column a class, all but `lang` null when unscored."""
        tags, probabilities = self._judge(words, self._tag_is_scored)
        scored = self._tag_is_scored[tags]
        numbers = {"score": _scores(probabilities), **dict(zip(LABELS, probabilities.T, strict=True))}
        classes = pl.Series(np.where(scored, probabilities.argmax(axis=1), len(LABELS)))
        return pl.DataFrame(
            [
                self._language_of_tag.gather(tags),
                pl.Series("label", [*LABELS, None], dtype=pl.Enum(LABELS)).gather(classes),
                *(pl.Series(name, column, nan_to_null=True) for name, column in numbers.items()),
            ]
        )

    def _judge(
        self, words: Words, judged_tags: NDArray[np.bool_] | bool
    ) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        vectors, votes = self._words.tables(words.spellings)
        lengths = np.minimum(words.lengths, self._manifest.max_words)
        is_judged = np.broadcast_to(judged_tags, self._tag_is_scored.shape)
        tags = np.zeros(len(words), dtype=np.int64)
        judged: list[NDArray[np.int64]] = []

        def batches() -> Iterator[NDArray[np.int64]]:
            for rows in self._runtime.batches(lengths):
                ids = lay_out(words, rows, lengths[rows])
                tags[rows] = self._detector.detect(votes, ids)
                if (wanted := is_judged[tags[rows]]).any():
                    judged.append(rows[wanted])
                    yield ids.compress(wanted, axis=1)

        answers = self._runtime.probabilities(vectors * np.float32(self._manifest.vector_scale), batches())
        probabilities = np.full((len(words), len(LABELS)), np.nan, dtype=np.float32)
        if answers:
            rows = np.concatenate(judged)
            probabilities[rows] = 0
            probabilities[rows[:, None], self._class_columns] = np.concatenate(answers)
        return tags, probabilities

    def _describe(self, words: pl.Series) -> tuple[NDArray[Any], ...]:
        pieces = self._vocabulary.cut(words)
        rows = self._word_list.cut(words) if self._word_list else pieces
        vectors = rows.sum(self._piece_vectors) * word_weights(rows.counts)[:, None]
        return vectors.round().clip(-127, 127).astype(np.int8), self._detector.word_votes(pieces)


def _located(text: str, shares: Iterable[tuple[str, float]]) -> Iterator[WordShare]:
    end = 0
    for word, share in shares:
        start = text.index(word, end)
        end = start + len(word)
        yield WordShare(word, start, end, share)


def _scores(probabilities: NDArray[np.float32]) -> NDArray[np.float32]:
    return probabilities[:, LABELS.index("positive")] - probabilities[:, LABELS.index("negative")]


def _series(texts: Iterable[str]) -> pl.Series:
    if isinstance(texts, str):
        raise TypeError("Give a list of texts, such as [text], not one string.")
    listed = list(texts)
    try:
        return pl.Series(listed, dtype=pl.String)
    except UnicodeEncodeError:
        # A post cut inside an emoji ends in half of a surrogate pair. A space keeps the words' places.
        return _series(text and re.sub("[\ud800-\udfff]", " ", text) for text in listed)
