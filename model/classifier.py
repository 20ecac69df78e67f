"""Scores texts: words, then language, then the network."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from .bundle import CUDA_GRAPHS, TARGET_GRAPH, TONE_GRAPH, Bundle, read_bundle
from .labels import LABELS, Label
from .language import UNDETERMINED, LanguageDetector, language_of
from .pieces import Vocabulary, word_weights
from .runtime import Device, Runtime
from .shares import word_shares
from .steps import lay_out
from .targets import blanked, find_targets
from .word_cache import WordCache
from .word_list import WordList
from .words import TARGET, Targets, Words, locate, offsets_of, spans, split_words

_TEXTS_A_BATCH = 20_000

Names = Iterable[str | None]
"""For each text, the name of its target, or None for its tone."""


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


@dataclass(frozen=True)
class _Steps:
    """Sequences as the network reads them: how many steps of each count, and the tables that ids index."""

    words: Words
    lengths: NDArray[np.int64]
    vectors: NDArray[np.float32]
    language_scores: NDArray[np.uint8]


class Classifier:
    """The sentiment and language of texts. A text's answer never depends on its batch. Thread-safe."""

    def __init__(
        self, model: str | Path | Bundle | None = None, *, device: Device = "auto", threads: int = 1
    ) -> None:
        bundle = model if isinstance(model, Bundle) else read_bundle(model)
        manifest = bundle.manifest

        def runtime(graph: str, device: Device) -> Runtime:
            return Runtime(bundle.graphs[graph], device, threads, bundle.graphs.get(CUDA_GRAPHS[graph]))

        self._tone = runtime(TONE_GRAPH, device)
        self.device = self._tone.device
        self.knows_targets = manifest.network == "target"
        self._target = runtime(TARGET_GRAPH, self.device) if self.knows_targets else self._tone
        self.model_id = bundle.model_id
        self.languages = tuple(sorted({language_of(tag) for tag in manifest.languages} - {UNDETERMINED}))
        self._manifest = manifest
        self._piece_vectors = bundle.vectors
        self._vocabulary = Vocabulary(bundle.pieces, manifest.format)
        self._word_list = WordList(bundle.words, manifest.normalisation) if bundle.words else None
        self._detector = LanguageDetector(manifest.detector, bundle.language_scores)
        self._language_of_tag = pl.Series("lang", [language_of(tag) for tag in manifest.detector.tags])
        self._tag_is_scored = np.array([tag in manifest.languages for tag in manifest.detector.tags])
        self._class_columns = [LABELS.index(label) for label in manifest.classes]
        self._words = WordCache(self._describe)

    def score(self, texts: Iterable[str], targets: Names | None = None) -> list[Verdict]:
        """Each text's attitude to its entry in `targets`; its tone, if that is None or not mentioned."""
        return [
            Verdict(lang, label, score, dict(zip(LABELS, probabilities, strict=True)) if label else None)
            for lang, label, score, *probabilities in self.score_texts(texts, targets).iter_rows()
        ]

    def score_texts(self, texts: Iterable[str], targets: Names | None = None) -> pl.DataFrame:
        """`score`, the fast way: the frame of `score_words`."""
        series = _series(texts)
        names = None if targets is None else _names(targets, len(series))

        def batch(start: int) -> pl.DataFrame:
            words = self._vocabulary.split(series.slice(start, _TEXTS_A_BATCH))
            asked = None if names is None else find_targets(words, names.slice(start, _TEXTS_A_BATCH))
            return self._frame(words, asked)

        return pl.concat(map(batch, range(0, max(len(series), 1), _TEXTS_A_BATCH)))

    def score_words(self, words: Words, targets: Targets | None = None) -> pl.DataFrame:
        """A row a question, or without `targets` a row a post.

        It has `lang`, `label`, `score` and a column a class, all but `lang` null when unscored.
        """
        return self._frame(self._as_trained(words), targets)

    def languages_of(self, words: Words) -> pl.Series:
        """The `lang` of `score_words`, without running the network."""
        return self._language_of_tag.gather(self._tags(self._as_trained(words)))

    def explain(
        self, texts: Iterable[str], targets: Names | Targets | None = None, *, orders: int = 8
    ) -> list[list[WordShare]]:
        """Each word's share in each score; an unscored text has none. Fewer `orders` are rougher."""
        if orders < 1:
            raise ValueError("orders must be 1 or more.")
        series = _series(texts)
        words = self._vocabulary.split(series)
        if targets is not None and not isinstance(targets, Targets):
            targets = find_targets(words, _names(targets, len(series)))
        targets = self._answerable(words, targets)
        posts, is_kept = blanked(words, targets, self._manifest.max_words)
        posts, begins = self._vocabulary.join_letters(posts)
        # Of the questions' words laid end to end, where each word of `posts` begins.
        firsts = np.append(np.flatnonzero(is_kept)[begins], len(is_kept))
        starts = offsets_of(words.lengths[targets.rows])
        lengths = np.minimum(posts.lengths, self._manifest.max_words)
        lengths *= self._tag_is_scored[self._tags(words)[targets.rows]]
        read = spans(posts.offsets[:-1], lengths)
        heads = Words(posts.ids[read], offsets_of(lengths), posts.spellings)
        shares = word_shares(heads, self._score_parts, orders).tolist()
        typed: list[str] = words.running().to_list()

        def explained(question: int, row: int) -> Iterator[WordShare]:
            text, first = series[row], posts.offsets[question]
            places = firsts[first : first + lengths[question] + 1].clip(max=starts[question + 1])
            bounds: list[int] = (places - starts[question]).tolist()
            found = list(locate(text, typed[words.offsets[row] : words.offsets[row] + bounds[-1]]))
            for word in range(lengths[question]):
                start, end = found[bounds[word]][0], found[bounds[word + 1] - 1][1]
                yield WordShare(text[start:end], start, end, shares[heads.offsets[question] + word])

        return [list(explained(*pair)) for pair in enumerate(targets.rows.tolist())]

    def _as_trained(self, words: Words) -> Words:
        split = self._vocabulary.split
        return words if split is split_words or words.texts is None else split(words.texts)

    def _answerable(self, words: Words, targets: Targets | None) -> Targets:
        if targets is None:
            return Targets.tones(np.arange(len(words)))
        return targets if self.knows_targets else Targets.tones(targets.rows)

    def _frame(self, words: Words, targets: Targets | None) -> pl.DataFrame:
        tags, probabilities = self._answer(words, self._answerable(words, targets))
        numbers = {"score": _scores(probabilities), **dict(zip(LABELS, probabilities.T, strict=True))}
        classes = pl.Series(np.where(self._tag_is_scored[tags], probabilities.argmax(axis=1), len(LABELS)))
        return pl.DataFrame(
            [
                self._language_of_tag.gather(tags),
                pl.Series("label", [*LABELS, None], dtype=pl.Enum(LABELS)).gather(classes),
                *(pl.Series(name, column, nan_to_null=True) for name, column in numbers.items()),
            ]
        )

    def _answer(self, words: Words, targets: Targets) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        """Each question's language tag and probabilities. A post's language and tone are worked out once."""
        posts, has_target = len(words), np.diff(targets.offsets) > 0
        aimed = Targets(
            targets.rows[has_target], targets.positions, targets.offsets[np.append(True, has_target)]
        )
        if len(aimed):  # The blanked posts follow the whole ones.
            more, _ = blanked(words, aimed, self._manifest.max_words)
            offsets = np.append(words.offsets, more.offsets[1:] + len(words.ids))
            words = Words(np.append(words.ids, more.ids), offsets, words.spellings)
        steps = self._steps(words)
        tags, needs_tone = np.zeros(posts, dtype=np.int64), np.zeros(posts, dtype=np.bool_)
        needs_tone[targets.rows[~has_target]] = True

        def detect(rows: NDArray[np.int64], ids: NDArray[np.int64]) -> NDArray[np.bool_]:
            tags[rows] = self._detector.detect(steps.language_scores, ids)
            return self._tag_is_scored[tags[rows]] & needs_tone[rows]

        probabilities = self._run(self._tone, steps, np.arange(posts), detect)[targets.rows]
        scored = np.flatnonzero(self._tag_is_scored[tags[aimed.rows]])
        probabilities[np.flatnonzero(has_target)[scored]] = self._run(self._target, steps, posts + scored)
        return tags[targets.rows], probabilities

    def _tags(self, words: Words) -> NDArray[np.int64]:
        steps, tags = self._steps(words), np.zeros(len(words), dtype=np.int64)
        for rows in self._tone.batches(steps.lengths):
            tags[rows] = self._detector.detect(
                steps.language_scores, lay_out(steps.words, rows, steps.lengths[rows])
            )
        return tags

    def _score_parts(self, parts: Words) -> NDArray[np.float32]:
        """Parts of posts are scored whatever language they alone would be taken for."""
        steps, scores = self._steps(parts), np.zeros(len(parts), dtype=np.float32)
        has_target = np.diff(offsets_of(parts.ids == TARGET)[parts.offsets]) > 0
        for runtime, chosen in ((self._tone, ~has_target), (self._target, has_target)):
            scores[chosen] = _scores(self._run(runtime, steps, np.flatnonzero(chosen)))
        return scores

    def _steps(self, words: Words) -> _Steps:
        steps = (self._word_list or self._vocabulary).steps(words)
        vectors, language_scores = self._words.tables(steps.spellings)
        lengths = np.minimum(steps.lengths, self._manifest.max_words)
        return _Steps(steps, lengths, vectors * np.float32(self._manifest.vector_scale), language_scores)

    def _run(
        self,
        runtime: Runtime,
        steps: _Steps,
        rows: NDArray[np.int64],
        choose: Callable[[NDArray[np.int64], NDArray[np.int64]], NDArray[np.bool_]] | None = None,
    ) -> NDArray[np.float32]:
        """The probabilities of `rows`; NaN for those that `choose`, given a batch's rows and ids, drops."""
        lengths = steps.lengths[rows]
        judged: list[NDArray[np.int64]] = []

        def batches() -> Iterator[NDArray[np.int64]]:
            for batch in runtime.batches(lengths):
                ids = lay_out(steps.words, rows[batch], lengths[batch])
                if choose and not (chosen := choose(rows[batch], ids)).all():
                    batch, ids = batch[chosen], ids.compress(chosen, axis=1)
                if len(batch):
                    judged.append(batch)
                    yield ids

        probabilities = np.full((len(rows), len(LABELS)), np.nan, dtype=np.float32)
        if len(rows) and (answers := runtime.probabilities(steps.vectors, batches())):
            answered = np.concatenate(judged)
            probabilities[answered] = 0
            probabilities[answered[:, None], self._class_columns] = np.concatenate(answers)
        return probabilities

    def _describe(self, words: pl.Series) -> tuple[NDArray[Any], ...]:
        pieces = self._vocabulary.cut(words)
        rows = self._word_list.cut(words) if self._word_list else pieces
        vectors = rows.sum(self._piece_vectors) * word_weights(rows.counts)[:, None]
        return vectors.round().clip(-127, 127).astype(np.int8), self._detector.word_scores(pieces)


def _scores(probabilities: NDArray[np.float32]) -> NDArray[np.float32]:
    return probabilities[:, LABELS.index("positive")] - probabilities[:, LABELS.index("negative")]


def _names(targets: Names, count: int) -> pl.Series:
    names = _series(targets)
    if len(names) != count:
        raise ValueError(
            f"There are {count} texts and {len(names)} targets. Give a target or None for each text."
        )
    return names


def _series(texts: Iterable[str | None]) -> pl.Series:
    if isinstance(texts, pl.Series):
        return texts.cast(pl.String)
    if isinstance(texts, str):
        raise TypeError("Give a list of texts, such as [text], not one string.")
    # pandas has NaN for an empty cell.
    listed = [None if isinstance(text, float) and math.isnan(text) else text for text in texts]
    try:
        return pl.Series(listed, dtype=pl.String)
    except UnicodeEncodeError:
        # A post cut inside an emoji ends in half of a surrogate pair. A space keeps the words' places.
        return _series(text and re.sub("[\ud800-\udfff]", " ", text) for text in listed)
