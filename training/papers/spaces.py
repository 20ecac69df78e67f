"""The two ways of Abdullin et al. to one space for the words of two languages."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl
import sklearn.linear_model
from numpy.typing import NDArray

from ...model.word_list import Normalisation, spellings
from ..errors import TrainingError
from .word_vectors import PlainText, SkipGram, WordVectors

Pair = tuple[str, str]
MapName = Literal["ridge", "orthogonal"]
_Vectors = NDArray[np.floating]

HELD_OUT_EVERY = 5
_REPLACE_EVERY = 6
# A word with a larger share of its text has too many senses for one translation.
_VERY_COMMON = 0.01
BANDS = {"commonest 1,000": range(1000), "next 4,000": range(1000, 5000), "the rest": range(5000, 10**9)}
"""Words by their rank in their own language's text."""
_RIDGE = {"alpha": 0.01, "tol": 1e-4}


def read_pairs(path: Path, normalisation: Normalisation, encoding: str | None = None) -> list[Pair]:
    """Two words a line, with a tab, comma, semicolon or space between. Other lines are passed over."""
    try:
        lines = path.read_text(encoding or "utf-8").removeprefix("\ufeff").splitlines()
    except OSError as error:
        raise TrainingError(f"Cannot read the dictionary {path} ({error.strerror}).") from error
    except UnicodeError as error:
        raise TrainingError(f"{path} is not text in {encoding or 'UTF-8'}. Save it as that.") from error
    rows = (re.findall(r'[^\s,;"]+', line) for line in lines)
    words = pl.Series([word for row in rows if len(row) == 2 for word in row], dtype=pl.String)
    spelled: list[str] = spellings(words, normalisation).to_list()
    return list(dict.fromkeys(zip(spelled[::2], spelled[1::2], strict=True)))


@dataclass(frozen=True)
class TwoLanguages:
    source: PlainText
    target: PlainText

    def usable(self, pairs: Iterable[Pair]) -> list[Pair]:
        return [pair for pair in pairs if pair[0] in self.source.uses and pair[1] in self.target.uses]

    def is_target(self, word: str) -> bool:
        """A spelling that both languages use belongs to the one that uses it more."""
        return self.target.share(word) > self.source.share(word)

    def mixed_space(self, pairs: list[Pair], skip_gram: SkipGram) -> WordVectors:
        """Vectors learned from the pseudo-bilingual corpus."""
        return skip_gram.learn(PseudoBilingual(self, pairs)).standardised()

    def mapped_space(
        self, pairs: list[Pair], source: WordVectors, target: WordVectors, method: MapName = "ridge"
    ) -> WordVectors:
        """Each language's own vectors, with the source's mapped onto the target's."""
        sources, targets = zip(*self.usable(pairs), strict=True)
        if method == "orthogonal":
            source, target = _on_the_sphere(source), _on_the_sphere(target)
        translate = {"ridge": _ridge, "orthogonal": _orthogonal}[method](
            source.of(sources), target.of(targets)
        )
        mapped = [word for word in source.words if not self.is_target(word)]
        kept = [word for word in target.words if self.is_target(word)]
        vectors = np.vstack([translate(source.of(mapped)), target.of(kept)], dtype=np.float32)
        return WordVectors(mapped + kept, vectors).standardised()

    def testable(self, pairs: Iterable[Pair], space: WordVectors) -> list[Pair]:
        """Pairs with a vector on each side. A word that is its own translation would prove nothing."""
        known = (pair for pair in self.usable(pairs) if all(word in space.rows for word in pair))
        return [pair for pair in known if not self.is_target(pair[0]) and self.is_target(pair[1])]

    def precision(self, pairs: list[Pair], space: WordVectors) -> dict[str, float]:
        """How often a translation is among a word's 1, 5 or 10 nearest in the target language, by cosine."""
        candidates = [word for word in space.words if self.is_target(word)]
        directions, ranks = space.directions(candidates), dict[str, int]()
        columns = {word: column for column, word in enumerate(candidates)}
        for word, translation in self.testable(pairs, space):
            nearness = directions @ space.directions([word])[0]
            rank = int((nearness > nearness[columns[translation]]).sum())
            ranks[word] = min(rank, ranks.get(word, rank))
        hits = {f"at {k}": sum(rank < k for rank in ranks.values()) / max(len(ranks), 1) for k in (1, 5, 10)}
        return hits | {"words": len(ranks), "candidates": len(candidates)}

    def precision_by_band(
        self, pairs: list[Pair], source: WordVectors, target: WordVectors, method: MapName
    ) -> dict[str, dict[str, float]]:
        """`precision` for each of `BANDS`, on every fifth source word, with a map made from the others."""
        usable = self.usable(pairs)
        tested = set(sorted(dict(usable), key=source.rows.__getitem__)[::HELD_OUT_EVERY])
        held_out = [pair for pair in usable if pair[0] in tested]
        unseen = {word for pair in held_out for word in pair}
        space = self.mapped_space(
            [pair for pair in usable if unseen.isdisjoint(pair)], source, target, method
        )
        return {
            band: self.precision([pair for pair in held_out if source.rows[pair[0]] in ranks], space)
            for band, ranks in BANDS.items()
        }


def _ridge(sources: _Vectors, targets: _Vectors) -> Callable[[_Vectors], _Vectors]:
    """The paper's map."""
    library: Any = sklearn.linear_model
    return library.Ridge(**_RIDGE).fit(sources.astype(np.float64), targets).predict


def _orthogonal(sources: _Vectors, targets: _Vectors) -> Callable[[_Vectors], _Vectors]:
    """The best rotation (Xing et al. 2015). Ridge shrinks every word toward the mean, and this cannot."""
    left, _, right = np.linalg.svd(sources.T @ targets)
    return lambda vectors: vectors @ left @ right


def _on_the_sphere(table: WordVectors) -> WordVectors:
    centred = table.standardised()
    return WordVectors(table.words, centred.directions(table.words))


class PseudoBilingual:
    """Both texts shuffled together, with every sixth word translated in a random half of the posts.

    Each reading draws another half and other words, which lets a small text use more of the dictionary.
    """

    def __init__(self, languages: TwoLanguages, pairs: list[Pair]) -> None:
        source, target = languages.source, languages.target
        rare = [
            pair
            for pair in languages.usable(pairs)
            if max(source.share(pair[0]), target.share(pair[1])) <= _VERY_COMMON
        ]
        # Of a word's translations the commonest comes last, and so is the one that is kept.
        forward = dict(sorted(rare, key=lambda pair: target.uses[pair[1]]))
        backward = {to: of for of, to in sorted(rare, key=lambda pair: source.uses[pair[0]])}
        self._sides = [(source, forward), (target, backward)]
        self._rng = np.random.default_rng(0)

    def __iter__(self) -> Iterator[list[str]]:
        posts = [post for text, translations in self._sides for post in self._mix(text, translations)]
        self._rng.shuffle(posts)
        return iter(posts)

    def _mix(self, text: PlainText, translations: dict[str, str]) -> Iterator[list[str]]:
        translated = np.array([translations.get(word, word) for word in text.words], dtype=np.object_)
        in_half = np.repeat(self._rng.random(len(text.offsets) - 1) < 0.5, np.diff(text.offsets))
        in_turn = np.arange(len(text.ids)) % _REPLACE_EVERY == self._rng.integers(_REPLACE_EVERY)
        return text.posts(np.where(in_half & in_turn, translated[text.ids], text.words[text.ids]))
